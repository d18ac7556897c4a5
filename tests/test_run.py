"""python -m torch_ext run."""

import os
import py_compile
import signal
import subprocess
import sys
import zipfile

import pytest
from support import python

PROGRAM = """
import sys, torch

def mirror(x):
    return x.repeat(1 << 20, 1).flip(-1)[0].clone()

if __name__ == "__main__":
    data = torch.arange(6).view(3, 2)
    for context in ("fork", "spawn", "forkserver"):
        loader = torch.utils.data.DataLoader(
            data, None, num_workers=1, collate_fn=mirror, multiprocessing_context=context)
        assert torch.stack(list(loader)).tolist() == [[1, 0], [3, 2], [5, 4]]
    data.cfloat().norm()
    print(sys.argv[1:])
    sys.exit(7)
"""


@pytest.mark.parametrize("target", [["program.py"], ["-m", "program"]])
def test_run_covers_workers_and_reports(tmp_path, target):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = python(
        "-m", "torch_ext", "run", "--report", *target, "--report", "-m", cwd=tmp_path, check=False
    )
    assert (done.returncode, done.stdout) == (7, "['--report', '-m']\n"), done.stderr
    rows = [line.split() for line in done.stderr.splitlines()]
    assert ["flip", "9", "0"] in rows
    assert ["vector_norm", "0", "1", "unsupported", "dtype:", "1"] in rows
    assert ["9", "taken"] in [row[4:] for row in rows if row[:1] == ["flip"]]
    assert "The pool served 18 buffers" in done.stderr


def test_a_report_with_nothing_to_show_is_a_sentence(tmp_path):
    (tmp_path / "idle.py").write_text("import torch")
    done = python("-m", "torch_ext", "run", "--report", tmp_path / "idle.py")
    assert done.stderr == "No torch operator ran, so there is nothing to speed up.\n"


WORKERS = """
import multiprocessing, os, signal, subprocess, sys

FLIP = "import torch; torch.ones(3).flip(0)"

def work(_):
    exec(FLIP)

if __name__ == "__main__":
    for ending in ("", "import os; os._exit(0)", "import os; os.kill(os.getpid(), 9)"):
        subprocess.run([sys.executable, "-c", f"{FLIP}; {ending}"])
    with multiprocessing.get_context("fork").Pool(1) as pool:  # Its end kills the worker.
        pool.map(work, range(4))
    assert "torch" not in sys.modules
    os.kill(os.getpid(), signal.SIGSEGV)
"""


def test_a_report_has_every_process_however_it_ends(tmp_path):
    (tmp_path / "job.py").write_text(WORKERS)
    (temporary := tmp_path / "temporary").mkdir()
    command = "-m", "torch_ext", "run", "--report", "job.py"
    done = python(*command, cwd=tmp_path, check=False, TMPDIR=str(temporary))
    assert done.returncode == -signal.SIGSEGV, done.stderr
    assert ["flip", "7", "0"] in [line.split() for line in done.stderr.splitlines()]
    assert not list(temporary.glob("torch_ext*"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=str)
def test_a_signal_reaches_a_program_that_is_being_reported_on(tmp_path, number):
    (tmp_path / "job.py").write_text("""
import os, signal, time
for number in (signal.SIGTERM, signal.SIGINT):
    signal.signal(number, lambda number, _: os._exit(number))
print("ready", flush=True)
time.sleep(100)
print("outlived")
""")
    command = [sys.executable, "-m", "torch_ext", "run", "--report", tmp_path / "job.py"]
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as run:
        assert run.stdout.readline() == b"ready\n"
        run.send_signal(number)
        assert run.stdout.read() == b""
    assert run.returncode == (-number if number == signal.SIGKILL else number)


def test_the_program_is_the_first_to_import_torch(tmp_path):
    (tmp_path / "job.py").write_text("""
import os, sys
print(sorted(os.sched_getaffinity(0)))
os.environ["OMP_NUM_THREADS"] = "1"
import torch
print(torch.get_num_threads(), sys.modules["torch_ext"].is_enabled())
""")
    # Loading libgomp would bind the process to one core.
    done = python("-m", "torch_ext", "run", tmp_path / "job.py", OMP_PROC_BIND="true")
    assert done.stdout == f"{sorted(os.sched_getaffinity(0))}\n1 True\n"


def test_only_is_checked_before_the_program_starts(tmp_path):
    (tmp_path / "job.py").write_text("import os; print(os.environ['TORCH_EXT_ENABLE'])")
    run = "-m", "torch_ext", "run", "--only"
    assert python(*run, "flip,var", tmp_path / "job.py").stdout == "flip,var\n"
    done = python(*run, "flop", tmp_path / "job.py", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "error: mylib: the override has no operator 'flop'; choose from" in done.stderr


def test_run_says_so_if_torch_will_not_load_us(tmp_path):
    (tmp_path / "job.py").write_text("print('ran')")
    done = python("-m", "torch_ext", "run", tmp_path / "job.py", TORCH_DEVICE_BACKEND_AUTOLOAD="0")
    assert done.stdout == "ran\n"
    assert "TORCH_DEVICE_BACKEND_AUTOLOAD forbids it" in done.stderr


def test_flags_of_python_may_be_joined_to_the_module(tmp_path):
    (tmp_path / "-job.py").write_text("import sys; print(sys.flags.optimize, sys._xoptions)")
    for flags in (["-OOm", "torch_ext"], ["-O", "-Omtorch_ext"]):
        done = python("-X", "mine=m", *flags, "run", "--", "-job.py", cwd=tmp_path)
        assert done.stdout == "2 {'mine': 'm'}\n"


# Prints all that a program can tell about how it was started, some of it after its last line.
JOB = """
import atexit, os, pickle, sys, threading

class Settings: pass

def late():
    threading.main_thread().join()
    print(pickle.dumps(Settings()))

threading.Thread(target=late).start()
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals(), sys.argv, sys.excepthook))
os.chdir("/")
print(sorted(globals()), __file__, __cached__, __package__, __doc__, type(__builtins__))
print(type(__loader__), __spec__ and __spec__.name, sys.path, sys.argv)
if "fail" in sys.argv:
    Settings().missing
if "interrupt" in sys.argv:
    raise KeyboardInterrupt
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("programs")
    (root / "tools").mkdir()
    for name in ("job.py", "tools/job.py", "tools/__main__.py"):
        (root / name).write_text(JOB)
    (root / "link.py").symlink_to("tools/job.py")
    (root / "broken.py").write_text("def (")
    py_compile.compile(root / "job.py", root / "compiled.pyc")
    with zipfile.ZipFile(root / "tools.zip", "w") as archive:
        archive.writestr("__main__.py", JOB)
    return root


@pytest.mark.parametrize(
    ("flags", "program", "variables"),
    [
        ("", "job.py -x -- --report", {}),
        ("", "-- ./tools/../job.py --", {}),
        ("", "link.py fail", {}),
        ("", "job.py interrupt", {}),
        ("", "broken.py", {}),
        ("", "compiled.pyc", {}),
        ("", "tools fail", {}),
        ("", "-m tools.job fail", {}),
        ("", "-m tools -m", {}),
        ("", "-m missing", {}),
        ("-I", "tools/job.py", {}),
        ("-I", "tools.zip", {}),
        ("", "tools/job.py", {"PYTHONSAFEPATH": "1"}),
        pytest.param(
            "-P",
            "tools/job.py",
            {},
            marks=pytest.mark.skipif("sys.version_info < (3, 11)", reason="Python lacks -P"),
        ),
    ],
    ids=str,
)
def test_run_is_python(folder, flags, program, variables):
    def outcome(*command):
        done = python(
            *flags.split(), *command, *program.split(), cwd=folder, check=False, **variables
        )
        return done.returncode, done.stdout, done.stderr

    expected = outcome()
    assert expected[1] or expected[2]
    assert outcome("-m", "torch_ext", "run") == expected
