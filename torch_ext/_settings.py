"""Process-wide settings. The thread count is torch's own: torch.set_num_threads."""

from collections.abc import Iterator
from contextlib import contextmanager

from ._library import call_private


def set_backend(name: str) -> None:
    """Runs parallel work on "openmp", "tbb" or "serial". TORCH_EXT_BACKEND sets the first value."""
    call_private("set_backend", name)


def get_backend() -> str:
    """The name of the parallel backend."""
    return call_private("get_backend")


def available_backends() -> list[str]:
    """The backends of this build, the default first."""
    return call_private("available_backends")


@contextmanager
def backend(name: str) -> Iterator[None]:
    """Sets the backend, for all threads, until the block ends."""
    before = get_backend()
    set_backend(name)
    try:
        yield
    finally:
        set_backend(before)


def set_isa(name: str) -> None:
    """Forces one of available_isas(). TORCH_EXT_ISA sets the first value."""
    call_private("set_isa", name)


def get_isa() -> str:
    """The name of the instruction set in use."""
    return call_private("get_isa")


def available_isas() -> list[str]:
    """The instruction sets that this CPU runs, the best first."""
    return call_private("available_isas")


# Reading the settings reports a bad environment variable now, and not in the middle of a job.
get_backend()
get_isa()
