"""Typed wrappers of the flips."""

from collections.abc import Sequence

from torch import Tensor

from ._dims import dim_list
from ._library import ops


def hflip(input: Tensor) -> Tensor:
    """Reverses the last dimension: the width of a (..., H, W) image."""
    return ops.hflip.default(input)


def vflip(input: Tensor) -> Tensor:
    """Reverses the dimension before the last: the height of a (..., H, W) image."""
    return ops.vflip.default(input)


def flip(input: Tensor, dims: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    """Reverses `dims`, as torch.flip does. `out` must have the same dtype and its own memory."""
    if out is None:
        return ops.flip.default(input, dim_list("flip", dims))
    return ops.flip.out(input, dim_list("flip", dims), out=out)
