"""Each of cdist's results is a distance rounded once, with the same bits everywhere."""

import random
from math import inf

import numpy as np
import oracles
import pytest
import stock
import torch
from clouds import describe, two_clouds
from oracles import EPSILON, FLOATS, long_double
from samples import with_gradients
from support import assert_little_extra_memory, run_measured
from torch.testing import assert_close

import torch_ext
from torch_ext import cdist

ORDERS = [2, 1, 0, inf, 3, 0.5, 2.5]


def assert_same(got, expected, *context):
    assert_close(got, expected, rtol=0, atol=0, equal_nan=True, msg=f"{context}: {{}}".format)


def assert_rounded_once(result, a, b, p):
    with np.errstate(all="ignore"):
        differences = long_double(a.unsqueeze(-2)) - long_double(b.unsqueeze(-3))
        exact = oracles.norm(differences, p, -1)
        value, scale = (x[..., 0] for x in (exact if isinstance(exact, tuple) else [exact] * 2))
        slack = np.nan_to_num(scale, posinf=0) * EPSILON.get(result.dtype, 2**-46)
        ends = (np.asarray(value + s, np.float64) for s in (-slack, slack))
        low, high = (torch.tensor(end).to(result.dtype) for end in ends)
    good = (low <= result) & (result <= high) | result.isnan() & low.isnan()
    assert good.all(), (describe(a, b), p, result[~good][:3], low[~good][:3])


@pytest.mark.parametrize("p", ORDERS)
def test_random_clouds_are_rounded_once(isa, p):
    rng = random.Random(p)
    for _ in range(150 if p == 2 else 40):
        a, b = two_clouds(rng, 30_000 if p % 1 else 300_000)
        assert_rounded_once(cdist(a, b, p), a, b, p)


@pytest.mark.parametrize("p", ORDERS)
def test_the_same_bits_in_either_order_at_any_thread_count_and_on_any_machine(p):
    rng = random.Random(p + 1)
    for _ in range(40):
        a, b = two_clouds(rng, 300_000 if p > 2 or p % 1 else 3_000_000)
        expected, context = cdist(a, b, p), describe(a, b)
        torch_ext.set_isa(rng.choice(torch_ext.available_isas()))
        torch_ext.set_backend(rng.choice(torch_ext.available_backends()))
        torch.set_num_threads(rng.randint(1, 5))
        assert_same(cdist(b.contiguous(), a.contiguous(), p).mT, expected, context)


@pytest.mark.parametrize("p", ORDERS)
def test_many_small_matrices(p):
    for rows, others, width in ((1, 1, 40), (2, 5, 3), (4, 1, 300)):
        a, b = torch.randn(40, 1, width, rows).mT, torch.randn(3, others, width).half()
        assert_rounded_once(cdist(a, b, p), a, b, p)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("width", [3, 50, 5000])
def test_a_row_is_at_zero_from_itself_and_near_from_its_like(dtype, width):
    x = (torch.randn(20, width) + 10).to(dtype)
    nudged = x.clone()
    nudged[:, 1] = x[:, 1].nextafter(x[:, 1] * 2)
    assert not cdist(x, x).diagonal().any()
    assert_same(cdist(x, nudged).diagonal(), nudged[:, 1] - x[:, 1])


def test_dtype_is_that_of_the_result():
    a, b = torch.randn(2, 30, 20).half()
    for dtype in FLOATS:
        result = cdist(a, b, dtype=dtype)
        assert result.dtype == dtype
        assert_rounded_once(result, a, b, 2)
    assert cdist(*torch.tensor([[[0]], [[255]]], dtype=torch.uint8)).tolist() == [[255.0]]


@pytest.mark.parametrize("p", ORDERS[:2] + ORDERS[3:])
def test_gradients_are_those_of_float64_and_the_same_everywhere(p):
    rng = random.Random(p)
    for rows, others, width in ((1, 300, 3), (150, 140, 7), (9, 5, 300), (300, 2, 1)):
        a, b = (torch.randn(shape) + 100 for shape in ((2, rows, width), (others, width)))
        inputs = a.requires_grad_(), b.requires_grad_()
        got = with_gradients(lambda a, b: cdist(a, b, p), inputs)
        exact = with_gradients(lambda a, b: torch.cdist(a.double(), b.double(), p, EXACT), inputs)
        assert_close(got[1], exact[1], rtol=1e-6, atol=1e-6)
        torch_ext.set_isa(rng.choice(torch_ext.available_isas()))
        torch.set_num_threads(rng.randint(1, 5))
        assert_same(with_gradients(lambda a, b: cdist(a, b, p), inputs), got)


EXACT = "donot_use_mm_for_euclid_dist"


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_distance_of_zero_has_no_slope(p, create_graph):
    x = torch.randn(6, 12, dtype=torch.float64, requires_grad=True)
    (gradient,) = torch.autograd.grad(cdist(x, x, p).trace(), x, create_graph=create_graph)
    assert not gradient.any()
    if create_graph and p > 0:
        (gradient,) = torch.autograd.grad(cdist(x, x, p).sum(), x, create_graph=True)
        assert torch.autograd.grad(gradient.square().sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("scale", [1e-42, 1e-25, 1e25, 1e38])
def test_gradients_hold_where_squares_or_distances_leave_the_range(scale):
    a, b = (x.requires_grad_() for x in torch.rand(2, 9, 40) * scale)
    exact = with_gradients(lambda a, b: stock.cdist(a.double(), b.double()), (a, b))
    got = torch.autograd.grad(cdist(a, b), (a, b), torch.arange(1.0, 82).view(9, 9).sin())
    assert_close(got, exact[1])


def test_the_forward_pass_takes_little_memory():
    assert_little_extra_memory("torch.rand(2, 2000, 100).half()", "ops.cdist(a, b)")


@pytest.mark.parametrize("p", [2, 1, 3])
def test_the_backward_pass_has_no_difference_for_each_pair(p):
    run_measured(f"""
        import torch, torch_ext
        a, b = torch.rand(2, 500, 200, requires_grad=True)
        torch_ext.cdist(a[:9], b[:9], {p}).sum().backward()
        before = status("VmHWM")
        torch_ext.cdist(a, b, {p}).sum().backward()
        assert status("VmHWM") - before < 500 * 500 * 200 * 4 / 10
    """)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((torch.ones(2, 3), torch.ones(2, 4)), "self has 3 columns, but other has 4"),
        ((torch.ones(3), torch.ones(2, 3)), r"self must have at least 2 dim.*\[3\]"),
        ((torch.ones(2, 1, 3), torch.ones(5, 1, 3)), r"\[5\], which does not broadcast.*\[2\]"),
        ((torch.ones(2, 3), torch.ones(2, 3), -1), "p must be non-negative, got -1"),
        ((torch.ones(2, 3), torch.ones(2, 3), float("nan")), "p must be non-negative, got nan"),
        ((torch.ones(2, 3), torch.ones(2, 3, dtype=torch.cfloat)), "other has dtype ComplexFloat"),
        ((torch.ones(2, 3), torch.ones(2, 3, device="meta")), "other is on meta"),
    ],
)
def test_errors_name_the_values(arguments, message):
    with pytest.raises(RuntimeError, match=message):
        cdist(*arguments)
