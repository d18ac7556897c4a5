"""Selections against NumPy, on every kind of row that has a way of its own."""

import math
import random

import numpy as np
import pytest
import torch
from oracles import FLOATS
from support import bits, random_dims, random_shape, random_view, takes

import torch_ext

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
RARE = [torch.bool, torch.uint16, torch.uint32, torch.uint64]  # Stock selects from none of these.
METHODS = ["linear", "lower", "higher", "midpoint", "nearest"]
# Stacks, whole rows and long ones, as rows and as columns. The last are split among threads.
KINDS = [
    [(70, 1), (333, 3), (2, 8, 450), (40, 33), (64, 64), (130, 5, 3)],
    [(3, 7), (5, 65), (20, 100), (35, 1000), (2, 5000), (16_384,)],
    [(16_385,), (20_000, 3), (9000, 20), (150_000,), (3, 70_000), (50_000, 2, 2)],
]


def draw_values(rng, shape, dtype):
    """Noise, with ties or without, in some order, and perhaps with special values."""
    count = math.prod(shape)
    if rng.random() < 0.25 or not dtype.is_floating_point:  # All bit patterns.
        x = torch.randint(256, (count * dtype.itemsize,), dtype=torch.uint8).view(dtype)
    else:
        x = (
            torch.randn(count, dtype=torch.float64)
            .mul(rng.choice([1, 1e-3]))
            .add(rng.choice([0, 9]))
        )
        x = (x.relu() if rng.random() < 0.3 else x).to(dtype)
    x = bits(x)
    if dtype.is_floating_point and rng.random() < 0.6:
        special = [0.0, -0.0, math.inf, -math.inf, *[math.nan, -math.nan] * rng.randint(0, 1)]
        special = bits(torch.tensor(rng.sample(special, rng.randint(1, 4)), dtype=dtype))
        places = torch.randint(count, (int(count * rng.choice([1e-4, 0.02, 0.7])) + 1,)).numpy()
        x[places] = special[np.arange(len(places)) % len(special)]
    period = rng.choice([count, count, count, 1, 2, 16, 1000])
    if period < count:
        x = x[np.arange(count) % period if rng.random() < 0.5 else torch.randint(period, (count,))]
    x = torch.from_numpy(x.reshape(-1)).view(dtype)
    if rng.random() < 0.3:
        order = np.argsort(as_numpy(x), kind="stable")[:: rng.choice([1, -1])]
        x = torch.from_numpy(bits(x)[order].reshape(-1)).view(dtype)
    return x.view(shape)


def as_numpy(x):
    if x.dtype == torch.bool:
        return x.view(torch.uint8).numpy().clip(0, 1)
    return (x.double() if x.is_floating_point() else x).numpy()


def draw(rng, dtype):
    """A tensor, and a dimension."""
    shape = rng.choice(rng.choice(KINDS)) if rng.random() < 0.8 else random_shape(rng)
    x = random_view(rng, shape, lambda stored: draw_values(rng, stored, dtype))
    longest = int(np.argmax(shape))
    return x, longest if rng.random() < 0.6 else rng.randrange(len(shape))


def stable_order(x, dim, descending=False):
    values = as_numpy(x)
    if not descending:
        return np.argsort(values, dim, kind="stable")
    return x.size(dim) - 1 - np.flip(np.argsort(np.flip(values, dim), dim, kind="stable"), dim)


def assert_elements(got, x, dim, indices):
    """The values have the very bits of the elements that the indices name."""
    np.testing.assert_array_equal(got.indices.numpy(), indices)
    np.testing.assert_array_equal(
        bits(got.values), np.take_along_axis(bits(x), indices[..., None], dim)
    )


def each_draw(dtype, count=60):
    rng = random.Random(str(dtype))
    for _ in range(count):
        torch.set_num_threads(rng.choice([1, 2, 3]))
        yield rng, *draw(rng, dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, *RARE], ids=str)
def test_topk_is_the_head_of_a_stable_sort(isa, dtype):
    for rng, x, dim in each_draw(dtype):
        size, largest = x.size(dim), rng.random() < 0.5
        order = stable_order(x, dim, largest)
        for k in {
            1,
            min(rng.choice([2, 5, 40, 700]), size),
            rng.choice([size, size // 17, size // 2]),
        }:
            got = torch_ext.topk(x, k, dim, largest)
            assert_elements(got, x, dim, order.take(range(k), dim))


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS], ids=str)
def test_kthvalue_and_medians_are_elements_of_a_stable_sort(isa, dtype):
    for rng, x, dim in each_draw(dtype):
        size, order = x.size(dim), stable_order(x, dim)
        numbers = (~np.isnan(as_numpy(x))).sum(dim, keepdims=True)
        k = rng.choice([1, size, rng.randint(1, size)])
        with torch_ext.override("all"), takes("kthvalue", "median", "nanmedian"):
            got = x.kthvalue(k, dim, True), x.median(dim, True), x.nanmedian(dim, True)
        middle = np.maximum(numbers - 1, 0) // 2
        ranks = np.full_like(numbers, k - 1), np.where(numbers < size, numbers, middle), middle
        for result, rank in zip(got, ranks, strict=True):
            assert_elements(result, x, dim, np.take_along_axis(order, rank, dim))


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS], ids=str)
def test_the_median_of_a_whole_tensor_is_the_lower_one(isa, dtype):
    for _, x, _ in each_draw(dtype, 30):
        with torch_ext.override("all"), takes("median", "nanmedian"):
            got = x.median(), x.nanmedian()
        values = np.sort(as_numpy(x), None)
        numbers = (~np.isnan(values)).sum()
        lower = values[max(numbers - 1, 0) // 2]
        np.testing.assert_equal(
            as_numpy(got[0]) + 0, values[-1] if numbers < x.numel() else lower + 0
        )
        np.testing.assert_equal(as_numpy(got[1]) + 0, lower + 0)


def numpy_quantile(x, q, dims, method, ignore_nan):
    """NumPy makes NaN beside an infinity. So a huge finite number stands in for that."""
    huge = np.ldexp(np.longdouble(1), 4000)
    values = np.clip(as_numpy(x).astype(np.longdouble), -huge, huge)
    values = np.moveaxis(values, dims, range(-len(dims), 0)).reshape(
        -1, math.prod(x.size(d) for d in dims)
    )
    results = np.full((3, len(q), len(values)), np.nan, np.longdouble)
    nans = np.isnan(values).sum(1)
    values = np.sort(values)
    for count in set(nans if ignore_nan else [0]) - {values.shape[1]}:
        if (rows := nans == count).any():
            for i, each in enumerate([method, "lower", "higher"]):
                results[i][:, rows] = np.quantile(
                    values[rows, : values.shape[1] - count], q, 1, method=each
                )
    want, lower, higher = results.astype(np.float64)
    if method in ("linear", "midpoint"):
        want = np.where(np.isinf(lower) | np.isinf(higher), lower + higher, want)
    return want, np.maximum(abs(lower), abs(higher))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, *RARE], ids=str)
def test_quantiles_are_numpys(isa, dtype):
    for rng, x, dim in each_draw(dtype, 40):
        dims = [dim] if rng.random() < 0.7 else random_dims(rng, x.dim(), 1)
        q = [
            rng.choice([0, 1, 0.5, rng.random(), rng.random()])
            for _ in range(rng.choice([1, 2, 5, 30]))
        ]
        options = {"interpolation": rng.choice(METHODS), "ignore_nan": rng.random() < 0.5}
        got = (
            torch_ext.quantile(x, q, dims, **options, dtype=torch.float64).view(len(q), -1).numpy()
        )
        want, size = numpy_quantile(x, q, dims, *options.values())
        near = abs(got - want) <= size * 2**-46 + 5e-324
        assert (
            np.where(np.isfinite(want), near, got == want) | np.isnan(got) & np.isnan(want)
        ).all()
        rounded = torch_ext.quantile(x, q, dims, **options).view(len(q), -1)
        assert rounded.dtype == (dtype if dtype.is_floating_point else torch.float32)
        np.testing.assert_array_equal(
            as_numpy(rounded), as_numpy(torch.from_numpy(got).to(rounded.dtype))
        )


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, torch.bool], ids=str)
def test_nonzero_lists_coordinates_in_order(isa, dtype):
    for rng, x, _ in each_draw(dtype, 30):
        share = rng.choice([0, 0.001, 0.05, 0.5, 1])

        def make(shape, rng=rng, share=share):
            return torch.where(torch.rand(shape) < share, draw_values(rng, shape, dtype), False)

        x = random_view(rng, x.shape, make)
        with torch_ext.override("nonzero"), takes("nonzero"):
            got = x.nonzero()
        np.testing.assert_array_equal(got.numpy(), np.argwhere(as_numpy(x)))
        assert got.stride() == x.nonzero().stride()
