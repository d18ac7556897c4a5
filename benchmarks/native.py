"""Builds a CMake project against the installed package."""

import subprocess
import sys
from pathlib import Path

import torch_ext


def built(source: Path) -> Path:
    """Returns the build tree."""
    tree = Path(__file__).resolve().parent.parent / "build" / source.name
    found = [
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-DCMAKE_PREFIX_PATH={torch_ext.cmake_prefix_path()}",
    ]
    for arguments in (
        ["-S", str(source), "-B", str(tree), "-DCMAKE_BUILD_TYPE=Release", *found],
        ["--build", str(tree), "-j"],
    ):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    return tree
