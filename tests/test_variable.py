"""TORCH_EXT_ENABLE, which turns the override on in any process that imports torch."""

import os

import pytest
import torch
from support import python, run_code, torchrun

import torch_ext

ENABLE = "TORCH_EXT_ENABLE"
# Prints what is taken over, without importing the package.
TAKEN = """
import sys, torch
torch.ones(9).flip(0), torch.ones(9).var()
ours = sys.modules.get("torch_ext._override")
print(ours and sorted(name for name, why in ours.tally() if why == "taken"))
"""


@pytest.mark.parametrize(
    ("first", "value", "taken"),
    [
        ("", "1", ["flip", "var"]),
        ("", "flip, memory", ["flip"]),
        ("", "0", None),
        ("", "", None),
        ("import torch_ext", "var", ["var"]),
        ("import torch_ext.distributed", "1", ["flip", "var"]),
    ],
    ids=str,
)
def test_it_acts_as_enable_whichever_import_comes_first(first, value, taken):
    done = python("-c", first + TAKEN, **{ENABLE: value})
    assert (done.stdout, done.stderr) == (f"{taken}\n", "")


def test_unset_it_loads_one_small_module():
    code = "import sys, torch; print([name for name in sys.modules if 'torch_ext' in name[:10]])"
    assert run_code(code).stdout == "['_torch_ext_autoload']\n"


STALE = """
import pathlib
read = pathlib.Path.read_text
pathlib.Path.read_text = lambda file, *a, **k: (
    "2.0.0" if file.name == "torch_version.txt" else read(file, *a, **k))
"""


@pytest.mark.parametrize(
    ("flags", "first", "variables", "cause"),
    [
        ([], "", {ENABLE: "flip,flop"}, "no operator 'flop'"),
        (["-Werror::RuntimeWarning"], "", {ENABLE: "yes"}, "no operator 'yes'"),
        ([], "import torch_ext", {ENABLE: "yes"}, "no operator 'yes'"),
        ([], "", {ENABLE: "1", "TORCH_EXT_ISA": "mmx"}, "'mmx' in TORCH_EXT_ISA"),
        ([], STALE, {ENABLE: "1"}, "built against torch 2.0.0"),
    ],
    ids=["name", "warnings as errors", "package first", "setting", "stale build"],
)
def test_a_fault_gives_one_warning_and_plain_torch(flags, first, variables, cause):
    child = "import subprocess; subprocess.run([sys.executable, '-c', 'import torch'], check=True)"
    done = python(*flags, "-c", first + TAKEN + child, **variables)
    assert done.stdout in ("None\n", "[]\n")
    assert done.stderr.count("RuntimeWarning: TORCH_EXT_ENABLE=") == done.stderr.count(cause) == 1


def test_enable_and_disable_keep_it_up_to_date():
    torch_ext.enable()
    assert os.environ[ENABLE] == "1"
    torch_ext.enable(name for name in ["flip", "memory"])
    assert os.environ[ENABLE] == "flip,memory"
    with pytest.raises(ValueError, match="flop"):
        torch_ext.enable("flop")
    assert os.environ[ENABLE] == "flip,memory"
    torch_ext.disable()
    assert ENABLE not in os.environ


def test_a_block_leaves_it_alone_and_so_does_a_switch_that_ends_with_the_block():
    with torch_ext.override():
        assert ENABLE not in os.environ
        torch_ext.enable("flip")
    assert ENABLE not in os.environ
    torch_ext.enable("var")
    with torch_ext.override():
        torch_ext.disable()
    assert os.environ[ENABLE] == "var"


def test_compiled_code_sets_it_on_every_call():
    @torch.compile(backend="eager")
    def switch(x):
        torch_ext.enable("flip")
        return x + 1

    for _ in range(2):
        torch_ext.disable()
        switch(torch.ones(1))
        assert os.environ[ENABLE] == "flip"


def test_enable_under_the_main_guard_reaches_workers(tmp_path):
    (tmp_path / "job.py").write_text("""
import multiprocessing, torch_ext
if __name__ == "__main__":
    torch_ext.enable()
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(torch_ext.is_enabled))
""")
    assert python(tmp_path / "job.py").stdout == "True\nTrue\n"


def test_it_reaches_the_ranks_of_torchrun(tmp_path):
    (tmp_path / "job.py").write_text(TAKEN)
    torch_ext.enable("flip")
    assert torchrun(tmp_path / "job.py").stdout.count("['flip']") == 2
