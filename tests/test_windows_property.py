"""Random pools, resizes, warps and filters, forwards and backwards, beside stock."""

import math
import random
import re
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from oracles import FLOATS
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import torch_ext
from torch_ext._override import TAKEN, tally

CALLS = 200
MOSTLY_FLOAT32 = [torch.float32] * 3 + list(FLOATS)


def laid_out(rng, x):
    """The same values, unless it is expanded."""
    if rng.random() < 0.4:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    dim = rng.randrange(x.dim())
    layout = rng.choice(["transposed", "cropped", "stepped", "expanded", *["dense"] * 5])
    if layout == "transposed":
        return x.mT.contiguous().mT
    if layout == "cropped":
        return torch.cat([x, x], dim).narrow(dim, 0, x.size(dim))
    if layout == "stepped":
        return torch.stack([x, x], -1)[..., 0]
    return x.narrow(dim, 0, 1).expand_as(x) if layout == "expanded" else x


def sides(rng, rank, most):
    while True:
        drawn = [
            round(rng.choice([4, 20, 80, 400, 30_000]) ** rng.uniform(0.5, 1)) - 1
            for _ in range(rank)
        ]
        if math.prod(drawn) <= max(most, 1):
            return drawn


def images(rng, rank, dtype, channels=(1, 1, 2, 3, 3, 4, 9, 16, 35, 70)):
    batch = [rng.choice([1, 1, 2, 5]), rng.choice(channels)]
    shape = batch + sides(rng, rank, rng.choice([5000, 200_000]) // math.prod(batch))
    x = torch.randn(shape) if dtype.is_floating_point else torch.randint(256, shape)
    return laid_out(rng, x.to(dtype))


def each(rng, rank, *options):
    return [rng.choice(options) for _ in range(rank)]


def pooling(rng, rank):
    kernel = each(rng, rank, 1, 2, 2, 3, 3, 4, 7, 12)
    return {
        "kernel_size": kernel,
        "stride": rng.choice([kernel, [1] * rank, each(rng, rank, 1, 2, 2, 3, 5)]),
        "padding": [rng.choice([0, k // 2, k // 3]) for k in kernel],
        "ceil_mode": rng.random() < 0.3,
    }


def max_pool(rng):
    rank = rng.randint(1, 3)
    x = images(rng, rank, rng.choice([*MOSTLY_FLOAT32, torch.uint8, torch.int8, torch.int32]))
    if x.is_floating_point() and rng.random() < 0.6:
        few = torch.tensor([0, -0.0, 1, -math.inf, math.inf, math.nan]).to(x.dtype)
        chances = torch.tensor([rng.random() ** 4 + 1e-3 for _ in few])
        x = laid_out(rng, few[chances.multinomial(x.numel(), True)].view(x.shape))
    options = pooling(rng, rank) | {"return_indices": rng.random() < 0.5}
    # If a window steps over all of the input, stock's backward pass writes out of bounds.
    options["dilation"] = rng.choice([1, 1, [rng.randint(1, min(n, 3)) for n in x.shape[2:]]])
    return partial(getattr(F, f"max_pool{rank}d"), **options), [x[0] if rng.random() < 0.1 else x]


def avg_pool(rng):
    rank = rng.randint(1, 3)
    x = images(rng, rank, rng.choice(MOSTLY_FLOAT32))
    options = pooling(rng, rank) | {"count_include_pad": rng.random() < 0.5}
    if rank > 1 and rng.random() < 0.2:
        options["divisor_override"] = rng.choice([1, 3, -2])
    return partial(getattr(F, f"avg_pool{rank}d"), **options), [x[0] if rng.random() < 0.1 else x]


def interpolate(rng):
    rank = rng.choice([1, 2, 2, 2, 3])
    x = images(rng, rank, rng.choice([*MOSTLY_FLOAT32, *[torch.uint8] * 4]))
    smooth = [["linear"], ["bilinear", "bicubic"] * 2, ["trilinear"]][rank - 1]
    options = {"mode": rng.choice(["nearest", "nearest-exact", *smooth])}
    if options["mode"] in smooth:
        options["align_corners"] = rng.random() < 0.3
        options["antialias"] = rank == 2 and rng.random() < 0.5
    if rng.random() < 0.5:
        options["size"] = sides(rng, rank, 100_000 // x.size(0) // x.size(1))
    else:
        options["scale_factor"] = each(rng, rank, 0.1, 0.5, 0.6, 1.0, 1.01, 1.3, 2.0, 2.01, 2.3)
    sizes = options.get("size") or [x.size(-1) * options["scale_factor"][-1]]
    # Stock gives all of one column the weights of its first pixel, and reads past a few bytes.
    if rank == 2 and (sizes[-1] < 2 or x.size(-1) * x.itemsize < 4):
        return interpolate(rng)
    return partial(F.interpolate, **options), [x]


def grid_sample(rng):
    rank = rng.choice([2, 2, 3])
    x = images(rng, rank, rng.choice(MOSTLY_FLOAT32))
    shape = [len(x), *sides(rng, rank, 50_000 // x.size(0) // x.size(1)), rank]
    grid = torch.randn(shape) * rng.choice([0.5, 1, 5])
    if rng.random() < 0.5:  # On the pixels, and halfway between them.
        steps = 2 * (x.size(-1) - rng.choice([0, 1])) or 1
        grid = (grid.double() * steps).round() / steps
    options = {
        "mode": rng.choice(["bilinear", "nearest"]),
        "padding_mode": rng.choice(["zeros", "border", "reflection"]),
        "align_corners": rng.random() < 0.5,
    }
    grid = laid_out(rng, grid.to(x.dtype))
    farthest = max(x.untyped_storage().size() // 2, x[0, 0].numel(), 32 * grid.stride(2))
    if rank == 2 and x.itemsize == 2 and (farthest >= 2**15 or max(x.shape[2:]) > 256):
        return grid_sample(rng)  # Stock could go out of bounds.
    return partial(F.grid_sample, **options), [x, grid]


def convolution(rng):
    rank = rng.choice([1, 2, 2, 3])
    x = images(rng, rank, rng.choice(MOSTLY_FLOAT32), [1, 1, 2, 3, 4])
    kernel = each(rng, rank, 1, 2, 3, 3, 5, 11 // rank)
    shape = [x.size(1) * rng.choice([1, 1, 2, 3]), 1, *kernel]
    weight = laid_out(rng, (torch.randn(shape) / math.prod(kernel) ** 0.5).to(x.dtype))
    weight = weight[:1].expand(shape) if rng.random() < 0.3 else weight
    bias = [torch.randn(shape[0]).to(x.dtype)] * (rng.random() < 0.3)
    options = {
        "stride": rng.choice([1, each(rng, rank, 1, 2, 2, 3)]),
        "padding": rng.choice([0, [k // 2 for k in kernel], each(rng, rank, 0, 1, 6)]),
        "dilation": rng.choice([1, 1, each(rng, rank, 1, 2, 3)]),
    }
    return partial(getattr(F, f"conv{rank}d"), groups=x.size(1), **options), [x, weight, *bias]


def results_of(f, inputs, backward, dtype=None):
    """The values, and then the gradients."""
    inputs = [x.detach().to(dtype or x.dtype).requires_grad_(backward) for x in inputs]
    values = tree_leaves(f(*inputs))
    if not backward:
        return values
    seeded = torch.Generator().manual_seed(0)
    upstream = torch.randint(-8, 8, values[0].shape, generator=seeded).to(values[0].dtype) / 8
    upstream = laid_out(random.Random(upstream.numel()), upstream)
    return [y.detach() for y in values] + list(torch.autograd.grad(values[0], inputs, upstream))


def assert_agrees(name, f, inputs, backward):
    """Returns whether the call was taken."""
    try:
        stock = results_of(f, inputs, backward)
    except RuntimeError as error:
        message = re.escape(str(error))
        with torch_ext.override("all"), pytest.raises(RuntimeError, match=message):
            results_of(f, inputs, backward)
        return False
    before = tally()
    with torch_ext.override("all"):
        ours = results_of(f, inputs, backward)
    taken = tally() - before
    assert [(y.shape, y.stride(), y.dtype) for y in ours] == [
        (y.shape, y.stride(), y.dtype) for y in stock
    ]
    dtype, picks = inputs[0].dtype, "nearest" in f.keywords.get("mode", "")
    exact = len(ours) if name == "max_pool" or not dtype.is_floating_point else int(picks)
    for got, want in zip(ours[:exact], stock, strict=False):
        assert_close(got, want, rtol=0, atol=0, equal_nan=True)
        assert got.nan_to_num().signbit().equal(want.nan_to_num().signbit())
    # Stock's half types round their weights and their sums. Its long sums also drift in float32.
    near = results_of(f, inputs, backward, torch.float32) if dtype.itemsize == 2 else stock
    for k in range(exact, len(ours)):
        if taken[name + "_backward" * (k > 0), TAKEN]:
            roundings = (
                1 if dtype.itemsize == 2 else 16 + 4 * math.sqrt(ours[0].numel() / ours[k].numel())
            )
            allowed = roundings * torch.finfo(dtype).eps * max(near[k].abs().max().item(), 4)
            assert_close(ours[k].double(), near[k].double(), rtol=0, atol=allowed)
    return taken[name, TAKEN] > 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("draw", [max_pool, avg_pool, interpolate, grid_sample, convolution])
def test_it_agrees_with_stock(draw):
    taken = 0
    for seed in range(CALLS):
        rng = random.Random(seed)
        torch.manual_seed(seed)
        f, inputs = draw(rng)
        backward = inputs[0].is_floating_point() and rng.random() < 0.5
        try:
            taken += assert_agrees(draw.__name__, f, inputs, backward)
        except AssertionError as error:
            layouts = [(x.dtype, x.shape, x.stride()) for x in inputs]
            raise AssertionError(f"seed {seed}: {f}, {layouts}, {backward=}") from error
    assert taken > CALLS // 3
