"""Our operators in ATen's terms, for models that must run where this library is not."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from ._library import CPU_KEYS, ops
from ._operators import OVERLOADS
from ._releases import is_finite_for_onnx

Table = dict[Any, Callable[..., Any]]


def decompositions() -> Table:
    """A table for ExportedProgram.run_decompositions, after which no mylib operator is left."""
    # The kernel for other devices calls only ATen. Export has replaced the forms that write.
    return {
        op: partial(torch.library.get_kernel(op, "CUDA").call_boxed, CPU_KEYS)
        for op in OVERLOADS
        if not op._schema.is_mutable
    }


def _keys(x: Tensor) -> Tensor:
    """In a type and an order that ONNX's TopK knows. It leaves the place of a NaN open."""
    if not x.is_floating_point():
        return x.long()
    return x.nan_to_num(math.inf, torch.finfo(x.dtype).max, -math.inf)


def _topk(x: Tensor, k: int, dim: int = -1, largest: bool = True) -> tuple[Tensor, Tensor]:
    """Unlike ATen's topk, ONNX's puts equal values in order, so it needs no sort."""
    if x.dim() == 0:
        return x.clone(), torch.zeros_like(x, dtype=torch.long)
    indices = _keys(x).topk(k, dim, largest).indices.contiguous()
    return x.gather(dim, indices).contiguous(), indices


def _stable_sort(
    x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool
) -> tuple[Tensor, Tensor]:
    indices = torch.ops.aten.sort.default(_keys(x), dim, descending)[1]
    return x.gather(dim, indices), indices


def _distances(a: Tensor, b: Tensor, p: float, _mode: int | None) -> Tensor:
    if p != 2 or a.dtype == torch.float64:
        return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1).contiguous()
    # A product needs no M x N x D temporary. In float64 and near the origin, it cancels little.
    centre = b.double().mean(-2, True).nan_to_num(0, 0, 0)
    x, y = a.double() - centre, b.double() - centre
    squares = (x * x).sum(-1, True) + (y * y).sum(-1).unsqueeze(-2) - 2 * x @ y.mT
    return squares.clamp_min(0).sqrt().to(a.dtype)


def _is_nan(x: Tensor) -> Any:
    """ONNX has no IsNaN for integers."""
    return NotImplemented if x.is_floating_point() else torch.zeros_like(x, dtype=torch.bool)


def _is_finite(x: Tensor) -> Tensor:
    """Nor an IsInf."""
    return is_finite_for_onnx(x) if x.is_floating_point() else torch.ones_like(x, dtype=torch.bool)


def _extreme(op: Any, x: Tensor, *args: Any, **kwargs: Any) -> Any:
    """The exporter widens a half type too, but forgets the way back."""
    is_half = x.dtype in (torch.float16, torch.bfloat16)
    return op(x.float(), *args, **kwargs).to(x.dtype) if is_half else NotImplemented


@cache
def onnx_decompositions() -> Table:
    """The same table, with forms for what torch cannot translate to ONNX."""
    aten = torch.ops.aten
    return decompositions() | {
        ops.topk.default: _topk,
        aten.sort.stable: _stable_sort,
        aten._cdist_forward.default: _distances,
        aten.amin.default: partial(_extreme, aten.amin.default),
        aten.amax.default: partial(_extreme, aten.amax.default),
        aten.isnan.default: _is_nan,
        aten.isfinite.default: _is_finite,
    }
