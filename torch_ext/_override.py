"""The switch that puts our kernels in place of ATen's, and its tally of calls."""

import ctypes
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from _torch_ext_autoload import ENABLE

from ._library import call_eagerly, call_private, library_path

Only = str | Iterable[str] | None
# Calls by operator and outcome. An outcome is TAKEN, or the reason why a call was declined.
Tally = Counter[tuple[str, str]]
TAKEN = "taken"


def _names(only: Only) -> list[str]:
    if only is None:
        return ["default"]
    if isinstance(only, str):
        return [name.strip() for name in only.split(",")]
    names = list(only) if isinstance(only, Iterable) else [only]
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"mylib: `only` takes names, got {type(name).__name__}")
    return names


def _enable(names: list[str]) -> None:
    outlasts_any_block = call_private("enable_override", names)
    if outlasts_any_block and names:
        os.environ[ENABLE] = "1" if names == ["default"] else ",".join(names)
    elif outlasts_any_block:
        os.environ.pop(ENABLE, None)


def enable(only: Only = None) -> None:
    """Takes over torch.flip, torch.norm and the rest, and reuses buffers.

    That holds in this process, and through TORCH_EXT_ENABLE in any Python that it starts later.
    By default it takes the calls that it runs faster, and leaves the autograd graph as it is.
    "kernels" is that without the pool of buffers, and "memory" the pool alone. `only` may also name
    operators to take regardless, in a list or as "flip,norm", or be "all". An unknown name raises
    ValueError, which lists the known ones.
    """
    call_eagerly(_enable, _names(only))


def disable() -> None:
    """Gives every operator back to its stock kernel, and the idle buffers to the system."""
    enable([])


def is_enabled() -> bool:
    """Whether any operator is taken over, or the pool is on."""
    return call_private("is_override_enabled")


# A call through the dispatcher would cost more than the switch.
_LIBRARY = ctypes.CDLL(library_path())
_OPEN = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(("mylib_open_scope", _LIBRARY))
_CLOSE = ctypes.CFUNCTYPE(None, ctypes.c_int64)(("mylib_close_scope", _LIBRARY))


@cache
def _selection(*names: str) -> int:
    return call_private("find_selection", names)


def _open_scope(names: list[str]) -> int:
    return _OPEN(_selection(*names))


def _close_scope(scope: int) -> None:
    _CLOSE(scope)


@contextmanager
def override(only: Only = None) -> Iterator[None]:
    """As enable(only), for all threads, until the block ends. It leaves TORCH_EXT_ENABLE."""
    scope = call_eagerly(_open_scope, _names(only))
    try:
        yield
    finally:
        call_eagerly(_close_scope, scope)


def empty_cache() -> None:
    """Gives the pool's idle buffers back to the system now. Tensors are not affected."""
    call_private("empty_cache")


def tally() -> Tally:
    """All the calls so far. Subtract two tallies to see what happened between them."""
    lines = (line.split("\t") for line in call_private("override_counts"))
    return Counter({(name, outcome): int(calls) for name, outcome, calls in lines})
