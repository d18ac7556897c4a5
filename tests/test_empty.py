"""Every operator, forward and backward, on every small shape with dimensions of size 0 and 1."""

import itertools
from math import inf

import pytest
import torch
import torch.nn.functional as F
from samples import SAMPLES, as_tuple, loss_of, norm, weighted
from support import ops
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*degrees of freedom")

SHAPES = [shape for rank in range(4) for shape in itertools.product((0, 1, 3), repeat=rank)]
# Long enough for the other kinds of plan, and with enough dimensions to keep two apart.
SHAPES += [*itertools.permutations((0, 3, 70)), (70, 0, 70), (3, 0, 3, 3), (3, 3, 0, 3)]


def sets_of_dims(shape):
    dims = range(max(len(shape), 1))
    return [list(c) for n in dims for c in itertools.combinations(dims, n + 1)]


def single_dims(shape):
    return range(max(len(shape), 1))


def mask(x):
    return torch.arange(len(x)) % 2 == 0


def masked_flip(x, dims):
    return torch.where(mask(x).view(-1, *[1] * (x.dim() - 1)), x.flip(dims), x)


def lengths(x, time, batch):
    return (x.size(time) - torch.arange(x.size(batch))).clamp(min=0)


def reverse_sequence(x, time, batch):
    result = x.clone()
    target, source = (t.movedim((batch, time), (0, 1)) for t in (result, x))
    for i, n in enumerate(lengths(x, time, batch).tolist()):
        target[i, :n] = source[i, :n].flip(0)
    return result


def by_dims(name, stock, inputs=1, dims=sets_of_dims):
    return name, inputs, dims, getattr(ops, name), stock


def cosine(a, b, dim):
    # Stock has no derivative over an empty dimension.
    return F.cosine_similarity(a, b, dim) if a.numel() else (a * b).sum(dim)


# The operator, its number of inputs, its arguments for a shape, our call, and stock's.
CASES = [
    by_dims("flip", torch.flip),
    ("flip_", 1, sets_of_dims, lambda x, dims: ops.flip_(x.clone(), dims), torch.flip),
    *(
        (name, 1, lambda _: [None], lambda x, _, name=name: getattr(ops, name)(x.clone()), stock)
        for stem, stock in {
            "hflip": lambda x, _: x.flip(-1),
            "vflip": lambda x, _: x.flip(-2),
        }.items()
        for name in (stem, stem + "_")
    ),
    (
        "masked_flip",
        1,
        lambda shape: [dims for dims in sets_of_dims(shape) if 0 not in dims],
        lambda x, dims: ops.masked_flip(x, mask(x), dims),
        masked_flip,
    ),
    (
        "reverse_sequence",
        1,
        lambda shape: itertools.permutations(range(len(shape)), 2),
        lambda x, dims: ops.reverse_sequence(x, lengths(x, *dims), *dims),
        lambda x, dims: reverse_sequence(x, *dims),
    ),
    (
        "mirror_normalize",
        1,
        lambda _: [None],
        lambda x, _: ops.mirror_normalize(x, [1.0], [2.0], mask(x), dtype=x.dtype),
        lambda x, _: (masked_flip(x, [3]) - 1) / 2,
    ),
    *(
        by_dims(name, getattr(torch, name))
        for name in ("sum", "mean", "amin", "amax", "var", "std", "var_mean", "std_mean")
    ),
    by_dims("aminmax", lambda x, d: (x.amin(d), x.amax(d))),
    by_dims("argmin", torch.argmin, dims=single_dims),
    by_dims("argmax", torch.argmax, dims=single_dims),
    by_dims("dot", lambda a, b, d: (a * b).sum(d), 2),
    by_dims("squared_distance", lambda a, b, d: (a - b).square().sum(d), 2),
    by_dims("mse", lambda a, b, d: (a - b).square().mean(d), 2),
    by_dims("mae", lambda a, b, d: (a - b).abs().mean(d), 2),
    by_dims("cosine_similarity", cosine, 2, single_dims),
    ("mean", 2, sets_of_dims, lambda x, w, d: ops.mean(x, d, weight=w), weighted),
    (
        "mse",
        3,
        sets_of_dims,
        lambda a, b, w, d: ops.mse(a, b, d, weight=w),
        lambda a, b, w, d: weighted((a - b).square(), w, d),
    ),
]
for p in (0.5, 1, 2, 3, inf):
    CASES += [
        (
            "vector_norm",
            1,
            sets_of_dims,
            lambda x, d, p=p: ops.vector_norm(x, p, d),
            lambda x, d, p=p: norm(x, p, d),
        ),
        (
            "distance",
            2,
            sets_of_dims,
            lambda a, b, d, p=p: ops.distance(a, b, d, ord=p),
            lambda a, b, d, p=p: norm(a - b, p, d),
        ),
        *(
            (
                name,
                1,
                single_dims,
                lambda x, d, p=p, name=name: getattr(ops, name)(x.clone(), p, d),
                lambda x, d, p=p: F.normalize(x, p, d),
            )
            for name in ("normalize", "normalize_")
        ),
    ]


def test_every_operator_has_a_case():
    assert {case[0] for case in CASES} == {sample.name for sample in SAMPLES}


def gradients(results, inputs, create_graph=False):
    loss = loss_of(results)
    if not loss.requires_grad:
        return ()
    return torch.autograd.grad(loss, inputs, retain_graph=True, create_graph=create_graph)


@pytest.mark.parametrize("case", CASES, ids=[f"{case[0]}-{i}" for i, case in enumerate(CASES)])
def test_results_and_gradients_are_stocks(case):
    name, count, arguments, ours, stock = case
    shapes = itertools.product((0, 1, 3), repeat=4) if name == "mirror_normalize" else SHAPES
    empty_results = 0
    for shape in shapes:
        inputs = [torch.rand(shape, dtype=torch.float64, requires_grad=True) for _ in range(count)]
        for argument in arguments(shape):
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
    assert empty_results > 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8, torch.bool], ids=str)
def test_an_input_that_is_broadcast_to_nothing(dtype):
    a, b = torch.ones(10, 0, 64, dtype=dtype), torch.ones(10, 1, 64, requires_grad=True)
    for op in (ops.dot, ops.distance, ops.cosine_similarity):
        result = op(a, b, 0)
        assert result.shape == (0, 64)
        assert torch.autograd.grad(result.sum(), b)[0].count_nonzero() == 0
    assert ops.argmax(a, 0).shape == ops.sum(a, 0).shape == (0, 64)
