"""Short rows, narrow columns, reductions of one element, and expanded dimensions."""

import math

import pytest
import torch
from oracles import FLOATS, with_weight
from support import ops
from table import ORACLES
from test_reduce_accuracy import assert_rounded_once, values

import torch_ext

ORDERS = [1, 2, 3, 0.3, 2.5, -1.7, math.inf, -math.inf]


def inputs_of(name, make):
    return with_weight(name, [make() for _ in range(ORACLES[name].inputs)])


@pytest.mark.parametrize("name", ORACLES)
def test_short_rows_dense_cut_from_wider_ones_and_against_one_row(isa, name):
    for i, length in enumerate([1, 2, 3, 4, 5, 9, 17, 32, 33, 40, 41, 64, 65]):
        dtype = [*FLOATS, torch.uint8][i % 5]
        for kind in {dtype, torch.float32}:
            wide = inputs_of(name, lambda: values((53, length + 2), kind))  # noqa: B023
            cut = [x[:, 1:-1] for x in wide]
            assert_rounded_once(name, [1], cut)
            assert_rounded_once(name, [1], [cut[0].contiguous(), *(x[:1] for x in cut[1:])])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8], ids=str)
@pytest.mark.parametrize("name", ["sum", "amax", "var", "dot", "norm 3"])
def test_narrow_columns_in_many_planes_and_results_in_another_order(isa, name, dtype):
    for shape in [(40, 70, 3), (9, 300, 4), (90, 14, 14), (5, 67, 17), (3, 33, 130)]:
        tensors = inputs_of(name, lambda: values(shape, dtype))  # noqa: B023
        assert_rounded_once(name, [1], tensors)
        assert_rounded_once(name, [1], [x[..., 1:] for x in tensors])
        assert_rounded_once(name, [0], [x.mT for x in tensors])


@pytest.mark.parametrize("dtype", FLOATS[1:], ids=str)
@pytest.mark.parametrize("dim", [0, 1])
def test_a_result_that_a_kernel_stores_has_the_bits_of_one_that_it_does_not(isa, dim, dtype):
    a, b = torch.randn(2, 100, 7).to(dtype).movedim(2, dim + 1).contiguous()
    a.select(1 - dim, 90).zero_()
    calls = [ops.sum, ops.mean, ops.var, ops.std, lambda x, d: ops.vector_norm(x, 2, d)]
    for call in calls:
        # Three results are too few for a vector.
        apart = torch.cat([call(part, dim) for part in a.split(3, 1 - dim)])
        assert torch.equal(call(a, dim), apart)
    apart = [
        ops.cosine_similarity(*pair, dim)
        for pair in zip(a.split(3, 1 - dim), b.split(3, 1 - dim), strict=True)
    ]
    assert torch.equal(ops.cosine_similarity(a, b, dim), torch.cat(apart))


def test_the_variance_of_a_short_row_far_from_zero_or_not_finite(isa):
    x = torch.randn(200, 5) + 1e6
    assert_rounded_once("var", [1], [x])
    assert_rounded_once("var", [1, 2], [(torch.randn(40, 5, 7) * 0.1 + 1e4)[:, :4, :3]])
    x[0, 0], x[1, 3], x[2] = math.inf, -math.inf, 7.1
    variance, mean = ops.var_mean(x, 1)
    assert variance[:2].isnan().all()
    assert (variance[2], mean[:3].tolist()) == (0, [math.inf, -math.inf, x[2, 0]])


@pytest.mark.parametrize("name", ["sum", "dot", "norm 2", "mse", "cosine"])
def test_bfloat16_zeros_among_rows_that_underflow_overflow_or_are_nan(isa, name):
    for length in (3, 100):
        tensors = inputs_of(name, lambda: values((40, length), torch.bfloat16))  # noqa: B023
        for x in tensors:
            x[1], x[2], x[3], x[4, 1] = 0, x[2] * 1e-25, x[3].sign() * 1e38, math.nan
        assert_rounded_once(name, [1], tensors)
        assert_rounded_once(name, [0], [x.T.contiguous() for x in tensors])


def test_a_bfloat16_dot_tells_factors_of_zero_from_products_that_underflow(isa):
    a, b = torch.full((2, 5, 1024), 2.0**-75, dtype=torch.bfloat16)
    a[0], b[1], a[2, ::2], b[2, 1::2] = 0, 0, 0, 0
    a[3, 0], b[3] = math.inf, 0
    want = torch.tensor([0, 0, 0, math.nan, 2.0**-140])
    for x, y in (a, b), (b, a):
        got = ops.dot(x, y, 1, dtype=torch.float32)
        torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int16], ids=str)
def test_every_norm_of_one_element_is_its_size(isa, dtype):
    x = values((70, 1, 31), dtype)
    for view in (x, x.permute(2, 1, 0), x[:, :, ::2]):
        for order in ORDERS:
            got = ops.vector_norm(view, order, 1)
            assert torch.equal(got, view[:, 0].abs().to(got.dtype))
            assert torch.equal(ops.vector_norm(view, order, 1, True), got[:, None])
        assert torch.equal(ops.vector_norm(view, 0, 1) != 0, view[:, 0] != 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int16], ids=str)
def test_so_is_that_of_each_of_very_many(dtype):
    x = values((200_022, 1), dtype)
    for view in (x, x[::2], x[: 12 * 8192]):
        got = ops.vector_norm(view, 3, 1)
        assert torch.equal(got, view[:, 0].to(got.dtype).abs())


@pytest.mark.parametrize("name", ORACLES)
def test_expanded_dimensions_kept_and_reduced(name):
    for dtype in (torch.float32, torch.bfloat16):
        tensors = inputs_of(name, lambda: values((1, 21, 1, 6), dtype).expand(5, 21, 11, 6))  # noqa: B023
        for dims in [[0], [1], [3]] + ([] if ORACLES[name].one_dim else [[0, 3], [0, 1, 2]]):
            assert_rounded_once(name, dims, tensors)


def test_an_expanded_dimension_is_read_once():
    """To read these over and over would take days."""
    repeats = 3 * 10**14 + 1
    x = torch.tensor([3, -4, 1, 3]).expand(repeats, 4)
    assert ops.sum(x).item() == 3 * repeats
    assert ops.sum(x, 0).tolist() == [3 * repeats, -4 * repeats, repeats, 3 * repeats]
    assert (ops.amin(x).item(), ops.argmin(x).item(), ops.argmin(x.T).item()) == (-4, 1, repeats)
    assert ops.vector_norm(torch.full((1,), 255, dtype=torch.uint8).expand(2**60)) == 255 * 2**30
    x = x[:1].double().expand(repeats, 4)
    assert ops.var(x, correction=0).item() == pytest.approx(8.1875, rel=1e-13)
    assert ops.vector_norm(x).item() == pytest.approx(math.sqrt(35 * repeats), rel=1e-13)
    assert ops.mean(torch.ones(10**7).expand(10**7, -1), 1).eq(1).all()


def test_a_root_has_the_same_bits_on_every_instruction_set_and_any_order_has_one():
    x = torch.rand(50, 9, dtype=torch.float64) * 1e100
    seen = set()
    for isa in torch_ext.available_isas():
        torch_ext.set_isa(isa)
        seen.add(torch.stack([ops.vector_norm(x, order, 1) for order in ORDERS]).numpy().tobytes())
    assert len(seen) == 1
    rows = torch.tensor([[2.0, 0], [2, 3], [0, 0]], dtype=torch.float64)
    assert ops.vector_norm(rows, 5e-324, 1)[1:].tolist() == [math.inf, 0]
    assert ops.vector_norm(rows, 1e300, 1).tolist() == [2, 3, 0]
