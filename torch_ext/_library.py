"""Finds and loads libmylib, which registers torch.ops.mylib."""

import sys
import warnings
from pathlib import Path
from typing import Any

import torch

_LIBRARY = Path("lib", "libmylib.so")
_CPU = torch.DispatchKeySet(torch.DispatchKey.CPU)
_REBUILD = (
    "Rebuild it from a checkout of torch_ext with: "
    "python -m pip install --force-reinstall --no-deps --no-cache-dir ."
)


def _find_build() -> Path:
    # In a checkout the sources shadow the installed package, which is the one with the library.
    for folder in [Path(__file__).parent, *(Path(entry, "torch_ext") for entry in sys.path)]:
        if (folder / _LIBRARY).exists():
            return folder.resolve()
    raise ImportError(f"torch_ext has no compiled library. {_REBUILD}")


_BUILD = _find_build()
BUILT_AGAINST = (_BUILD / "lib" / "torch_version.txt").read_text().strip()


def library_path() -> str:
    """The shared library, for a C++ host to link or load. It does not need Python."""
    return str(_BUILD / _LIBRARY)


def include_paths() -> list[str]:
    """The folders of the C++ headers, as in #include <mylib/ops/map_reduce.h>."""
    return [str(_BUILD / "include")]


def cmake_prefix_path() -> str:
    """The entry for CMAKE_PREFIX_PATH under which find_package(mylib) succeeds."""
    return str(_BUILD)


if str(torch.__version__) != BUILT_AGAINST:
    raise ImportError(
        f"torch_ext was built against torch {BUILT_AGAINST}, but this is torch "
        f"{torch.__version__}. {_REBUILD}"
    )
torch.ops.load_library(library_path())

ops = torch.ops.mylib


def _call_private(name: str, *arguments: object) -> Any:
    # Straight to the kernel, past any tracer.
    return getattr(torch.ops._mylib, name).default.redispatch(_CPU, *arguments)


def call_private(name: str, *arguments: object) -> Any:
    """Reads or changes the library's state, now and each time that this line runs.

    In a graph, an operator without tensors counts as a constant, and runs once or never.
    """
    # Only then, since `disable` takes a second to import the compiler.
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(_call_private)(name, *arguments)
    return _call_private(name, *arguments)


# Level 3 is the caller of torch.ops.mylib.NAME.
_python_kernels = torch.library.Library("_mylib", "IMPL")
_python_kernels.impl("warn", lambda message: warnings.warn(message, stacklevel=3), "CPU")

# Inductor swaps an operator for any out variant that it finds through op_overloads(). In torch 2.13
# that path fails on dynamic shapes, so flip does not offer it one.
ops.flip.op_overloads = lambda: [ops.flip.default]  # type: ignore[method-assign]
