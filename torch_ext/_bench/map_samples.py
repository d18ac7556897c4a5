"""The rows of samples for elementwise operators, softmax and batch norm."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .inputs import Call, Inputs

aten = torch.ops.aten


def _laid_out_as(x: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """Changes all the memory under x, so that its gaps and expansions stay."""
    whole = x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0)
    return change(whole).as_strided(x.shape, x.stride(), x.storage_offset())


def positive(x: Tensor) -> Tensor:
    return _laid_out_as(x, torch.abs)


def _probabilities(x: Tensor) -> Tensor:
    return _laid_out_as(x, lambda x: torch.rand(x.shape).to(x.dtype))


def arithmetic(f: Any, t: Inputs) -> Call:
    if not t.pick(False, False, True):
        return partial(f, t.x, t.pick(t.y[0], t.y, t.y, t.y))
    dtype = t.pick(torch.bool, torch.bool, torch.uint8, torch.int64, torch.float, torch.double)
    other = _laid_out_as(t.pick(t.x, t.y), lambda x: x.to(dtype))
    return partial(f, *t.pick((t.x, other), (other, t.x), (t.x, torch.tensor(0.5))))


def division(f: Any, t: Inputs) -> Call:
    return partial(f, t.x, t.pick(3, 7, 0.1, _laid_out_as(t.y, _not_zero)))


def _not_zero(x: Tensor) -> Tensor:
    return x.masked_fill(x == 0, 1)


def div(f: Any, t: Inputs) -> Call:
    return t.pick(arithmetic, arithmetic, arithmetic, _floor_div)(f, t)


def _floor_div(f: Any, t: Inputs) -> Call:
    return partial(division(f, t), rounding_mode="floor")


def cross(f: Any, t: Inputs) -> Call:
    a, b = (x.narrow(t.dim, 0, 3) for x in (t.x, t.like_x))
    if t.pick(False, True):
        a, b = (x.flatten()[: x.numel() // 3 * 3].view(-1, 3) for x in (t.x, t.like_x))
        return partial(torch.linalg.cross, a, t.pick(b, b, b[:1]))
    return partial(torch.linalg.cross, a, b, dim=t.dim)


def of_any(f: Any, t: Inputs) -> Call:
    return partial(f, t.x)


def of_positives(f: Any, t: Inputs) -> Call:
    return partial(f, positive(t.x))


def power(f: Any, t: Inputs) -> Call:
    base = positive(t.x)
    return partial(f, *t.pick((base, 2.4), (t.x, 4), (base, t.y), (base, t.y), (1.25, t.x)))


def complex_abs(f: Any, t: Inputs) -> Call:
    dtype = torch.cdouble if t.x.dtype == torch.double else torch.cfloat
    return partial(
        f, _laid_out_as(t.x, lambda x: torch.randn(x.shape, dtype=torch.cfloat).to(dtype))
    )


def elu(_: object, t: Inputs) -> Call:
    return partial(aten.elu.default, t.x, *t.pick((), (1.67, 1.05), (0.5, 1, 2)))


def gelu_backward(_: object, t: Inputs) -> Call:
    return partial(aten.gelu_backward.default, t.like_x, t.x, approximate=t.pick("tanh", "none"))


def mish_backward(_: object, t: Inputs) -> Call:
    return partial(aten.mish_backward.default, t.like_x, t.x)


def _of_loss(t: Inputs) -> tuple[Tensor, Tensor | None, int]:
    """A target, a weight and a reduction."""
    weight = t.pick(None, None, torch.rand(t.x.shape[-1:]).to(t.x.dtype))
    return _probabilities(t.like_x), weight, t.pick(1, 1, 0, 2)


def cross_entropy(_: object, t: Inputs) -> Call:
    return partial(aten.binary_cross_entropy.default, _probabilities(t.x), *_of_loss(t))


def cross_entropy_backward(_: object, t: Inputs) -> Call:
    target, weight, reduction = _of_loss(t)
    gradient = t.x.new_ones(()) if reduction else t.like_x
    backward = aten.binary_cross_entropy_backward.default
    return partial(backward, gradient, _probabilities(t.x), target, weight, reduction)


def cross_entropy_with_logits(_: object, t: Inputs) -> Call:
    target, weight, reduction = _of_loss(t)
    of_positives = t.pick(None, None, torch.rand(t.x.shape[-1:]).mul(5).to(t.x.dtype))
    loss = aten.binary_cross_entropy_with_logits.default
    return partial(loss, t.x, target, weight, of_positives, reduction)


def softmax_backward(_: object, t: Inputs, *, log: bool) -> Call:
    y = t.x.log_softmax(t.dim) if log else t.x.softmax(t.dim)
    backward = aten._log_softmax_backward_data if log else aten._softmax_backward_data
    gradient = t.pick(t.like_x.contiguous(), t.like_x)
    return partial(lambda g, y: backward.default(g, y, t.dim, y.dtype), gradient, y)


def _of_channels(t: Inputs) -> list[Tensor | None]:
    """A weight, a bias, and running statistics."""
    dtype = t.pick(t.x.dtype, torch.promote_types(t.x.dtype, torch.float))
    vectors: list[Tensor | None] = [torch.rand(t.x.size(1)).to(dtype) for _ in range(4)]
    return t.pick(vectors, vectors, [*vectors[:2], None, None], [None] * 4)


def batch_norm(_: object, t: Inputs) -> Call:
    return partial(aten.native_batch_norm.default, t.x, *_of_channels(t), True, 0.1, 1e-5)


def batch_norm_backward(_: object, t: Inputs) -> Call:
    weight, *others = _of_channels(t)
    saved = aten.native_batch_norm.default(t.x, weight, *others, True, 0.1, 1e-5)[1:]
    wanted = [True, weight is not None, weight is not None]
    backward = aten.native_batch_norm_backward.default
    gradient = t.pick(torch.empty_like(t.x).copy_(torch.randn(t.x.shape)), t.like_x)
    return partial(backward, gradient, t.x, weight, *others[1:], *saved, True, 1e-5, wanted)
