"""python -m torch_ext run: starts Python again, with the variable that turns the override on.

Nothing here may import torch. That would take seconds, and under OMP_PROC_BIND it would leave the
program one core.
"""

import argparse
import os
import re
import subprocess
import sys
from functools import partial
from importlib import metadata

from _torch_ext_autoload import ENABLE

from ._watch import run_and_report


def _flags_of_python() -> list[str] | None:
    """What stands between `python` and `-m torch_ext`, if that is how this process was started."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    # Letters may be joined, as in `-um torch_ext`.
    match = re.fullmatch(r"((?:.*\0)?-[a-zA-Z]*)m\0?torch_ext", "\0".join(words), re.DOTALL)
    return [word for word in match[1].split("\0") if word != "-"] if match else None


def _check(parser: argparse.ArgumentParser, only: str) -> None:
    """Only the library knows the names, so a process of its own asks it."""
    code = "import sys, torch_ext; torch_ext.enable(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", code, only], stderr=subprocess.PIPE, text=True)
    if done.returncode:
        parser.error(done.stderr.strip().rpartition("\n")[2].removeprefix("ValueError: "))


def _warn_unless_torch_will_load_us() -> None:
    if os.environ.get("TORCH_DEVICE_BACKEND_AUTOLOAD", "1") != "1":
        cause = "TORCH_DEVICE_BACKEND_AUTOLOAD forbids it"
    elif not metadata.entry_points(group="torch.backends", name="torch_ext"):
        cause = "this release of it is not installed with pip"
    else:
        return
    print(
        f"Warning: torch will not load torch_ext, as {cause}. "
        "The override is on only in processes that import torch_ext themselves.",
        file=sys.stderr,
    )


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        parser.error("name a script, or a module after -m")
    if not arguments.module and not os.path.exists(program[0]):
        parser.error(f"there is no file {program[0]}")
    only = "default" if arguments.only is None else arguments.only
    if arguments.only is not None or arguments.report:
        _check(parser, only)
    _warn_unless_torch_will_load_us()
    kind = ["-m"] if arguments.module else ["--"] * program[0].startswith("-")
    command = [sys.executable, *(_flags_of_python() or []), *kind, *program]
    variables = os.environ | {ENABLE: only}
    if arguments.report:
        run_and_report(command, variables)
    os.execve(sys.executable, command, variables)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        metavar="NAME,...",
        help='operators to take over, "memory" for the pool, "kernels", "default" or "all"',
    )
    parser.add_argument(
        "--report", action="store_true", help="at exit, show where the time went and what was taken"
    )
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module")
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, help="a script or module, and its arguments"
    )
    parser.set_defaults(command=partial(_run, parser))


def start_if_it_is_the_command() -> None:
    """Python imports the package before its __main__, which would be too late."""
    if sys.argv[:2] == ["-m", "run"] and _flags_of_python() is not None:
        parser = argparse.ArgumentParser(prog="python -m torch_ext run")
        configure(parser)
        _run(parser, parser.parse_args(sys.argv[2:]))
