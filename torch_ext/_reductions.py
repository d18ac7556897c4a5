"""Typed wrappers of the reductions.

Inputs broadcast and promote. `dim=None` or `[]` reduces everything. `dtype` is the type of the
result; the inputs are read as they are.
"""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from ._dims import Dims, dim_list, one_dim
from ._library import ops

__all__ = [
    "all_finite",
    "amax",
    "amin",
    "aminmax",
    "argmax",
    "argmin",
    "cosine_similarity",
    "distance",
    "dot",
    "logsumexp",
    "mae",
    "mean",
    "mse",
    "normalize",
    "normalize_",
    "squared_distance",
    "std",
    "std_mean",
    "sum",
    "var",
    "var_mean",
    "vector_norm",
]

DType = torch.dtype | None


class MinMax(NamedTuple):
    min: Tensor
    max: Tensor


def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> Tensor:
    """The sum. Integers and bools give int64."""
    return ops.sum.default(input, dim_list("sum", dim), keepdim, dtype=dtype)


def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    weight: Tensor | None = None,
    dtype: DType = None,
) -> Tensor:
    """The mean, or sum(weight * input) / sum(weight) over the broadcast elements."""
    return ops.mean.default(input, dim_list("mean", dim), keepdim, weight=weight, dtype=dtype)


def vector_norm(
    input: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """The `ord`-norm, as torch.linalg.vector_norm."""
    return ops.vector_norm.default(input, ord, dim_list("vector_norm", dim), keepdim, dtype=dtype)


def logsumexp(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """log(sum(exp(input))), without overflow. A row of -inf gives -inf and a gradient of 0."""
    return ops.logsumexp.default(input, dim_list("logsumexp", dim), keepdim, dtype=dtype)


def all_finite(tensors: Tensor | Iterable[Tensor]) -> Tensor:
    """Whether no element of any tensor is NaN or infinite, as a 0-dim bool."""
    return ops.all_finite.default([tensors] if isinstance(tensors, Tensor) else list(tensors))


def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The least value. A NaN wins, and -0 is below +0."""
    return ops.amin.default(input, dim_list("amin", dim), keepdim)


def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The greatest value. A NaN wins, and -0 is below +0."""
    return ops.amax.default(input, dim_list("amax", dim), keepdim)


def aminmax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> MinMax:
    """amin and amax in one read, as the pair (min, max)."""
    return MinMax(*ops.aminmax.default(input, dim_list("aminmax", dim), keepdim))


def var(
    input: Tensor,
    dim: Dims = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType = None,
) -> Tensor:
    """The variance, with n - `correction` degrees of freedom. The default correction is 1."""
    return ops.var.default(
        input, dim_list("var", dim), correction=correction, keepdim=keepdim, dtype=dtype
    )


def std(
    input: Tensor,
    dim: Dims = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType = None,
) -> Tensor:
    """The square root of var, rounded once."""
    return ops.std.default(
        input, dim_list("std", dim), correction=correction, keepdim=keepdim, dtype=dtype
    )


def var_mean(
    input: Tensor,
    dim: Dims = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType = None,
) -> tuple[Tensor, Tensor]:
    """var and mean in one read."""
    return ops.var_mean.default(
        input, dim_list("var_mean", dim), correction=correction, keepdim=keepdim, dtype=dtype
    )


def std_mean(
    input: Tensor,
    dim: Dims = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType = None,
) -> tuple[Tensor, Tensor]:
    """std and mean in one read."""
    return ops.std_mean.default(
        input, dim_list("std_mean", dim), correction=correction, keepdim=keepdim, dtype=dtype
    )


def dot(
    input: Tensor, other: Tensor, dim: Dims = -1, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """The sum of input * other, as torch.linalg.vecdot. Integers give int64."""
    return ops.dot.default(input, other, dim_list("dot", dim), keepdim, dtype=dtype)


def squared_distance(
    input: Tensor, other: Tensor, dim: Dims = -1, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """The sum of (input - other) ** 2. Integers give int64, and their differences do not wrap."""
    return ops.squared_distance.default(
        input, other, dim_list("squared_distance", dim), keepdim, dtype=dtype
    )


def distance(
    input: Tensor,
    other: Tensor,
    dim: Dims = -1,
    keepdim: bool = False,
    *,
    ord: float = 2,
    dtype: DType = None,
) -> Tensor:
    """The `ord`-norm of input - other."""
    return ops.distance.default(
        input, other, dim_list("distance", dim), keepdim, ord=ord, dtype=dtype
    )


def mse(
    input: Tensor,
    other: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    weight: Tensor | None = None,
    dtype: DType = None,
) -> Tensor:
    """The mean of (input - other) ** 2, by `weight` if there is one."""
    return ops.mse.default(input, other, dim_list("mse", dim), keepdim, weight=weight, dtype=dtype)


def mae(
    input: Tensor,
    other: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    weight: Tensor | None = None,
    dtype: DType = None,
) -> Tensor:
    """The mean of abs(input - other), by `weight` if there is one."""
    return ops.mae.default(input, other, dim_list("mae", dim), keepdim, weight=weight, dtype=dtype)


def cosine_similarity(
    input: Tensor, other: Tensor, dim: int = 1, eps: float = 1e-8, *, dtype: DType = None
) -> Tensor:
    """The cosine of the angle along `dim`, within [-1, 1]. Each norm counts as at least `eps`."""
    return ops.cosine_similarity.default(
        input, other, one_dim("cosine_similarity", dim), eps, dtype=dtype
    )


def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first least value, or of the first NaN. With no `dim`, a flat index."""
    return ops.argmin.default(input, dim if dim is None else one_dim("argmin", dim), keepdim)


def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first greatest value, or of the first NaN. With no `dim`, a flat index."""
    return ops.argmax.default(input, dim if dim is None else one_dim("argmax", dim), keepdim)


def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """The input over its `p`-norm along `dim`, or over `eps` if that is larger."""
    return ops.normalize.default(input, p, one_dim("normalize", dim), eps)


def normalize_(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """normalize in place. No two elements may share memory."""
    return ops.normalize_.default(input, p, one_dim("normalize_", dim), eps)
