"""python -m torch_ext run: an unedited program and its worker processes, under the override."""

import argparse
import atexit
import multiprocessing.spawn
import multiprocessing.util
import os
import pickle
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ._as_main import run_as_main
from ._override import enable
from ._profile import Profile, set_profiling
from ._report import report


@dataclass(frozen=True)
class _Session:
    """Starts again in each spawned worker, by being unpickled there. Forked ones inherit it."""

    only: str | None
    profiles: Path | None  # Where workers leave theirs.

    def start(self) -> "_Session":
        enable(self.only)
        # A spawned worker unpickles this dictionary before it imports the program. multiprocessing
        # has no hook that runs so early.
        prepare = multiprocessing.spawn.get_preparation_data

        def prepare_with_session(name: str) -> dict[str, Any]:
            return {**prepare(name), "torch_ext": self}

        multiprocessing.spawn.get_preparation_data = prepare_with_session
        if self.profiles is not None:
            set_profiling(True)
            multiprocessing.util.register_after_fork(self, _Session._save_profile_at_exit)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _start_in_spawned_worker, (self.only, self.profiles)

    def _save_profile_at_exit(self) -> None:
        inherited = Profile.so_far()

        def save() -> None:
            if self.profiles is not None and self.profiles.is_dir():
                draft = self.profiles / f"{os.urandom(8).hex()}.draft"
                draft.write_bytes(pickle.dumps(Profile.so_far() - inherited))
                draft.rename(draft.with_suffix(".profile"))

        multiprocessing.util.Finalize(None, save, exitpriority=0)


def _start_in_spawned_worker(only: str | None, profiles: Path | None) -> _Session:
    session = _Session(only, profiles).start()
    if profiles is not None:
        session._save_profile_at_exit()  # A forkserver's worker drops this, and sets it up again.
    return session


def _report(folder: Path, owner: int, start: float) -> None:
    if os.getpid() != owner:
        return
    seconds, total = time.perf_counter() - start, Profile.so_far()
    for file in folder.glob("*.profile"):
        total += pickle.loads(file.read_bytes())
    shutil.rmtree(folder, ignore_errors=True)
    print(report(total, seconds, with_tally=True), file=sys.stderr)


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> None:
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        parser.error("name a script, or a module after -m")
    if not arguments.module and not Path(program[0]).exists():
        parser.error(f"there is no file {program[0]}")
    try:
        enable(arguments.only)
    except ValueError as error:
        parser.error(str(error))
    folder = Path(tempfile.mkdtemp(prefix="torch_ext")) if arguments.report else None
    _Session(arguments.only, folder).start()
    if folder:
        atexit.register(_report, folder, os.getpid(), time.perf_counter())
    run_as_main(program, arguments.module)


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
