"""The pool beside other allocators, on what everyday jobs allocate, without their arithmetic."""

import argparse
import importlib
import random
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

import torch
from native import built
from rich.console import Console
from sides import JEMALLOC, MIMALLOC, Side
from torch._C._profiler import _EventType, _ProfilerEvent
from whole_programs import SETS, find_programs

from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Ratio, race

# Slots and sizes, as probe/replay.cpp reads them.
Trace = list[tuple[int, int]]

RIVALS = ["malloc", "pool", "jemalloc+", "mimalloc", "mimalloc+"]
# One of each library, and small enough for 8 threads of every rival at once.
JOBS = [
    "mixture_fit",
    "colour_correction",
    "scan_augmentation",
    "sage_training",
    "depth_metrics",
    "train_transforms",
    "mobilenet_inference",
    "beam_search",
]


def allocations(events: list[_ProfilerEvent]) -> Iterator[tuple[int, int, int]]:
    """Times, addresses, and sizes, which are 0 for a release."""
    for event in events:
        if event.typed[0] == _EventType.Allocation:
            yield event.start_time_ns, event.typed[1].ptr, max(event.typed[1].alloc_size, 0)
        yield from allocations(event.children)


def recorded(module: str, name: str) -> Trace:
    step = getattr(importlib.import_module(module), name)()
    step()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    assert profile.profiler
    assert profile.profiler.kineto_results
    events = sorted(allocations(profile.profiler.kineto_results.experimental_event_tree()))
    slots: dict[int, int] = {}
    return [(slots.setdefault(address, len(slots)), size) for _, address, size in events]


def random_cache(least: int, most: int) -> Trace:
    """64 tensors that are replaced at random."""
    rng = random.Random(0)
    return [(rng.randrange(64), rng.randrange(least, most)) for _ in range(1000)]


def contest(library: Path, trace: Path, threads: int) -> dict[str, tuple[float, float]]:
    """Each rival's time and peak memory, over those of the tuned malloc."""
    arguments = ["replay", str(library), str(trace), str(threads)]
    with ExitStack() as stack:
        sides = {name: Side(stack, name, arguments) for name in RIVALS}
        for side in sides.values():
            side.reply()
        before = {name: side.peak_memory() for name, side in sides.items()}
        times = race({name: side.contender() for name, side in sides.items()})
        peaks = {name: side.peak_memory() - before[name] for name, side in sides.items()}
    return {
        name: (Ratio.of(times[name], times["malloc"]).median, peaks[name] / peaks["malloc"])
        for name in RIVALS[1:]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="everyday jobs")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2, 8])
    options = parser.parse_args()
    if not JEMALLOC or not MIMALLOC:
        parser.error("install jemalloc and mimalloc, or put their paths in JEMALLOC and MIMALLOC")
    library = built(Path(__file__).parent / "probe") / "libprobe.so"
    jobs = find_programs(SETS["everyday"], options.names or JOBS)
    traces = {name: recorded(module, name) for name, module in jobs.items()}
    traces["cache of 64 to 512 KiB"] = random_cache(64 << 10, 512 << 10)
    traces["cache of 1 to 4 MiB"] = random_cache(1 << 20, 4 << 20)

    with tempfile.TemporaryDirectory() as folder:
        for name, trace in traces.items():
            torch.save(torch.tensor(trace).T.contiguous(), Path(folder, name))
        for threads in options.threads:
            rows = {name: contest(library, Path(folder, name), threads) for name in traces}
            rows["geometric mean"] = {
                rival: (
                    geometric_mean(row[rival][0] for row in rows.values()),
                    geometric_mean(row[rival][1] for row in rows.values()),
                )
                for rival in RIVALS[1:]
            }
            title = f"Time and peak memory over the tuned malloc's, on {threads} thr"
            table = new_table(title, "trace", *RIVALS[1:])
            for name, row in rows.items():
                table.add_row(name, *(f"{time:.2f}, {peak:.2f}" for time, peak in row.values()))
            Console(width=120).print(table)


if __name__ == "__main__":
    main()
