"""The rows of samples for matrix products. x is the larger operand, on either side."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .inputs import Call, Inputs

MOST_TERMS = 2**25  # In a half type, each can take stock several nanoseconds.


def _operands(t: Inputs, large: Tensor, rows: int) -> tuple[Tensor, Tensor]:
    *batch, _, depth = large.shape
    if large.itemsize == 2:
        rows = min(rows, MOST_TERMS // (large.numel() + 1) + 1)
    shared = [1] * len(batch)
    small = torch.randn(*t.pick(batch, batch, batch, shared), rows, depth).to(large.dtype)
    small = t.pick(small, small, small.mT.contiguous().mT).expand(*batch, rows, depth)
    operands: tuple[Tensor, Tensor] = t.pick((small, large.mT), (large, small.mT))
    return operands


def _rows(t: Inputs, large: Tensor) -> int:
    """Points get a square matrix, and a half type may get any."""
    if not large.is_floating_point():
        raise ValueError("a product of integers is stock's, and slow to time")
    square = [large.size(-1)] * 6 if large.size(-1) <= 8 else []
    many = [20, 40, 100, 300] if large.itemsize == 2 else []
    rows: int = t.pick(*square, 3, 1, 1, 1, 1, 2, 4, 5, 8, 9, 16, *many)
    return rows


def _matrix(t: Inputs) -> Tensor:
    matrix: Tensor = t.pick(t.rows, t.rows, t.rows.T)
    return matrix


def _matrices(t: Inputs) -> tuple[Tensor, Tensor]:
    large = _matrix(t)
    return _operands(t, large, _rows(t, large))


def _batches(t: Inputs) -> tuple[Tensor, Tensor]:
    rows = t.pick(0, 0, 0, 2, 3, 4, 8)
    if rows:
        depth = t.pick(rows, rows, 3)
        large = t.x.flatten()[: t.x.numel() // (rows * depth) * rows * depth].view(-1, rows, depth)
    else:
        large = t.x.flatten(0, -3) if t.x.dim() > 2 else t.rows[None]
    large = t.pick(large, large, large.mT)
    return _operands(t, large, _rows(t, large))


def _added(f: Any, t: Inputs, a: Tensor, b: Tensor) -> Call:
    shape = [*a.shape[:-1], *b.shape[a.dim() - 1 :]]
    bias = torch.randn(t.pick(shape[-1:], shape[-1:], shape, [*shape[:-1], 1])).to(a.dtype)
    factors = t.pick({}, {}, {}, {"beta": 0}, {"beta": 0.5, "alpha": -1.25})
    return partial(f, bias, a, b, **factors)


def mm(f: Any, t: Inputs) -> Call:
    return partial(f, *_matrices(t))


def addmm(f: Any, t: Inputs) -> Call:
    return _added(f, t, *_matrices(t))


def mv(f: Any, t: Inputs) -> Call:
    large = _matrix(t)
    vector = torch.randn(large.size(1)).to(large.dtype)
    call: Call = t.pick(partial(f, large, vector), _added(torch.addmv, t, large, vector))
    return call


def bmm(f: Any, t: Inputs) -> Call:
    return partial(f, *_batches(t))


def baddbmm(f: Any, t: Inputs) -> Call:
    return _added(f, t, *_batches(t))
