"""Tensors that are not what they seem: huge, changed since they were saved, or with odd bytes."""

import random

import pytest
import torch
from samples import as_tuple, loss_of
from support import ops, random_view
from table import each_sample
from torch.autograd.graph import saved_tensors_hooks
from torch.testing import assert_close


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("sizes", [(2**32, 2**32), (2**32, 2**31), (2**62, 5)])
def test_a_broadcast_whose_count_overflows_raises(sizes, device):
    one = torch.ones(1, 1, device=device)
    a, b = one.expand(sizes[0], 1), one.expand(1, sizes[1])
    calls = [
        lambda: ops.dot(a, b, []),
        lambda: ops.distance(a, b, [0]),
        lambda: ops.mse(a, b),
        lambda: ops.mean(a, weight=b),
        lambda: ops.cosine_similarity(a[None], b[None][:0]),
    ]
    for call in calls:
        with pytest.raises(RuntimeError, match="number of elements overflows"):
            call()


def saves_something(sample):
    packed = []
    with saved_tensors_hooks(lambda x: packed.append(x) or x, lambda x: x):
        sample.ours(*sample.inputs(requires_grad=True))
    return bool(packed)


@each_sample
@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    "change",
    [lambda x: torch.cat([x] * 1000), lambda x: x[:1], lambda x: x[None]],
    ids=["longer", "shorter", "more dimensions"],
)
def test_a_saved_tensor_that_changed_its_shape_raises(sample, change, create_graph):
    inputs = sample.inputs(requires_grad=True)
    if sample.name == "mirror_normalize" and len(inputs) > 1:
        pytest.skip("with a gradient for its statistics, the nodes are ATen's")
    with saved_tensors_hooks(lambda x: x, change):
        results = sample.ours(*inputs)
    loss = loss_of(results)
    if saves_something(sample):
        with pytest.raises(RuntimeError, match=rf"mylib::{sample.name}: .* had shape .* now has"):
            torch.autograd.grad(loss, inputs, create_graph=create_graph)
    elif loss.requires_grad:
        expected = torch.autograd.grad(loss_of(sample.stock(*inputs)), inputs)
        assert_close(torch.autograd.grad(loss, inputs, create_graph=create_graph), expected)


def test_replaced_data_must_keep_its_shape():
    x = torch.randn(4, 6, requires_grad=True)
    y = ops.var(x, 1).sum()
    x.data = torch.randn(6, 4).T
    assert_close(
        torch.autograd.grad(y, x, retain_graph=True), torch.autograd.grad(x.var(1).sum(), x)
    )
    x.data = torch.randn(4_000_000, 2)
    with pytest.raises(RuntimeError, match=r"had shape \[4, 6\], but now has \[4000000, 2\]"):
        y.backward()


@pytest.mark.parametrize("op", [lambda x: ops.var(x, 1), ops.normalize])
def test_a_node_that_is_called_with_too_small_a_gradient_raises(op):
    y = op(torch.randn(100_000, 3, requires_grad=True))
    with torch.no_grad(), pytest.raises(RuntimeError, match="does not fit"):
        y.grad_fn(torch.ones_like(y[:2]))


def odd_bools(shape):
    """As Pillow makes them, or any view of bytes."""
    return torch.tensor([0, 0, 1, 2, 128, 255], dtype=torch.uint8)[torch.randint(6, shape)].view(
        torch.bool
    )


def plain_bools(x):
    return x.view(torch.uint8) != 0


@each_sample
@pytest.mark.parametrize("grow", [0, 70])
def test_true_is_one_whatever_its_byte(sample, grow, isa):
    if sample.name == "normalize_":
        return  # It refuses bools.
    floats = sample.inputs(grow=grow)
    odd = [odd_bools(x.shape) for x in floats]
    for inputs in (odd, [*floats[:-1], odd[-1]]):
        plain = [plain_bools(x) if x.dtype == torch.bool else x for x in inputs]
        for got, want in zip(*(as_tuple(sample.ours(*x)) for x in (inputs, plain)), strict=True):
            assert_close(got.double(), want.double(), rtol=0, atol=0, equal_nan=True)


def test_true_is_one_in_any_layout():
    rng = random.Random(0)
    for _ in range(100):
        x = random_view(rng, [rng.choice([2, 3, 40, 130]) for _ in range(2)], odd_bools)
        expected = x.view(torch.uint8).numpy() != 0
        for dim in (0, 1):
            assert ops.sum(x, dim).tolist() == expected.sum(dim).tolist()
            assert ops.argmax(x, dim).tolist() == expected.argmax(dim).tolist()
            assert ops.amin(x, dim).view(torch.uint8).tolist() == expected.min(dim).tolist()


def test_a_weight_or_factor_of_true_is_one_in_gradients():
    x, mask = torch.rand(100, requires_grad=True), odd_bools((100,))
    ones = plain_bools(mask).float()
    assert_close(torch.autograd.grad(ops.mean(x, weight=mask), x)[0], ones / ones.sum())
    assert_close(torch.autograd.grad(ops.dot(x, mask), x)[0], ones)


def test_a_lazy_clone_is_a_separate_out():
    for lazy_out in (False, True):
        first = torch.arange(6.0)
        x, out = (first, first._lazy_clone()) if lazy_out else (first._lazy_clone(), first)
        assert ops.flip(x, [0], out=out).tolist() == [5, 4, 3, 2, 1, 0]
        assert x.tolist() == [0, 1, 2, 3, 4, 5]
    shared = torch.arange(6.0)._lazy_clone()
    with pytest.raises(RuntimeError, match="overlaps self"):
        ops.flip(shared[1:], [0], out=shared[:5])


@each_sample
def test_a_lazy_clone_is_copied_only_to_be_written(sample):
    first, *rest = sample.inputs()
    before, lazy = first.clone(), first._lazy_clone()
    args, kwargs = sample.arguments(lazy, *rest)
    assert_close(sample.op(*args, **kwargs), sample.stock(before, *rest))
    assert torch.equal(first, before)
    assert torch._C._is_cow_tensor(lazy) != sample.in_place
