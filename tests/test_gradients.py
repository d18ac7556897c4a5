"""Subgradients, range and bookkeeping of the derivatives."""

from math import inf

import pytest
import torch
import torch.nn.functional as F
from oracles import FLOATS
from samples import as_tuple, loss_of, norm
from support import operators_run, ops
from table import SAMPLES, each_sample
from torch.testing import assert_close

# Without create_graph the fused kernels run, and with it the differentiable formulas.
each_path = pytest.mark.parametrize("create_graph", [False, True], ids=["fused", "formula"])


def gradients(function, inputs, create_graph=False):
    inputs = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(loss_of(function(*inputs)), inputs, create_graph=create_graph)


FUSED = [sample for sample in SAMPLES if sample.fused]


@each_path
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("sample", FUSED, ids=lambda sample: sample.name)
def test_a_first_derivative_is_fused_unless_it_is_differentiated(sample, dtype, create_graph):
    inputs = sample.inputs(dtype)
    wanted = inputs[:-1] if "weight" in sample.kwargs else inputs  # That one is always a formula.
    for x in wanted:
        x.requires_grad_()
    results = as_tuple(sample.ours(*inputs))
    given = [torch.ones_like(y) for y in results]
    with operators_run() as names:
        torch.autograd.grad(results, wanted, given, create_graph=create_graph)
    # Every formula multiplies tensors, and no fused pass does.
    assert ("aten::mul" in names) == create_graph, names


KINKS = {
    **{
        f"norm {p}": (lambda x, p=p: ops.vector_norm(x, p, 1), lambda x, p=p: norm(x, p, 1))
        for p in (0.5, 1, 1.5, 2, 3, inf, -inf)
    },
    "normalize": (lambda x: ops.normalize(x, 2, 1, 1e-3), lambda x: F.normalize(x, 2, 1, 1e-3)),
    "amax": (lambda x: ops.amax(x, 1), lambda x: x.amax(1)),
    "aminmax": (lambda x: ops.aminmax(x, 1), lambda x: (x.amin(1), x.amax(1))),
    "std": (lambda x: ops.std(x, 1), lambda x: x.std(1)),
    "mae": (lambda x: ops.mae(x, x.detach().flip(1)), lambda x: F.l1_loss(x, x.detach().flip(1))),
    "cosine": (
        lambda x: ops.cosine_similarity(x, x.roll(1, 0), 1, 1e-3),
        lambda x: F.cosine_similarity(x, x.roll(1, 0), 1, 1e-3),
    ),
}


@each_path
@pytest.mark.parametrize("name", KINKS)
def test_subgradients_are_torchs(name, create_graph):
    rows = [[0, 0, 0], [2, -2, 2], [0, 1, 3], [1, 1, 1], [1e-5, 2e-5, 0]]
    x = torch.tensor(rows, dtype=torch.float64)
    ours, stock = KINKS[name]
    assert_close(gradients(ours, [x], create_graph), gradients(stock, [x]))


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
@pytest.mark.parametrize("order", [0, 1, 3, 1.5, 0.7, -1, inf, -inf])
def test_normalize_has_a_fused_backward_of_every_order(order, dtype):
    for shape, dim in [((70, 3), 1), ((5, 300), 1), ((90, 20), 0)]:
        x = torch.randn(shape).to(dtype)
        x.select(1 - dim, 2).mul_(1e-9)  # Its norm is below eps.
        given = torch.randn(shape).to(dtype)
        wide = x.double().requires_grad_()
        (want,) = torch.autograd.grad(F.normalize(wide, order, dim, 1e-4), wide, given.double())
        y = ops.normalize(x.requires_grad_(), order, dim, 1e-4)
        with operators_run() as names:
            (got,) = torch.autograd.grad(y, x, given)
        assert "aten::mul" not in names
        near = max(2 * torch.finfo(dtype).eps, 1e-12) * want.abs().amax(dim, keepdim=True)
        assert ((got - want).abs() <= near).all()


SCALE_FREE = {
    "norm": lambda a, b: ops.vector_norm(a, 2, 1) + ops.vector_norm(b, 3, 0).sum(),
    "distance": lambda a, b: ops.distance(a, b),
    "normalize": lambda a, b: ops.normalize(a, 2, 1, 0) + ops.normalize(b, 1, 1, 0),
    "cosine": lambda a, b: ops.cosine_similarity(a, b, 1, 0.0),
}


@each_path
@pytest.mark.parametrize("name", SCALE_FREE)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_gradients_survive_extreme_scales(name, dtype, create_graph):
    inputs = [
        (torch.rand(3, 700) + 0.5).mul(sign).to(dtype).double()
        for sign in (1, torch.randn(700).sign())
    ]
    expected = gradients(SCALE_FREE[name], inputs)
    info = torch.finfo(dtype)
    for exponent in {torch.float64: (900, -900), torch.float16: (14,)}.get(dtype, (100, -100)):
        scale = 2.0**exponent
        got = gradients(SCALE_FREE[name], [(x * scale).to(dtype) for x in inputs], create_graph)
        for ours, plain in zip(got, expected, strict=True):
            want = plain / scale if name in ("cosine", "normalize") else plain
            near = max(2 * info.eps, 1e-12) * max(want.abs().max().item(), info.tiny)
            assert_close(ours.double(), want, rtol=0, atol=near)


@each_sample
@pytest.mark.parametrize("dtype", FLOATS[1:], ids=str)
def test_narrow_gradients_are_the_wide_ones_rounded(sample, dtype):
    inputs = sample.inputs(dtype, grow=30)
    if sample.name.startswith(("arg", "all_finite")):
        assert not sample.ours(*(x.requires_grad_() for x in inputs)).requires_grad
        return
    expected = gradients(sample.stock, [x.double() for x in inputs])
    for ours, want in zip(gradients(sample.ours, inputs), expected, strict=True):
        near = 2 * torch.finfo(dtype).eps * max(want.abs().max().item(), 1e-3)
        assert_close(ours.double(), want, rtol=0, atol=near)


def test_only_inputs_that_backward_reads_are_guarded():
    x = torch.rand(5, requires_grad=True)
    y = x * 1
    linear, curved = ops.sum(y) + ops.mean(y) + ops.hflip(y).sum(), ops.vector_norm(y)
    y += 1
    linear.backward(retain_graph=True)
    assert_close(x.grad, torch.full((5,), 2.2))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        curved.backward()


def test_a_second_backward_needs_retain_graph():
    y = ops.vector_norm(torch.rand(5, requires_grad=True))
    assert y.grad_fn.name() == "MylibVectorNormBackward"
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()


def test_out_refuses_autograd_and_counts_as_a_write():
    out = torch.zeros(3)
    with pytest.raises(RuntimeError, match="automatic differentiation"):
        ops.flip(torch.ones(3, requires_grad=True), [0], out=out)
    assert (out._version, out.tolist()) == (0, [0, 0, 0])
    assert ops.flip(torch.ones(3), [0], out=out)._version == 1


def test_complex_inputs_get_atens_gradients():
    a, b = torch.randn(2, 3, dtype=torch.complex128, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x, y: (ops.dot(x, y), ops.hflip(x)), (a, b))


def test_a_floating_input_beside_an_integer_one():
    x, target = torch.rand(40, requires_grad=True), torch.arange(40, dtype=torch.uint8)
    ops.mse(x, target, weight=target > 19).backward()
    assert_close(x.grad, (x.detach() - target) / 10 * (target > 19))
