"""The table of operators: what each takes, what its twin in stock is, and how it is sharded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from . import _twins as twins
from ._library import ops
from ._releases import overloads_of
from ._twins import only, real

Arguments = dict[str, Any]  # Of a call, by their names in the schema.


@dataclass(frozen=True)
class Operator:
    """`ours` and `stock` take the tensors that `extend` makes of a first input, then the dims."""

    name: str
    stock: Callable[..., Any]
    # Calls the operator, which it gets first, if that does not take just those arguments.
    call: Callable[..., Any] | None = None
    extend: Callable[[Tensor, Callable[[], Tensor]], tuple[Tensor, ...]] = lambda x, _: (x,)
    dims: tuple[int, ...] = (-1,)  # For a user who names none.
    rounds: bool = True
    # For an operator that keeps the shape: the dims along which its elements depend on each other.
    mixes: Callable[[Arguments], int | list[int]] | None = None
    # For a reduction: what merges its results over parts of a reduced dimension, if anything does.
    combine: Literal["sum", "min", "max"] | None = None
    keeps_dim: bool = False  # Whether its results always have the reduced dimension.
    leading_dims: int = 0  # How many they have in front of the input's.
    pairs_rows: bool = False  # Whether it takes each row of one input with each of the other.

    @property
    def ours(self) -> Callable[..., Any]:
        op = getattr(ops, self.name).default
        return op if self.call is None else partial(self.call, op)

    @property
    def limit(self) -> Literal["copy", "read", "product"]:
        """The least that it could cost."""
        if self.pairs_rows:
            return "product"
        return "read" if self.mixes is None else "copy"


def _two(x: Tensor, make: Callable[[], Tensor]) -> tuple[Tensor, ...]:
    return x, make()


def _with_mask(x: Tensor, _: object) -> tuple[Tensor, ...]:
    return x, torch.arange(len(x)) % 3 == 1


def _with_lengths(x: Tensor, _: object) -> tuple[Tensor, ...]:
    """From half the steps to all of them: lengths for batch first, and for time first."""
    return x, *(
        n - torch.arange(batch) * 7 % (n // 2 + 1) for batch, n in (x.shape[:2], x.shape[1::-1])
    )


def _reverse(op: Any, x: Tensor, first: Tensor, second: Tensor, dims: list[int]) -> Tensor:
    time = only(dims)
    return op(x, first if time == 1 else second, time, 1 - time)


def _flip(name: str, dim: int | None = None) -> Operator:
    """`dim` is that of a flip which takes none."""
    stock = twins.flip_ if name.endswith("_") else torch.flip
    if dim is None:
        return Operator(name, stock, rounds=False, mixes=lambda arguments: arguments["dims"])

    def call(op: Any, x: Tensor, dims: list[int]) -> Tensor:
        if only(dims) not in (dim, dim + x.dim()):
            raise ValueError(f"{name} flips dimension {dim}, got {dims}")
        return op(x)

    return Operator(name, stock, call, dims=(dim,), rounds=False, mixes=lambda _: dim)


def _normalize(name: str) -> Operator:
    in_place = name.endswith("_")
    return Operator(
        name,
        lambda x, dims: F.normalize(real(x), 2, only(dims), out=x if in_place else None),
        lambda op, x, dims: op(x, 2, only(dims)),
        lambda x, _: (real(x) if in_place else x,),
        mixes=lambda arguments: arguments["dim"] or list(range(arguments["self"].ndim)),
    )


def _position(name: str) -> Operator:
    def call(op: Any, x: Tensor, dims: list[int]) -> Tensor:
        return op(x, only(dims) if dims else None)

    return Operator(name, partial(call, getattr(torch, name)), call, rounds=False)


def _ten_best(topk: Any, x: Tensor, dims: list[int]) -> Tensor:
    """Only the values: among equal ones, stock's choice of indices is open."""
    return topk(x, min(10, x.size(only(dims))), only(dims))[0]


def pair_sides(x: Tensor, dims: list[int]) -> tuple[Tensor, Tensor]:
    """The input's first rows, reversed, and all of them. The dim is that along a row."""
    rows = torch.atleast_2d(x.movedim(only(dims), -1))
    return rows[..., :128, :].flip(-1), rows


def _on_pairs(name: str, stock: Callable[..., Tensor], ours: Callable[..., Tensor]) -> Operator:
    return Operator(
        name,
        lambda x, dims: stock(*pair_sides(x, dims)),
        lambda op, x, dims: ours(op, *pair_sides(x, dims)),
        pairs_rows=True,
    )


def _moment(name: str) -> Operator:
    stock = getattr(torch, name)
    return Operator(name, lambda x, dims: stock(real(x), dims or None))


def norm_of_order(order: float) -> Operator:
    return Operator(
        "vector_norm",
        lambda x, dims: torch.linalg.vector_norm(real(x), order, dims or None),
        lambda op, x, dims: op(x, order, dims),
    )


_ROWS = [
    _flip("flip"),
    _flip("flip_"),
    _flip("hflip", -1),
    _flip("hflip_", -1),
    _flip("vflip", -2),
    _flip("vflip_", -2),
    Operator(
        "masked_flip",
        twins.masked_flip,
        extend=_with_mask,
        rounds=False,
        mixes=lambda arguments: arguments["dims"],
    ),
    Operator(
        "reverse_sequence",
        twins.reverse_sequence,
        _reverse,
        _with_lengths,
        dims=(1,),
        rounds=False,
        mixes=lambda arguments: arguments["seq_dim"],
    ),
    Operator(
        "mirror_normalize",
        twins.mirror_normalize,
        lambda op, x, mask, _: op(x, *twins.channel_statistics(x), mask),
        _with_mask,
        mixes=lambda _: [1, 3],  # A shard of the channels would need its own mean and std.
    ),
    Operator(
        "contiguous",
        twins.contiguous,
        lambda op, x, dims: op(twins.innermost(x, dims)),
        dims=(0,),
        rounds=False,
        mixes=lambda _: [],
    ),
    Operator(
        "rot90",
        twins.rot90,
        lambda op, x, dims: op(x, 1, dims),
        dims=(-2, -1),
        rounds=False,
        mixes=lambda arguments: arguments["dims"],
    ),
    _normalize("normalize"),
    _normalize("normalize_"),
    _position("argmin"),
    _position("argmax"),
    Operator("sum", torch.sum, combine="sum"),
    *map(_moment, ["mean", "var", "std", "var_mean", "std_mean"]),
    norm_of_order(2),
    Operator("amin", torch.amin, combine="min"),
    Operator("amax", torch.amax, combine="max"),
    Operator("aminmax", twins.aminmax),
    Operator("logsumexp", twins.logsumexp),
    Operator(
        "all_finite",
        twins.all_finite,
        lambda op, x, _: op(torch.atleast_1d(x).unbind()),
        dims=(),
        rounds=False,
    ),
    Operator("topk", partial(_ten_best, torch.topk), _ten_best, rounds=False, keeps_dim=True),
    Operator(
        "quantile",
        twins.quartiles,
        lambda op, x, dims: op(x, twins.QUARTILES, dims),
        leading_dims=1,
    ),
    Operator("dot", twins.dot, extend=_two, combine="sum"),
    Operator("squared_distance", twins.squared_distance, extend=_two, combine="sum"),
    Operator("distance", twins.distance, extend=_two),
    Operator("mse", twins.loss_of(F.mse_loss), extend=_two, dims=()),
    Operator("mae", twins.loss_of(F.l1_loss), extend=_two, dims=()),
    Operator(
        "cosine_similarity",
        twins.cosine_similarity,
        lambda op, a, b, dims: op(a, b, only(dims)),
        _two,
    ),
    _on_pairs("cdist", twins.cdist, lambda op, a, b: op(a, b)),
    _on_pairs("knn", twins.knn, lambda op, a, b: op(a, b, twins.neighbours_in(b))[0]),
]
TABLE = {row.name: row for row in _ROWS}
OVERLOADS = {op: row for row in _ROWS for op in overloads_of(getattr(ops, row.name))}
