"""How far apart two results of a function are."""

import math
from collections.abc import Iterator

import torch
from torch.utils._pytree import tree_leaves

PIECE = 1 << 16  # Elements that are widened at a time.


def numbers(result: object) -> list[torch.Tensor]:
    """All that is numeric in it. Dense tensors are not copied."""
    found = []
    for x in tree_leaves(result):
        if isinstance(x, torch.Tensor):
            found.append(x.detach().to_dense())
        elif isinstance(x, (int, float, complex)):
            found.append(torch.tensor(complex(x), dtype=torch.complex128))
        elif hasattr(x, "__array__") and (array := x.__array__()).dtype.kind in "biufc":
            found.append(torch.from_numpy(array.copy()))  # torch has no negative strides.
    return found


def _pieces(x: torch.Tensor) -> Iterator[torch.Tensor]:
    if x.numel() > PIECE:
        for part in x.split(max(PIECE * len(x) // x.numel(), 1)):
            yield from _pieces(part.squeeze(0))
    elif x.numel():
        yield x


def _gap(a: torch.Tensor, b: torch.Tensor) -> float:
    wide = torch.complex128 if a.is_complex() or b.is_complex() else torch.float64
    a, b = a.to(wide), b.to(wide)
    same = (a == b) | (a.isnan() & b.isnan())
    return (a - b).abs().nan_to_num(math.inf, math.inf).masked_fill(same, 0).max().item()


def largest_difference(ones: list[torch.Tensor], others: list[torch.Tensor]) -> float:
    """Absolute. Infinite if the shapes differ, and NaN if there are no tensors."""
    if [x.shape for x in ones] != [x.shape for x in others]:
        return math.inf
    pairs = zip(ones, others, strict=True)
    gaps = (max(map(_gap, _pieces(a), _pieces(b)), default=0.0) for a, b in pairs)
    return max(gaps, default=math.nan)
