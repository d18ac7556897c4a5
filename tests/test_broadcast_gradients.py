"""The gradient of a broadcast input is summed as it is made."""

import pytest
import torch
import torch.nn.functional as F
from support import ops
from torch.profiler import ProfilerActivity, profile
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:mylib.*target size")

CALLS = {
    "cosine": (
        lambda a, b: ops.cosine_similarity(a, b, -1),
        lambda a, b: F.cosine_similarity(a, b, -1),
    ),
    "distance": (lambda a, b: ops.distance(a, b, ord=3), lambda a, b: (a - b).norm(3, -1)),
    "dot": (ops.dot, lambda a, b: (a * b).sum(-1)),
    "whole dot": (lambda a, b: ops.dot(a, b, [0, 1, 2]), lambda a, b: (a * b).sum()),
    "mse": (ops.mse, lambda a, b: (a - b).square().mean()),
    "mae of planes": (lambda a, b: ops.mae(a, b, [0, 2]), lambda a, b: (a - b).abs().mean([0, 2])),
    "weighted mean": (
        lambda a, b: ops.mean(a, -1, weight=b.exp()),
        lambda a, b: (a * b.exp()).sum(-1) / b.exp().sum(-1),
    ),
}
SHAPES = [((101, 1, 70), (1, 230, 70)), ((3, 9001, 64), (64,)), ((2, 1, 40), (2, 15_001, 40))]


def gradients(call, inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = call(*inputs)
    given = torch.arange(result.numel()).remainder(7).sub(2).view(result.shape)
    return torch.autograd.grad(result, inputs, given.to(result.dtype))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_they_are_those_of_the_formula_and_have_the_same_bits_on_any_threads(name, dtype):
    ours, formula = CALLS[name]
    for shapes in SHAPES:
        inputs = [torch.randn(shape).to(dtype) for shape in shapes]
        torch.set_num_threads(3)
        got = gradients(ours, inputs)
        for mine, want in zip(got, gradients(formula, [x.double() for x in inputs]), strict=True):
            near = 4 * torch.finfo(dtype).eps * want.abs().max().item()
            assert_close(mine, want.to(dtype), rtol=0, atol=near)
        torch.set_num_threads(1)
        assert_close(gradients(ours, inputs), got, rtol=0, atol=0)


@pytest.mark.parametrize("name", CALLS)
def test_no_gradient_of_the_full_size_is_built(name):
    inputs = [torch.randn(256, 1, 256), torch.randn(1, 256, 256)]
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recorded:
        gradients(CALLS[name][0], inputs)
    events = recorded.profiler.kineto_results.events()
    largest = max(event.nbytes() for event in events if event.name() == "[memory]")
    assert largest <= 4 * 2**20, "the full size takes 64 MiB"


def test_only_the_broadcast_input_needs_one():
    query, corpus = torch.randn(64, requires_grad=True), torch.randn(20_000, 64)
    ops.dot(corpus, query).sum().backward()
    assert_close(query.grad, corpus.double().sum(0).float(), rtol=0, atol=1e-4)
