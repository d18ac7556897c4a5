"""What is particular to logsumexp. The tests of all reductions cover its shapes and layouts."""

import math
from functools import partial

import pytest
import torch
from oracles import FLOATS
from samples import with_gradients
from support import assert_little_extra_memory, ops, takes
from torch.testing import assert_close

import torch_ext

SHAPES = [((40, 3), 1), ((40, 100), 1), ((100, 40), 0), ((3000, 5), 0), ((5, 20_000), 1)]
each_shape = pytest.mark.parametrize(("shape", "dim"), SHAPES)


@each_shape
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_masks_infinities_and_nan(isa, shape, dim, dtype):
    x = torch.randn(shape).to(dtype)
    rows = x.movedim(dim, 1)
    rows[0] = -math.inf
    rows[1, :-1] = -math.inf
    rows[2, -1] = math.inf
    rows[3, -1] = math.nan
    rows[4, 1:] = torch.finfo(dtype).min
    want = x.double().logsumexp(dim).to(dtype)
    assert_close(ops.logsumexp(x, dim), want, equal_nan=True)
    assert ops.logsumexp(x, dim)[[1, 4]].tolist() == [rows[1, -1], rows[4, 0]]

    slopes = x.double().softmax(dim).to(dtype)
    slopes.movedim(dim, 1)[[0, 2]] = 0
    slopes.movedim(dim, 1)[2, -1] = math.nan
    y = ops.logsumexp(x.requires_grad_(), dim).sum()
    for create_graph in (True, False):
        (got,) = torch.autograd.grad(y, x, create_graph=create_graph)
        assert_close(got, slopes, equal_nan=True)
        assert got[x == -math.inf].count_nonzero() == 0


def test_a_masked_row_has_no_nan_in_any_derivative_or_on_other_devices():
    x = torch.tensor([[-math.inf] * 3, [0.0, 1.0, -math.inf]], requires_grad=True)
    assert torch.func.hessian(lambda x: ops.logsumexp(x, 1).sum())(x).isfinite().all()
    assert torch.func.jvp(lambda x: ops.logsumexp(x, 1), (x,), (x.exp() + 1,))[1][0] == 0
    kernel = torch.library.get_kernel(ops.logsumexp.default, "CUDA")
    decomposed = partial(kernel.call_boxed, torch.DispatchKeySet(torch.DispatchKey.CPU))
    assert_close(
        *(with_gradients(lambda x, f=f: f(x, [1]), [x]) for f in (decomposed, ops.logsumexp))
    )


@pytest.mark.parametrize("dim", [0, 1])
def test_the_error_bound_holds_where_all_roundings_go_one_way(isa, dim):
    """Many equal terms far below the greatest, and a result so near 0 that it hides nothing."""
    count = 20_000
    greatest = torch.rand(300) * -3 - 0.01
    rest = ((1 - greatest.double().exp()) / count).log().float()
    x = torch.cat([greatest[:, None], rest[:, None].expand(-1, count)], 1)
    x = x.movedim(1, dim).contiguous()
    exact = (greatest.double().exp() + count * rest.double().exp()).log()
    assert (ops.logsumexp(x, dim) - exact).abs().max() < 2**-21


@pytest.mark.parametrize("offset", [0, 100, -127.9, 128, 300, -1e4, 1e7, 1e30])
def test_gradients_keep_their_digits_at_any_offset(offset):
    x = (torch.randn(50, 300) * 10 + offset).requires_grad_()
    for create_graph in (False, True):
        (got,) = torch.autograd.grad(ops.logsumexp(x, 1).sum(), x, create_graph=create_graph)
        assert_close(got.double(), x.double().softmax(1), rtol=2**-17, atol=1e-37)


def test_small_terms_beside_a_large_one_are_not_lost():
    assert ops.logsumexp(torch.tensor([0.0, -20])).item() == pytest.approx(math.exp(-20), rel=1e-6)


def test_a_float64_result_has_float64s_accuracy():
    for x in (torch.randn(1000), torch.randint(9, (1000,), dtype=torch.uint8)):
        want = math.log(math.fsum(map(math.exp, x.tolist())))
        assert ops.logsumexp(x, dtype=torch.float64).item() == pytest.approx(
            want, abs=2**-46, rel=0
        )


def test_a_long_float16_row_does_not_overflow_under_the_override():
    with torch_ext.override(), takes("logsumexp"):
        got = torch.zeros(200_000, dtype=torch.float16).logsumexp(0)
    assert got == torch.tensor(math.log(200_000), dtype=torch.float16)


def test_no_temporary():
    assert_little_extra_memory("torch.ones(2, 4000, 4000).bfloat16()", "ops.logsumexp(a, 0)")
