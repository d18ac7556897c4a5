"""Drives CMake, which holds the one description of the build.

TORCH_EXT_BUILD_DIR keeps the build tree between runs, CMAKE_ARGS adds options, and MAX_JOBS sets
how many compilers run at once.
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
BYTES_OF_A_JOB = 3 << 29  # A compiler takes up to 1.5 GiB.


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


def memory_limits(root: Path) -> list[int]:
    """In bytes: the machine's memory, and the limit of each cgroup that this process is inside."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for group in (Path(path), *Path(path).parents):
            file = root / "sys/fs/cgroup" / controllers / group.relative_to("/") / name
            if file.exists() and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return limits


def count_jobs(root: Path = Path("/")) -> int:
    """One for each core that we may run on, as far as the memory goes."""
    return max(min(len(os.sched_getaffinity(0)), min(memory_limits(root)) // BYTES_OF_A_JOB), 1)


class BuildWithCMake(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        package = (
            ROOT if self.editable_mode or self.inplace else Path(self.build_lib)
        ) / "torch_ext"
        options = [f"-DPython_EXECUTABLE={users_python()}", *tbb_options()]
        options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        jobs = os.environ.get("MAX_JOBS") or str(count_jobs())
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
