"""Every operator, forward and backward, on every small shape with dimensions of size 0 and 1."""

import itertools
from functools import partial

import pytest
import torch
from samples import as_tuple, loss_of
from support import ops
from table import EDGES
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")

SHAPES = [shape for rank in range(4) for shape in itertools.product((0, 1, 3), repeat=rank)]
# Long enough for the other kinds of plan, and with enough dimensions to keep two apart.
SHAPES += [*itertools.permutations((0, 3, 70)), (70, 0, 70), (3, 0, 3, 3), (3, 3, 0, 3)]


def gradients(results, inputs, create_graph=False):
    loss = loss_of(results)
    if not loss.requires_grad:
        return ()
    return torch.autograd.grad(loss, inputs, retain_graph=True, create_graph=create_graph)


@pytest.mark.parametrize(("name", "edge"), EDGES, ids=[name for name, _ in EDGES])
def test_results_and_gradients_are_stocks(name, edge):
    ours, stock = partial(edge.ours, getattr(ops, name)), edge.stock
    shapes = itertools.product((0, 1, 3), repeat=4) if name == "mirror_normalize" else SHAPES
    empty_results = 0
    for shape in shapes:
        inputs = [
            torch.rand(shape, dtype=torch.float64, requires_grad=True) for _ in range(edge.inputs)
        ]
        for argument in edge.arguments(shape):
            try:
                expected = as_tuple(stock(*inputs, argument))
            except (RuntimeError, IndexError) as error:
                with pytest.raises(type(error)):
                    ours(*inputs, argument)
                continue
            results = as_tuple(ours(*inputs, argument))
            where = f"{shape}, {argument}: {{}}".format
            assert_close(results, expected, equal_nan=True, msg=where)
            stocks = gradients(expected, inputs)
            for create_graph in (False, True):
                got = gradients(results, inputs, create_graph)
                assert_close(got, stocks, equal_nan=True, msg=where)
            empty_results += results[0].numel() == 0
    assert empty_results > 0 or name == "all_finite"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8, torch.bool], ids=str)
def test_an_input_that_is_broadcast_to_nothing(dtype):
    a, b = torch.ones(10, 0, 64, dtype=dtype), torch.ones(10, 1, 64, requires_grad=True)
    for op in (ops.dot, ops.distance, ops.cosine_similarity):
        result = op(a, b, 0)
        assert result.shape == (0, 64)
        assert torch.autograd.grad(result.sum(), b)[0].count_nonzero() == 0
    assert ops.argmax(a, 0).shape == ops.sum(a, 0).shape == (0, 64)
