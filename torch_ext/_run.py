"""python -m torch_ext run: an unedited program and its worker processes, under the override."""

import argparse
import atexit
import multiprocessing.spawn
import multiprocessing.util
import os
import pickle
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console

from ._as_main import run_as_main
from ._bench.tables import tally_table
from ._override import Tally, enable, tally


@dataclass(frozen=True)
class _Session:
    """Starts again in each spawned worker, by being unpickled there. Forked ones inherit it."""

    only: list[str] | None
    tallies: Path | None  # Where workers leave theirs.

    def start(self) -> "_Session":
        enable(self.only)
        # A spawned worker unpickles this dictionary before it does anything else.
        prepare = multiprocessing.spawn.get_preparation_data

        def prepare_with_session(name: str) -> dict[str, Any]:
            return {**prepare(name), "torch_ext": self}

        multiprocessing.spawn.get_preparation_data = prepare_with_session
        if self.tallies is not None:
            multiprocessing.util.register_after_fork(self, _Session._save_tally_at_exit)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _start_in_spawned_worker, (self.only, self.tallies)

    def _save_tally_at_exit(self) -> None:
        inherited = tally()

        def save() -> None:
            if self.tallies is not None and self.tallies.is_dir():
                draft = self.tallies / f"{os.urandom(8).hex()}.draft"
                draft.write_bytes(pickle.dumps(tally() - inherited))
                draft.rename(draft.with_suffix(".tally"))

        multiprocessing.util.Finalize(None, save, exitpriority=0)


def _start_in_spawned_worker(only: list[str] | None, tallies: Path | None) -> _Session:
    session = _Session(only, tallies).start()
    if tallies is not None:
        session._save_tally_at_exit()  # A forkserver's worker drops this, and sets it up again.
    return session


def _report(folder: Path, owner: int) -> None:
    if os.getpid() != owner:
        return
    total: Tally = Counter(tally())
    for file in folder.glob("*.tally"):
        total += pickle.loads(file.read_bytes())
    shutil.rmtree(folder, ignore_errors=True)
    Console(stderr=True).print(tally_table(total))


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
        atexit.register(_report, folder, os.getpid())
    run_as_main(program, arguments.module)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        type=lambda text: text.split(","),
        metavar="NAME,...",
        help='the operators to take over, or "all"',
    )
    parser.add_argument(
        "--report", action="store_true", help="print the calls taken and declined, at exit"
    )
    parser.add_argument("-m", dest="module", action="store_true", help="the program is a module")
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, help="a script or module, and its arguments"
    )
    parser.set_defaults(command=partial(_run, parser))
