"""A/B of the user's own function, with the override off and on."""

import copy
import html
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ._bench.timing import Contender, Ratio, format_seconds, race
from ._override import TAKEN, override, tally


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

    def _facts(self) -> dict[str, str]:
        def listed(calls: dict[str, int]) -> str:
            return ", ".join(f"{name} x{count}" for name, count in calls.items()) or "nothing"

        difference = self.max_difference
        return {
            "stock": format_seconds(self.stock_time),
            "torch_ext": format_seconds(self.our_time),
            "speed-up": str(Ratio(self.speed_up, *self.spread)),
            "largest difference": "no numbers returned"
            if math.isnan(difference)
            else f"{difference:.3g}",
            "taken": listed(self.taken),
            "declined": listed(self.declined),
        }

    def __repr__(self) -> str:
        return "\n".join(f"{key:20}{value}" for key, value in self._facts().items())

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{k}</th><td>{html.escape(v)}</td></tr>" for k, v in self._facts().items())
        return f"<table>{''.join(rows)}</table>"


def _numbers(result: object) -> list[torch.Tensor]:
    """Copies, since a later call may overwrite what this one returned."""
    leaves = [
        x
        for x in tree_leaves(result)
        if isinstance(x, (int, float, complex)) or hasattr(x, "__array__")
    ]
    plain = (x.detach().to_dense() if torch.is_tensor(x) else x for x in leaves)
    return [torch.asarray(x, dtype=torch.complex128, copy=True) for x in plain]


def _difference(stock: list[torch.Tensor], ours: list[torch.Tensor]) -> float:
    if [x.shape for x in stock] != [x.shape for x in ours]:
        return math.inf
    gaps = []
    for a, b in zip(stock, ours, strict=True):
        same = (a == b) | (a.isnan() & b.isnan())
        gap = (a - b).abs().nan_to_num(math.inf, math.inf).masked_fill(same, 0)
        gaps.append(gap.max().item() if gap.numel() else 0.0)
    return max(gaps, default=math.nan)


def compare(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Comparison:
    """Runs fn(*args, **kwargs) with the override off and on, and reports times and differences.

    The results that are compared come from two calls with the same random state, each on its own
    copy of the tensor arguments. The function is then called some dozens of times on the arguments
    themselves, so its other side effects add up.
    """
    settings = {"stock": partial(override, []), "ours": partial(override, None)}
    results = {}
    for name, setting in settings.items():
        own = tree_map_only(
            torch.Tensor,
            lambda x: copy.deepcopy(x.detach()).requires_grad_(x.requires_grad),
            (args, kwargs),
        )
        before = tally()
        with torch.random.fork_rng([]), setting():
            result = fn(*own[0], **own[1])
        calls = tally() - before
        results[name] = _numbers(result)
    times = race(
        {
            name: Contender(partial(fn, *args, **kwargs), setting)
            for name, setting in settings.items()
        }
    )
    ratio = Ratio.of(times["stock"], times["ours"])
    return Comparison(
        median(times["stock"]),
        median(times["ours"]),
        ratio.median,
        (ratio.low, ratio.high),
        ratio.tie,
        _difference(results["stock"], results["ours"]),
        {name: n for (name, outcome), n in calls.items() if outcome == TAKEN},
        {f"{name} ({outcome})": n for (name, outcome), n in calls.items() if outcome != TAKEN},
    )
