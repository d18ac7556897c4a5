"""Types, special values, errors and memory of the reductions."""

import itertools
import math
import warnings

import pytest
import torch
import torch.nn.functional as F
from support import assert_little_extra_memory, ops

import torch_ext as te

norm = torch.linalg.vector_norm
inf, nan = math.inf, math.nan

TWINS = {
    "sum": (te.sum, torch.sum),
    "mean": (te.mean, torch.mean),
    "amax": (te.amax, torch.amax),
    "aminmax": (lambda x, d: tuple(te.aminmax(x, d)), lambda x, d: tuple(x.aminmax(dim=d))),
    "var": (te.var, torch.var),
    "std, too large a correction": (
        lambda x, d: te.std(x, d, correction=5),
        lambda x, d: x.std(d, correction=5),
    ),
    "dot": (lambda x, d: te.dot(x, x, d), lambda x, d: (x * x).sum(d)),
    "cosine": (
        lambda x, d: te.cosine_similarity(x, x + 1, d),
        lambda x, d: F.cosine_similarity(x, x + 1, d),
    ),
    "mae": (lambda x, d: te.mae(x, 2 * x, d), lambda x, d: (x - 2 * x).abs().mean(d)),
} | {
    f"norm {p}": (lambda x, d, p=p: te.vector_norm(x, p, d), lambda x, d, p=p: norm(x, p, d))
    for p in (0, 1, 2, 3, 0.5, -0.5, -1, inf, -inf)
}


def outcome(function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return function(*arguments), len(caught)
        except (RuntimeError, IndexError) as error:
            return type(error), 0


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", TWINS)
def test_empty_scalar_and_special_inputs_follow_torch(name, dtype):
    pairs = torch.tensor(list(itertools.product([0, 1, -2, inf, -inf, nan], repeat=2)))
    inputs = [
        torch.empty(0, 3),
        torch.empty(0, 0),
        torch.tensor(3.0),
        torch.ones(1),
        pairs,
        pairs.repeat(1, 20),
    ]
    for x, dim in itertools.product(inputs, (0, -1, 2)):
        ours, stock = (outcome(f, x.to(dtype), dim) for f in TWINS[name])
        if isinstance(stock[0], type):
            assert ours == stock
        else:
            torch.testing.assert_close(ours, stock, equal_nan=True)


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (lambda u8, f16: ops.sum(u8 > 0), torch.int64),
        (lambda u8, f16: ops.sum(u8, dtype=torch.int16), torch.int16),
        (lambda u8, f16: ops.dot(u8, u8.char()), torch.int64),
        (lambda u8, f16: ops.amax(u8), torch.uint8),
        (lambda u8, f16: ops.mean(u8), torch.float32),
        (lambda u8, f16: ops.mse(u8, f16), torch.float16),
        (lambda u8, f16: ops.dot(f16, f16.bfloat16()), torch.float32),
        (lambda u8, f16: ops.distance(f16, torch.tensor(1.0)), torch.float16),
        (lambda u8, f16: ops.mae(f16, torch.tensor(1.0)), torch.float32),
        (lambda u8, f16: ops.mean(f16, weight=u8 > 0), torch.float16),
    ],
)
def test_result_types(call, dtype):
    assert call(torch.ones(3, dtype=torch.uint8), torch.ones(3).half()).dtype == dtype


def test_results_are_contiguous_and_own_no_more_than_they_need():
    x = torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert ops.var(x, 2, keepdim=True).stride() == x.var(2, keepdim=True).stride()
    assert ops.mse(x, x).untyped_storage().nbytes() == 4


def test_complex_inputs_go_through_aten():
    a, b = torch.randn(2, 3, 4, dtype=torch.complex64)
    torch.testing.assert_close(ops.dot(a, b), torch.linalg.vecdot(a, b))
    torch.testing.assert_close(ops.distance(a, b), norm(a - b, dim=-1))
    torch.testing.assert_close(ops.var_mean(a, 0), torch.var_mean(a, 0))


def test_losses_warn_only_when_both_inputs_grow():
    with pytest.warns(UserWarning, match=r"mylib::mse: the target size \[4\] .* \[4, 1\]"):
        ops.mse(torch.ones(4, 1), torch.ones(4))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ops.mae(torch.ones(4, 3), torch.ones(3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda x: ops.dot(x, x.T),
            RuntimeError,
            r"mylib::dot: other has shape \[3, 2\].* \[2, 3\]",
        ),
        (lambda x: ops.mean(x, weight=x.T), RuntimeError, "mylib::mean: weight has shape"),
        (lambda x: ops.sum(x, 2), IndexError, "mylib::sum: dim 2 is out of range"),
        (lambda x: ops.var(x, [1, -1]), RuntimeError, "mylib::var: dimension 1 appears"),
        (lambda x: ops.sum(x, dtype=torch.int64), RuntimeError, "mylib::sum: dtype .* Long"),
        (lambda x: ops.mean(x.int(), dtype=torch.int64), RuntimeError, "dtype must be a floating"),
        (lambda x: ops.cosine_similarity(x, x, 1, -1), RuntimeError, "eps .* -1"),
        (lambda x: ops.vector_norm(x, 2j), RuntimeError, "ord must be a real number"),
        (lambda x: ops.sum(x.to(torch.float8_e5m2)), NotImplementedError, "Float8_e5m2"),
        (lambda x: ops.mse(x, x.to_sparse()), NotImplementedError, "other has layout Sparse"),
        (lambda x: ops.dot(x, x.to("meta")), RuntimeError, "other is on meta"),
        (lambda x: ops.amax(x[:0]), RuntimeError, "mylib::amax: cannot reduce an empty"),
        (lambda x: te.sum(x, False), TypeError, "mylib::sum: .* bool False"),
    ],
)
def test_bad_arguments_raise(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2, 3))


@pytest.mark.parametrize(
    ("inputs", "call"),
    [
        ("torch.rand(1, 4000, 100), torch.rand(4000, 1, 100)", "ops.cosine_similarity(a, b, 2)"),
        (
            "torch.ones(5000, 5000).T, torch.ones(5000, 10000, dtype=torch.int16)[:, ::2]",
            "ops.mse(a, b)",
        ),
        ("torch.ones(6000, 5000), None", "ops.var(a, 0)"),
        ("torch.ones(10_000_000, 3), None", "ops.vector_norm(a, 3, 1)"),
    ],
)
def test_peak_memory_is_the_result_and_little_more(inputs, call):
    assert_little_extra_memory(inputs, call)
