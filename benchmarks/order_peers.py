"""The matches of peers.py for sorts, sets, searches and running totals."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

Match = tuple[str, Callable[[], Any], Callable[[], Any]]  # A title, ours and the peer's.


def vectors() -> Iterator[tuple[str, Tensor]]:
    for count in (20_000, 700_000, 6_000_000):
        ids = torch.randint(2**40, (count // 10,))
        kinds = {
            "float32": torch.randn(count),
            "float64": torch.randn(count, dtype=torch.float64),
            "labels": torch.randint(150, (count,)),
            "nodes": torch.randint(count // 8, (count,)),
            "ids": ids[torch.randint(len(ids), (count,))],
        }
        for kind, x in kinds.items():
            yield f"{count} {kind}", x


def matrices() -> Iterator[tuple[str, Tensor, int]]:
    for shape, dim in (((70_000, 12), 1), ((3000, 300), 1), ((40, 30_000), 1), ((700, 1500), 0)):
        for dtype in (torch.float32, torch.float64):
            yield f"{str(dtype)[6:]} {shape}, dim {dim}", torch.randn(shape, dtype=dtype), dim


def all_rows() -> Iterator[tuple[str, Tensor, int]]:
    yield from ((name, x, 0) for name, x in vectors())
    yield from matrices()


def numpy_argsort() -> Iterator[Match]:
    """Its quickest kind, which is not stable, and then the values as `sort` gives them too."""

    def theirs(a: Any, dim: int) -> Any:
        return np.take_along_axis(a, a.argsort(dim), dim)

    for name, x, dim in all_rows():
        yield (
            name,
            partial(lambda x, dim: x.sort(dim).values, x, dim),
            partial(theirs, x.numpy(), dim),
        )


def numpy_sort() -> Iterator[Match]:
    """It finds no indices, as torch's always does."""
    for name, x, dim in all_rows():
        yield (
            name,
            partial(lambda x, dim: x.sort(dim).values, x, dim),
            partial(np.sort, x.numpy(), dim),
        )


def numpy_sets() -> Iterator[Match]:
    for name, x in vectors():
        a, members = x.numpy(), x[:900].clone()
        for wanted in ({"return_counts": True}, {"return_inverse": True}):
            yield (
                f"{name}, {next(iter(wanted))[7:]}",
                partial(x.unique, **wanted),
                partial(np.unique, a, **wanted),
            )
        yield f"{name}, isin", partial(torch.isin, x, members), partial(np.isin, a, members.numpy())


def numpy_searches() -> Iterator[Match]:
    for dtype in (torch.float32, torch.float64):
        x = torch.randn(400_000, dtype=dtype)
        for count in (5, 200, 30_000, 3_000_000):
            edges = torch.randn(count, dtype=dtype).sort().values
            for kind, keys in (("random", x), ("sorted", x.sort().values)):
                ours = partial(torch.searchsorted, edges, keys)
                theirs = partial(np.searchsorted, edges.numpy(), keys.numpy())
                yield f"{kind} {str(dtype)[6:]} among {count}", ours, theirs


def numpy_running_totals() -> Iterator[Match]:
    for name, x, dim in [*matrices(), ("float32 (700000,)", torch.randn(700_000), 0)]:
        a = x.numpy()
        yield f"cumsum {name}", partial(x.cumsum, dim), partial(a.cumsum, dim)
        greatest = partial(lambda x, dim: x.cummax(dim).values, x, dim)
        yield f"cummax {name}", greatest, partial(np.maximum.accumulate, a, dim)
        theirs = partial(np.logaddexp.accumulate, a, dim)
        yield f"logcumsumexp {name}", partial(x.logcumsumexp, dim), theirs


def polars_unique() -> Iterator[Match]:
    """In order, as torch's are."""

    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars as pl  # It reads that once.

    def counts(column: pl.Series) -> tuple[pl.Series, ...]:
        return tuple(column.value_counts().sort("x"))

    for name, x in vectors():
        column = pl.Series("x", x.numpy())
        yield name, x.unique, partial(lambda column: column.unique().sort(), column)
        yield f"{name}, counts", partial(x.unique, return_counts=True), partial(counts, column)
    edges, voxels = torch.randint(3000, (200_000, 2)), (torch.randn(200_000, 3) * 9).floor()
    for name, x in (("edges", edges), ("voxels", voxels)):
        frame = pl.from_numpy(x.numpy())
        theirs = partial(lambda frame: frame.unique().sort(frame.columns), frame)
        yield f"rows of {len(x)} {name}", partial(x.unique, dim=0), theirs
