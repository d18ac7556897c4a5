"""oneTBB against OpenMP: empty regions, grain sizes, scaling, uneven work, and beside ATen."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch
from native import built
from rich.console import Console

import torch_ext
from torch_ext._bench.measure import alone_on, using
from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, format_seconds, race

BACKENDS = ("serial", "openmp", "tbb")


def main() -> None:
    probe = ctypes.CDLL(str(built(Path(__file__).parent / "probe") / "libprobe.so"))
    table = new_table(f"Backends on {torch.get_num_threads()} threads", "work", *BACKENDS)

    def row(title: str, call: Callable[[], object], repeats: int = 1) -> None:
        times = race({name: Contender(call, partial(alone_on, name)) for name in BACKENDS})
        table.add_row(title, *(format_seconds(median(t) / repeats) for t in times.values()))

    row("empty region", partial(probe.empty_regions, 100), 100)
    for count in (4096, 8192, 16384, 32768, 65536, 262144):
        x = torch.zeros(count)
        add = partial(probe.add_one, ctypes.c_void_p(x.data_ptr()), count, 100)
        row(f"add to {count} floats, split whatever the size", add, 100)
    row("uneven work", partial(probe.uneven, 4096))
    x = torch.randn(2048, 1024)
    for threads in range(1, (os.cpu_count() or 1) + 1):
        with using(threads, torch_ext.get_isa()):
            row(f"norm of 8 MB on {threads} threads", partial(torch_ext.vector_norm, x))
    small = torch.randn(256, 768)
    row("norm of 768 KB", partial(torch_ext.vector_norm, small))
    row(
        "the same between ATen calls",
        lambda: [torch_ext.vector_norm(small.neg_()) for _ in range(20)],
        20,
    )
    Console().print(table)


if __name__ == "__main__":
    main()
