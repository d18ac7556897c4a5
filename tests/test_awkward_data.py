"""Data for which the kernels have a short way: early NaNs, padding, labels and tiny numbers."""

import ctypes
import platform
import random
from itertools import product
from math import inf, nan

import pytest
import torch
from oracles import FLOATS
from support import assert_identical, random_shape, random_view, run_code, takes
from torch.testing import assert_close

import torch_ext

EXACT = "donot_use_mm_for_euclid_dist"


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["max", "min", "median"])
def test_a_row_with_a_nan_gives_its_first(backend, name, dtype):
    rng = random.Random(name)
    for _ in range(60):
        shape = rng.choice([random_shape(rng), [3, 5000], [20_000]])
        dim = rng.randrange(len(shape))
        x = random_view(rng, shape, lambda s: torch.randn(s).to(dtype), broadcast=False)
        x.masked_fill_(x > 2, rng.choice([inf, -inf]))
        for _ in range(2):
            places = torch.randint(rng.randint(1, shape[dim]), x.amax(dim, True).shape)
            x.scatter_(dim, places // rng.choice([1, 20]), rng.choice([nan, -nan]))
        if rng.random() < 0.3:  # The last row has none.
            x.movedim(dim, -1)[(-1,) * (x.dim() - 1)] = 1
        want = getattr(x, name)(dim)
        with torch_ext.override(name), takes(name):
            assert_identical(getattr(x, name)(dim), want)


def test_an_early_nan_leaves_the_rest_unread():
    """Reading the second half of this tensor would kill the process."""
    run_code("""
        import ctypes, mmap, torch, torch_ext
        size = 2**23
        x = torch.frombuffer(mmap.mmap(-1, size), dtype=torch.float32)
        x[3000:4000] = torch.nan
        middle = ctypes.c_void_p(x.data_ptr() + size // 2)
        assert ctypes.CDLL(None).mprotect(middle, size // 2, 0) == 0
        torch_ext.enable("all")
        for f in (torch.max, torch.median):
            assert f(x, 0).indices == 3000
            assert f(x.view(-1, 128), 0).indices.tolist() == [24] * 56 + [23] * 72
    """)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.uint8], ids=str)
def test_padded_rows_sort_stably(isa, dtype):
    rng = random.Random(0)
    for _ in range(100):
        length = rng.choice([40, 130, 1000, 5000])
        x = torch.randint(rng.choice([3, 200]), (3, length)).to(dtype)
        x[:, : rng.choice([0, rng.randrange(length)])] = rng.randrange(4)
        x[:, rng.choice([length, rng.randrange(length)]) :] = rng.randrange(4)
        down = rng.random() < 0.5
        want = x.sort(stable=True, descending=down)
        with torch_ext.override("sort"), takes("sort"):
            assert_identical(x.sort(stable=True, descending=down), want)


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("labels", [2, 39, 40, 41, 1023, 1024, 1025])
def test_labels_sort_stably(isa, dtype, labels):
    ends = torch.iinfo(dtype)
    for least, length, down in product(
        [ends.min, -1, ends.max - labels + 1], [40, 5000], [False, True]
    ):
        x = torch.randint(labels, (3, length))
        x[:, 5], x[:, 9] = labels - 1, 0
        x = (x + least).to(dtype)
        want = x.sort(stable=True, descending=down)
        with torch_ext.override("sort"), takes("sort"):
            assert_identical(x.sort(stable=True, descending=down), want)


@pytest.mark.parametrize("p", [2, 3, 2.5])
def test_distances_out_of_range_scale_with_their_inputs(isa, p):
    x = torch.randint(-50, 50, (40, 70)).double()
    for scale in (2.0**-1060, 2.0**-600, 2.0**900):
        scales = torch.tensor([1, scale], dtype=torch.float64)
        got = torch_ext.cdist(*[(x[:, None] * scales[:, None]).flatten(0, 1)] * 2, p)
        want = torch.cdist(x, x, p, EXACT)
        assert_close(got[::2, ::2], want, rtol=1e-13, atol=0)
        assert_close(got[1::2, 1::2], want * scale, rtol=1e-13, atol=2.0**-1074)


@pytest.mark.parametrize("shape", [(2, 300_000), (300, 40), (300, 3000)])
@pytest.mark.parametrize("dim", [0, 1])
def test_a_bfloat16_overflow_is_told_from_a_nan_beside_it(backend, isa, shape, dim):
    x = torch.ones(shape).movedim(dim, 0)
    half = len(x) // 2
    x[:half, -1], x[half:, -1] = 2.0**127, -(2.0**127)
    x[-1, 0] = nan
    x = x.movedim(0, dim).bfloat16()
    want = x.double().sum(dim).bfloat16()
    assert want[0].isnan()
    assert want[-1] == 0
    assert_identical(torch_ext.sum(x, dim), want)


def test_the_programs_own_overflow_flag_stays_raised():
    libm, overflow = ctypes.CDLL("libm.so.6"), {"x86_64": 8}.get(platform.machine(), 4)
    x = torch.ones(100).bfloat16()
    libm.feraiseexcept(overflow)
    assert torch_ext.sum(x) == 100
    assert libm.fetestexcept(overflow)
    libm.feclearexcept(overflow)
