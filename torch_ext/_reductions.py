"""Typed wrappers of the reductions.

Inputs broadcast and promote. `dim=None` or `[]` reduces everything. `dtype` is the type of the
result; the inputs are read as they are.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._arguments import Dims, as_number, dim_list, is_tensor, one_dim, wrapper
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


@wrapper
def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None) -> Tensor:
    """The sum. Integers and bools give int64."""
    return ops.sum.default(input, dim_list("sum", dim), keepdim, dtype=dtype)


@wrapper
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


@wrapper
def vector_norm(
    input: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """The `ord`-norm, as torch.linalg.vector_norm."""
    return ops.vector_norm.default(
        input, as_number(ord), dim_list("vector_norm", dim), keepdim, dtype=dtype
    )


@wrapper
def logsumexp(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """log(sum(exp(input))), without overflow. A row of -inf gives -inf and a gradient of 0."""
    return ops.logsumexp.default(input, dim_list("logsumexp", dim), keepdim, dtype=dtype)


@wrapper
def all_finite(tensors: Tensor | Iterable[Tensor]) -> Tensor:
    """Whether no element of any tensor is NaN or infinite, as a 0-dim bool."""
    if isinstance(tensors, Iterator):  # An error has to look at them again.
        return all_finite(list(tensors))
    return ops.all_finite.default([tensors] if is_tensor(tensors) else list(tensors))


@wrapper
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The least value. A NaN wins, and -0 is below +0."""
    return ops.amin.default(input, dim_list("amin", dim), keepdim)


@wrapper
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The greatest value. A NaN wins, and -0 is below +0."""
    return ops.amax.default(input, dim_list("amax", dim), keepdim)


@wrapper
def aminmax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> MinMax:
    """amin and amax in one read, as the pair (min, max)."""
    least, greatest = ops.aminmax.default(input, dim_list("aminmax", dim), keepdim)
    return MinMax(least, greatest)


def _spread(
    name: str,
    input: Tensor,
    dim: Dims,
    unbiased: bool | None,
    keepdim: bool,
    correction: float | None,
    dtype: DType,
) -> Any:
    if isinstance(dim, bool) and unbiased is None:  # As in torch, var(x, False) is the biased one.
        dim, unbiased = None, dim
    if unbiased is not None:
        if not isinstance(unbiased, bool):
            raise TypeError(
                f"mylib::{name}: unbiased must be a bool, got {type(unbiased).__name__}"
            )
        if correction is not None:
            raise TypeError(f"mylib::{name}: got both unbiased and correction")
        correction = int(unbiased)
    return getattr(ops, name).default(
        input, dim_list(name, dim), correction=as_number(correction), keepdim=keepdim, dtype=dtype
    )


@wrapper
def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    dtype: DType = None,
) -> Tensor:
    """The variance, over n - `correction`. That is 1 by default, and 0 if not `unbiased`."""
    return _spread("var", input, dim, unbiased, keepdim, correction, dtype)


@wrapper
def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    dtype: DType = None,
) -> Tensor:
    """The square root of var, rounded once."""
    return _spread("std", input, dim, unbiased, keepdim, correction, dtype)


@wrapper
def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    dtype: DType = None,
) -> tuple[Tensor, Tensor]:
    """var and mean in one read."""
    return _spread("var_mean", input, dim, unbiased, keepdim, correction, dtype)


@wrapper
def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    dtype: DType = None,
) -> tuple[Tensor, Tensor]:
    """std and mean in one read."""
    return _spread("std_mean", input, dim, unbiased, keepdim, correction, dtype)


@wrapper
def dot(
    input: Tensor, other: Tensor, dim: Dims = -1, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """The sum of input * other, as torch.linalg.vecdot. Integers give int64."""
    return ops.dot.default(input, other, dim_list("dot", dim), keepdim, dtype=dtype)


@wrapper
def squared_distance(
    input: Tensor, other: Tensor, dim: Dims = -1, keepdim: bool = False, *, dtype: DType = None
) -> Tensor:
    """The sum of (input - other) ** 2. Integers give int64, and their differences do not wrap."""
    return ops.squared_distance.default(
        input, other, dim_list("squared_distance", dim), keepdim, dtype=dtype
    )


@wrapper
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
        input, other, dim_list("distance", dim), keepdim, ord=as_number(ord), dtype=dtype
    )


@wrapper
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


@wrapper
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


@wrapper
def cosine_similarity(
    input: Tensor, other: Tensor, dim: int = 1, eps: float = 1e-8, *, dtype: DType = None
) -> Tensor:
    """The cosine of the angle along `dim`, within [-1, 1]. Each norm counts as at least `eps`."""
    return ops.cosine_similarity.default(
        input, other, one_dim("cosine_similarity", dim), eps, dtype=dtype
    )


@wrapper
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first least value, or of the first NaN. With no `dim`, a flat index."""
    return ops.argmin.default(input, dim if dim is None else one_dim("argmin", dim), keepdim)


@wrapper
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the first greatest value, or of the first NaN. With no `dim`, a flat index."""
    return ops.argmax.default(input, dim if dim is None else one_dim("argmax", dim), keepdim)


def _normalize(name: str, input: Tensor, p: float, dim: Dims, eps: float) -> Tensor:
    if dim is None or isinstance(dim, Sequence):
        return getattr(ops, name).dims(input, p, dim_list(name, dim), eps)
    return getattr(ops, name).default(input, p, one_dim(name, dim), eps)


@wrapper
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """The input over its `p`-norm along `dim`, or over `eps` if that is larger."""
    return _normalize("normalize", input, p, dim, eps)


@wrapper
def normalize_(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """normalize in place. No two elements may share memory."""
    return _normalize("normalize_", input, p, dim, eps)
