"""Typed wrappers of the operators on all pairs of rows."""

from typing import NamedTuple

import torch
from torch import Tensor

from ._arguments import wrapper
from ._library import ops

__all__ = ["cdist", "knn"]


class Neighbours(NamedTuple):
    values: Tensor
    indices: Tensor


@wrapper
def cdist(x1: Tensor, x2: Tensor, p: float = 2, *, dtype: torch.dtype | None = None) -> Tensor:
    """The p-norm of the difference of each row of (..., M, D) from each of (..., N, D)."""
    return ops.cdist.default(x1, x2, p, dtype=dtype)


@wrapper
def knn(queries: Tensor, corpus: Tensor, k: int, *, metric: str = "l2") -> Neighbours:
    """The k best rows of (..., N, D) for each of (..., M, D), exactly, and equal ones by index.

    `metric` is "l2" for the least distance, or "cosine" or "dot" for the greatest similarity.
    """
    values, indices = ops.knn.default(queries, corpus, k, metric=metric)
    return Neighbours(values, indices)
