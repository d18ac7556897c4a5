"""Typed wrappers of the operators that change the order of dimensions in memory."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._arguments import dim_list, wrapper
from ._library import ops

__all__ = ["contiguous", "rot90"]


@wrapper
def contiguous(
    input: Tensor,
    *,
    dtype: torch.dtype | None = None,
    memory_format: torch.memory_format = torch.contiguous_format,
) -> Tensor:
    """A dense copy, converted to `dtype` in the same pass. Unlike torch's, it is always new."""
    return ops.contiguous.default(input, dtype=dtype, memory_format=memory_format)


@wrapper
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (-2, -1)) -> Tensor:
    """`k` quarter turns from dims[0] towards dims[1]: anticlockwise for a (..., H, W) image.

    The values are torch.rot90's, but the result is dense in the input's order of dimensions.
    """
    return ops.rot90.default(input, k, dim_list("rot90", dims))
