"""Checks a case, then times it: ours, stock and the memory limit."""

import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch

from .. import _settings
from .cases import Case
from .operators import OPERATORS
from .timing import Contender, Ratio, race


@dataclass(frozen=True)
class Row:
    """Times are in seconds, one for each round."""

    case: Case
    threads: int
    isa: str
    ours: dict[str, list[float]]  # By backend.
    stock: list[float]
    limit: list[float]

    @property
    def first(self) -> list[float]:
        return next(iter(self.ours.values()))

    @property
    def speed_up(self) -> Ratio:
        return Ratio.of(self.stock, self.first)

    @property
    def of_limit(self) -> float:
        return Ratio.of(self.first, self.limit).median


def mean_ratios(rows: Sequence[Row]) -> tuple[float, float]:
    """The geometric means of the speed-up and of the time over the limit's."""
    mean = statistics.geometric_mean
    return mean(row.speed_up.median for row in rows), mean(row.of_limit for row in rows)


@contextmanager
def using(threads: int, isa: str) -> Iterator[None]:
    before = torch.get_num_threads(), _settings.get_isa()
    _settings.set_isa(isa)
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        _settings.set_isa(before[1])


@contextmanager
def alone_on(backend: str) -> Iterator[None]:
    """Sets the backend. For oneTBB, first waits for OpenMP's idle threads to stop spinning."""
    if backend == "tbb" and torch.get_num_threads() > 1:
        time.sleep(0.015)
    with _settings.backend(backend):
        yield


def measure(case: Case, backends: Sequence[str]) -> Row:
    """Runs at the current thread count and instruction set."""
    pair = OPERATORS[case.operator]
    inputs = case.inputs()
    ours = partial(pair.ours, *inputs, list(case.dims))
    stock = partial(pair.stock, *inputs, list(case.dims))
    contenders = {name: Contender(ours, partial(alone_on, name)) for name in backends}
    for contender in contenders.values():
        torch.testing.assert_close(contender.result(), stock(), rtol=0, atol=0)
    times = race({**contenders, "stock": Contender(stock), "limit": Contender(inputs[0].clone)})
    stock_times, limit_times = times.pop("stock"), times.pop("limit")
    return Row(case, torch.get_num_threads(), _settings.get_isa(), times, stock_times, limit_times)
