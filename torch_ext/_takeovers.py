"""The override's registry, as the library has it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum

import torch

from ._library import call_private


class Promise(IntEnum):
    """How a takeover's results compare with stock's."""

    SAME = 0
    SAME_BUT_FOR_TIES = 1
    NO_LESS_ACCURATE = 2


class Dtypes(IntEnum):
    """Each set has those before it."""

    FLOATING = 0
    NUMBERS = 1
    NUMBERS_AND_BOOL = 2
    AND_COMPLEX = 3
    ANY = 4


class Survey(IntEnum):
    """Which calls reach their floors, if not those that the table says."""

    OFF = 0
    ALL_REACH = 1
    NONE_REACH = 2


@dataclass(frozen=True)
class Takeover:
    overloads: tuple[torch._ops.OpOverload, ...]
    promise: Promise
    dtypes: Dtypes


def _overload(name: str) -> torch._ops.OpOverload:
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def takeovers() -> dict[str, Takeover]:
    """By the names that `only` takes."""
    return {
        name: Takeover(tuple(map(_overload, overloads)), Promise(int(promise)), Dtypes(int(dtypes)))
        for name, promise, dtypes, *overloads in map(str.split, call_private("takeovers"))
    }


@contextmanager
def without_floors(*, handed_on: bool = False) -> Iterator[None]:
    """For tests and for measuring the floors: calls of any size are taken, or else none are."""
    call_private("set_survey", Survey.NONE_REACH if handed_on else Survey.ALL_REACH)
    try:
        yield
    finally:
        call_private("set_survey", Survey.OFF)
