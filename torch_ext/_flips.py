"""Typed wrappers of the flips."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._arguments import as_tensor, dim_list, is_tensor, one_dim, wrapper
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


@wrapper
def hflip(input: Tensor) -> Tensor:
    """Reverses the last dimension: the width of a (..., H, W) image."""
    return ops.hflip.default(input)


@wrapper
def vflip(input: Tensor) -> Tensor:
    """Reverses the dimension before the last: the height of a (..., H, W) image."""
    return ops.vflip.default(input)


@wrapper
def flip(input: Tensor, dims: int | Sequence[int], *, out: Tensor | None = None) -> Tensor:
    """Reverses `dims`, as torch.flip does. `out` must have the same dtype and its own memory."""
    if out is None:
        return ops.flip.default(input, dim_list("flip", dims))
    return ops.flip.out(input, dim_list("flip", dims), out=out)


@wrapper
def hflip_(input: Tensor) -> Tensor:
    """hflip in place. No two elements may share memory."""
    return ops.hflip_.default(input)


@wrapper
def vflip_(input: Tensor) -> Tensor:
    """vflip in place. No two elements may share memory."""
    return ops.vflip_.default(input)


@wrapper
def flip_(input: Tensor, dims: int | Sequence[int]) -> Tensor:
    """flip in place. No two elements may share memory."""
    return ops.flip_.default(input, dim_list("flip_", dims))


@wrapper
def masked_flip(input: Tensor, mask: Tensor | Sequence[bool], dims: int | Sequence[int]) -> Tensor:
    """Flips sample i of a batch where the bool mask[i] is true, and copies it elsewhere."""
    return ops.masked_flip.default(
        input, as_tensor(mask, torch.bool), dim_list("masked_flip", dims)
    )


@wrapper
def reverse_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], seq_dim: int = 1, batch_dim: int = 0
) -> Tensor:
    """Reverses the first lengths[i] steps of sequence i, and leaves its padding in place."""
    dims = one_dim("reverse_sequence", seq_dim), one_dim("reverse_sequence", batch_dim)
    return ops.reverse_sequence.default(input, as_tensor(lengths, torch.long), *dims)


def _per_channel(values: Any, in_tensor: bool) -> Any:
    if is_tensor(values):
        return values
    numbers = list(values) if isinstance(values, Iterable) else [values]
    return torch.tensor(numbers, dtype=torch.float64, device="cpu") if in_tensor else numbers


@wrapper
def mirror_normalize(
    input: Tensor,
    mean: float | Sequence[float] | Tensor,
    std: float | Sequence[float] | Tensor,
    mask: Tensor | Sequence[bool] | None = None,
    *,
    dtype: torch.dtype | None = None,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    """(x - mean[c]) / std[c] for an N x C x H x W batch, mirroring the samples that `mask` names.

    `mean` and `std` are in the input's units: 0 to 255 for uint8. The result is float32 in the
    input's layout, unless asked otherwise.
    """
    in_tensors = is_tensor(mean) or is_tensor(std)
    return (ops.mirror_normalize.Tensor if in_tensors else ops.mirror_normalize.default)(
        input,
        _per_channel(mean, in_tensors),
        _per_channel(std, in_tensors),
        mask if mask is None else as_tensor(mask, torch.bool),
        dtype=dtype,
        memory_format=memory_format,
    )
