"""The same bits on any thread count, backend and instruction set, alone or in a batch."""

import itertools
import math

import pytest
import torch
from oracles import FLOATS, with_weight
from support import ops
from table import ORACLES

import torch_ext

NAMES = [
    "sum",
    "weighted mean",
    "norm 2",
    "norm 3",
    "var",
    "dot",
    "distance 1",
    "weighted mse",
    "cosine",
    "amin",
    "logsumexp",
]
LAYOUTS = [
    ((300_001,), [0]),
    ((37, 5001), [1]),
    ((2001, 77), [0]),
    ((70, 3001), [0]),
    ((50_001, 3), [0]),
    ((50_001, 3), [1]),
    ((40, 70, 49), [0, 2]),
]


def raw(x):
    return x.flatten().view(torch.uint8).numpy().tobytes()


def cancelling(shape, dtype):
    """The second half nearly undoes the first, so the last bits of a sum show its order."""
    x = (torch.randn(shape, dtype=torch.float64) * torch.randn(shape).mul(3).exp2()).flatten()
    half = len(x) // 2
    x[-half:] = -x[:half].flip(0)
    return x.view(shape).to(dtype)


@pytest.fixture
def wide_results(monkeypatch):
    """Makes the wrappers return float64, whose bits hide no difference in the partial sums."""
    for name in (
        "sum",
        "mean",
        "vector_norm",
        "var",
        "dot",
        "distance",
        "mse",
        "cosine_similarity",
    ):
        plain = getattr(torch_ext, name)
        monkeypatch.setattr(
            torch_ext, name, lambda *a, f=plain, **k: f(*a, **k, dtype=torch.float64)
        )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_settings_never_change_a_bit(wide_results, name, dtype):
    oracle = ORACLES[name]
    for shape, dims in LAYOUTS:
        tensors = with_weight(name, [cancelling(shape, dtype) for _ in range(oracle.inputs)])
        seen = set()
        for backend, threads in itertools.product(torch_ext.available_backends(), (1, 2, 3, 8)):
            torch_ext.set_backend(backend)
            torch.set_num_threads(threads)
            seen.add(raw(oracle.ours(dims, *tensors)))
        for isa in reversed(torch_ext.available_isas()):
            torch_ext.set_isa(isa)
            seen.add(raw(oracle.ours(dims, *tensors)))
        assert len(seen) == 1, (shape, dims)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_a_row_has_the_same_bits_alone_and_among_wild_neighbours(wide_results, name, dtype):
    oracle, info = ORACLES[name], torch.finfo(dtype)
    for length in (2, 3, 15, 16, 17, 100, 1031, 140_001):
        rows = 40 if length < 2000 else 8
        tensors = [cancelling((rows, length), dtype) for _ in range(oracle.inputs)]
        for x in tensors:
            x[1] = x[1].sign() * info.max**0.7
            x[3] *= info.tiny**0.7
            x[4] += 1000
            x[6] = 0
        tensors = with_weight(name, tensors)
        together = oracle.ours([-1], *tensors)
        alone = torch.stack([oracle.ours([-1], *row) for row in zip(*tensors, strict=True)])
        assert raw(alone.nan_to_num()) == raw(together.nan_to_num()), length


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", ["dot", "distance 1", "cosine"])
def test_short_rows_have_the_same_bits_where_a_plane_of_them_is_broadcast(
    wide_results, name, dtype
):
    for plane in itertools.product((16, 17, 28, 700), (3, 7, 24)):
        x, y = cancelling((5, *plane), dtype), cancelling(plane, dtype)
        ours = ORACLES[name].ours
        assert raw(ours([-1], x, y)) == raw(ours([-1], x, y.repeat(5, 1, 1))), plane


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_negative_zero_is_below_zero_and_nan_wins_wherever_they_stand(isa, dtype):
    for length in (2, 17, 100):
        marked = torch.eye(length, dtype=torch.bool)
        for dim, zero in itertools.product((0, 1), (0.0, -0.0)):
            least, greatest = ops.aminmax(torch.where(marked, zero, -zero).to(dtype), dim)
            assert least.signbit().all()
            assert not greatest.signbit().any()
            x = torch.where(marked, math.copysign(math.nan, zero), 1.0).to(dtype)
            for result in (
                *ops.aminmax(x, dim),
                ops.amax(x, dim),
                ops.vector_norm(x, math.inf, dim),
            ):
                assert result.isnan().all()
