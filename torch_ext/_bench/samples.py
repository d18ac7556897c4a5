"""A call of plain torch for each takeover. The benchmark, the floors and the tests all use these.

A row gets torch's function of that name, and some inputs. It returns the call, ready to be timed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import map_samples as maps
from . import product_samples as products
from . import window_samples as windows
from .inputs import Call, Inputs

IMAGES = (2, 3, 300, 300)
EXACT = "donot_use_mm_for_euclid_dist"


@dataclass(frozen=True)
class Sample:
    row: Callable[[Any, Inputs], Call]
    shape: tuple[int, ...] = (1000, 500)  # Of the benchmark's case.
    dtype: str = "float32"


def _copy(_: object, t: Inputs) -> Call:
    source = t.pick(t.x.transpose(0, t.dim), t.x, t.x, t.like_x)
    dtype = t.pick(*[source.dtype] * 5, torch.float32, torch.float32, torch.half, torch.double)
    if source.is_floating_point() and t.pick(False, False, True):
        dtype = t.pick(torch.uint8, torch.uint8, torch.bool, torch.int32, torch.int64)
        return partial(Tensor.copy_, torch.empty_like(source, dtype=dtype), source)
    target = torch.empty(source.shape, dtype=dtype)
    if source.shape == t.y.shape and 0 not in t.y.stride():
        target = t.pick(target, target, t.y)
    return partial(Tensor.copy_, target, source)


def _roll(f: Any, t: Inputs) -> Call:
    return partial(f, t.x, [t.pick(3, 1, -40)] * max(len(t.dims), 1), t.dims)


def _cat(f: Any, t: Inputs) -> Call:
    narrow = t.x.narrow(t.dim, 0, 1)
    pieces = t.pick([t.x, t.like_x], [t.x, t.like_x, t.x], [t.x, narrow], [t.x] * 6)
    if t.pick(True, False) and pieces[-1] is not narrow:
        return partial(f, [x.unsqueeze(-1) for x in pieces], -1)
    return partial(f, pieces, t.dim)


def _indices(t: Inputs, places: int, *shape: int) -> Tensor:
    """Mostly at random. Or in order, as segments are, or crowded at the start, as words are."""
    power = t.pick(1, 1, 1, 4)
    index = (torch.rand(shape, dtype=torch.float64) ** power * places).long()
    return index.sort().values if t.pick(False, False, False, True) else index


def _slices(t: Inputs) -> tuple[int, Tensor]:
    """A dimension of x, and indices into it."""
    dim = t.pick(0, t.dim) % t.x.dim()
    places = t.x.size(dim)
    return dim, _indices(t, places, math.ceil(places * t.pick(1, 1, 2, 0.1)))


def _elements(t: Inputs, dim: int, places: int) -> Tensor:
    """An index of x's shape: one for each element, for each slice, or for each row."""
    slices = [size if d == dim else 1 for d, size in enumerate(t.x.shape)]
    rows = [*t.x.shape[:-1], slices[-1]]
    return _indices(t, places, *t.pick(slices, t.x.shape, t.x.shape, rows)).expand_as(t.x)


def _table(t: Inputs) -> tuple[Tensor, int]:
    """One to write x's slices to, along a dimension."""
    dim, shape = t.pick(0, t.dim) % t.x.dim(), list(t.x.shape)
    shape[dim] = math.ceil(shape[dim] * t.pick(0.01, 1, 1, 0.2, 6))
    table = t.x.new_zeros(shape)
    return t.pick(table, table, table, table.transpose(0, -1).contiguous().transpose(0, -1)), dim


def _mask_of_slices(t: Inputs) -> list[Tensor | None]:
    first = t.pick(0, 0, t.dim % t.x.dim())
    shape = t.x.shape[first : t.pick(t.x.dim(), first + 1)]
    return [*[None] * first, torch.rand(shape) < t.pick(0.5, 0.5, 0.02, 0.98)]


def _index(_: object, t: Inputs) -> Call:
    dim, index = _slices(t)
    one: list[Tensor | None] = [*[None] * dim, index]
    several = [_indices(t, places, t.x.numel()) for places in t.x.shape]
    subscripts = t.pick(one, one, _mask_of_slices(t), several)
    return partial(torch.ops.aten.index.Tensor, t.x, subscripts)


def _index_put(_: object, t: Inputs) -> Call:
    put, adds = torch.ops.aten.index_put_.default, t.pick(True, False)
    if t.pick(False, False, True):
        mask = _mask_of_slices(t)
        chosen = torch.ops.aten.index.Tensor(t.x, mask)
        first = chosen.narrow(len(mask) - 1, 0, 1)
        return partial(put, t.x.clone(), mask, t.pick(chosen, chosen, first), adds)
    table, dim = _table(t)
    subscripts = [*[None] * dim, _indices(t, table.size(dim), t.x.size(dim))]
    return partial(put, table, subscripts, t.pick(t.x, t.x, t.y, t.x.new_ones(())), adds)


def _gather(f: Any, t: Inputs) -> Call:
    dim = t.pick(0, t.dim) % t.x.dim()
    index = _elements(t, dim, t.x.size(dim))
    return partial(f, t.x, dim, t.pick(index, index, index.narrow(dim, 0, 1).contiguous()))


def _scatter(f: Any, t: Inputs, *more: Any, **keywords: Any) -> Call:
    table, dim = _table(t)
    source = t.pick(t.x, 1) if f is torch.scatter else t.x
    form = t.pick(f, getattr(Tensor, f.__name__ + "_"))
    return partial(form, table, dim, _elements(t, dim, table.size(dim)), source, *more, **keywords)


def _scatter_reduce(f: Any, t: Inputs) -> Call:
    return _scatter(f, t, t.pick("amax", "amin", "mean", "sum"), include_self=t.pick(False, True))


def _index_add(_: object, t: Inputs) -> Call:
    table, dim = _table(t)
    index = _indices(t, table.size(dim), t.x.size(dim))
    return partial(t.pick(Tensor.index_add_, torch.index_add), table, dim, index, t.x)


def _put(_: object, t: Inputs) -> Call:
    table = t.x.new_zeros(math.ceil(t.x.numel() * t.pick(0.01, 1, 6)))
    return partial(Tensor.put_, table, _indices(t, len(table), *t.x.shape), t.x, True)


def _embedding_gradient(_: object, t: Inputs) -> Call:
    rows = math.ceil(t.x.numel() / t.x.size(-1) * t.pick(0.01, 0.2, 1, 6))
    tokens = _indices(t, rows, *t.x.shape[:-1])
    backward = torch.ops.aten.embedding_dense_backward.default
    return partial(backward, t.x, tokens, rows, t.pick(-1, 10), t.pick(False, False, False, True))


def _repeat_interleave(f: Any, t: Inputs) -> Call:
    counts = torch.randint(t.pick(20, 2, 5), [t.x.numel() // 4 + 1])
    return partial(f, counts.int() if t.x.itemsize < 4 else counts)


def _bincount(f: Any, t: Inputs) -> Call:
    labels = t.x.flatten()
    return partial(f, labels, t.pick(None, None, torch.rand(labels.shape)))


def _quantile(f: Any, t: Inputs) -> Call:
    several = torch.linspace(0, 1, t.pick(3, 11, 101), dtype=torch.float64).to(t.x.dtype)
    return partial(f, t.x, t.pick(0.9, several), *t.along)


def _keys(t: Inputs) -> Tensor:
    """Integers are labels, or ids that lie far apart."""
    return t.x if t.x.is_floating_point() or t.x.itemsize < 4 else t.pick(t.x, t.x * 7_000_003)


def _sort(f: Any, t: Inputs) -> Call:
    keys, dim = _keys(t), t.dim
    if t.pick(False, False, True):
        keys, dim = keys.flatten(), 0
    return partial(
        f, keys, dim=dim, stable=t.pick(True, False), descending=t.pick(False, False, True)
    )


def _unique(f: Any, t: Inputs, keys: Tensor) -> Call:
    wanted = {"return_inverse": t.pick(False, True), "return_counts": t.pick(False, True)}
    return partial(f, keys, **wanted, dim=t.pick(None, None, t.dim))


def _unique_consecutive(f: Any, t: Inputs) -> Call:
    """Mostly of runs, whose lengths vary."""
    flat = t.x.flatten()
    runs = flat[_indices(t, len(flat) // t.pick(5, 2, 30) + 1, len(flat)).sort().values]
    return _unique(f, t, t.pick(*[runs.view(t.x.shape)] * 3, t.x))


def _isin(f: Any, t: Inputs) -> Call:
    keys = _keys(t)
    members = keys.flatten()[: t.pick(1000, 1, 5, 100, keys.numel() // 3 + 1)]
    return partial(f, *t.pick(*[(keys, members)] * 3, (members, keys)), invert=t.pick(False, True))


def _boundaries(t: Inputs) -> Tensor:
    return t.like_x.flatten()[: t.pick(256, 1, 4, 30, t.x.numel())].contiguous()


def _searchsorted(f: Any, t: Inputs) -> Call:
    values = t.pick(t.x, t.x, t.x[..., :1], t.x.sort().values).contiguous()
    boundaries = t.pick(_boundaries(t), t.like_x.contiguous())
    ordered, sorter = boundaries.sort()
    if t.pick(False, False, False, True):
        return partial(f, boundaries, values, sorter=sorter)
    return partial(f, ordered, values, right=t.pick(False, True), out_int32=t.pick(False, True))


def _refill(t: Inputs, method: Any, *parameters: Any) -> Call:
    """Into a tensor that lies as x does, unless that is expanded."""
    strides = t.x.contiguous().stride() if 0 in t.x.stride() else t.x.stride()
    return partial(method, t.x.new_empty_strided(t.x.shape, strides).zero_(), *parameters)


def _chances(x: Tensor) -> Tensor:
    return torch.empty_like(x, dtype=x.dtype if x.is_floating_point() else torch.float).uniform_()


def _normal(f: Any, t: Inputs) -> Call:
    if t.pick(True, True, False):
        return _refill(t, Tensor.normal_, *t.pick((0, 1), (0.3, 0.02)))
    return partial(f, *t.pick((t.x, 0.7), (0.3, t.x.abs()), (t.x, t.y.abs())))


def _random(_: object, t: Inputs) -> Call:
    return _refill(t, Tensor.random_, *t.pick((100,), (2,), (-5, 100), (10**12,), ()))


def _bernoulli(_: object, t: Inputs) -> Call:
    return _refill(t, Tensor.bernoulli_, t.pick(0.9, 0.5, _chances(t.x), _chances(t.y)))


def _randperm(f: Any, t: Inputs) -> Call:
    return partial(f, t.x.numel(), dtype=t.pick(torch.int64, torch.int32))


def _multinomial(f: Any, t: Inputs) -> Call:
    weights = _chances(t.pick(t.rows, t.rows, t.x.flatten())).add_(0.01)
    length, replacement = weights.size(-1), t.pick(False, True)
    samples = t.pick(1, 1, 2, 10, length // 20 + 1, length, 3 * length)
    return partial(f, weights, samples if replacement else min(samples, length), replacement)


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
    "add sub mul minimum maximum": Sample(maps.arithmetic, (150_000, 3)),
    "div": Sample(maps.div, (150_000, 3)),
    "bitwise_and bitwise_or bitwise_xor": Sample(maps.arithmetic, (150_000, 3), "uint8"),
    "remainder fmod floor_divide": Sample(maps.division),
    "cross": Sample(maps.cross, (150_000, 3)),
    "exp expm1 sin cos atan tanh erf trunc mish logsigmoid": Sample(maps.of_any),
    "sqrt log log2 log10 log1p": Sample(maps.of_positives),
    "pow": Sample(maps.power),
    "atan2 hypot logaddexp": Sample(lambda f, t: partial(f, t.x, t.y)),
    "xlogy": Sample(lambda f, t: partial(f, t.y, maps.positive(t.x))),
    "abs": Sample(maps.complex_abs),
    "gelu": Sample(lambda f, t: partial(f, t.x, approximate=t.pick("tanh", "none"))),
    "softplus": Sample(lambda f, t: partial(f, t.x, *t.pick((), (), (0.3, 0.5)))),
    "elu": Sample(maps.elu),
    "gelu_backward": Sample(maps.gelu_backward),
    "mish_backward": Sample(maps.mish_backward),
    "binary_cross_entropy": Sample(maps.cross_entropy),
    "binary_cross_entropy_backward": Sample(maps.cross_entropy_backward),
    "binary_cross_entropy_with_logits": Sample(maps.cross_entropy_with_logits),
    "softmax log_softmax": Sample(lambda f, t: partial(f, t.x, t.dim), (100_000, 5)),
    "softmax_backward": Sample(partial(maps.softmax_backward, log=False), (100_000, 5)),
    "log_softmax_backward": Sample(partial(maps.softmax_backward, log=True), (100_000, 5)),
    "batch_norm": Sample(maps.batch_norm, IMAGES),
    "batch_norm_backward": Sample(maps.batch_norm_backward, (100_000, 5)),
    "where": Sample(lambda f, t: partial(f, t.mask(), t.x, t.pick(t.y, t.x.new_zeros(())))),
    "masked_fill": Sample(lambda _, t: partial(Tensor.masked_fill_, t.x.clone(), t.mask(), 1)),
    "isnan isinf isfinite": Sample(lambda f, t: partial(f, t.x)),
    "isclose allclose equal": Sample(
        lambda f, t: partial(f, t.x, t.pick(t.x.clone(), t.x.contiguous(), t.like_x))
    ),
    "topk": Sample(
        lambda f, t: partial(f, t.x, t.share_of_a_row(), t.dim, sorted=t.pick(True, True, False))
    ),
    "sort": Sample(_sort),
    "unique": Sample(lambda f, t: _unique(f, t, _keys(t))),
    "unique_consecutive": Sample(_unique_consecutive),
    "isin": Sample(_isin),
    "searchsorted": Sample(_searchsorted),
    "bucketize": Sample(
        lambda f, t: partial(f, t.x, _boundaries(t).sort().values, right=t.pick(False, True))
    ),
    "cumsum cumprod cummax cummin logcumsumexp": Sample(
        lambda f, t: partial(f, t.x, t.pick(0, t.dim, t.dim))
    ),
    "kthvalue": Sample(lambda f, t: partial(f, t.x, t.share_of_a_row(), t.dim)),
    "median nanmedian": Sample(lambda f, t: partial(f, t.x, *t.along)),
    "quantile nanquantile": Sample(_quantile),
    "nonzero": Sample(lambda f, t: partial(f, t.x)),
    "histc": Sample(lambda f, t: partial(f, t.x, t.pick(100, 10), *t.pick((-3, 3), ()))),
    "bincount": Sample(_bincount, dtype="uint8"),
    "cat": Sample(_cat),
    "index": Sample(_index, (150_000, 3)),
    "index_select": Sample(lambda f, t: partial(f, t.x, *_slices(t)), (150_000, 3)),
    "gather": Sample(_gather, (30_000, 16)),
    "take": Sample(lambda f, t: partial(f, t.x, _indices(t, t.x.numel(), *t.y.shape))),
    "masked_select": Sample(lambda f, t: partial(f, t.x, t.mask())),
    "masked_scatter": Sample(
        lambda _, t: partial(Tensor.masked_scatter_, t.x.clone(), t.mask(), t.x.contiguous())
    ),
    "index_put": Sample(_index_put, (30_000, 16)),
    "put": Sample(_put),
    "scatter scatter_add": Sample(_scatter, (30_000, 16)),
    "scatter_reduce": Sample(_scatter_reduce, (30_000, 16)),
    "index_add": Sample(_index_add, (150_000, 3)),
    "embedding_dense_backward": Sample(_embedding_gradient, (30_000, 16)),
    "repeat_interleave": Sample(_repeat_interleave),
    "uniform": Sample(lambda _, t: _refill(t, Tensor.uniform_, *t.pick((0, 1), (-0.1, 0.3)))),
    "normal": Sample(_normal),
    "exponential": Sample(lambda _, t: _refill(t, Tensor.exponential_, t.pick(1, 0.3))),
    "random": Sample(_random, dtype="int64"),
    "bernoulli": Sample(_bernoulli),
    "randperm": Sample(_randperm),
    "multinomial": Sample(_multinomial),
    "max_pool": Sample(windows.max_pool, IMAGES),
    "avg_pool": Sample(windows.avg_pool, IMAGES),
    "avg_pool_backward": Sample(windows.avg_pool_backward, IMAGES),
    "interpolate": Sample(windows.interpolate, IMAGES),
    "interpolate_backward": Sample(windows.interpolate_backward, IMAGES),
    "grid_sample": Sample(windows.grid_sample, IMAGES),
    "grid_sample_backward": Sample(windows.grid_sample_backward, IMAGES),
    "convolution": Sample(windows.convolution, IMAGES),
    "convolution_backward": Sample(windows.convolution_backward, IMAGES),
    "cdist": Sample(_cdist, (30_000, 3)),
    "pdist": Sample(_pdist, (1000, 3)),
    "mm": Sample(products.mm, (30_000, 384)),
    "addmm": Sample(products.addmm, (30_000, 384)),
    "mv": Sample(products.mv, (150_000, 3)),
    "bmm": Sample(products.bmm, (30_000, 4, 4)),
    "baddbmm": Sample(products.baddbmm, (30_000, 4, 4)),
}
SAMPLES = {name: sample for names, sample in _ROWS.items() for name in names.split()}


def call_of(name: str, inputs: Inputs) -> Call:
    """It may raise what torch does, for inputs that the operator refuses."""
    known = (getattr(space, name, None) for space in (F, torch, torch.linalg))
    return SAMPLES[name].row(next(filter(None, known), None), inputs)
