import math
import random
from functools import partial

import numpy as np
import pytest
import torch
from oracles import EPSILON, FLOATS, long_double, norm
from support import ops, random_shape, random_view

import torch_ext


def few_values(shape, dtype):
    """Full of ties. Floats also have both zeros, and sometimes infinities or NaNs."""
    if not dtype.is_floating_point:
        return torch.randint(-2 * dtype.is_signed, 2, shape).to(dtype)
    choices = [[0.0, -0.0], [-math.inf], [1, -1, *[0.5] * 200], [math.nan, math.inf, *range(200)]]
    values = torch.tensor(choices[torch.randint(4, ())], dtype=dtype)
    return values[torch.randint(len(values), shape)]


@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_the_first_extreme_or_nan_wins_as_in_numpy(isa, backend, name):
    rng = random.Random(0)
    integers = [
        torch.uint8,
        torch.int8,
        torch.bool,
        torch.int16,
        torch.int32,
        torch.int64,
        torch.uint64,
    ]
    for _ in range(250):
        shape = rng.choice([random_shape(rng, 100_000)] * 4 + [[70_001], [9001, 3]])
        x = random_view(rng, shape, partial(few_values, dtype=rng.choice(FLOATS * 2 + integers)))
        dim, keepdim = rng.choice([None, *range(-1, x.dim())]), rng.random() < 0.5
        expected = getattr(np, name)(x.double().numpy(), dim, keepdims=keepdim)
        assert np.array_equal(getattr(torch_ext, name)(x, dim, keepdim).numpy(), expected)


def test_every_place_in_a_row_and_a_column(isa):
    for n in (5, 16, 37, 131):
        for dim in (0, 1):
            assert torch.equal(ops.argmax(torch.eye(n), dim), torch.arange(n))


def test_an_index_beyond_float32s_whole_numbers():
    x = torch.zeros(2**24 + 100)
    x[2**24 + 1] = 1
    assert ops.argmax(x) == 2**24 + 1


def test_empty_inputs_raise_as_in_torch():
    with pytest.raises(IndexError, match="mylib::argmax"):
        ops.argmax(torch.empty(0, 3), 0)
    assert (
        ops.argmax(torch.empty(0, 3), 1).shape == ops.normalize(torch.empty(0), 2, 0).shape == (0,)
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_normalize_rounds_once_at_any_scale(isa, dtype):
    rng, info = random.Random(0), torch.finfo(dtype)
    for _ in range(120):
        shape = rng.choice([random_shape(rng)] * 6 + [[70_001], [9001, 3]])
        scale = rng.choice([1, 1, info.max / 8, info.tiny * 64])
        x = random_view(
            rng, shape, lambda s, k=scale: (torch.randn(s).double() * k).to(dtype), False
        )
        p, dim, eps = (
            rng.choice([1, 2, 2, 2, 3, math.inf]),
            rng.randrange(len(shape)),
            rng.choice([0, 1e-12, 2]),
        )
        size = norm(long_double(x), p, (dim,))
        exact = long_double(x) / np.maximum(size[0] if isinstance(size, tuple) else size, eps)
        slack = abs(exact) * EPSILON.get(dtype, 2**-46) + (dtype == torch.float64) * 1e-320
        low, high = (torch.tensor(np.float64(exact + s)).to(dtype) for s in (-slack, slack))
        result = torch_ext.normalize(x, p, dim, eps)
        assert ((low <= result) & (result <= high)).all(), (shape, x.stride(), scale, p, dim, eps)
        assert result.stride() == torch.empty_like(x).stride()
        assert torch.equal(torch_ext.normalize_(x, p, dim, eps), result)


def test_normalize_of_zeros_and_integers():
    assert ops.normalize(torch.zeros(2, 3, dtype=torch.float16)).eq(0).all()
    pixels = torch.tensor([[3, 4]], dtype=torch.uint8)
    assert torch.equal(ops.normalize(pixels), torch.tensor([[0.6, 0.8]]))
    with pytest.raises(RuntimeError, match="floating dtype"):
        ops.normalize_(pixels)
