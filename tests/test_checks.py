"""any, all, count_nonzero, the checks of elements under the override, and all_finite."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
from oracles import FLOATS
from support import (
    operators_run,
    random_bits,
    random_dims,
    random_shape,
    random_view,
    run_code,
    takes,
)
from torch.testing import assert_close

import torch_ext

INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
each_dtype = pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def assert_as_stock(call, *names):
    want = call()
    with torch_ext.override("all"), takes(*names):
        got = call()
    assert_close(got, want, rtol=0, atol=0, equal_nan=True, check_stride=True)


@each_dtype
def test_zeros_are_counted_in_any_layout(isa, dtype):
    rng = random.Random(str(dtype))

    def make(shape):  # With -0, and with numbers whose only bit is the highest or the lowest.
        x = torch.zeros(shape, dtype=dtype)
        raw = x.view(-1).view(torch.uint8).view(-1, dtype.itemsize)
        share = rng.choice([0, 0.002, 0.5, 0.998, 1])
        raw[:, rng.choice([0, -1])] = (torch.rand(len(raw)) < share) * rng.choice([1, 128])
        return x

    for _ in range(60):
        x = random_view(rng, random_shape(rng, 60_000), make)
        dims = tuple(random_dims(rng, x.dim(), 1))
        nonzero = (x.view(torch.uint8) if dtype == torch.bool else x).double().numpy() != 0
        with torch_ext.override("all"), takes("any", "all", "count_nonzero"):
            got = x.any(dims), x.all(dims), x.count_nonzero(dims)
        for ours, reduce in zip(got, (np.any, np.all, np.sum), strict=True):
            assert np.array_equal(ours.numpy(), reduce(nonzero, dims)), (x.shape, x.stride(), dims)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float32], ids=str)
@pytest.mark.parametrize("shape", [(1, 300_001), (3, 100_003), (20_001, 3), (1000, 300)])
def test_ending_early_misses_no_element(backend, shape, dtype):
    rng = random.Random(0)
    torch_ext.enable("all")
    for dim, _ in itertools.product((0, 1), range(10)):
        # One hit for each result but one, anywhere.
        want = torch.arange(shape[1 - dim]) != rng.choice([-1, rng.randrange(shape[1 - dim])])
        places = torch.randint(shape[dim], want.shape).unsqueeze(dim)
        x = torch.zeros(shape, dtype=torch.bool).scatter(dim, places, want.unsqueeze(dim))
        assert x.to(dtype).any(dim).tolist() == want.tolist()
        assert (~x).to(dtype).all(dim).tolist() == (~want).tolist()


def test_a_known_answer_leaves_the_rest_unread():
    """Reading the second half of this tensor would kill the process."""
    run_code("""
        import ctypes, mmap, torch, torch_ext
        torch.set_num_threads(1)
        size = 2**23
        x = torch.frombuffer(mmap.mmap(-1, size), dtype=torch.float32)
        x[1000:2000] = torch.nan
        middle = ctypes.c_void_p(x.data_ptr() + size // 2)
        assert ctypes.CDLL(None).mprotect(middle, size // 2, 0) == 0
        torch_ext.enable()
        for y in (x, x.view(torch.uint8)):
            assert y.any() and not y.all() and not y.view(-1, 256).all(0).any()
            assert not y.equal(torch.zeros_like(y)) and not y.allclose(torch.zeros_like(y))
        assert not torch_ext.all_finite([x])
    """)


@each_float
def test_every_kind_of_number_is_told_apart_in_any_layout(isa, dtype):
    rng = random.Random(str(dtype))

    def make(shape):
        x = random_bits(shape, dtype)
        return x.masked_fill(torch.rand(shape) < 0.1, rng.choice([math.inf, -math.inf, math.nan]))

    for _ in range(100):
        x = random_view(rng, random_shape(rng, 100_000), make)
        assert_as_stock(
            lambda x=x: (x.isnan(), x.isinf(), x.isfinite()), "isnan", "isinf", "isfinite"
        )


@each_dtype
def test_closeness_is_decided_as_stock_does_on_the_edge(isa, dtype):
    tolerances = [(1e-5, 1e-8), (0.013, 0), (0, 0.37), (0.0123, 0.00457), (0, 0), (3, 6e4), (0, 1)]
    for (rtol, atol), equal_nan in itertools.product(tolerances, (False, True)):
        b = torch.cat([random_bits((1000,), dtype), (torch.randn(3001) * 50).abs().to(dtype)])
        edge = b.double() + (atol + rtol * b.double().abs()) * torch.randn(len(b)).sign()
        if dtype.is_floating_point:
            whole = {8: torch.int64, 4: torch.int32, 2: torch.int16}[dtype.itemsize]
            a = (edge.to(dtype).view(whole) + torch.randint(-2, 3, b.shape, dtype=whole)).view(
                dtype
            )
            special = torch.tensor([math.inf, -math.inf, math.nan, 0.0, -0.0, 1])
            a[:36], b[:36] = torch.cartesian_prod(special, special).T
        else:
            a = (edge.clamp(-(2**62), 2**62).long() + torch.randint(-1, 2, b.shape)).to(dtype)
        options = rtol, atol, equal_nan
        close = a.isclose(b, *options)
        assert close.any()
        assert_as_stock(
            lambda a=a, b=b, o=options: (a.isclose(b, *o), a.isclose(b[-1], *o)), "isclose"
        )
        close_a, close_b, apart = a[close], b[close], (~close).nonzero()[-20:, 0]
        with torch_ext.override("all"), takes("allclose"):
            assert close_a.allclose(close_b, *options)
            for i in apart:
                assert not a[i].allclose(b[i], *options)


@each_dtype
def test_one_difference_is_found_wherever_it_is(backend, dtype):
    rng = random.Random(str(dtype))
    for _ in range(60):
        shape = random_shape(rng, 300_000)
        a, b = (random_view(rng, shape, lambda s: torch.ones(s, dtype=dtype), False) for _ in "ab")
        with torch_ext.override("all"), takes("equal", "allclose"):
            assert a.equal(b)
            assert a.allclose(b)
            b[tuple(rng.choice([0, n - 1, rng.randrange(n)]) for n in shape)] = 0
            assert not a.equal(b)
            assert not a.allclose(b)


def test_equal_compares_values_and_not_bits():
    zeros, odd = torch.zeros(2000), torch.full((2000,), 2, dtype=torch.uint8).view(torch.bool)
    nans, large = zeros / 0, torch.full((2000,), 2**60)
    with torch_ext.override("all"), takes("equal", "allclose"):
        assert zeros.equal(-zeros)
        assert not nans.equal(nans)
        assert odd.equal(torch.ones(2000, dtype=torch.bool))
        assert not large.equal(large + 1)
        assert not large.allclose(large + 1, 0, 0)


def test_integers_are_left_to_stock_under_another_default_dtype():
    a = torch.tensor([2**30])
    torch.set_default_dtype(torch.float64)
    try:
        assert_as_stock(lambda: a.isclose(a + 2, 0, 1), "eq", "le", "isfinite")
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("bad", [math.inf, -math.inf, math.nan])
def test_all_finite_finds_one_bad_element_in_any_tensor(backend, isa, bad):
    rng = random.Random(0)
    for _ in range(20):
        tensors = []
        for dtype in rng.choices(FLOATS, k=rng.randint(1, 12)):
            largest = torch.tensor(torch.finfo(dtype).max, dtype=dtype)
            tensors.append(random_view(rng, random_shape(rng, 200_000), largest.repeat, False))
        others = [torch.empty(0, 3), torch.arange(5), torch.tensor(1.0)]
        assert torch_ext.all_finite(others + tensors).item() is True
        x = rng.choice(tensors)
        x[tuple(rng.choice([0, n - 1, rng.randrange(n)]) for n in x.shape)] = bad
        assert torch_ext.all_finite(iter(others + tensors)).item() is False


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        lambda x: torch.complex(torch.ones_like(x), x).conj(),
        lambda x: x.to(torch.float8_e5m2),
        lambda x: x.requires_grad_(),
        torch._neg_view,
    ],
)
def test_all_finite_takes_any_gradient_and_keeps_to_its_kernel(convert):
    with operators_run() as names:
        assert torch_ext.all_finite([torch.ones(3), convert(torch.eye(3))])
        assert not torch_ext.all_finite([torch.ones(3), convert(torch.eye(3).log())])
    assert "aten::isfinite" not in names


def test_all_finite_of_nothing_of_one_tensor_and_of_a_batch():
    assert_close(torch_ext.all_finite([]), torch.tensor(True))
    assert not torch_ext.all_finite(torch.tensor(math.nan))
    for sizes, strides in itertools.product(
        itertools.product((0, 1, 300), repeat=3), itertools.permutations((0, 1, 2, 9), 3)
    ):
        x = torch.full((4000,), math.nan).as_strided(sizes, strides)
        assert torch_ext.all_finite([x]) == (0 in sizes)
    batch = torch.tensor([[1, 2], [3, math.inf], [4, 5]])
    check = torch.vmap(lambda x, y: torch_ext.all_finite([x, y, torch.ones(2)]))
    assert check(batch, torch.tensor([0, 0, math.nan])).tolist() == [True, False, False]


def test_an_expanded_dimension_is_read_once():
    x = torch.ones(300).expand(2**40, -1)
    assert torch_ext.all_finite([x])
    with torch_ext.override():
        assert x.equal(torch.ones(300).expand_as(x))
        assert x.histc(1, 0, 1).item() == x.numel()


def test_all_finite_names_the_tensor_that_it_refuses():
    with pytest.raises(NotImplementedError, match=r"tensors\[1\] has dtype Bits8"):
        torch_ext.all_finite([torch.ones(1), torch.empty(1, dtype=torch.bits8)])
    with pytest.raises(RuntimeError, match="None"):
        torch_ext.all_finite([torch.ones(1), None])
    freed = torch.ones(100)
    freed.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="storage holds 0"):
        torch_ext.all_finite([freed])
