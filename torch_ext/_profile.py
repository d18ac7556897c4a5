"""What a program's operators cost, and what the override and the pool did for it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from ._library import call_private
from ._override import Tally, tally


class PoolUsage(NamedTuple):
    """As memory::Pool::Usage. All but `buffers` are bytes, and the last three are totals."""

    live: int
    idle: int
    buffers: int
    served: int
    reused: int


def pool_usage() -> PoolUsage:
    return PoolUsage(*call_private("pool_usage"))


def set_profiling(on: bool) -> bool:
    """Times the operators of all threads, or stops that. Returns whether it was on."""
    return call_private("set_profiling", on)


def write_journal(path: str) -> None:
    """Profiles from now on, and keeps the totals in a file that other processes add to as well."""
    call_private("write_journal", path)
    set_profiling(True)


@contextmanager
def profiling(on: bool) -> Iterator[None]:
    before = set_profiling(on)
    try:
        yield
    finally:
        set_profiling(before)


@dataclass(frozen=True)
class Profile:
    """Totals, which subtract to give a stretch of a run."""

    tally: Tally
    # Both by the operator that the program called, and a verdict: see override/profile.cpp.
    calls: Counter[tuple[str, str]]
    nanoseconds: Counter[tuple[str, str]]
    pool: Counter[str]  # By the fields of PoolUsage.

    @classmethod
    def so_far(cls) -> "Profile":
        names, verdicts, *columns = call_private("profile_costs")
        keys = list(zip(names, verdicts, strict=True))
        calls, nanoseconds = (Counter(dict(zip(keys, c, strict=True))) for c in columns)
        return cls(tally(), calls, nanoseconds, Counter(pool_usage()._asdict()))

    @classmethod
    def of_journal(cls, path: str) -> "Profile":
        profile = cls(Counter(), Counter(), Counter(), Counter())
        for key, total in zip(*call_private("read_journal", path), strict=True):
            # A long key is cut, and a process that was killed as it wrote one has left none.
            field, name, verdict, *_ = (key + "\t\t").split("\t")
            if field == "pool":
                profile.pool[name] += total
            elif field in vars(profile):
                vars(profile)[field][name, verdict] += total
        return profile

    def __sub__(self, other: "Profile") -> "Profile":
        return Profile(**{key: ours - vars(other)[key] for key, ours in vars(self).items()})
