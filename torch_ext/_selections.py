"""Typed wrappers of the selections."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ._arguments import Dims, dim_list, one_dim, wrapper
from ._library import ops

__all__ = ["quantile", "topk"]


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


@wrapper
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True) -> TopK:
    """The head of a stable sort: in order, equal values by index, and NaN largest."""
    values, indices = ops.topk.default(input, k, one_dim("topk", dim), largest)
    return TopK(values, indices)


def _numbers(q: float | Sequence[float] | Tensor) -> float | Sequence[float]:
    if not isinstance(q, Tensor):
        return q.tolist() if hasattr(q, "tolist") else q  # As NumPy's arrays have.
    if q.dim() > 1:
        raise RuntimeError(f"mylib::quantile: q must have 0 or 1 dimensions, got shape {q.shape}")
    if q.requires_grad and torch.is_grad_enabled():
        raise RuntimeError("mylib::quantile: there is no derivative by q; detach() it first")
    return q.tolist()


@wrapper
def quantile(
    input: Tensor,
    q: float | Sequence[float] | Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    ignore_nan: bool = False,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Quantiles as NumPy has them, of any size and real dtype.

    The first dimension of the result runs over `q`, unless that is a single number.
    """
    given = _numbers(q)
    result = ops.quantile.default(
        input,
        list(given) if isinstance(given, Iterable) else [given],
        dim_list("quantile", dim),
        keepdim,
        interpolation=interpolation,
        ignore_nan=ignore_nan,
        dtype=dtype,
    )
    return result if isinstance(given, Iterable) else result[0]
