"""How the examples time themselves."""

from collections.abc import Callable
from statistics import median

import torch

import torch_ext
from torch_ext._bench.timing import Contender, Ratio, format_seconds, race


@torch_ext.override(only=[])
def versus(title: str, ours: Callable[[], object], stock: Callable[[], object]) -> None:
    """Checks that the two agree, then prints their times."""
    torch.testing.assert_close(ours(), stock())
    times = race({"ours": Contender(ours), "stock": Contender(stock)})
    figures = ", ".join(f"{who} {format_seconds(median(t))}" for who, t in times.items())
    print(f"{title}: {figures}, speed-up {Ratio.of(times['stock'], times['ours'])}")
