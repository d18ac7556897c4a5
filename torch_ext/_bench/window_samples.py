"""The rows of samples.py for pools, resizes, warps and filters."""

import math
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .inputs import Call, Inputs

aten = torch.ops.aten


def _split_rows(x: Tensor, length: int) -> Tensor:
    return x[..., : x.size(-1) // length * length].unflatten(-1, (-1, length))


def _images(t: Inputs, *ranks: int) -> tuple[Tensor, int]:
    """x as a batch with channels and so many further dimensions. Some are made interleaved."""
    x, rank, channels = t.x, t.pick(*ranks), t.pick(0, 0, 0, 3, 3, 8, 48)
    interleaves = 0 < channels <= x.size(-1) // 16
    while x.dim() < rank or (x.size(-1) > 2000 and x.dim() < rank + 2 and t.pick(True, False)):
        x = _split_rows(x, math.isqrt(x.size(-1) * max(channels * interleaves, 1)))
    if interleaves:
        x = _split_rows(x, min(channels, x.size(-1)))
    x = x[(None,) * (rank + 2 - x.dim())].flatten(0, -rank - 2)
    return x.movedim(-1, 1) if interleaves else x, rank


def _gradient(t: Inputs, forward: Call) -> Tensor:
    """As the next layer gives it, or as a sum does."""
    y = forward()
    return t.pick(y, y, y.contiguous(), y.new_ones(()).expand_as(y))


def _pooling(t: Inputs, x: Tensor, rank: int) -> list[list[int]]:
    """The kernel, the stride and the padding."""
    side, stride = t.pick((3, 2), (2, 2), (2, 2), (3, 1), (5, 1), (4, 4), (7, 7), (1, 2))
    kernel = [min(side, size) for size in x.shape[2:]]
    return [kernel, [stride] * rank, [k // 2 * (side > stride) for k in kernel]]


def max_pool(_: object, t: Inputs) -> Call:
    x, rank = _images(t, 2, 2, 2, 1, 3)
    pool = getattr(F, f"max_pool{rank}d")
    return partial(pool, x, *_pooling(t, x, rank), return_indices=t.pick(False, True))


def avg_pool(_: object, t: Inputs) -> Call:
    x, rank = _images(t, 2, 2, 2, 1, 3)
    pool = getattr(F, f"avg_pool{rank}d")
    return partial(pool, x, *_pooling(t, x, rank), False, t.pick(True, True, False))


def avg_pool_backward(_: object, t: Inputs) -> Call:
    x, rank = _images(t, 2, 2, 2, 3)
    options = *_pooling(t, x, rank), False, t.pick(True, True, False), None
    gradient = _gradient(t, partial(getattr(aten, f"avg_pool{rank}d"), x, *options))
    return partial(getattr(aten, f"avg_pool{rank}d_backward"), gradient, x, *options)


def _resizing(t: Inputs) -> tuple[str, Tensor, list[int], list[Any]]:
    """The name of the operator, its input, the new sizes, and `align_corners` if it takes that."""
    x, rank = _images(t, 2, 2, 2, 2, 2, 1, 3)
    if x.dtype == torch.uint8 and x.size(-1) < 4:  # Stock reads past such short rows.
        x = x.float()
    nearest = [f"upsample_nearest{rank}d", f"_upsample_nearest_exact{rank}d"]
    planar = ["bilinear2d", "bilinear2d_aa", "bicubic2d", "bicubic2d_aa"]
    kinds = [["linear1d"], planar, ["trilinear3d"]][rank - 1]
    name = t.pick(*("_" * kind.endswith("_aa") + f"upsample_{kind}" for kind in kinds), *nearest)
    factor = t.pick(2, 2, 1.3, 0.8, 0.6, 0.5, 0.3, 0.12) ** min(2 / rank, 1)
    # Stock's antialiasing is wrong for a result of one column.
    sizes = [max(int(size * factor), 2) for size in x.shape[2:]]
    return name, x, sizes, [] if name in nearest else [t.pick(False, False, True)]


def interpolate(_: object, t: Inputs) -> Call:
    name, x, sizes, options = _resizing(t)
    return partial(getattr(aten, name).default, x, sizes, *options)


def interpolate_backward(_: object, t: Inputs) -> Call:
    name, x, sizes, options = _resizing(t)
    gradient = _gradient(t, partial(getattr(aten, name).default, x, sizes, *options))
    return partial(getattr(aten, f"{name}_backward"), gradient, sizes, list(x.shape), *options)


def _warping(t: Inputs) -> tuple[int, Tensor, Tensor, tuple[int, int, bool]]:
    """The grid turns the image a little, or has points all over it."""
    x, rank = _images(t, 2, 2, 2, 3)
    options = t.pick(0, 0, 1), t.pick(1, 0, 0, 0, 2), t.pick(False, True)
    reach = sum(size * max(x.stride(d), 1) for d, size in enumerate(x.shape[2:], 2))
    is_large = max(reach, x[0, 0].numel()) >= 2**15 or (options[1] and max(x.shape[2:]) > 256)
    if rank == 2 and x.itemsize == 2 and is_large:  # Stock's kernel could go out of bounds.
        x = x.float()
    turn = (torch.eye(rank, rank + 1) + 0.1 * torch.randn(len(x), rank, rank + 1)).float()
    factor = t.pick(1, 1, 0.3)
    sizes = [len(x), 1, *(max(int(size * factor), 1) for size in x.shape[2:])]
    grid = F.affine_grid(turn, sizes, align_corners=False)
    grid = torch.rand_like(grid) * 2 - 1 if t.pick(False, False, True) else grid
    return rank, x, grid.to(x.dtype), options


def grid_sample(_: object, t: Inputs) -> Call:
    rank, x, grid, options = _warping(t)
    return partial(getattr(aten, f"grid_sampler_{rank}d"), x, grid, *options)


def grid_sample_backward(_: object, t: Inputs) -> Call:
    rank, x, grid, options = _warping(t)
    gradient = _gradient(t, partial(getattr(aten, f"grid_sampler_{rank}d"), x, grid, *options))
    backward = getattr(aten, f"grid_sampler_{rank}d_backward")
    return partial(backward, gradient, x, grid, *options, [t.pick(True, False), True])


def _filtering(t: Inputs) -> tuple[Tensor, Tensor, tuple[Any, ...]]:
    """The input, the weight, and the arguments of aten.convolution that follow the bias."""
    x, rank = _images(t, 2, 2, 2, 2, 1, 3)
    x = x[:, : t.pick(4, 3, 1, 12)]
    side, lengthwise = t.pick(5, 3, 3, 11 if rank < 3 else 3, 1), t.pick(None, None, 0, rank - 1)
    kernel = [min(side, n) if lengthwise in (None, d) else 1 for d, n in enumerate(x.shape[2:])]
    channels = x.size(1) * (t.pick(1, 2, 8) if x.size(1) == 1 else 1)
    weight = (torch.rand(t.pick(1, channels), 1, *kernel) / side).to(x.dtype)
    padding = t.pick([k // 2 for k in kernel], [0] * rank)
    options = [t.pick(1, 1, 1, 2)] * rank, padding, [1] * rank, False, [0] * rank, x.size(1)
    return x, weight.expand(channels, 1, *kernel), options


def convolution(_: object, t: Inputs) -> Call:
    x, weight, options = _filtering(t)
    return partial(aten.convolution, x, weight, None, *options)


def convolution_backward(_: object, t: Inputs) -> Call:
    x, weight, options = _filtering(t)
    gradient = _gradient(t, partial(aten.convolution, x, weight, None, *options))
    wanted = t.pick([True, False, False], [True, False, False], [True] * 3, [False, True, False])
    return partial(aten.convolution_backward, gradient, x, weight, [len(weight)], *options, wanted)
