"""Matrix products under the override: a few rows, tiny matrices and the half types."""

import random
from fractions import Fraction
from math import inf, nan
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from differential import Formula, assert_same_program
from oracles import FLOATS
from support import (
    assert_identical,
    assert_little_extra_memory,
    random_view,
    run_code,
    takes,
    vendor_for_mkl,
)
from torch.testing import assert_close

import torch_ext
from torch_ext._override import TAKEN, tally

NAMES = "mm,addmm,mv,bmm,baddbmm"
HALVES = [torch.bfloat16, torch.float16]
FLAGS = Path("/proc/cpuinfo").read_text().split()
HAS_BFLOAT16 = torch.ops.mkldnn._is_mkldnn_bf16_supported() and (
    "avx512_bf16" in FLAGS or "avx512f" not in FLAGS
)


@pytest.fixture
def without_hardware():
    """So that large products of a half type are ours on any CPU."""
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None):
        yield


def test_a_narrow_product_rounds_once_with_the_same_bits_everywhere():
    rng = random.Random(0)
    for _ in range(60):
        width = rng.choice([1, 7, 8, 9, 100, 1027, 8192, 20_001])
        a = random_view(rng, [rng.choice([1, 2, 3, 4, 7, 16]), width], torch.randn)
        b = torch.randn(rng.choice([1, 5, 100]), width + 2)[:, 1:-1].T
        b = rng.choice([b, b, b.contiguous()])
        if width < 9:
            a = a[:8]
        with torch_ext.override("mm"), takes("mm"):
            expected = a @ b
            torch_ext.set_isa(rng.choice(torch_ext.available_isas()))
            torch.set_num_threads(rng.randint(1, 4))
            assert torch.equal(a @ b, expected)
        assert_close(expected, (a.double() @ b.double()).float(), rtol=2**-23, atol=1e-10)


def random_sides(rng, dtype):
    few, tiny = rng.randint(1, 16), [rng.randint(1, 8) for _ in range(2)]
    kinds = [
        (few, rng.choice([9, 40, 700]), rng.choice([3, 17, 300])),
        (rng.randint(1, 600), *tiny),
    ]
    kinds += [(rng.randint(1, 5), *tiny)]
    if dtype in HALVES:
        kinds += [[rng.randint(17, 150) for _ in range(3)]]
    sides = rng.choice(kinds)
    return rng.choice([sides, sides[::-1]])


@pytest.mark.parametrize("dtype", FLOATS)
def test_random_products_and_their_gradients_are_the_same_program(without_hardware, backend, dtype):
    rng = random.Random(f"{dtype}{backend}")
    for _ in range(60):
        rows, depth, columns = random_sides(rng, dtype)
        name = rng.choice(NAMES.split(","))
        batch = [rng.choice([1, 3, 20])] if "bmm" in name else []
        shapes = [[*batch, rows, depth], [depth] if name == "mv" else [*batch, depth, columns]]
        keywords = {}
        if "add" in name:
            shapes.insert(0, rng.choice([[], [columns], [rows, 1], [*batch, rows, columns]]))
            keywords = rng.choice([{}, {}, {"beta": 0}, {"beta": -2, "alpha": 0.3}])
        inputs = [random_view(rng, s, lambda s: torch.randn(s).to(dtype)) for s in shapes]
        inputs = [x.requires_grad_() for x in inputs]
        formula = Formula(value_terms=1, gradient_terms=1)
        _, calls = assert_same_program(
            getattr(torch, name), inputs, keywords, NAMES, formula=formula
        )
        assert calls[name, TAKEN] > 0


def errors_of(a, b):
    """Ours and stock's, as root mean squares."""
    exact, stock = a.double() @ b.double(), a @ b
    with torch_ext.override(NAMES), takes("bmm" if a.dim() == 3 else "mm"):
        ours = a @ b
    return [(y - exact).square().mean().sqrt() for y in (ours, stock)]


@pytest.mark.parametrize("dtype", [torch.float32, *HALVES])
@pytest.mark.parametrize(
    "shapes",
    [
        [(9000, 4), (4, 4)],
        [(3, 3), (3, 9000)],
        [(3000, 4, 4), (3000, 4, 4)],
        [(5000, 8), (8, 8)],
        [(3, 3000), (3000, 500)],
        [(4, 100_000), (100_000, 8)],
    ],
)
def test_errors_are_no_greater_than_stocks(dtype, shapes):
    for draw in torch.randn, torch.rand:
        ours, stock = errors_of(*(draw(shape).to(dtype) for shape in shapes))
        assert ours <= 1.1 * stock


@pytest.mark.parametrize("dtype", HALVES)
def test_a_large_half_product_rounds_once(without_hardware, isa, dtype):
    a, b, bias = (torch.rand(shape).to(dtype) for shape in [(30, 3000), (70, 3000), (70,)])
    with torch_ext.override(NAMES), takes("addmm"):
        got = F.linear(a, b, bias)
    exact = F.linear(a.double(), b.double(), bias.double())
    assert_close(got.double(), exact, rtol=torch.finfo(dtype).eps / 2 + 2**-20, atol=0)


@pytest.mark.parametrize("lies_in_rows", [False, True])
def test_a_long_float64_sum_keeps_its_digits(lies_in_rows):
    a, b = torch.rand(1, 20_000, dtype=torch.float64), torch.rand(20_000, 8, dtype=torch.float64)
    with torch_ext.override("mm"), takes("mm"):
        got = a @ (b if lies_in_rows else b.T.contiguous().T)
    terms = zip(a[0].tolist(), b[:, 0].tolist(), strict=True)
    assert got[0, 0].item() == pytest.approx(
        float(sum(Fraction(x) * Fraction(y) for x, y in terms)), rel=2**-50, abs=0
    )


SIDES = [(500, 3, 3), (3, 3, 500), (2, 100, 37), (37, 100, 2), (20, 30, 40)]


@pytest.mark.parametrize("sides", SIDES)
@pytest.mark.parametrize("f", [torch.addmm, torch.baddbmm, torch.Tensor.addmm_])
def test_a_beta_of_0_ignores_a_nan_in_the_bias(without_hardware, f, sides):
    batch, (rows, depth, columns) = [2] * (f is torch.baddbmm), sides
    a, b = torch.rand(*batch, rows, depth).half(), torch.rand(*batch, depth, columns).half()
    bias = torch.full([*batch, rows, columns], nan).half()
    with torch_ext.override(NAMES):
        want = a @ b
        with takes(f.__name__.removesuffix("_")):
            assert_identical(f(bias, a, b, beta=0), want)


@pytest.mark.parametrize("sides", SIDES)
@pytest.mark.parametrize("odd", [nan, inf])
def test_an_odd_value_reaches_only_its_row_and_column(without_hardware, isa, odd, sides):
    rows, depth, columns = sides
    a, b = torch.rand(rows, depth).bfloat16() + 1, torch.rand(depth, columns).bfloat16() + 1
    a[1, 0] = b[-1, 1] = b[0, 1] = odd
    reached = (torch.arange(rows) == 1)[:, None] | (torch.arange(columns) == 1)
    for right in b, b.T.contiguous().T:
        with torch_ext.override("mm"), takes("mm"):
            got = a @ right
        assert torch.equal(got.isnan() if odd is nan else got.isposinf(), reached)


@pytest.mark.parametrize(
    "call",
    [
        lambda a, b: a @ b[:5],
        lambda a, b: a @ b[:, :0],
        lambda a, b: a[:, :0] @ b[:0],
        lambda a, b: a @ b.double(),
        lambda a, b: torch.mm(a[0], b),
        lambda a, b: torch.mv(a, b),
        lambda a, b: torch.mv(a, b[:, 0].double()),
        lambda a, b: torch.bmm(a[None], b.expand(2, -1, -1)),
        lambda a, b: torch.addmm(b[0, :4], a, b),
        lambda a, b: torch.addmm(b[0].double(), a, b),
        lambda a, b: torch.addmm(b[0].expand(1, 2, -1), a, b),
        lambda a, b: torch.addmm(b[0], a, b, alpha=1j),
        lambda a, b: torch.addmm(b[0], a * inf, b, alpha=0).isnan(),
        lambda a, b: torch.addmm(b[0] * nan, a, b, beta=1e-60).isnan(),
        lambda a, b: torch.addmv(a[:1, :1], a, b[:, 0]),
        lambda a, b: torch.baddbmm(b, a[None], b[None]),
        lambda a, b: b[0].clone().addmm_(a, b),
        lambda a, b: b[:1].clone().expand(2, -1).addmm_(a, b),
        lambda a, b: torch.mm(a, b, out=a.new_zeros(3)),
        lambda a, b: torch.mm(a, b, out=a.new_zeros(2, 9).double()),
        lambda a, b: torch.mm(x := a.clone(), b[:, :6], out=x),
    ],
)
def test_a_bad_or_odd_call_is_stocks(call):
    a, b = torch.rand(2, 6), torch.rand(6, 9)
    _, calls = assert_same_program(call, (a, b), {}, NAMES, judge_values=False)
    assert not any(outcome == TAKEN for _, outcome in calls)


def test_the_bias_may_be_the_out():
    a, b, c = torch.rand(300, 3), torch.rand(3, 3), torch.rand(300, 3)
    want, column = torch.addmm(c, a, b, beta=2), torch.empty(300)
    with torch_ext.override(NAMES), takes("addmm", "mv"):
        torch.addmm(c, a, b, beta=2, out=c)
        torch.mv(a, b[0], out=column)
    assert_close((c, column), (want, a @ b[0]))


def test_large_float32_products_stay_stocks():
    a = torch.rand(17, 17)
    with torch_ext.override(NAMES), takes():
        a @ a, a.double() @ a.double(), a[None] @ a[None]


@pytest.mark.parametrize(
    ("is_intel", "threads", "taken"),
    [
        (False, 2, {(1, 600), (3, 600), (3, 15_000), (8, 15_000)}),
        (False, 1, {(3, 15_000), (8, 15_000)}),
        (True, 2, {(3, 15_000)}),
    ],
)
def test_by_default_float32_rows_are_taken_where_stock_idles_or_waits(
    tmp_path, is_intel, threads, taken
):
    if "avx2" not in torch_ext.available_isas() or not torch.backends.mkl.is_available():
        pytest.skip("the rule is about MKL and AVX2")
    code = f"""
        import torch, torch_ext
        from torch_ext._override import TAKEN, tally
        torch.set_num_threads({threads})
        torch_ext.enable()
        for rows, columns in (1, 600), (3, 600), (8, 600), (3, 15_000), (8, 15_000):
            a, b, before = torch.ones(rows, 600), torch.ones(columns, 600), tally()
            assert (a @ b.T == 600).all()
            assert (tally() - before)["mm", TAKEN] == ((rows, columns) in {taken}), (rows, columns)
    """
    run_code(code, TORCH_EXT_ISA="avx2", LD_PRELOAD=vendor_for_mkl(tmp_path, is_intel))


def test_large_half_products_stay_stocks_where_it_has_hardware():
    a = torch.rand(64, 64).bfloat16()
    with torch_ext.override("mm"), takes() if HAS_BFLOAT16 else takes("mm"):
        a @ a


@pytest.mark.parametrize("precision", ["high", "medium"])
def test_a_lower_precision_of_float32_never_reaches_other_types(without_hardware, precision):
    a, b = torch.randn(40, 300).half(), torch.randn(300, 50).half()
    with torch_ext.override("mm"), takes("mm"):
        want = a @ b
        torch.set_float32_matmul_precision(precision)
        try:
            assert_identical(a @ b, want)
        finally:
            torch.set_float32_matmul_precision("highest")


def test_a_float32_product_is_stocks_where_it_may_use_bfloat16():
    a, b, before = torch.randn(3, 300), torch.randn(300, 50), tally()
    settings = torch.backends.mkldnn.matmul
    usual, settings.fp32_precision = settings.fp32_precision, "bf16"
    try:
        with torch_ext.override("mm"):
            a @ b
    finally:
        settings.fp32_precision = usual
    outcome = "a lower precision is allowed" if HAS_BFLOAT16 else TAKEN
    assert tally() - before == {("mm", outcome): 1}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_autocast_and_torchscript_reach_them():
    layer, x = torch.nn.Linear(64, 100), torch.randn(2, 1, 64)
    for run in layer, torch.jit.script(layer):
        with torch_ext.override(NAMES), takes("addmm"):
            got = run(x)
        assert_close(got, layer(x))
    with torch.autocast("cpu"):
        with torch_ext.override(NAMES), takes("addmm"):
            got = layer(x)
        assert_close(got, layer(x))


@pytest.mark.parametrize("call", ["b[:, :64].T @ a", "a.T @ b[:, :2]", "a @ a[:3].T"])
def test_no_operand_is_widened_whole(call):
    inputs = "torch.ones(3000, 4000).half(), torch.ones(3000, 64).half()"
    ready = "setattr(torch.backends.mkldnn, 'enabled', False), torch_ext.enable('mm')"
    assert_little_extra_memory(f"({ready}, ({inputs}))[-1]", call)
