"""python -m torch_ext run."""

import py_compile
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
    assert "The pool served 18 large buffers" in done.stderr


def test_a_report_with_nothing_to_show_is_a_sentence(tmp_path):
    (tmp_path / "idle.py").write_text("import torch")
    done = python("-m", "torch_ext", "run", "--report", tmp_path / "idle.py")
    assert done.stderr == "No torch operator ran, so there is nothing to speed up.\n"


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
