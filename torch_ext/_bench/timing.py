"""The one timing method: contenders take turns, and a difference within the noise is a tie."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

ROUNDS = 11
SECONDS_PER_TURN = 0.005
# Two runs of the same code can differ by this much throughout, as their buffers land differently.
TIE = 1.05
# A busy neighbour can stall a few rounds by any factor, but moves their median by less than this.
NEVER_A_TIE = 1.5


@dataclass(frozen=True)
class Contender:
    """Something to time, and the settings to time it under."""

    call: Callable[[], object]
    settings: Callable[[], AbstractContextManager[object]] = nullcontext
    # Whether a turn begins with a call that is not timed, as the pool is empty after a switch.
    warms_up: bool = False

    def result(self) -> Any:
        with self.settings():
            return self.call()


@dataclass(frozen=True)
class Ratio:
    """The median of the ratios of each round, and their range without the two extremes.

    Over 11 independent rounds, that range holds the true median 99 times in 100.
    """

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, numerators: Sequence[float], denominators: Sequence[float]) -> "Ratio":
        ratios = sorted(n / d for n, d in zip(numerators, denominators, strict=True))
        return cls(statistics.median(ratios), ratios[1], ratios[-2])

    @property
    def tie(self) -> bool:
        margin = TIE**0.5
        in_doubt = self.low <= margin and self.high >= 1 / margin
        within = NEVER_A_TIE if in_doubt else TIE
        return 1 / within <= self.median <= within

    def __str__(self) -> str:
        digits = 2 if self.median < 3 else 1 if self.median < 30 else 0
        verdict = "tie" if self.tie else f"{self.median:.{digits}f}x"
        return f"{verdict} ({self.low:.{digits}f}-{self.high:.{digits}f})"


def _best_of_turn(contender: Contender, clock: Callable[[], float]) -> float:
    """Noise only ever adds time, so a turn counts its fastest call."""
    times: list[float] = []
    with contender.settings():
        if contender.warms_up:
            contender.call()
        end = clock() + SECONDS_PER_TURN
        # A short call gets a second go, since the first finds the cache as its rival left it.
        while not times or clock() < end or (len(times) == 1 and times[0] < 4 * SECONDS_PER_TURN):
            start = clock()
            contender.call()
            times.append(clock() - start)
    return min(times)


def race(
    contenders: Mapping[str, Contender], clock: Callable[[], float] = time.perf_counter
) -> dict[str, list[float]]:
    """Seconds a call, for each contender and round, after one round of warm-up."""
    names = list(contenders)
    times: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(1 + ROUNDS):
        for name in names:
            times[name].append(_best_of_turn(contenders[name], clock))
        names.reverse()  # Nobody always runs in the wake of the same rival.
    return {name: rounds[1:] for name, rounds in times.items()}


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"
