"""Measures from which size the override wins at each kind of call, and writes the floors.

    python benchmarks/floors.py NAME_OF_THIS_CPU [--minutes N] [--only TAKEOVER ...]

It times random calls beside stock, and saves this CPU's floors in floors/. The library's table gets
the highest of all the CPUs there. With no name, it only writes that table again.
"""

import argparse
import json
import math
import random
import statistics
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch.utils._pytree import tree_map_only

import torch_ext
from torch_ext._bench.draws import draw
from torch_ext._bench.inputs import Call
from torch_ext._bench.samples import call_of
from torch_ext._info import describe
from torch_ext._library import call_private
from torch_ext._takeovers import takeovers, without_floors

MEASURED = Path(__file__).with_suffix("")
TABLE = MEASURED.parent.parent / "csrc/mylib/override/floor_table.h"
# As in the library's Floors and loop::Kind.
DTYPE_CLASSES = ["float32", "float64", "bfloat16", "float16", "bool", "1 byte", "2 or 4", "8 bytes"]
KINDS = 13
NEVER = 62

LARGEST = 24  # The exponent of the most elements in an input.
FEW_CALLS = 2**18  # From this size on calls are so few that a single slow one can decide a floor.
# A call scores the doublings of its speed, beyond a gain that is worth another kernel. The contract
# lets few be slow and none be very slow, so no great gain makes up for one of those.
LEAST_GAIN, MOST_GAIN = 1.2, 4.0
PENALTIES = {1.25: 10, 1.8: 60}  # By slow-down.
UNNOTICED = 0.5e-6  # Seconds.

Cell = tuple[str, int, int]  # The name of the floors, a class of dtype and a kind.
Floors = dict[str, list[list[int | None]]]  # Exponents. None is for a cell that no call fell in.


class Timing(NamedTuple):
    cell: Cell
    size: float
    ours: float
    stock: float
    text: str

    @property
    def slowdown(self) -> float:
        return (self.ours - UNNOTICED) / self.stock

    @property
    def score(self) -> float:
        penalty = sum(cost for limit, cost in PENALTIES.items() if self.slowdown > limit)
        return math.log2(min(self.stock / self.ours, MOST_GAIN) / LEAST_GAIN) - penalty


def fastest(name: str, call: Call, seconds: float, *, handed_on: bool) -> float:
    """Of two calls or more. Both sides have the pool, so that neither pays for page faults.

    Stock is reached through the override, since a call below its floor pays for our checks too.
    """
    times: list[float] = []
    with without_floors(handed_on=handed_on), torch_ext.override(f"memory,{name}"):
        while len(times) < 2 or sum(times) < seconds:
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return min(times)


def time_call(name: str, call: Call) -> Timing | None:
    """None if the call comes to no floor, or is taken only when named."""
    time_ours = partial(fastest, name, call, handed_on=False)
    time_stock = partial(fastest, name, call, handed_on=True)
    call_private("take_surveyed")
    ours = time_ours(5e-5)
    floors, dtype, kind, size = call_private("take_surveyed")
    if floors in ("", "never measured"):
        return None
    arguments = tree_map_only(
        torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}{x.stride()}", (*call.args, call.keywords)
    )
    text = f"{name}{arguments}, {torch.get_num_threads()} threads".replace("'", "")
    first = Timing((floors, dtype, kind), size, ours, time_stock(5e-5), text)
    if first.slowdown < min(PENALTIES):
        return first
    # That may have been a busy neighbour. One can hold up a thread for many milliseconds.
    for pause in (0, 0.02):
        again = []
        for _ in range(3):
            time.sleep(pause)
            again.append(first._replace(ours=time_ours(5e-4), stock=time_stock(5e-4)))
        middle = sorted(again, key=lambda timing: timing.slowdown)[1]
        if middle.slowdown < min(PENALTIES) or middle.size < FEW_CALLS:
            break
    return middle


def survey(names: list[str], seconds: float, seed: str = "") -> Iterator[Timing]:
    """The time goes evenly to the operators, by how many floors each has to itself."""
    rng, cores = random.Random(seed), torch.get_num_threads()
    spent: list[Counter[str]] = [Counter() for _ in range(LARGEST)]
    users: dict[str, set[str]] = defaultdict(set)  # Of each name of floors.
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        exponent = min(range(LARGEST), key=lambda e: spent[e].total() / (e + 1))
        torch.set_num_threads(rng.choice([1, cores]))
        start = time.perf_counter_ns()
        inputs = draw(rng, 2 ** (exponent + rng.random()))
        spent[exponent]["inputs"] += time.perf_counter_ns() - start
        due = {
            name: spent[exponent][name]
            / sum((1 / len(u) for u in users.values() if name in u), 0.1)
            for name in names
        }
        for name in sorted(due, key=due.__getitem__)[: max(len(names) // 4, 1)]:
            start = time.perf_counter_ns()
            try:
                timing = time_call(name, call_of(name, inputs))
            except (RuntimeError, IndexError, ValueError):
                timing = None  # Stock refuses this dtype or shape.
            spent[exponent][name] += time.perf_counter_ns() - start
            if timing:
                users[timing.cell[0]].add(name)
                yield timing


def floor_of(timings: Iterable[Timing]) -> int:
    """That which scores most. Sizes count alike, except those that have few calls."""
    by_exponent = defaultdict(list)
    for timing in timings:
        by_exponent[int(math.log2(max(timing.size, 1)))].append(timing.score)
    floor, best, total = NEVER, 0.0, 0.0
    for exponent, scores in sorted(by_exponent.items(), reverse=True):
        total += sum(scores) / (len(scores) + 2)
        if total > best:
            floor, best = exponent, total
    return floor


def floors_of(timings: Iterable[Timing]) -> Floors:
    cells = defaultdict(list)
    for timing in timings:
        cells[timing.cell].append(timing)
    floors: Floors = defaultdict(lambda: [[None] * KINDS for _ in DTYPE_CLASSES])
    for (name, dtype, kind), members in cells.items():
        floors[name][dtype][kind] = floor_of(members)
    return floors


def table_text(measured: list[Floors]) -> str:
    lines = ["// Written by benchmarks/floors.py, from benchmarks/floors/. Part of work.h."]
    lines += ["// clang-format off", "inline constexpr Floors kFloorTable[] = {"]
    for name in sorted(set().union(*measured)):
        of_cpus = zip(*(floors[name] for floors in measured if name in floors), strict=True)
        rows = [
            [max(set(cell) - {None}, default=NEVER) for cell in zip(*row, strict=True)]
            for row in of_cpus
        ]
        lines.append(f'  {{"{name}", {{{{')
        for row, dtype in zip(rows, DTYPE_CLASSES, strict=True):
            lines.append(f"    {{{', '.join(f'{e:2}' for e in row)}}},  // {dtype}")
        lines.append(f"  }}}}, {min(map(min, rows))}}},")
    return "\n".join([*lines, "};", "// clang-format on", ""])


def read_measured() -> list[Floors]:
    return [json.loads(file.read_bytes())["floors"] for file in sorted(MEASURED.glob("*.json"))]


def save(file: Path, floors: Floors) -> None:
    machine = describe() | {"stock's isa": torch.backends.cpu.get_cpu_capability()}
    rows = (
        f"{json.dumps(name)}: {json.dumps(floors[name], separators=(',', ':'))}"
        for name in sorted(floors)
    )
    text = f'{{"machine": {json.dumps(machine)},\n"floors": {{\n' + ",\n".join(rows) + "\n}}\n"
    file.write_text(text, "utf-8")


def show(timings: list[Timing], floors: Floors) -> None:
    def is_taken(timing: Timing) -> bool:
        name, dtype, kind = timing.cell
        return timing.size >= 2 ** (floors[name][dtype][kind] or 0)

    taken = sorted(filter(is_taken, timings), key=lambda timing: -timing.slowdown)
    slow = [timing for timing in taken if timing.slowdown > min(PENALTIES)]
    for timing in slow[:20]:
        print(f"{timing.slowdown:5.2f} times stock's time: {timing.text}")
    gain = statistics.fmean(math.log(t.stock / t.ours) if is_taken(t) else 0 for t in timings)
    print(f"Of {len(timings)} calls, {len(taken)} are taken, and {len(slow)} of those are slow.")
    print(f"All together run {math.exp(gain):.2f} times as fast, by geometric mean.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cpu", nargs="?", help="names the file, such as zen4_avx512")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--only", nargs="+", choices=takeovers(), help="and keep the other floors")
    options = parser.parse_args()
    if options.cpu:
        warnings.simplefilter("ignore")
        timings = list(survey(options.only or list(takeovers()), 60 * options.minutes, options.cpu))
        floors, file = floors_of(timings), MEASURED / f"{options.cpu}.json"
        show(timings, floors)
        kept = json.loads(file.read_bytes())["floors"] if options.only and file.exists() else {}
        save(file, kept | floors)
    TABLE.write_text(table_text(read_measured()), "utf-8")


if __name__ == "__main__":
    main()
