"""Finds and loads libmylib, which registers torch.ops.mylib."""

import importlib.util
import shlex
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

_LIBRARY = Path("lib", "libmylib.so")
CPU_KEYS = torch.DispatchKeySet(torch.DispatchKey.CPU)


def _needs_building(reason: str) -> ImportError:
    python = shlex.quote(sys.executable)
    if importlib.util.find_spec("pip"):
        command = f"{python} -m pip install ."
    else:
        command = f"uv pip install --python {python} --reinstall-package torch_ext ."
    return ImportError(
        f"{reason}. Activate this environment, and in a checkout of torch_ext run: {command}"
    )


def _find_build() -> Path:
    # In a checkout the sources shadow the installed package, which may be the one to load.
    folders = [Path(__file__).parent, *(Path(entry, "torch_ext") for entry in sys.path)]
    versions = {
        folder: (folder / "lib" / "torch_version.txt").read_text().strip()
        for folder in folders
        if (folder / _LIBRARY).exists()
    }
    for folder, version in versions.items():
        if version == str(torch.__version__):
            return folder.resolve()
    if not versions:
        raise _needs_building("torch_ext has no compiled library")
    built = next(iter(versions.values()))
    raise _needs_building(
        f"torch_ext was built against torch {built}, but this is torch {torch.__version__}"
    )


_BUILD = _find_build()
_STATUS = (_BUILD / _LIBRARY).stat()
BUILD_STAMP = f"{_STATUS.st_size}-{_STATUS.st_mtime_ns}"  # Changes with each rebuild.


def library_path() -> str:
    """The shared library, for a C++ host to link or load. It does not need Python."""
    return str(_BUILD / _LIBRARY)


def include_paths() -> list[str]:
    """The folders of the C++ headers, as in #include <mylib/ops/map_reduce.h>."""
    return [str(_BUILD / "include")]


def cmake_prefix_path() -> str:
    """The entry for CMAKE_PREFIX_PATH under which find_package(mylib) succeeds."""
    return str(_BUILD)


torch.ops.load_library(library_path())

ops = torch.ops.mylib


def _call_private(name: str, *arguments: object) -> Any:
    # Straight to the kernel, past any tracer.
    return getattr(torch.ops._mylib, name).default.redispatch(CPU_KEYS, *arguments)


def call_eagerly(function: Callable[..., Any], *arguments: object) -> Any:
    """Now and each time that this line runs, also under torch.compile."""
    # Only then, since `disable` takes a second to import the compiler.
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(function)(*arguments)
    return function(*arguments)


def call_private(name: str, *arguments: object) -> Any:
    """Reads or changes the library's state.

    In a graph, an operator without tensors counts as a constant, and runs once or never.
    """
    return call_eagerly(_call_private, name, *arguments)


# Level 3 is the caller of torch.ops.mylib.NAME.
_python_kernels = torch.library.Library("_mylib", "IMPL")
_python_kernels.impl("warn", lambda message: warnings.warn(message, stacklevel=3), "CPU")
