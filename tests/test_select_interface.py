"""What topk and quantile take and refuse, their special cases, and their memory."""

from math import inf, nan

import numpy as np
import pytest
import torch
from differential import assert_same_program
from support import bits, ops, run_measured, takes
from torch.testing import assert_close

import torch_ext
from torch_ext import quantile, topk

X = torch.arange(12.0).view(3, 4)


def assert_same(got, want):
    assert_close(got, torch.as_tensor(want, dtype=got.dtype), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: topk(x, 5), RuntimeError, "k is 5, but must be from 0 to 4"),
        (lambda x: topk(x, -1, 0), RuntimeError, "k is -1, but must be from 0 to 3"),
        (lambda x: topk(x[:, :0], 1), RuntimeError, "k is 1, but must be from 0 to 0"),
        (lambda x: topk(x, 1, 2), IndexError, "dim 2 is out of range"),
        (lambda x: topk(x, 1, True), TypeError, "the bool True"),
        (lambda x: topk(x.cfloat(), 1), RuntimeError, "ComplexFloat, whose values have no order"),
        (lambda x: quantile(x, [0.5, 1.5]), RuntimeError, "from 0 to 1, got 1.5"),
        (lambda x: quantile(x, -0.25), RuntimeError, "from 0 to 1, got -0.25"),
        (lambda x: quantile(x, nan), RuntimeError, "from 0 to 1, got nan"),
        (lambda x: quantile(x, 0.5, interpolation="cubic"), RuntimeError, "nearest, got 'cubic'"),
        (
            lambda x: quantile(x[:, :0], 0.5, 1),
            RuntimeError,
            r"dimension 1, which is empty.*\[3, 0\]",
        ),
        (lambda x: quantile(x[:0], 0.5), RuntimeError, "dimension 0, which is empty"),
        (lambda x: quantile(x, 0.5, [1, -1]), RuntimeError, "multiple times"),
        (lambda x: quantile(x, 0.5, dtype=torch.int64), RuntimeError, "floating type.*got Long"),
        (lambda x: quantile(x, 0.5, dtype=torch.cfloat), RuntimeError, "real, got ComplexFloat"),
        (lambda x: quantile(x, torch.rand(2, 2)), RuntimeError, r"0 or 1 dimensions.*\[2, 2\]"),
        (lambda x: quantile(x, torch.rand(2, requires_grad=True)), RuntimeError, "derivative by q"),
        (lambda x: quantile(x.to(torch.float8_e5m2), 0.5), NotImplementedError, "Float8_e5m2"),
    ],
)
def test_an_error_names_the_value(call, error, message, device):
    with pytest.raises(error, match=f"mylib::(topk|quantile): .*{message}"):
        call(X.to(device))


def test_q_is_a_number_a_sequence_or_a_tensor():
    for q in (0.5, np.float32(0.5), np.array(0.5), torch.tensor(0.5)):
        assert_same(quantile(X, q, 1), [1.5, 5.5, 9.5])
    for q in ([1, 0.5], (1, 0.5), np.array([1, 0.5]), torch.tensor([1, 0.5]).half()):
        assert_same(quantile(X, q, 1, True), [[[3], [7], [11]], [[1.5], [5.5], [9.5]]])
    assert quantile(X, [], 0).shape == (0, 4)


def test_a_scalar_is_a_row_of_one():
    x = torch.tensor([3.0, 5.0], requires_grad=True)
    for select in (lambda y: topk(y, 1).values, lambda y: quantile(y, 0.3)):
        assert_same(select(x[1]), 5)
        assert_same(torch.autograd.grad(select(x[1]), x)[0], [0, 1])
        assert_same(torch.vmap(select)(x), x)


def test_the_wrappers_compile_without_a_break():
    def both(x):
        return topk(x, 2).indices, quantile(x, 0.5, 1), quantile(x, [0.25, 1])

    assert_close(torch.compile(both, fullgraph=True, backend="aot_eager")(X), both(X))


@pytest.mark.parametrize("device", ["CPU", "CUDA"])
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([1, inf], [1, inf, inf, inf]),
        ([-inf, 1], [-inf, -inf, -inf, 1]),
        ([inf, inf], [inf] * 4),
        ([-inf, inf], [-inf, nan, nan, inf]),
        ([-1.5e308, 1.5e308], [-1.5e308, -0.75e308, 0.75e308, 1.5e308]),
        ([0.1, 0.1], [0.1] * 4),
        ([1, nan], [nan] * 4),
        ([nan, nan], [nan] * 4),
    ],
)
def test_interpolation_at_the_ends_of_the_range(row, expected, device):
    kernel = torch.library.get_kernel(ops.quantile.default, device)
    x, keys = torch.tensor(row, dtype=torch.float64), torch.DispatchKeySet(torch.DispatchKey.CPU)
    assert_same(kernel.call_boxed(keys, x, [0, 0.25, 0.75, 1]), expected)
    ignoring = kernel.call_boxed(keys, x, [0, 1], ignore_nan=True)
    assert_same(ignoring, [row[0], row[0] if x[1].isnan() else row[1]])


def test_without_an_index_minus_zero_is_below_zero():
    x = torch.tensor([0.0, -0.0, 0.0, -0.0])
    assert quantile(x, [0, 0.4, 0.7, 1], interpolation="lower").signbit().tolist() == [1, 1, 0, 0]
    assert topk(x, 2, largest=False).values.signbit().tolist() == [0, 1]


@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "midpoint", "nearest"])
@pytest.mark.parametrize("shape", [(40, 9), (3, 200), (2, 20_000)])
@pytest.mark.parametrize("count", [3, 1100])
def test_gradients_of_quantiles_are_torchs(interpolation, shape, count):
    x, q = (
        torch.randn(shape).double().add(torch.rand(shape).double() / 1e9),
        torch.rand(count).double(),
    )
    x = x.masked_fill(x > 1, nan).requires_grad_()
    ours = quantile(x, q, 1, interpolation=interpolation, ignore_nan=True)
    stock, weights = x.nanquantile(q, 1, interpolation=interpolation), torch.rand_like(ours)
    assert_close(*((y, torch.autograd.grad(y, x, weights)) for y in (ours, stock)))


def test_topk_keeps_its_indices_and_not_its_input():
    x = torch.tensor([1.0, 3, 3, 2], requires_grad=True)
    y = x * 1
    best = topk(y, 1).values
    y.zero_()
    assert_same(torch.autograd.grad(best, x)[0], [0, 1, 0, 0])


def test_a_row_of_more_than_2_to_the_24_is_taken_where_stock_has_no_limit():
    x = torch.arange(2**24 + 5, dtype=torch.int32).flip(0)
    assert_same(quantile(x, [0.125, 1], dtype=torch.float64), [(2**24 + 4) / 8, 2**24 + 4])
    if torch.__version__ < "2.14":
        with torch_ext.override("all"), pytest.raises(RuntimeError, match="too large"):
            x[0].float().expand(len(x)).quantile(0.5)
    else:
        with torch_ext.override("quantile"), takes("quantile"):
            assert (x - 2**23).float().quantile(0.125) == (2**24 + 4) / 8 - 2**23


@pytest.mark.parametrize("interpolation", ["lower", "higher", "nearest"])
def test_the_override_picks_the_element_that_this_release_of_torch_picks(interpolation):
    def percentiles():
        x = torch.arange(201.0)
        return [x.quantile(q / 400, interpolation=interpolation).item() for q in range(401)]

    want = percentiles()
    with torch_ext.override(), takes("quantile"):
        assert percentiles() == want


@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "midpoint", "nearest"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_override_finds_a_quantile_where_stock_does(interpolation, dtype):
    """0.7 * 10 is 7 in float32, but less for the same q in float64."""
    x = torch.tensor([[-inf, *range(9), inf], [*range(11)], [*range(9), inf, inf]], dtype=dtype)
    q = torch.linspace(0, 1, 21, dtype=dtype)

    def each():
        return [x.quantile(one, 1, interpolation=interpolation) for one in (q, *q.tolist())]

    want = each()
    with torch_ext.override(), takes("quantile"):
        got = each()
    assert_close(got, want, equal_nan=True, check_stride=True)


def test_the_median_of_an_expanded_row_is_its_element():
    x = torch.tensor([[3.0], [nan]]).expand(2, 2**40 + 1)
    with torch_ext.override(), takes("median"):
        values, indices = x.median(1)
    assert_same(values, [3, nan])
    assert indices.tolist() == [2**39, 0]


def test_a_program_that_differentiates_a_quantile_is_left_alone():
    for needs_gradient in range(2):
        args = [torch.rand(n, requires_grad=i == needs_gradient) for i, n in enumerate([50, 3])]
        _, calls = assert_same_program(torch.quantile, args, {}, "all")
        assert calls["quantile", "gradient is recorded"] == 1


@pytest.mark.parametrize("share", [1e-5, 0.5])
def test_nonzero_of_more_than_it_keeps_marks_for(backend, share):
    x = torch.rand(3, 1_700_001) < share
    with torch_ext.override(), takes("nonzero"):
        got = x.nonzero()
    assert torch.equal(got, x.nonzero())


def test_every_backend_gives_the_same_indices_among_ties(backend):
    x = torch.randint(3, (400_000,)).float()
    order = x.argsort(stable=True)
    with torch_ext.override(), takes("kthvalue", "topk"):
        assert x.kthvalue(250_001).indices == order[250_000]
        got = x.topk(3000, largest=False)
    np.testing.assert_array_equal(bits(got.indices), bits(order[:3000]))


@pytest.mark.parametrize(
    ("make", "call", "most"),
    [
        ("torch.randn(n)", "x.median()", 0.1),
        ("torch.randn(n).relu_()", "x.kthvalue(n // 2)", 0.1),
        ("torch.randn(n).sort().values", "x.quantile(torch.tensor([0.25, 0.5, 0.75]))", 0.1),
        ("torch.randn(n // 4, 4)", "x.median(0)", 0.1),
        ("torch.randn(n)", "x.topk(1000)", 0.02),
        ("torch.randn(n)", "x.quantile(torch.linspace(0, 1, 101))", 1.05),
        ("torch.randint(256, (4 * n,), dtype=torch.uint8)", "quantile(x, torch.rand(99))", 0.02),
        ("torch.zeros(4 * n, dtype=torch.bool)", "x.nonzero()", 0.02),
    ],
)
def test_scratch_is_a_small_share_of_a_long_row(make, call, most):
    run_measured(f"""
        import torch, torch_ext
        from torch_ext import quantile
        torch.set_num_threads(2)
        n = 2**24
        x = {make}
        torch_ext.enable("kernels")
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
        before, code = status("VmRSS"), status("RssFile")
        {call}
        extra = status("VmHWM") - before - (status("RssFile") - code)
        assert extra < {most} * x.nbytes + 2**20, extra / x.nbytes
    """)
