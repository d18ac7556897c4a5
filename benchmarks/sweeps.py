"""Time against size from 100 bytes to 1 GB, and error against length. Usage: sweeps.py [FOLDER]"""

import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from matplotlib.figure import Figure

import torch_ext
from torch_ext._bench.accuracy import ulps
from torch_ext._bench.cases import Case
from torch_ext._bench.measure import limit_of
from torch_ext._bench.operators import OPERATORS
from torch_ext._bench.plot import OURS, STOCK
from torch_ext._bench.timing import Contender, Ratio, race

SIZES = [100 * 10 ** (step / 2) for step in range(15)]
STOCK_UP_TO = 2e7  # Beyond this, stock's slow cases take minutes and its temporaries gigabytes.


def square(elements: float) -> tuple[int, int]:
    side = max(round(math.sqrt(elements)), 2)
    return side, side | 1


KINDS: dict[str, Callable[[float], Case]] = {
    "mirror float32": lambda size: Case("flip", square(size / 4), (1,)),
    "mirror RGB uint8": lambda size: Case("flip", (*square(size / 3), 3), (1,), "uint8"),
    "RGB to BGR uint8": lambda size: Case("flip", (*square(size / 3), 3), (2,), "uint8"),
    "norm of rows": lambda size: Case("vector_norm", square(size / 4), (1,)),
    "variance of columns": lambda size: Case("var", square(size / 4), (0,)),
    "cosine of bfloat16 rows": lambda size: Case(
        "cosine_similarity", square(size / 4), (1,), "bfloat16"
    ),
}


def over_limit(case: Case, with_stock: bool) -> dict[str, float]:
    operator, inputs = OPERATORS[case.operator], case.inputs()
    calls = (
        {"ours": operator.ours, "stock": operator.stock} if with_stock else {"ours": operator.ours}
    )
    contenders = {
        name: Contender(partial(call, *inputs, list(case.dims))) for name, call in calls.items()
    }
    if with_stock:
        torch.testing.assert_close(*(c.result() for c in contenders.values()), rtol=0.02, atol=0.02)
    times = race(
        contenders
        | {"limit": limit_of(operator, inputs, list(case.dims), contenders["ours"].result())}
    )
    return {name: Ratio.of(times[name], times["limit"]).median for name in calls}


def plot_sizes(file: Path) -> None:
    figure = Figure(figsize=(10, 5.2), layout="constrained")
    grid = figure.subplots(2, 3, sharex=True, sharey="row")
    for axes, (title, make) in zip(grid.flat, KINDS.items(), strict=True):
        points = [over_limit(make(size), size <= STOCK_UP_TO) for size in SIZES]
        print(f"{title:24}", *(f"{point['ours']:5.2f}" for point in points), flush=True)
        for name, colour in (("stock", STOCK), ("ours", OURS)):
            ratios = [point[name] for point in points if name in point]
            axes.loglog(SIZES[: len(ratios)], ratios, ".-", color=colour, label=name)
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set_title(title, fontsize=10)
        axes.grid(alpha=0.3)
    grid[0, 0].set_ylabel("time over a copy's")
    grid[1, 0].set_ylabel("time over a read's")
    grid[0, 0].legend()
    figure.supxlabel("bytes of input", fontsize=10)
    figure.savefig(file, dpi=90)


def plot_errors(file: Path) -> None:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    lengths = [4**k for k in range(3, 14)]
    data = torch.rand(2, lengths[-1], generator=torch.Generator().manual_seed(0))
    for axes, (name, count) in zip(
        figure.subplots(1, 3, sharey=True),
        (("vector_norm", 1), ("cosine_similarity", 2), ("sum", 1)),
        strict=True,
    ):
        operator = OPERATORS[name]
        exact = [operator.stock(*data[:count, :n].double(), [0]) for n in lengths]
        for who, call, colour in (("stock", operator.stock, STOCK), ("ours", operator.ours, OURS)):
            errors = [
                ulps(call(*data[:count, :n], [0]), want)
                for n, want in zip(lengths, exact, strict=True)
            ]
            axes.loglog(lengths, errors, ".-", color=colour, label=who)
        axes.axhline(0.5, color="black", linewidth=0.8, label="perfect rounding")
        axes.set(title=f"float32 {name}", xlabel="length")
    figure.axes[0].set_ylabel("error in ULP")
    figure.axes[-1].legend()
    figure.savefig(file, dpi=90)


if __name__ == "__main__":
    torch_ext.enable("memory")  # Nobody pays for page faults.
    folder = Path(*sys.argv[1:2])
    plot_errors(folder / "errors.png")
    plot_sizes(folder / "sizes.png")
