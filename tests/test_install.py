"""Each installer, and each piece of advice, on a copy of the project whose C++ sources are empty.

That builds in seconds; scripts/portability installs the real ones. Both need a package index.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import torch
from support import ROOT

UV = shutil.which("uv", path=Path(sys.executable).parent)


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    for folder in ("cmake", "csrc"):
        shutil.copytree(ROOT / folder, root / folder)
    for source in root.glob("csrc/**/*.cpp"):
        source.unlink()
    for source in ("base/a.cpp", "copy/kernels/a.cpp", "ops/a.cpp"):
        (root / "csrc/mylib" / source).touch()
    (root / "torch_ext").mkdir()
    (root / "torch_ext/__init__.py").write_text("from ._library import library_path\n")
    for file in (
        "CMakeLists.txt",
        "README.md",
        "_torch_ext_autoload.py",
        "pyproject.toml",
        "setup.py",
        "torch_ext/_library.py",
    ):
        shutil.copy(ROOT / file, root / file)
    return root


class Environment:
    """A new virtual environment, which is active in `run`."""

    def __init__(self, project, *options):
        self.project, self.prefix = project, project.with_name("environment")
        subprocess.run([sys.executable, "-m", "venv", *options, self.prefix], check=True)
        (self.packages,) = self.prefix.glob("lib/*/site-packages")

    def add_torch(self):
        """Ours, with all that lies beside it but for tools of the build."""
        links = self.prefix.with_name("links")
        links.mkdir()
        for entry in Path(torch.__file__).parent.parent.iterdir():
            if not re.match("torch_ext|tbb|pip|setuptools|cmake|ninja", entry.name):
                (links / entry.name).symlink_to(entry)
        (self.packages / "links.pth").write_text(str(links))
        return self

    def run(self, command, fails=False, cwd=None):
        done = subprocess.run(
            ["bash", "-c", f'source "{self.prefix}/bin/activate" && {command}'],
            cwd=cwd or self.project,
            env=os.environ
            | {
                "PATH": f"{Path(UV).parent}:{os.environ['PATH']}",
                "CMAKE_ARGS": "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON",
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert bool(done.returncode) == fails, done.stdout
        return " ".join(done.stdout.split())

    def check_installed(self):
        """From the checkout too, whose sources shadow the package."""
        for folder in (self.prefix, self.project):
            shown = self.run(
                "python -c 'import torch_ext as t; print(t.library_path())'", cwd=folder
            )
            assert str(self.packages) in shown


def test_uv_finds_torch_and_ships_onetbb_with_its_licence(project):
    environment = Environment(project, "--without-pip").add_torch()
    environment.run("uv pip install .")
    environment.check_installed()
    if list(metadata.distributions(name="tbb")):  # There is no wheel of it for Arm.
        shipped = environment.packages / "torch_ext/lib"
        assert (shipped / "libtbb.so.12").exists()
        assert "License" in (shipped / "licenses/oneTBB/LICENSE.txt").read_text()
        assert (shipped / "licenses/oneTBB/third-party-programs.txt").exists()


def test_pips_newer_isolation_finds_torch_once_it_is_there(project):
    environment = Environment(project)
    environment.run("pip install --upgrade pip")
    command = "pip install --use-feature=venv-isolation ."
    assert "install torch in this one, and run the same command" in environment.run(command, True)
    environment.add_torch().run(command)
    environment.check_installed()


def test_without_isolation_the_advice_is_to_use_it(project):
    environment = Environment(project).add_torch()
    environment.run("pip install --upgrade setuptools")
    hidden = "CMAKE_ARGS=-DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON"  # The system may have one.
    shown = environment.run(f"{hidden} pip install --no-build-isolation .", fails=True)
    assert "same command without --no-build-isolation" in shown
    environment.run("pip install .")
    environment.check_installed()


@pytest.mark.parametrize("options", [[], ["--without-pip"]], ids=["pip", "uv"])
def test_the_advice_after_a_change_of_torch_works_as_typed(project, options):
    environment = Environment(project, *options).add_torch()
    environment.run("uv pip install --editable .")
    (project / "torch_ext/lib/torch_version.txt").write_text("2.0.0")
    shown = environment.run("python -c 'import torch_ext'", fails=True)
    environment.run(re.search("built against torch 2.0.0.* run: (.*)", shown)[1])
    environment.check_installed()


@pytest.mark.parametrize(
    ("group", "file", "limit", "jobs"),
    [
        ("0::/a/b", "a/memory.max", 2**30, 1),
        ("0::/a/b", "a/b/memory.max", 2**32, 2),
        ("0::/", "memory.max", "max", 3),
        ("7:memory:/elsewhere", "memory/memory.limit_in_bytes", 2**32, 2),
    ],
)
def test_the_build_keeps_to_its_cores_and_memory(tmp_path, monkeypatch, group, file, limit, jobs):
    monkeypatch.setattr("setuptools.setup", lambda **_: None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 5, 9})
    monkeypatch.setattr(os, "sysconf", lambda _: 2**20)
    for path, text in (("proc/self/cgroup", group), (f"sys/fs/cgroup/{file}", limit)):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert runpy.run_path(ROOT / "setup.py")["count_jobs"](tmp_path) == jobs
