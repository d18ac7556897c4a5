"""Each operator beside the stock code that it replaces."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ._library import ops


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


def _with_mask(x: Tensor, _: object) -> tuple[Tensor, ...]:
    return x, torch.arange(len(x)) % 3 == 1


def _masked_flip(x: Tensor, mask: Tensor, dims: list[int]) -> Tensor:
    return torch.where(mask.view(-1, *[1] * (x.dim() - 1)), x.flip(dims), x)


def _with_lengths(x: Tensor, _: object) -> tuple[Tensor, ...]:
    """From half the steps to all of them: lengths for batch first, and for time first."""
    return x, *(
        n - torch.arange(batch) * 7 % (n // 2 + 1) for batch, n in (x.shape[:2], x.shape[1::-1])
    )


def _our_reversal(x: Tensor, first: Tensor, second: Tensor, dims: list[int]) -> Tensor:
    time = _only(dims)
    return ops.reverse_sequence.default(x, first if time == 1 else second, time, 1 - time)


def _stock_reversal(x: Tensor, first: Tensor, second: Tensor, dims: list[int]) -> Tensor:
    time = _only(dims)
    steps, lengths = torch.arange(x.shape[time]), (first if time == 1 else second)[:, None]
    source = torch.where(steps < lengths, lengths - 1 - steps, steps)
    batch = torch.arange(len(lengths))
    return x[batch[:, None], source] if time == 1 else x[source.T, batch]


def _channel_statistics(x: Tensor) -> tuple[list[float], list[float]]:
    return [0.5 + c for c in range(x.shape[1])], [1.5 + c for c in range(x.shape[1])]


def _stock_mirror_normalize(x: Tensor, mask: Tensor, _: list[int]) -> Tensor:
    x = _masked_flip(x, mask, [-1])
    x = x if x.dtype == torch.float64 else x.float()
    mean, std = (x.new_tensor(values).view(-1, 1, 1) for values in _channel_statistics(x))
    return (x - mean) / std


def _position(name: str) -> Pair:
    ours, stock = getattr(ops, name).default, getattr(torch, name)
    return Pair(
        "read",
        lambda x, dims: ours(x, _only(dims) if dims else None),
        lambda x, dims: stock(x, _only(dims) if dims else None),
        rounds=False,
    )


OPERATORS = {
    "flip": Pair("copy", ops.flip.default, torch.flip, rounds=False),
    "flip_": Pair("copy", ops.flip_.default, lambda x, dims: x.copy_(x.flip(dims)), rounds=False),
    "masked_flip": Pair(
        "copy", ops.masked_flip.default, _masked_flip, extend=_with_mask, rounds=False
    ),
    "reverse_sequence": Pair(
        "copy", _our_reversal, _stock_reversal, (1,), _with_lengths, rounds=False
    ),
    "mirror_normalize": Pair(
        "copy",
        lambda x, mask, _: ops.mirror_normalize.default(x, *_channel_statistics(x), mask),
        _stock_mirror_normalize,
        extend=_with_mask,
    ),
    "normalize": Pair(
        "copy",
        lambda x, dims: ops.normalize.default(x, 2, _only(dims)),
        lambda x, dims: F.normalize(_real(x), 2, _only(dims)),
    ),
    "normalize_": Pair(
        "copy",
        lambda x, dims: ops.normalize_.default(x, 2, _only(dims)),
        lambda x, dims: F.normalize(x, 2, _only(dims), out=x),
        extend=lambda x, _: (_real(x),),
    ),
    "argmin": _position("argmin"),
    "argmax": _position("argmax"),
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
