"""CPU flips at the speed of a copy, and reductions at the speed of a read.

Importing the package registers torch.ops.mylib and changes nothing else.
"""

from ._flips import flip, hflip, vflip
from ._library import library_path
from ._settings import (
    available_backends,
    available_isas,
    backend,
    get_backend,
    get_isa,
    set_backend,
    set_isa,
)

__all__ = [
    "available_backends",
    "available_isas",
    "backend",
    "flip",
    "get_backend",
    "get_isa",
    "hflip",
    "library_path",
    "set_backend",
    "set_isa",
    "vflip",
]
