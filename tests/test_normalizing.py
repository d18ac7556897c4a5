"""Softmax and batch norm under the override, with their backward passes."""

import random
from functools import partial
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from differential import Formula, assert_same_program
from oracles import FLOATS
from support import assert_identical, random_shape, random_view, takes
from torch.testing import assert_close

import torch_ext
from torch_ext._override import TAKEN, tally

aten = torch.ops.aten
each_softmax = pytest.mark.parametrize("f", [torch.softmax, torch.log_softmax])
# (outer, length, inner), on both sides of each choice of kernel and at the edges of tiles.
LINES = [
    *[(301, length, 1) for length in (1, 2, 7, 9, 31, 32, 33, 47, 64, 129, 200)],
    *[(7, length, inner) for length in (3, 40) for inner in (2, 31, 32, 63, 64, 65, 1100)],
    *[(2, 900, 3), (2, 900, 70), (1, 20_000, 1), (1, 5000, 30), (3, 1, 5)],
]


def with_gradient(f, x, gradient, dim=1):
    x = x.detach().requires_grad_()
    y = f(x, dim)
    return y.detach(), torch.autograd.grad(y, x, gradient)[0]


@each_softmax
@pytest.mark.parametrize("dtype", FLOATS)
def test_each_shape_of_line_is_accurate_with_the_same_bits_everywhere(f, dtype):
    eps, names = torch.finfo(dtype).eps, [f.__name__, f"{f.__name__}_backward"]
    for shape in LINES:
        x, gradient = torch.randn(2, *shape).to(dtype)
        results = []
        for threads, isa in enumerate(torch_ext.available_isas(), 1):
            torch_ext.set_isa(isa)
            torch.set_num_threads(threads)
            with torch_ext.override(names), takes(*names):
                results.append(with_gradient(f, x, gradient))
            assert_identical(results[-1], results[0])
        # Stock's own sums are less accurate, even in float64.
        y, slope = (each.double() for each in results[0])
        exact = x.double() - x.double().logsumexp(1, keepdim=True)
        if f is torch.softmax:
            assert_close(
                y,
                exact.exp(),
                rtol=16 * eps if dtype.itemsize > 2 else eps,
                atol=1e-7 * (dtype == torch.half),
            )
            exact_slope = (gradient - (gradient * y).sum(1, keepdim=True)) * y
        else:
            assert_close(y, exact, rtol=2 * eps, atol=4 * eps)
            exact_slope = gradient - y.exp() * gradient.double().sum(1, keepdim=True)
        assert_close(slope, exact_slope, rtol=eps, atol=4 * eps * max(exact_slope.abs().max(), 1))


@each_softmax
@pytest.mark.parametrize("shape", [(70, 6, 1), (70, 100, 1), (70, 6, 80), (70, 50, 3)])
@pytest.mark.parametrize("dtype", FLOATS)
def test_masked_lines_are_stocks(isa, f, shape, dtype):
    x, gradient = torch.randn(2, *shape).to(dtype)
    x[::2, 3:], x[::7], x[3::8, :-1] = -inf, -inf, torch.finfo(dtype).min
    x[5, 0], x[9, -1], x[13, 2], x[15], gradient[1, 1] = nan, nan, inf, torch.finfo(dtype).min, inf
    stock = with_gradient(f, x.double(), gradient.double())
    with torch_ext.override("all"):
        ours = with_gradient(f, x, gradient)
    near = 16 * torch.finfo(dtype).eps
    assert_close(ours, [y.to(dtype) for y in stock], rtol=near, atol=near, equal_nan=True)
    assert torch.equal(ours[0] == 0, f(x, 1) == 0)


@each_softmax
def test_softmax_in_any_layout_is_the_same_program(f):
    rng, taken = random.Random(0), 0
    for _ in range(100):
        shape, dtype = random_shape(rng)[rng.choice([0] * 20 + [9]) :], rng.choice(FLOATS)
        x = random_view(rng, shape, lambda s, d=dtype: torch.randn(s).to(d)).requires_grad_()
        dim, formula = (
            rng.randint(-len(shape) - 1, len(shape)),
            Formula(value_terms=1, gradient_terms=1),
        )
        taken += assert_same_program(f, [x, dim], {}, "all", formula=formula)[1][f.__name__, TAKEN]
    assert taken >= 50


def test_a_long_softmax_adds_up_to_one():
    x = torch.rand(3_000_000)
    with torch_ext.override("softmax"), takes("softmax"):
        y = x.softmax(0)
    assert abs(y.double().sum() - 1) < 2**-23


def test_a_line_too_long_to_stage_is_handed_on():
    x, before = torch.rand(60_000, 2), tally()
    with torch_ext.override("softmax"):
        x.softmax(0)
    assert tally() - before == {("softmax", "a few long rows"): 1}


def norm_and_statistics(x, weight, bias, mean, variance, eps=1e-5):
    running = [None if y is None else y.detach().clone() for y in (mean, variance)]
    results = aten.native_batch_norm(x, weight, bias, *running, True, 0.25, eps)
    return *results, *(y for y in running if y is not None)


def test_batch_norm_in_any_layout_is_the_same_program():
    rng, taken = random.Random(0), 0
    for _ in range(150):
        shape, dtype = [rng.choice([9, 16]), *random_shape(rng, 3000)[:4]], rng.choice(FLOATS)
        x = random_view(rng, shape, lambda s, d=dtype: (torch.randn(s) + 1).to(d), broadcast=False)
        if len(shape) == 4 and rng.random() < 0.4:
            x = x.contiguous(memory_format=torch.channels_last)
        vectors = [*torch.rand(4, shape[1]).to(rng.choice([dtype, dtype, torch.float]))]
        for k in rng.choice([[], [], [0, 1], [2, 3], [1], [0, 1, 2, 3], [2]]):
            vectors[k] = None
        for y in (x, *vectors[:2]):
            if y is not None and rng.random() < 0.7:
                y.requires_grad_()
        weights = torch.randn(shape).to(dtype)

        def weighed(x, *vectors, weights=weights):
            y, *others = norm_and_statistics(x, *vectors)
            return y, y * weights.to(y.dtype), *others

        formula = Formula(value_terms=1, gradient_terms=x.numel() / shape[1])
        judged = {y.dtype for y in vectors if y is not None} <= {
            dtype,
            torch.float,
        } and dtype != torch.double
        _, calls = assert_same_program(weighed, [x, *vectors], {}, "all", judged, formula)
        taken += calls["batch_norm", TAKEN] + calls["batch_norm_backward", TAKEN]
    assert taken >= 150


@pytest.mark.parametrize(
    "make",
    [
        partial(torch.nn.BatchNorm2d, 5),
        partial(torch.nn.InstanceNorm2d, 5, affine=True, track_running_stats=True),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_module_trains_as_under_stock(backend, make, dtype):
    x, gradient = torch.randn(2, 4, 5, 60, 70, dtype=dtype)

    def train():
        module, y = make(dtype=dtype), x.clone().requires_grad_()
        module(y).backward(gradient)
        return y.grad, module.weight.grad, module.bias.grad, module.state_dict(), module.eval()(x)

    stock = train()
    with torch_ext.override("batch_norm,batch_norm_backward"):
        ours = train()
    assert_close(ours, stock, rtol=100 * torch.finfo(dtype).eps, atol=2000 * torch.finfo(dtype).eps)


def test_many_rows_are_normalized_by_default_and_so_is_their_gradient():
    x, gradient = torch.rand(2, 4_200_000, 2)
    norm = partial(F.batch_norm, running_mean=None, running_var=None, training=True, eps=1e-12)
    exact = with_gradient(lambda x, _: norm(x), x.double(), gradient.double())
    with torch_ext.override(), takes("batch_norm", "batch_norm_backward"):
        ours = with_gradient(lambda x, _: norm(x), x, gradient)
    assert_close(ours, exact, rtol=0, atol=1e-6, check_dtype=False)


def test_a_large_mean_costs_batch_norm_no_digits():
    x = torch.randn(5000, 3) + 1e5
    exact = norm_and_statistics(x.double(), *[None] * 4)[0]
    with torch_ext.override("batch_norm"):
        assert_close(
            norm_and_statistics(x, *[None] * 4)[0], exact, rtol=0, atol=1e-6, check_dtype=False
        )


@pytest.mark.parametrize("value", [inf, nan, 1e30, None])
@pytest.mark.parametrize("eps", [0, 1e-5])
def test_odd_channels_are_stocks(value, eps):
    x = torch.randn(64, 3, 8)
    x[:, 1] = 2
    x[7, 1, 3] = 2 if value is None else value
    vectors = [*torch.rand(4, 3)]
    stock = norm_and_statistics(x, *vectors, eps)
    with torch_ext.override("batch_norm"):
        assert_close(
            norm_and_statistics(x, *vectors, eps), stock, equal_nan=True, rtol=1e-5, atol=1e-4
        )
