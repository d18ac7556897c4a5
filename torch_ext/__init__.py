"""CPU flips at the speed of a copy, and reductions at the speed of a read.

Importing the package registers torch.ops.mylib and changes nothing else.
"""

from ._flips import flip, hflip, vflip
from ._library import library_path
from ._override import disable, enable, is_enabled, override
from ._reductions import (
    amax,
    amin,
    aminmax,
    cosine_similarity,
    distance,
    dot,
    mae,
    mean,
    mse,
    squared_distance,
    std,
    std_mean,
    sum,
    var,
    var_mean,
    vector_norm,
)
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
    "amax",
    "amin",
    "aminmax",
    "available_backends",
    "available_isas",
    "backend",
    "cosine_similarity",
    "disable",
    "distance",
    "dot",
    "enable",
    "flip",
    "get_backend",
    "get_isa",
    "hflip",
    "is_enabled",
    "library_path",
    "mae",
    "mean",
    "mse",
    "override",
    "set_backend",
    "set_isa",
    "squared_distance",
    "std",
    "std_mean",
    "sum",
    "var",
    "var_mean",
    "vector_norm",
    "vflip",
]
