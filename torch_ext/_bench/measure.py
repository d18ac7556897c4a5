"""Checks a case, then times it: ours, stock and the memory limit."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import torch
from msgspec import Meta
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .. import _settings
from .._operators import Operator, pair_sides
from .._override import override
from .._takeovers import Promise, takeovers
from .accuracy import check, in_float64, ulps
from .cases import Case
from .inputs import Call, Inputs
from .operators import OPERATORS, OVERRIDDEN
from .samples import call_of
from .timing import Contender, Ratio, race

# One for each round, of which a saved file of format 1 has 11. The bounds keep its ratios finite.
Seconds = Annotated[
    list[Annotated[float, Meta(ge=1e-12, le=1e12)]], Meta(min_length=11, max_length=11)
]


@dataclass(frozen=True)
class Row:
    case: Case
    threads: int
    isa: str
    ours: Annotated[dict[str, Seconds], Meta(min_length=1)]  # By backend.
    stock: Seconds
    limit: Seconds
    our_ulps: float | None
    stock_ulps: float | None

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


def _read_of(*inputs: Tensor) -> Contender:
    return Contender(torch.ones(sum(x.nbytes for x in inputs) // 4).sum)


def limit_of(
    operator: Operator, inputs: Sequence[Tensor], dims: list[int], result: Any
) -> Contender:
    """Stock's simplest operator that moves the same memory, or does as many products."""
    if operator.limit == "read":
        return _read_of(*inputs)
    if operator.limit == "product":
        a, b = (x.float().contiguous() for x in pair_sides(inputs[0], dims))
        return Contender(partial(torch.matmul, a, b.mT))
    if operator.name.endswith("_"):  # In place, it touches half the memory of a clone.
        return Contender(torch.ones(result.nbytes // 4).neg_)
    return Contender((inputs[0] if inputs[0].dtype == result.dtype else result).clone)


@contextmanager
def overridden_on(backend: str) -> Iterator[None]:
    with alone_on(backend), override("kernels,memory"):
        yield


@contextmanager
def _seeded() -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def _measure_takeover(case: Case, backends: Sequence[str]) -> Row:
    name, (x, y) = OVERRIDDEN[case.operator], case.inputs()

    def fresh(x: Tensor = x, y: Tensor = y) -> Call:
        with _seeded():
            return call_of(name, Inputs(x, y, list(case.dims)))

    def values(call: Call) -> Tensor:
        """Among equal ones, the choice of indices may be open."""
        with _seeded():
            return torch.as_tensor(tree_leaves(call())[0])

    stock = values(fresh())
    with override("kernels"):
        ours = values(fresh())
    errors: list[float | None] = [0.0, 0.0]
    if takeovers()[name].promise == Promise.NO_LESS_ACCURATE and x.is_floating_point():
        reference = values(fresh(in_float64(x), in_float64(y)))
        errors = [ulps(result, reference) for result in (ours, stock)]
    else:
        check(str(case), ours, stock, exact=not ours.is_floating_point())
    call = fresh()
    contenders = {backend: Contender(call, partial(overridden_on, backend)) for backend in backends}
    return _race(case, contenders, call, _read_of(x), errors)


def _race(
    case: Case,
    ours: dict[str, Contender],
    stock: Callable[[], object],
    limit: Contender,
    errors: list[float | None],
) -> Row:
    times = race(ours | {"stock": Contender(stock), "limit": limit})
    stock_times, limit_times = times.pop("stock"), times.pop("limit")
    return Row(
        case, torch.get_num_threads(), _settings.get_isa(), times, stock_times, limit_times, *errors
    )


@override(only="memory")  # Stock keeps its kernels, and nobody pays for page faults.
def measure(case: Case, backends: Sequence[str]) -> Row:
    """Runs at the current thread count and instruction set."""
    if case.operator in OVERRIDDEN:
        return _measure_takeover(case, backends)
    operator, dims = OPERATORS[case.operator], list(case.dims)
    inputs = case.inputs()
    ours, stock = (partial(call, *inputs, dims) for call in (operator.ours, operator.stock))
    contenders = {name: Contender(ours, partial(alone_on, name)) for name in backends}

    def once(call: Callable[..., Any]) -> Any:
        """An operator that works in place gets an input of its own."""
        return call(
            case.inputs()[0] if case.operator.endswith("_") else inputs[0], *inputs[1:], dims
        )

    stock_result = reference = once(operator.stock)
    if operator.rounds:
        reference = operator.stock(*map(in_float64, inputs), dims)
    for backend in backends:
        with _settings.backend(backend):
            result = once(operator.ours)
        check(str(case), result, reference, exact=not operator.rounds)
    errors = [ulps(x, reference) if operator.rounds else 0.0 for x in (result, stock_result)]
    return _race(case, contenders, stock, limit_of(operator, inputs, dims, result), errors)
