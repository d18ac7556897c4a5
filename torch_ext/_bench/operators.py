"""Each operator beside the stock code that it replaces."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from .._library import ops


@dataclass(frozen=True)
class Pair:
    """Both take the tensors that `extend` makes of the first input, and then the dims."""

    limit: Literal["copy", "read"]
    ours: Callable[..., Any]
    stock: Callable[..., Any]
    dims: tuple[int, ...] = (-1,)  # For a user who names none.
    extend: Callable[[Tensor, Callable[[], Tensor]], tuple[Tensor, ...]] = lambda x, _: (x,)
    rounds: bool = True


def _two(x: Tensor, make: Callable[[], Tensor]) -> tuple[Tensor, ...]:
    return x, make()


def _real(x: Tensor) -> Tensor:
    """Most of stock's reductions refuse integers, so its users convert them."""
    return x if x.is_floating_point() else x.float()


def _wide(x: Tensor) -> Tensor:
    return x if x.is_floating_point() else x.long()


def _loss(stock: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def loss(a: Tensor, b: Tensor, dims: list[int]) -> Tensor:
        if dims:
            return stock(_real(a), _real(b), reduction="none").mean(dims)
        return stock(_real(a), _real(b))

    return loss


def _aminmax(x: Tensor, dims: list[int]) -> tuple[Tensor, ...]:
    if len(dims) > 1:
        return x.amin(dims), x.amax(dims)
    return tuple(x.aminmax(dim=dims[0]) if dims else x.aminmax())


def _dot(a: Tensor, b: Tensor, dims: list[int]) -> Tensor:
    if len(dims) == 1 and a.is_floating_point():
        return torch.linalg.vecdot(a, b, dim=dims[0])
    return (_wide(a) * _wide(b)).sum(dims)


def _only(dims: list[int]) -> int:
    if len(dims) != 1:
        raise ValueError(f"this operator takes one dimension, got {dims}")
    return dims[0]


def _moment(name: str) -> Pair:
    stock = getattr(torch, name)
    return Pair("read", getattr(ops, name).default, lambda x, dims: stock(_real(x), dims or None))


def _norm(order: float) -> Pair:
    return Pair(
        "read",
        lambda x, dims: ops.vector_norm.default(x, order, dims),
        lambda x, dims: torch.linalg.vector_norm(_real(x), order, dims or None),
    )


OPERATORS = {
    "flip": Pair("copy", ops.flip.default, torch.flip, rounds=False),
    "sum": Pair("read", ops.sum.default, torch.sum),
    **{name: _moment(name) for name in ("mean", "var", "std", "var_mean", "std_mean")},
    "vector_norm": _norm(2),
    "vector_norm_1": _norm(1),
    "vector_norm_inf": _norm(torch.inf),
    "amin": Pair("read", ops.amin.default, torch.amin),
    "amax": Pair("read", ops.amax.default, torch.amax),
    "aminmax": Pair("read", ops.aminmax.default, _aminmax),
    "dot": Pair("read", ops.dot.default, _dot, extend=_two),
    "squared_distance": Pair(
        "read",
        ops.squared_distance.default,
        lambda a, b, dims: (_wide(a) - _wide(b)).square().sum(dims),
        extend=_two,
    ),
    "distance": Pair(
        "read",
        ops.distance.default,
        lambda a, b, dims: torch.linalg.vector_norm(_real(a) - _real(b), 2, dims or None),
        extend=_two,
    ),
    "mse": Pair("read", ops.mse.default, _loss(F.mse_loss), (), _two),
    "mae": Pair("read", ops.mae.default, _loss(F.l1_loss), (), _two),
    "cosine_similarity": Pair(
        "read",
        lambda a, b, dims: ops.cosine_similarity.default(a, b, _only(dims)),
        lambda a, b, dims: F.cosine_similarity(_real(a), _real(b), _only(dims)),
        extend=_two,
    ),
}
