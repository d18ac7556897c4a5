"""A call of plain torch for each takeover. The benchmark, the floors and the tests all use these.

A row gets torch's function of that name, and some inputs. It returns the call, ready to be timed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

Call = partial[Any]
EXACT = "donot_use_mm_for_euclid_dist"


@dataclass(frozen=True)
class Inputs:
    x: Tensor
    y: Tensor  # It has x's dtype, and broadcasts to x's shape.
    dims: list[int]  # Empty for all.
    choose: Callable[[Sequence[Any]], Any] = itemgetter(0)

    def pick(self, *options: Any) -> Any:
        """The benchmark takes the first."""
        return self.choose(options)

    @property
    def dim(self) -> int:
        return self.dims[0] if self.dims else -1

    @property
    def along(self) -> list[int]:
        """The `dim` argument of an operator that takes one, or none."""
        return self.dims[:1]

    @property
    def order(self) -> float:
        return self.pick(2, 2, 2, 1, math.inf, 3, 2.5)

    @property
    def like_x(self) -> Tensor:
        return self.y.expand_as(self.x)

    @property
    def rows(self) -> Tensor:
        return self.x.reshape(-1, self.x.size(-1))

    def mask(self) -> Tensor:
        return torch.rand(self.pick(self.x, self.y).shape) < self.pick(0.5, 0.5, 0.02)

    def share_of_a_row(self) -> int:
        length = self.x.size(self.dim)
        return max(min(self.pick(10, 1, 3, length // 20, length // 2), length), 1)


@dataclass(frozen=True)
class Sample:
    row: Callable[[Any, Inputs], Call]
    shape: tuple[int, ...] = (1000, 500)  # Of the benchmark's case.
    dtype: str = "float32"


def _copy(_: object, t: Inputs) -> Call:
    source = t.pick(t.x.transpose(0, t.dim), t.x, t.x, t.like_x)
    dtype = t.pick(*[source.dtype] * 5, torch.float32, torch.float32, torch.half, torch.double)
    target = torch.empty(source.shape, dtype=dtype)
    if source.shape == t.y.shape and 0 not in t.y.stride():
        target = t.pick(target, target, t.y)
    return partial(Tensor.copy_, target, source)


def _roll(f: Any, t: Inputs) -> Call:
    return partial(f, t.x, [t.pick(3, 1, -40)] * max(len(t.dims), 1), t.dims)


def _index_add(_: object, t: Inputs) -> Call:
    count = max(len(t.x) // t.pick(100, 1, 1, 4), 1)
    sums, index = t.x.new_zeros(count, *t.x.shape[1:]), torch.randint(count, t.x.shape[:1])
    return partial(t.pick(Tensor.index_add_, torch.index_add), sums, 0, index, t.x)


def _bincount(f: Any, t: Inputs) -> Call:
    labels = t.x.flatten()
    return partial(f, labels, t.pick(None, None, torch.rand(labels.shape)))


def _quantile(f: Any, t: Inputs) -> Call:
    several = torch.linspace(0, 1, t.pick(3, 11, 101), dtype=torch.float64).to(t.x.dtype)
    return partial(f, t.x, t.pick(0.9, several), *t.along)


def _cdist(f: Any, t: Inputs) -> Call:
    points = t.pick(t.rows, t.x)
    others = points[..., : t.pick(128, 1, 3, 10, 30, 500), :]
    sides = [others + 1, points[..., : max(2**26 // others.numel(), 1), :]]
    mode = t.pick("use_mm_for_euclid_dist", "use_mm_for_euclid_dist", EXACT)
    return partial(f, *t.pick(sides, sides[::-1]), t.pick(2, t.order), compute_mode=mode)


def _pdist(f: Any, t: Inputs) -> Call:
    return partial(f, t.rows[: math.isqrt(2**24 // t.x.size(-1))].contiguous(), t.order)


_ROWS = {
    "flip": Sample(lambda f, t: partial(f, t.x, t.dims or [0])),
    "copy_": Sample(_copy),
    "roll": Sample(_roll),
    "pixel_shuffle": Sample(lambda f, t: partial(f, t.x, t.pick(2, 2, 3)), (12, 200, 200)),
    "pixel_unshuffle": Sample(lambda f, t: partial(f, t.x, t.pick(2, 2, 3)), (3, 400, 400)),
    "amin amax": Sample(lambda f, t: partial(f, t.x, t.dims), (100_000, 5)),
    "aminmax": Sample(lambda f, t: partial(f, t.x, dim=t.dim if t.dims else None)),
    "argmin argmax min max": Sample(lambda f, t: partial(f, t.x, *t.along)),
    "any all": Sample(lambda f, t: partial(f, t.x, *t.pick(t.along, [t.dims] * bool(t.dims)))),
    "count_nonzero": Sample(lambda f, t: partial(f, t.x, t.dims)),
    "sum mean nansum nanmean": Sample(
        lambda f, t: partial(f, t.x, t.dims, dtype=t.pick(*[None] * 6, torch.float, torch.double)),
        (100_000, 5),
    ),
    "logsumexp": Sample(lambda f, t: partial(f, t.x, t.dims or [0])),
    "vector_norm": Sample(lambda f, t: partial(f, t.x, t.order, t.dims or None)),
    "norm": Sample(lambda _, t: partial(torch.ops.aten.norm, t.x, t.order, t.dims)),
    "var std var_mean std_mean": Sample(lambda f, t: partial(f, t.x, t.dims or None)),
    "dot": Sample(lambda f, t: partial(f, t.x.flatten(), t.like_x.flatten()), dtype="bfloat16"),
    "vecdot cosine_similarity": Sample(lambda f, t: partial(f, t.x, t.y, dim=t.dim)),
    "dist pairwise_distance": Sample(lambda f, t: partial(f, t.x, t.y, t.order)),
    "mse_loss l1_loss": Sample(lambda f, t: partial(f, t.x, t.like_x)),
    "eq ne lt le gt ge": Sample(lambda f, t: partial(f, t.x, t.pick(1, t.y, t.y))),
    "add sub mul div minimum maximum": Sample(
        lambda f, t: partial(f, t.x, t.pick(t.y[0], t.y, t.y, t.y)), (150_000, 3)
    ),
    "where": Sample(lambda f, t: partial(f, t.mask(), t.x, t.pick(t.y, t.x.new_zeros(())))),
    "masked_fill": Sample(lambda _, t: partial(Tensor.masked_fill_, t.x.clone(), t.mask(), 1)),
    "isnan isinf isfinite": Sample(lambda f, t: partial(f, t.x)),
    "isclose allclose equal": Sample(
        lambda f, t: partial(f, t.x, t.pick(t.x.clone(), t.x.contiguous(), t.like_x))
    ),
    "topk": Sample(
        lambda f, t: partial(f, t.x, t.share_of_a_row(), t.dim, sorted=t.pick(True, True, False))
    ),
    "sort": Sample(lambda f, t: partial(f, t.x, dim=t.dim, stable=t.pick(True, False))),
    "kthvalue": Sample(lambda f, t: partial(f, t.x, t.share_of_a_row(), t.dim)),
    "median nanmedian": Sample(lambda f, t: partial(f, t.x, *t.along)),
    "quantile nanquantile": Sample(_quantile),
    "nonzero": Sample(lambda f, t: partial(f, t.x)),
    "histc": Sample(lambda f, t: partial(f, t.x, t.pick(100, 10), *t.pick((-3, 3), ()))),
    "bincount": Sample(_bincount, dtype="uint8"),
    "index_add": Sample(_index_add, (150_000, 3)),
    "cdist": Sample(_cdist, (30_000, 3)),
    "pdist": Sample(_pdist, (1000, 3)),
    "mm": Sample(lambda f, t: partial(f, t.rows[: t.pick(3, 1, 2, 4)], t.rows.T), (30_000, 384)),
}
SAMPLES = {name: sample for names, sample in _ROWS.items() for name in names.split()}


def call_of(name: str, inputs: Inputs) -> Call:
    """It may raise what torch does, for inputs that the operator refuses."""
    known = (getattr(space, name, None) for space in (F, torch, torch.linalg))
    return SAMPLES[name].row(next(filter(None, known), None), inputs)
