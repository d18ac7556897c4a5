"""Elementwise functions under the override: their accuracy, special values, layouts and forms."""

import random
from functools import partial
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from differential import Formula, assert_same_program
from oracles import FLOATS
from support import (
    ROOT,
    assert_identical,
    python,
    random_shape,
    random_view,
    run_code,
    takes,
    vendor_for_mkl,
)
from torch.testing import assert_close

import torch_ext
from torch_ext._override import TAKEN

aten = torch.ops.aten
OF_TORCH = "sqrt exp expm1 log log2 log10 log1p sin cos atan tanh erf"
OF_ONE = {
    **{name: getattr(torch, name) for name in OF_TORCH.split()},
    **{name: getattr(F, name) for name in ("gelu", "mish", "softplus", "elu", "logsigmoid")},
    "trunc": torch.trunc,
    "gelu by tanh": partial(F.gelu, approximate="tanh"),
    "softplus with beta": partial(F.softplus, beta=-0.75, threshold=2),
    "elu as selu": F.selu,
    "elu as celu": partial(F.celu, alpha=0.5),
    **{f"pow to {y}": partial(torch.pow, exponent=y) for y in (2.375, -1.25, 0.5, 4, -5, 33, -40)},
    **{f"pow of {x}": partial(torch.pow, x) for x in (2, 0.75, -2, 0)},
}
OF_TWO = {name: getattr(torch, name) for name in ("pow", "xlogy", "atan2", "hypot", "logaddexp")}
GRADIENTS = {
    "gelu_backward": aten.gelu_backward,
    "gelu_backward by tanh": partial(aten.gelu_backward, approximate="tanh"),
    "mish_backward": aten.mish_backward,
}
ALL = OF_ONE | OF_TWO | GRADIENTS
EDGES = [0.0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e4, -1e4, inf, -inf, nan]


def takeover_of(name):
    return name.split()[0]


def assert_same_values(ours, stock):
    """With the same infinities, NaNs and signs of zero."""
    assert_close(ours, stock, equal_nan=True)
    zeros = (ours == 0) & (stock == 0)
    assert torch.equal(ours[zeros].signbit(), stock[zeros].signbit())


def any_bits(count, dtype):
    """Half of any size, and half of the sizes at which functions bend."""
    bits = torch.randint(256, [count * dtype.itemsize], dtype=torch.uint8).view(dtype)
    return torch.cat([bits, (torch.randn(count) * 2 ** (8 * torch.rand(count) - 3)).to(dtype)])


def test_each_is_within_two_roundings_in_both_precisions():
    run_code(
        """
        from function_errors import FUNCTIONS, worst_in_float32, worst_in_float64
        for name, function in FUNCTIONS.items():
            errors = worst_in_float32(function, 8191), worst_in_float64(function, 150)
            assert 0.25 < errors[0][0] < 2 and 0.25 < errors[1][0] < 2, (name, errors)
        """,
        cwd=ROOT / "benchmarks",
    )


def test_the_coefficients_are_those_that_the_script_fits():
    code = "import fit_polynomials; print(fit_polynomials.header_text(), end='')"
    header = ROOT / "csrc/mylib/map/kernels/fits.h"
    assert python("-c", code, cwd=ROOT / "scripts").stdout == header.read_text()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ALL)
def test_special_values_are_stocks(isa, name, dtype):
    edges = torch.tensor(EDGES, dtype=dtype)
    inputs = [edges] if name in OF_ONE else torch.cartesian_prod(edges, edges).T.contiguous()
    # oneDNN makes a NaN of gelu(inf), and half types round between stock's steps.
    stock = ALL[name](*(x.double() for x in inputs)).to(dtype)
    if name == "pow to 0.5" and dtype == torch.float16:
        stock = ALL[name](*inputs)
    with torch_ext.override("all"):
        ours = ALL[name](*inputs)
    assert_same_values(ours, stock) if name not in GRADIENTS else assert_close(
        ours, stock, equal_nan=True
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", ALL)
def test_bits_depend_on_no_instruction_set_thread_count_or_neighbour(name, dtype):
    inputs = [any_bits(3001, dtype) for _ in range(1 if name in OF_ONE else 2)]
    order = torch.randperm(len(inputs[0]))
    shuffled, results = [x[order] for x in inputs], []
    for threads, isa in enumerate(torch_ext.available_isas(), 1):
        torch_ext.set_isa(isa)
        torch.set_num_threads(threads)
        with torch_ext.override(takeover_of(name)), takes(takeover_of(name)):
            results += [ALL[name](*inputs)[order], ALL[name](*shuffled)]
    for each in results[1:]:
        assert_identical(each, results[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_results_that_fit_are_exact(isa, dtype):
    whole = partial(torch.arange, dtype=dtype)
    pairs = [(b, n) for b in range(-40, 41) for n in range(25) if abs(b) ** n < 2**24]
    bases, exponents = torch.tensor(pairs, dtype=dtype).T
    of_two, of_ten = (
        torch.tensor(x, dtype=dtype)
        for x in ([2.0**n for n in range(-149, 128)], [10**n for n in range(11)])
    )
    with torch_ext.override("all"):
        assert (bases**exponents).tolist() == [b**n for b, n in pairs]
        assert (whole(-60, 60) ** 4).tolist() == [b**4 for b in range(-60, 60)]
        assert (whole(100).square() ** 1.5).tolist() == [b**3 for b in range(100)]
        assert_identical([2 ** whole(-149, 128), 10 ** whole(11)], [of_two, of_ten])
        assert_identical([of_two.log2(), of_ten.log10()], [whole(-149, 128), whole(11)])
        assert_identical(torch.complex(3 * whole(999), -4 * whole(999)).abs(), 5 * whole(999))


def test_bounded_functions_keep_their_bounds(isa):
    x = torch.linspace(-30, 30, 300_001)
    with torch_ext.override("all"):
        assert [f(x).abs().max() for f in (torch.tanh, torch.erf, torch.sin, torch.cos)] == [1] * 4


@pytest.mark.parametrize("name", ALL)
def test_any_layouts_and_dtypes_are_the_same_program(name):
    rng, taken = random.Random(name), 0
    for _ in range(70 if name in GRADIENTS else 30):
        shape, dtype = random_shape(rng, 6000), rng.choice(FLOATS)

        def draw(dtype=dtype, shape=shape):
            dtype = rng.choice([dtype] * 8 + [torch.float, torch.int16, torch.bool, torch.cfloat])
            shape = [rng.choice([n] * 5 + [1]) for n in shape][rng.choice([0] * 6 + [1, 9]) :]
            return random_view(rng, shape, lambda s: (torch.randn(s) * 2).to(dtype))

        inputs = [draw() for _ in range(1 if name in OF_ONE else 2)]
        if name == "gelu_backward":  # For two shapes, oneDNN corrupts the heap in torch 2.9.
            inputs = torch.broadcast_tensors(*inputs)
        formula = Formula(
            value_terms=1 if name in GRADIENTS or name == "logaddexp" else None, roundings=2
        )
        # Beside a narrower dtype, an input is rounded where the judge's is not.
        judged = len({x.dtype for x in inputs}) == 1
        stock, calls = assert_same_program(
            ALL[name], inputs, {}, takeover_of(name), judged, formula
        )
        if calls[takeover_of(name), TAKEN]:
            taken += 1
            with torch_ext.override("all"):
                ours = ALL[name](*inputs)
            near = 32 * torch.finfo(ours.dtype).eps
            assert_close(ours, stock.values[0], rtol=2 * near, atol=near, equal_nan=True)
    assert taken >= 8


@pytest.mark.parametrize("dtype", [torch.cfloat, torch.cdouble])
def test_complex_abs_in_any_layout_and_of_any_size(isa, dtype):
    rng = random.Random(0)
    for _ in range(40):
        z = random_view(rng, random_shape(rng), partial(torch.randn, dtype=dtype))
        z = rng.choice([z, z, z.conj()])
        formula = Formula(exact=lambda z: z.cdouble().abs())
        assert_same_program(torch.abs, [z], {}, "abs", formula=formula)
    parts = torch.cat([any_bits(500, dtype.to_real()), torch.tensor(EDGES)])
    z = torch.view_as_complex(torch.cartesian_prod(parts[::5], parts))
    stock, info = z.abs(), torch.finfo(dtype)
    with torch_ext.override("abs"), takes("abs"):
        ours = z.abs()
    assert_close(ours, stock, rtol=1.5 * info.eps, atol=info.tiny * info.eps, equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.cfloat, torch.cdouble])
def test_the_gradient_of_a_complex_inf_norm_finds_its_element(dtype):
    z = torch.randn(20_000, 8, dtype=dtype, requires_grad=True)

    def gradient():
        return torch.autograd.grad(torch.linalg.vector_norm(z[:, ::2], inf, 1).sum(), z)

    stock = gradient()
    with torch_ext.override("abs"):
        assert_close(gradient(), stock, equal_nan=True)


LOSSES = [F.binary_cross_entropy, F.binary_cross_entropy_with_logits]


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_in_any_layout_is_the_same_program(loss):
    rng, taken = random.Random(0), 0
    for _ in range(80):
        shape, dtype = random_shape(rng, 6000), rng.choice(FLOATS)
        draw = partial(random_view, rng, make=lambda s, d=dtype: (torch.rand(s) * 0.9 + 0.05).to(d))
        keywords = {"reduction": rng.choice(["none", "mean", "sum"])}
        for key in ["weight", "pos_weight"][: 1 + LOSSES.index(loss)]:
            keywords[key] = rng.choice([None, None, draw(shape), draw(shape[-1:]), draw([2])])
        inputs = [draw(shape).requires_grad_(), draw(shape)]
        formula = Formula(value_terms=0, gradient_terms=1)
        _, calls = assert_same_program(loss, inputs, keywords, "all", formula=formula)
        taken += calls[loss.__name__, TAKEN]
    assert taken >= 40


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_losses_at_the_ends_are_stocks(isa, dtype):
    targets = torch.tensor([0, 0.25, 1], dtype=dtype)
    probabilities = torch.tensor([0, -0.0, 1e-44, 1e-30, 0.5, 1 - 2**-24, 1], dtype=dtype)
    for loss, values in zip(LOSSES, [probabilities, torch.tensor(EDGES, dtype=dtype)], strict=True):

        def run(loss=loss, values=values):
            x, target = torch.cartesian_prod(values, targets).T.contiguous()
            losses = loss(x.requires_grad_(), target, reduction="none")
            return losses, torch.autograd.grad(losses.sum(), x)

        stock = run()
        with torch_ext.override("all"):
            assert_close(run(), stock, equal_nan=True)


@pytest.mark.parametrize("bad", [-1e-30, 1 + 2**-23, nan, inf])
@pytest.mark.parametrize("side", [0, 1])
def test_a_probability_out_of_range_raises_stocks_error(bad, side):
    inputs = torch.rand(2, 50_000)
    inputs[side, -3] = bad
    stock, _ = assert_same_program(F.binary_cross_entropy, [*inputs], {}, "all")
    assert "between 0 and 1" in stock.error[1]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.long().exp_(),
        lambda x: torch.exp(x, out=x.double()),
        lambda x: torch.exp(x, out=x.new_zeros(2, *x.shape)),
        lambda x: torch.exp(x[1:], out=x[:-1]),
        lambda x: x[:1].expand(5, -1).tanh_(),
        lambda x: x[:1].pow_(x),
        lambda x: x.long() ** -1,
        lambda x: x.long() ** x.long(),
        lambda x: x**1j,
        lambda x: x**1e39,
        lambda x: x ** torch.tensor(1e39, dtype=torch.double),
        lambda x: 1e-50**x,
        lambda x: x.half() ** 1e5,
        lambda x: F.gelu(x, approximate="other"),
        lambda x: F.gelu(x.long()),
        lambda x: F.softplus(x, 0),
        lambda x: F.celu(x - 3, -2.0),
        lambda x: x.long().hypot(x.long()),
        lambda x: x.logaddexp(x[:, :2]),
        lambda x: aten.binary_cross_entropy(x / 9, x[0] / 9),
        lambda x: aten.binary_cross_entropy(x / 9, x / 9, out=x.clone()),
        lambda x: aten.binary_cross_entropy_with_logits(x, x[0]),
        lambda x: F.binary_cross_entropy_with_logits(x, x.long()),
    ],
)
def test_odd_calls_are_the_same_program(call):
    x = torch.randint(1, 5, (300, 3)).float()
    stock, _ = assert_same_program(lambda x: call(x.clone()), [x], {}, "all", judge_values=False)
    if not stock.error:
        with torch_ext.override("all"):
            assert_close(call(x.clone()), stock.values[0], equal_nan=True)


def test_torchscript_and_backward_passes_are_taken_by_default(backend):
    @torch.jit.script
    def step(x):
        return F.gelu(x, approximate="tanh").log1p().softmax(1)

    x = torch.randn(50_000, 6, requires_grad=True)

    def run():
        y = step(x)
        return y, torch.autograd.grad(y, x, x.detach())

    with torch.jit.optimized_execution(False):
        stock = run()
        with (
            torch_ext.override(),
            takes("gelu", "log1p", "softmax", "softmax_backward", "gelu_backward"),
        ):
            ours = run()
    assert_close(ours, stock)


def test_a_dense_exp_stays_stocks_where_mkl_runs_its_code_for_intel(tmp_path):
    code = """
        import torch, torch_ext
        x = torch.rand(500_000)
        assert set(torch_ext.compare(lambda: (x.exp(), x.expm1())).taken) == {"expm1"}
    """
    run_code(code, LD_PRELOAD=vendor_for_mkl(tmp_path, is_intel=True))
