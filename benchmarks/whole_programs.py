"""Unedited programs with and without the override. Each side has a process, and they take turns."""

import argparse
import importlib
import pkgutil
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import torch
from rich.console import Console
from sides import JEMALLOC, Side

from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Ratio, format_seconds, race

PEERS = ["THP", "jemalloc", "jemalloc+"]
SETS = {"everyday": "programs.everyday", "covered": "programs"}


class Result(NamedTuple):
    speed_ups: dict[str, float]
    peaks: dict[str, float]  # Over stock's.


def contest(program: list[str], rivals: list[str]) -> Result:
    with ExitStack() as stack:
        sides = {
            name: Side(stack, name, ["programs", *program])
            for name in ("stock", "kernels", *rivals)
        }
        answers = {name: side.reply() for name, side in sides.items()}
        # The tolerance is for stock's error in long sums.
        torch.testing.assert_close(answers["ours"], answers["stock"], rtol=2e-3, atol=1e-4)
        times = race({name: side.contender() for name, side in sides.items()})
        peaks = {name: sides[name].peak_memory() / sides["stock"].peak_memory() for name in rivals}
    pairs = {"kernels": ("stock", "kernels"), "memory": ("kernels", "ours")}
    pairs |= {name: ("stock", name) for name in rivals} | {"over malloc": ("malloc", "ours")}
    speed_ups = {key: Ratio.of(times[a], times[b]).median for key, (a, b) in pairs.items()}
    before, after = (format_seconds(median(times[name])) for name in ("stock", "ours"))
    print(f"{program[1]}: {before} with stock, {after} with torch_ext", flush=True)
    return Result(speed_ups, peaks)


def find_programs(package: str, names: list[str]) -> dict[str, str]:
    """The module of each, or of all. Imports no library that they can do without."""
    known: dict[str, str] = {}
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        has_programs = not module.ispkg and module.name != "programs.__main__"
        if has_programs and not (names and set(names) <= set(known)):
            known |= {
                p.__name__: module.name for p in importlib.import_module(module.name).PROGRAMS
            }
    if unknown := set(names) - set(known):
        sys.exit(f"There is no {', '.join(unknown)}; choose from {', '.join(known)}")
    return {name: known[name] for name in names or known}


def plot(results: dict[str, Result], file: Path) -> None:
    from matplotlib.figure import Figure

    from torch_ext._bench.plot import OURS

    names = sorted(results, key=lambda name: -results[name].speed_ups["ours"])
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    for shift, side, label, colour in (
        (-0.2, "ours", "torch_ext.enable()", OURS),
        (0.2, "malloc", "two free settings of malloc", "silver"),
    ):
        gains = [results[name].speed_ups[side] for name in names]
        places, heights = [i + shift for i in range(len(names))], [gain - 1 for gain in gains]
        label += f": {geometric_mean(gains):.2f} by geometric mean"
        bars = axes.bar(places, heights, 0.4, bottom=1, color=colour, label=label)
        axes.bar_label(bars, [f"{gain:.1f}" for gain in gains], fontsize=7)
    axes.set(ylabel="times as fast as stock", xmargin=0.01)
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", fontsize=8)
    axes.legend(frameon=False)
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, a whole set")
    parser.add_argument(
        "--set",
        choices=SETS,
        default="everyday",
        help="jobs in other people's libraries, or programs that were chosen for what we cover",
    )
    parser.add_argument("--peers", action="store_true", help="also time huge pages and jemalloc")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the speed-ups")
    options = parser.parse_args()
    if options.peers and not JEMALLOC:
        parser.error("--peers needs jemalloc, which in Debian is libjemalloc2")
    rivals = ["ours", "malloc", *PEERS * options.peers]
    found = find_programs(SETS[options.set], options.names)
    results = {name: contest([module, name], rivals) for name, module in found.items()}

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
        Console(width=120).print(table)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
