"""Drives CMake, which holds the one description of the build.

TORCH_EXT_BUILD_DIR keeps the build tree between runs, and CMAKE_ARGS adds options.
"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


def users_python() -> str:
    """The interpreter whose torch to build against.

    uv, build and pip's venv-isolation run us in a new environment, which they put on PATH in front
    of the user's. pip's older isolation only hides packages, which MylibTorch.cmake undoes.
    """
    own = os.path.dirname(sys.executable)
    path = os.get_exec_path()
    if path[0] != own or importlib.util.find_spec("torch"):
        return sys.executable
    behind = os.pathsep.join(folder for folder in path if folder != own)
    return shutil.which("python3", path=behind) or sys.executable


def files_of(wheel: str, *names: str) -> list[Path]:
    found = next(iter(metadata.distributions(name=wheel)), None)
    files = found.files or [] if found else []
    return [Path(str(file.locate())).resolve() for file in files if file.name in names]


def tbb_options() -> list[str]:
    """Points CMake at the tbb-devel wheel. Without that wheel it takes the system's oneTBB."""
    licences = ";".join(map(str, files_of("tbb", "LICENSE.txt", "third-party-programs.txt")))
    return [
        option
        for config in files_of("tbb-devel", "TBBConfig.cmake")
        for option in (f"-DTBB_DIR={config.parent}", f"-DMYLIB_TBB_LICENCES={licences}")
    ]


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        package = (
            ROOT if self.editable_mode or self.inplace else Path(self.build_lib)
        ) / "torch_ext"
        options = [f"-DPython_EXECUTABLE={users_python()}", *tbb_options()]
        options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        jobs = os.environ.get("MAX_JOBS", str(os.cpu_count()))
        with tempfile.TemporaryDirectory() as scratch:
            tree = os.environ.get("TORCH_EXT_BUILD_DIR", scratch)
            for arguments in (
                ["-S", str(ROOT), "-B", tree, "-G", "Ninja", *options],
                ["--build", tree, "--target", "mylib", "--parallel", jobs],
                ["--install", tree, "--prefix", str(package.resolve())],
            ):
                if subprocess.run(["cmake", *arguments]).returncode:
                    sys.exit("error: CMake failed, for the reason above")


setup(ext_modules=[Extension("torch_ext.lib.mylib", [])], cmdclass={"build_ext": BuildWithCMake})
