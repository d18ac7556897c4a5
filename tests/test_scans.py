"""What running sums and products promise beyond stock's results."""

import math
from fractions import Fraction
from itertools import accumulate

import pytest
import torch
from judge import assert_no_less_accurate
from oracles import FLOATS
from support import assert_identical, takes

import torch_ext

# One long row, some long rows, many short ones, and columns that are few, or shared among threads.
LAYOUTS = [((300_001,), 0), ((3, 9001), 1), ((900, 7), 1), ((9001, 3), 0), ((1000, 300), 0)]
each_layout = pytest.mark.parametrize(("shape", "dim"), LAYOUTS)


def ours(name, x, dim):
    with torch_ext.override(name), takes(name):
        return getattr(torch, name)(x, dim)


@each_layout
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_sum_of_weights_never_falls_nor_moves_at_a_zero(shape, dim, dtype, backend):
    spread = 1 if dtype == torch.float16 else 12
    weights = (torch.randn(shape).double() * spread - 4).exp() * (torch.rand(shape) < 0.5)
    weights = weights.to(dtype)
    is_zero = weights.narrow(dim, 1, shape[dim] - 1) == 0
    for name, terms in ("cumsum", weights), ("logcumsumexp", weights.log()):
        sums = ours(name, terms, dim)
        before, after = (sums.narrow(dim, start, shape[dim] - 1) for start in (0, 1))
        assert (after >= before).all()
        assert torch.equal(after[is_zero], before[is_zero])


@each_layout
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["cumsum", "cumprod", "logcumsumexp"])
def test_accuracy_and_the_same_bits_everywhere(name, shape, dim, dtype):
    x = (1 + torch.randn(shape) / 200 if name == "cumprod" else torch.randn(shape) * 5).to(dtype)
    torch.set_num_threads(1)
    first, f = ours(name, x, dim), getattr(torch, name)
    assert_no_less_accurate(first, f(x, dim), f(x.double(), dim), 1)
    for threads, isa in enumerate(torch_ext.available_isas() * 2, 2):
        torch.set_num_threads(threads)
        torch_ext.set_isa(isa)
        assert_identical(ours(name, x, dim), first)


def test_a_long_sum_of_float32_is_rounded_once():
    x = torch.rand(20_000)
    exact = [float(total) for total in accumulate(map(Fraction, x.tolist()))]
    assert torch.equal(ours("cumsum", x, 0), torch.tensor(exact))


@each_layout
@pytest.mark.parametrize("name", ["cumsum", "cumprod", "logcumsumexp"])
@pytest.mark.parametrize("odd", [[math.inf], [-math.inf], [math.inf, -math.inf], [math.nan]])
def test_an_infinity_or_a_nan_counts_from_its_place_on(name, shape, dim, odd, isa):
    x = torch.ones(shape)
    for value in odd:
        x[torch.rand(shape) < 3 / shape[dim]] = value
    x.select(dim, 0).fill_(-math.inf if name == "logcumsumexp" else 1)
    torch.testing.assert_close(ours(name, x, dim), getattr(x, name)(dim), equal_nan=True)


@pytest.mark.parametrize("rows", [1, 20])
def test_a_tiny_term_counts_in_a_sum_of_logarithms(rows, isa):
    x = torch.tensor([0, -50, -700, 1e308, -1e308], dtype=torch.float64).repeat(rows, 1)
    want = torch.tensor([0, math.exp(-50), math.exp(-50), 1e308, 1e308], dtype=torch.float64)
    torch.testing.assert_close(ours("logcumsumexp", x, 1)[-1], want, rtol=4e-16, atol=0)
