"""Torch calls `load` at the end of its own import, through the entry point group torch.backends.

Every process of the environment pays for that, so this stands outside the package and imports
nothing that torch has not.
"""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

ENABLE = "TORCH_EXT_ENABLE"


def is_wanted() -> bool:
    return os.environ.get(ENABLE, "").strip() not in ("", "0")


@contextmanager
def warning_instead_of_failing() -> Iterator[None]:
    """The program runs on without the override, and its children do not repeat the warning."""
    try:
        yield
    except Exception as error:
        value = os.environ.pop(ENABLE, "")
        try:
            warnings.warn(f"{ENABLE}={value} is ignored: {error}", RuntimeWarning, stacklevel=3)
        except RuntimeWarning as warning:  # Under -W error.
            print(f"RuntimeWarning: {warning}", file=sys.stderr)


def load() -> None:
    # The package reads the variable as its last step. That also serves where it is importing torch.
    if is_wanted() and "torch_ext" not in sys.modules:
        with warning_instead_of_failing():
            import torch_ext  # noqa: F401
