"""Typed wrappers of the flips."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._dims import dim_list, one_dim
from ._library import ops

__all__ = [
    "flip",
    "flip_",
    "hflip",
    "hflip_",
    "masked_flip",
    "mirror_normalize",
    "reverse_sequence",
    "vflip",
    "vflip_",
]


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


def hflip_(input: Tensor) -> Tensor:
    """hflip in place. No two elements may share memory."""
    return ops.hflip_.default(input)


def vflip_(input: Tensor) -> Tensor:
    """vflip in place. No two elements may share memory."""
    return ops.vflip_.default(input)


def flip_(input: Tensor, dims: int | Sequence[int]) -> Tensor:
    """flip in place. No two elements may share memory."""
    return ops.flip_.default(input, dim_list("flip_", dims))


def masked_flip(input: Tensor, mask: Tensor, dims: int | Sequence[int]) -> Tensor:
    """Flips sample i of a batch where the bool mask[i] is true, and copies it elsewhere."""
    return ops.masked_flip.default(input, mask, dim_list("masked_flip", dims))


def reverse_sequence(
    input: Tensor, lengths: Tensor, seq_dim: int = 1, batch_dim: int = 0
) -> Tensor:
    """Reverses the first lengths[i] steps of sequence i, and leaves its padding in place."""
    dims = one_dim("reverse_sequence", seq_dim), one_dim("reverse_sequence", batch_dim)
    return ops.reverse_sequence.default(input, lengths, *dims)


def mirror_normalize(
    input: Tensor,
    mean: Sequence[float],
    std: Sequence[float],
    mask: Tensor | None = None,
    *,
    dtype: torch.dtype | None = None,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    """(x - mean[c]) / std[c] for an N x C x H x W batch, mirroring the samples that `mask` names.

    `mean` and `std` are in the input's units: 0 to 255 for uint8. The result is float32 in the
    input's layout, unless asked otherwise.
    """
    return ops.mirror_normalize.default(
        input, mean, std, mask, dtype=dtype, memory_format=memory_format
    )
