"""A/B of the user's own function, with the override off and on."""

import copy
import html
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ._bench.timing import Contender, Ratio, format_seconds, race
from ._difference import largest_difference, numbers
from ._override import TAKEN, Only, Tally, override, tally
from ._profile import Profile, profiling


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. Times are seconds a call."""

    stock_time: float
    our_time: float
    speed_up: float
    spread: tuple[float, float]  # Of the speed-up.
    tie: bool  # The difference is within the noise.
    max_difference: float  # Absolute; NaN if the function returns no numbers.
    taken: dict[str, int]  # Calls by operator, in one run of the function.
    declined: dict[str, int]  # By "operator (reason)".
    _kernels: Ratio
    _memory: Ratio
    _report: str

    @property
    def kernel_speed_up(self) -> float:
        """Of our kernels alone, over stock."""
        return self._kernels.median

    @property
    def memory_speed_up(self) -> float:
        """Of the pool, on top of our kernels."""
        return self._memory.median

    def _facts(self) -> dict[str, str]:
        def listed(calls: dict[str, int]) -> str:
            return ", ".join(f"{name} x{count}" for name, count in calls.items()) or "nothing"

        difference = self.max_difference
        return {
            "stock": format_seconds(self.stock_time),
            "torch_ext": format_seconds(self.our_time),
            "speed-up": str(Ratio(self.speed_up, *self.spread)),
            "  from kernels": str(self._kernels),
            "  from memory": str(self._memory),
            "largest difference": "no numbers returned"
            if math.isnan(difference)
            else f"{difference:.3g}",
            "taken": listed(self.taken),
            "declined": listed(self.declined),
        }

    def __repr__(self) -> str:
        facts = (f"{key:20}{value}" for key, value in self._facts().items())
        return "\n".join([*facts, "", self._report])

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{k}</th><td>{html.escape(v)}</td></tr>" for k, v in self._facts().items())
        return f"<table>{''.join(rows)}</table><pre>{html.escape(self._report)}</pre>"


def _check(fn: Callable[..., Any], args: Any, kwargs: Any) -> tuple[float, Tally]:
    """The largest difference between one run on each side, and the calls of ours."""

    def run(only: Only) -> tuple[list[torch.Tensor], Tally]:
        own = tree_map_only(
            torch.Tensor,
            lambda x: copy.deepcopy(x.detach()).requires_grad_(x.requires_grad),
            (args, kwargs),
        )
        before = tally()
        with torch.random.fork_rng([]), override(only):
            result = fn(*own[0], **own[1])
        calls = tally() - before
        return numbers(result), calls

    # Copies, since the next call may overwrite what this one returned.
    stock = [x.clone() for x in run([])[0]]
    ours, calls = run(None)
    return largest_difference(stock, ours), calls


def _profile(call: Callable[[], object]) -> str:
    from ._report import report  # Only here, as its tables take long to import.

    with override():
        call()  # Fills the pool.
        before = Profile.so_far()
        with profiling(True):
            start = time.perf_counter()
            call()
            seconds = time.perf_counter() - start
        return report(Profile.so_far() - before, seconds, with_tally=False)


def compare(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Comparison:
    """Runs fn(*args, **kwargs) with the override off and on, and reports times and differences.

    The results that are compared come from two calls with the same random state, each on its own
    copy of the tensor arguments. The function is then called some dozens of times on the arguments
    themselves, so its other side effects add up. Only the last call is profiled, and is not timed.
    """
    call = partial(fn, *args, **kwargs)
    with profiling(False):
        difference, calls = _check(fn, args, kwargs)
        times = race(
            {
                "stock": Contender(call, partial(override, [])),
                "kernels": Contender(call, partial(override, "kernels")),
                "ours": Contender(call, override, warms_up=True),
            }
        )
        costs = _profile(call)
    ratio = Ratio.of(times["stock"], times["ours"])
    return Comparison(
        median(times["stock"]),
        median(times["ours"]),
        ratio.median,
        (ratio.low, ratio.high),
        ratio.tie,
        difference,
        {name: n for (name, outcome), n in calls.items() if outcome == TAKEN},
        {f"{name} ({outcome})": n for (name, outcome), n in calls.items() if outcome != TAKEN},
        Ratio.of(times["stock"], times["kernels"]),
        Ratio.of(times["kernels"], times["ours"]),
        costs,
    )
