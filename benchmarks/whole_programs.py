"""Unedited programs: stock, the override, and the usual advice on memory. Arguments: [NAME ...]

Each side has a process of its own, and they take turns. Needs jemalloc (libjemalloc2 in Debian).
"""

import ctypes.util
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import programs
import torch
from rich.console import Console

from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, Ratio, format_seconds, race

JEMALLOC = {"LD_PRELOAD": ctypes.util.find_library("jemalloc") or sys.exit(__doc__)}
# What torch.backends.xeon.run_cpu sets, and that no page ever goes back: jemalloc at its fastest.
TUNING = "oversize_threshold:1,background_thread:true,metadata_thp:auto,dirty_decay_ms:-1"
# Arguments of python, and variables.
SIDES: dict[str, tuple[list[str], dict[str, str]]] = {
    "stock": ([], {}),
    "kernels": (["-m", "torch_ext", "run", "--only", "kernels"], {}),
    "ours": (["-m", "torch_ext", "run"], {}),
    "THP": ([], {"THP_MEM_ALLOC_ENABLE": "1"}),
    "jemalloc": ([], JEMALLOC),
    "tuned": ([], JEMALLOC | {"MALLOC_CONF": TUNING}),
}
RIVALS = ["ours", "THP", "jemalloc", "tuned"]


class Side:
    """A program in a process of its own."""

    def __init__(self, stack: ExitStack, name: str, program: list[str]) -> None:
        launcher, variables = SIDES[name]
        self._process = stack.enter_context(
            subprocess.Popen(
                [sys.executable, *launcher, "-m", "programs", *program],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                cwd=Path(__file__).parent,
                env=os.environ | variables,
            )
        )

    def reply(self) -> torch.Tensor:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._process.args!r} has ended")
        return torch.tensor([float(word) for word in line.split()])

    def run(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self.reply()

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


class Result(NamedTuple):
    speed_ups: dict[str, float]
    peaks: dict[str, float]  # Over stock's.


@contextmanager
def after_a_pause() -> Iterator[None]:
    time.sleep(0.02)  # The threads of the last side spin for a while.
    yield


def contest(program: list[str]) -> Result:
    with ExitStack() as stack:
        sides = {name: Side(stack, name, program) for name in SIDES}
        answers = {name: side.reply() for name, side in sides.items()}
        # The tolerance is for stock's error in long sums.
        torch.testing.assert_close(answers["ours"], answers["stock"], rtol=2e-3, atol=1e-4)
        times = race({name: Contender(side.run, after_a_pause) for name, side in sides.items()})
        peaks = {name: sides[name].peak_memory() / sides["stock"].peak_memory() for name in RIVALS}
    pairs = {"kernels": ("stock", "kernels"), "memory": ("kernels", "ours")}
    pairs |= {name: ("stock", name) for name in RIVALS}
    speed_ups = {key: Ratio.of(times[a], times[b]).median for key, (a, b) in pairs.items()}
    print(f"{program[1]}: stock takes {format_seconds(median(times['stock']))}", flush=True)
    return Result(speed_ups, peaks)


def main() -> None:
    modules = [module.name for module in pkgutil.iter_modules(programs.__path__, "programs.")]
    modules.remove("programs.__main__")
    known = {p.__name__: m for m in modules for p in importlib.import_module(m).PROGRAMS}
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no {', '.join(unknown)}; choose from {', '.join(known)}")
    results = {name: contest([known[name], name]) for name in sys.argv[1:] or known}

    for title, rows in {
        "Speed-up": {name: result.speed_ups for name, result in results.items()},
        "Peak memory over stock's": {name: result.peaks for name, result in results.items()},
    }.items():
        columns = list(next(iter(rows.values())))
        table = new_table(title, "program", *columns)
        for name, row in rows.items():
            table.add_row(name, *(f"{row[column]:.2f}" for column in columns))
        means = (geometric_mean(row[column] for row in rows.values()) for column in columns)
        table.add_row("geometric mean", *(f"{mean:.2f}" for mean in means))
        Console(width=100).print(table)


if __name__ == "__main__":
    main()
