"""CPU flips at the speed of a copy, and reductions at the speed of a read.

Importing the package registers torch.ops.mylib. It takes over none of torch's own operators, unless
TORCH_EXT_ENABLE is set.
"""

# ruff: noqa: E402
from . import _run

_run.start_if_it_is_the_command()

from . import _environment, _flips, _layouts, _pairs, _reductions, _selections, _tracing, nn  # noqa: F401
from ._compare import compare
from ._export import decompositions
from ._flips import *  # noqa: F403
from ._layouts import *  # noqa: F403
from ._library import cmake_prefix_path, include_paths, library_path
from ._override import disable, empty_cache, enable, is_enabled, override
from ._pairs import *  # noqa: F403
from ._reductions import *  # noqa: F403
from ._selections import *  # noqa: F403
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
    "cmake_prefix_path",
    "compare",
    "decompositions",
    "disable",
    "empty_cache",
    "enable",
    "get_backend",
    "get_isa",
    "include_paths",
    "is_enabled",
    "library_path",
    "nn",
    "override",
    "set_backend",
    "set_isa",
]
__all__ += _flips.__all__
__all__ += _layouts.__all__
__all__ += _pairs.__all__
__all__ += _reductions.__all__
__all__ += _selections.__all__

_environment.follow_variables()
