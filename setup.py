"""Drives CMake, which holds the one description of the build.

TORCH_EXT_BUILD_DIR keeps the build tree between runs, and CMAKE_ARGS adds options.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


def tbb_options() -> list[str]:
    """Points CMake at the tbb-devel wheel. Without that wheel it takes the system's oneTBB."""
    return [
        f"-DTBB_DIR={Path(file.locate()).resolve().parent}"
        for wheel in metadata.distributions(name="tbb-devel")
        for file in wheel.files or []
        if file.name == "TBBConfig.cmake"
    ][:1]


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        package = (
            ROOT if self.editable_mode or self.inplace else Path(self.build_lib)
        ) / "torch_ext"
        options = [f"-DPython_EXECUTABLE={sys.executable}", *tbb_options()]
        options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        jobs = os.environ.get("MAX_JOBS", str(os.cpu_count()))
        with tempfile.TemporaryDirectory() as scratch:
            tree = os.environ.get("TORCH_EXT_BUILD_DIR", scratch)
            for arguments in (
                ["-S", str(ROOT), "-B", tree, "-G", "Ninja", *options],
                ["--build", tree, "--target", "mylib", "--parallel", jobs],
                ["--install", tree, "--prefix", str(package.resolve())],
            ):
                subprocess.run(["cmake", *arguments], check=True)


setup(ext_modules=[Extension("torch_ext.lib.mylib", [])], cmdclass={"build_ext": BuildWithCMake})
