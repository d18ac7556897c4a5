"""Reductions round once, and nothing on the way overflows."""

import decimal
import math
import random
from functools import partial

import numpy as np
import pytest
import torch
from oracles import EPSILON, FLOATS, long_double, with_weight
from support import ops, random_dims, random_shape, random_view
from table import ORACLES

INTEGERS = [
    torch.uint8,
    torch.int8,
    torch.bool,
    torch.int16,
    torch.uint16,
    torch.int32,
    torch.int64,
]
NEEDS_POW = ("0.5", "2.5", "-2")
QUICK = [name for name in ORACLES if not name.endswith(NEEDS_POW)]
pytestmark = pytest.mark.filterwarnings("ignore:mylib.*target size")


def assert_rounded_once(name, dims, tensors, widen=long_double):
    """The result must be a value within epsilon * S of the exact one, rounded to its type."""
    oracle = ORACLES[name]
    result = oracle.ours(dims, *tensors)
    with np.errstate(all="ignore"):
        exact = oracle.exact(tuple(dims), *np.broadcast_arrays(*map(widen, tensors)))
        value, scale = exact if isinstance(exact, tuple) else (exact, abs(exact))
        value, scale = (
            np.asarray(x).astype(np.longdouble).reshape(result.shape) for x in (value, scale)
        )
        slack = np.nan_to_num(scale, posinf=0) * (oracle.epsilon or EPSILON).get(
            result.dtype, 2**-46
        )
        low, high = (torch.tensor(np.float64(value + s)).to(result.dtype) for s in (-slack, slack))
    if not result.is_floating_point():
        result, low, high = result.double(), *[torch.tensor(np.float64(value))] * 2
    good = (low <= result) & (result <= high) | result.isnan() & low.isnan()
    layouts = [(x.shape, x.stride(), x.dtype) for x in tensors]
    assert good.all(), (name, dims, layouts, result[~good][:3], low[~good][:3])


def values(shape, dtype):
    if dtype.is_floating_point:
        return torch.randn(shape, dtype=torch.float64).to(dtype)
    return torch.randint(-128 * dtype.is_signed, 2 if dtype == torch.bool else 256, shape).to(dtype)


@pytest.mark.parametrize("name", ORACLES)
def test_random_layouts_and_types(isa, name):
    rng, oracle = random.Random(name), ORACLES[name]
    for _ in range(80):
        shape = random_shape(rng, 3000 if name.endswith(NEEDS_POW) else 40_000)
        dims = [rng.randrange(len(shape))] if oracle.one_dim else random_dims(rng, len(shape), 1)
        dtypes = [rng.choice(FLOATS * 3 + INTEGERS)] * oracle.inputs
        if rng.random() < 0.25:
            dtypes[-1] = rng.choice(FLOATS + INTEGERS)
        tensors = [random_view(rng, shape, partial(values, dtype=dtypes[0]))]
        for dtype in dtypes[1:]:
            smaller = [n if rng.random() < 0.85 else 1 for n in shape]
            tensors.append(random_view(rng, smaller, partial(values, dtype=dtype)))
        assert_rounded_once(name, dims, with_weight(name, tensors))


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int8], ids=str)
@pytest.mark.parametrize("name", ["sum", "amax", "norm -inf", "var", "cosine", "logsumexp"])
def test_every_length_on_the_edges_of_vectors_and_leaves(isa, name, dtype):
    edges = [n + d for n in (1024, 2048, 8192) for d in (-1, 0, 1, 15, 16, 17)]
    for length in [*range(1, 135), *edges]:
        # All negative, so that a stray zero lane would be the maximum.
        tensors = [-1 - values((3, length), dtype).abs() % 100 for _ in range(ORACLES[name].inputs)]
        assert_rounded_once(name, [1], tensors)
        assert_rounded_once(name, [0], tensors)
        assert_rounded_once(name, [0], [x.T.contiguous() for x in tensors])


def hard_values(kind, shape, dtype):
    noise = torch.randn(shape, dtype=torch.float64)
    info = torch.finfo(dtype)
    if kind == "cancelling":
        noise = noise.abs() * 100 * (-1) ** torch.arange(noise.numel()).view(shape)
    elif kind == "offset":
        noise = 1 + info.eps * (2 * noise).round()
    elif kind == "constant":
        noise = torch.full_like(noise, 0.7 * noise.flatten()[0].item())
    elif kind == "early outliers":
        noise.view(-1)[: noise.numel() // 20] += 1000
    elif kind == "huge":
        noise *= info.max**0.85
    elif kind == "tiny":
        noise *= info.tiny**0.85
    return noise.to(dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    "kind", ["cancelling", "offset", "constant", "early outliers", "huge", "tiny"]
)
def test_hard_values(kind, dtype):
    for name, oracle in ORACLES.items():
        beyond_the_promise = not name.startswith(("norm", "distance", "cosine", "am", "log"))
        if dtype == torch.float64 and kind in ("huge", "tiny") and beyond_the_promise:
            continue
        long = 2000 if name.endswith(NEEDS_POW) else 140_000
        for shape, dims in [
            ((long,), [0]),
            ((long // 70, 70), [0]),
            ((400, 3), [0]),
            ((400, 3), [1]),
        ]:
            tensors = [hard_values(kind, shape, dtype) for _ in range(oracle.inputs)]
            assert_rounded_once(name, dims, with_weight(name, tensors))


@pytest.mark.parametrize("name", QUICK)
def test_float64_against_decimal_arithmetic(name):
    exact = np.vectorize(decimal.Decimal, otypes=[object])
    with decimal.localcontext(decimal.Context(prec=80, traps=[])):
        for kind in ("cancelling", "offset"):
            tensors = [
                hard_values(kind, (2, 1500), torch.float64) for _ in range(ORACLES[name].inputs)
            ]
            assert_rounded_once(name, [1], with_weight(name, tensors), lambda x: exact(x.numpy()))


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
def test_very_long_inputs_keep_their_digits(dtype):
    x = torch.full((2**26,), 0.7, dtype=dtype)
    close = partial(pytest.approx, rel=2**-46 if dtype == torch.float64 else 0, abs=0)
    assert ops.vector_norm(x).item() == close(x[0].item() * 2**13)
    assert ops.sum(x).item() == close(x[0].item() * 2**26)
    assert ops.mean(x.view(-1, 4), 0).tolist() == close(x[:4].tolist())
    assert ops.var(x).item() == 0


def test_more_than_two_to_the_31_elements():
    x = torch.full((2**20,), 255, dtype=torch.uint8).expand(2**11 + 1, -1)
    assert ops.dot(x, x, []).item() == 255**2 * x.numel()


def test_integer_results_are_exact_modulo_two_to_the_64(isa):
    a, b = torch.randint(-(2**62), 2**62, (2, 101))
    pairs = list(zip(a.tolist(), b.tolist(), strict=True))
    assert ops.sum(a).item() % 2**64 == sum(a.tolist()) % 2**64
    assert ops.dot(a, b).item() % 2**64 == sum(x * y for x, y in pairs) % 2**64
    assert ops.squared_distance(a, b).item() % 2**64 == sum((x - y) ** 2 for x, y in pairs) % 2**64
    assert [x.item() for x in ops.aminmax(a)] == [min(a.tolist()), max(a.tolist())]
    unsigned = a.view(torch.uint64)
    assert ops.amax(unsigned).item() == max(unsigned.tolist())
    black = torch.zeros(600, 800, dtype=torch.uint8)
    assert ops.squared_distance(black, black + 255, []).item() == 255**2 * 600 * 800


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_every_half_value_is_read_and_rounded_as_torch_does(isa, dtype):
    every = torch.arange(2**16).to(torch.int16).view(dtype)[:, None]
    same = partial(torch.testing.assert_close, rtol=0, atol=0, equal_nan=True)
    same(ops.sum(every, 1, dtype=torch.float32), every[:, 0].float())
    halfway = (every[1:].double() + every[:-1].double()).div(2).float()
    for x in (halfway, halfway * (1 + 2**-22), halfway * (1 - 2**-22), halfway * 3):
        same(ops.sum(x, 1, dtype=dtype), x[:, 0].to(dtype))


def test_a_cosine_stays_within_one():
    x = torch.randn(5000, 37, dtype=torch.float64)
    assert ops.cosine_similarity(x, 3 * x).max() == 1
    assert ops.cosine_similarity(x, -3 * x).min() == -1


def test_dtype_is_the_type_of_the_result_and_not_a_cast():
    x = torch.tensor([1 + 2**-12, -1])
    assert ops.sum(x, dtype=torch.float16).item() == 2**-12
    big = torch.full((400,), 600.0, dtype=torch.float16)
    assert ops.vector_norm(big * 10, dtype=torch.float32).item() == 120_000
    assert math.isinf(ops.vector_norm(big * 10).item())
