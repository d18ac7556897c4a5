"""Comparisons, arithmetic, conversions, choices and sorts have stock's very bits."""

import random
from functools import partial
from math import inf, nan

import pytest
import torch
from differential import assert_same_program
from oracles import FLOATS
from support import random_shape, random_view, run_measured, takes
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

import torch_ext
from torch_ext._override import TAKEN, tally

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.bool]
ODD = [torch.cfloat, torch.uint16]
NUMBERS = [0, 1, -1, 2.5, 0.1, 300, 2**40 + 1, 1e39, True, inf, nan, 1j]


def values(shape, dtype):
    x = torch.randn(shape, dtype=torch.float64).mul(3).round().div(2)
    if dtype.is_floating_point:
        x += (torch.rand(shape) < 0.3) * torch.randn(shape)
        x = x.masked_fill(x > 3.5, nan).masked_fill(x < -3.5, -inf)
    return (x if dtype.is_floating_point else x.long()).to(dtype)


class Operands:
    """Tensors that broadcast, but now and then do not, in any layouts and with any dtypes."""

    def __init__(self, rng, dtypes):
        self.rng, self.shape, self.dtype = rng, random_shape(rng, 60_000), rng.choice(dtypes)

    def tensor(self, dtype=None, whole=False):
        rng, shape = self.rng, self.shape
        if not whole:
            shape = [rng.choice([n] * 30 + [1] * 8 + [2]) for n in shape]
            shape = shape[rng.choice([0, 0, 0, 1, len(shape)]) :]
        if dtype is None:
            dtype = rng.choice(FLOATS + INTEGERS + ODD) if rng.random() < 0.15 else self.dtype
        return random_view(rng, shape, partial(values, dtype=dtype), broadcast=not whole)

    def tensor_or_number(self):
        return self.rng.choice(NUMBERS) if self.rng.random() < 0.4 else self.tensor()


def in_place(name):
    def call(x, *others):
        target = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype)
        return getattr(target.copy_(x), name)(*others)

    return call


def assert_same_bits(name, function, draw):
    """For 80 draws of arguments."""
    rng, taken = random.Random(name), 0
    for _ in range(80):
        arguments = draw(rng)
        stock, calls = assert_same_program(function, arguments, {}, name, judge_values=False)
        if calls[name, TAKEN]:
            taken += 1
            with torch_ext.override(name):
                ours = tree_leaves(function(*arguments))
            assert_close(ours, stock.values, rtol=0, atol=0, equal_nan=True)
    assert taken >= 20


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons(isa, name):
    def draw(rng):
        operands = Operands(rng, FLOATS + INTEGERS)
        return operands.tensor(), operands.tensor_or_number()

    assert_same_bits(name, getattr(torch, name), draw)


@pytest.mark.parametrize(
    "call", ["add", "sub", "mul", "div", "minimum", "maximum", "add_", "sub_", "mul_", "div_"]
)
def test_arithmetic(isa, call):
    def draw(rng):
        operands = Operands(rng, FLOATS)
        return operands.tensor(whole=call.endswith("_")), operands.tensor()

    function = in_place(call) if call.endswith("_") else getattr(torch, call)
    assert_same_bits(call.removesuffix("_"), function, draw)


@pytest.mark.parametrize(
    "call", ["add", "sub", "mul", "div", "minimum", "maximum", "mul_", "lt", "lt_"]
)
def test_mixed_dtypes_and_integers(isa, call):
    def draw(rng):
        operands = Operands(rng, FLOATS + INTEGERS)
        pair = [
            operands.tensor(whole=True),
            operands.tensor(rng.choice([None, *FLOATS, *INTEGERS])),
        ]
        if rng.random() < 0.2 and "m" not in call[2:]:
            return pair[0], rng.choice(NUMBERS)
        return pair if call.endswith("_") else rng.sample(pair, 2)

    function = in_place(call) if call.endswith("_") else getattr(torch, call)
    assert_same_bits(call.removesuffix("_"), function, draw)


@pytest.mark.parametrize("name", ["bitwise_and", "bitwise_or", "bitwise_xor"])
def test_bits(isa, name):
    def draw(rng):
        operands = Operands(rng, INTEGERS)
        return operands.tensor(), operands.tensor()

    assert_same_bits(name, getattr(torch, name), draw)


def test_a_mask_times_a_float_makes_no_converted_copy():
    run_measured("""
        import torch, torch_ext
        x, mask = torch.ones(20_000_000), torch.ones(20_000_000, dtype=torch.bool)
        torch_ext.enable("kernels")
        mask[:500_000] * x[:500_000]
        before = status("VmRSS")
        mask * x
        assert status("VmHWM") - before < 1.1 * x.nbytes
    """)


DIVISIONS = {
    "remainder": torch.remainder,
    "fmod": torch.fmod,
    "floor_divide": torch.floor_divide,
    "div": partial(torch.div, rounding_mode="floor"),
}


@pytest.mark.parametrize("name", DIVISIONS)
def test_divisions(isa, name):
    def draw(rng):
        operands = Operands(rng, FLOATS + INTEGERS)
        return operands.tensor(), rng.choice([operands.tensor(), *NUMBERS[:-3], -7, 256])

    assert_same_bits(name, DIVISIONS[name], draw)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_floats_of_any_size_divide_as_in_python(isa, dtype):
    bits = torch.randint(256, (2, 3000 * dtype.itemsize), dtype=torch.uint8).view(dtype)
    edges = torch.tensor([0, -0.0, 0.1, -0.1, 1, -1, 3, 1e6, inf, -inf, nan], dtype=dtype)
    a, b = torch.cat([torch.cartesian_prod(edges, edges).T, bits], 1)
    for name, f in DIVISIONS.items():
        # Stock's vectors give NaN where the quotient overflows. Its scalar loop does not.
        stock = f(torch.stack([a, a], 1)[:, 0], b)
        with torch_ext.override(name), takes(name):
            ours = f(a, b)
        assert_close(ours, stock, rtol=0, atol=0, equal_nan=True)
        assert torch.equal(ours.signbit()[stock == 0], stock.signbit()[stock == 0])


def test_integers_of_any_size_divide_as_in_python(isa):
    edges = [
        sign * (2**n + d)
        for n in (0, 3, 13, 31, 38, 50, 51, 52, 62)
        for d in (-1, 0, 1)
        for sign in (1, -1)
    ]
    for divisor in filter(None, [*edges, -(2**63)]):
        for dividends in ([n for n in edges if abs(n) < 2**51], [*edges, 2**63 - 1]):
            with torch_ext.override("all"), takes("floor_divide", "remainder"):
                x = torch.tensor(dividends)
                got = [*zip((x // divisor).tolist(), (x % divisor).tolist(), strict=True)]
            assert got == [divmod(n, divisor) for n in dividends]
    with torch_ext.override("all"):
        least = torch.tensor([-(2**63)] * 2)
        assert ((least // -1).tolist(), (least % -1).tolist()) == ([-(2**63)] * 2, [0, 0])


@pytest.mark.parametrize("name", ["floor_divide_", "remainder_", "fmod_"])
def test_an_integer_division_by_zero_raises_stocks_error(name):
    x, divisors = torch.randint(1, 99, (2, 50_000), dtype=torch.uint8)
    divisors[-9] = 0
    for divisor in (0, 256, divisors):
        stock, _ = assert_same_program(in_place(name), [x, divisor], {}, "all")
        assert stock.error == (RuntimeError, "ZeroDivisionError")


def test_cross(isa):
    def draw(rng):
        operands = Operands(rng, FLOATS + INTEGERS[:-1])
        dim = rng.randrange(len(operands.shape))
        operands.shape[dim] = 3
        return operands.tensor(whole=True), operands.tensor(), dim

    assert_same_bits("cross", lambda a, b, dim: torch.linalg.cross(a, b, dim=dim), draw)


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("target", INTEGERS)
def test_floats_become_stocks_integers_even_out_of_range(isa, source, target):
    sizes = torch.randn(5000, dtype=torch.float64) * 2 ** (70 * torch.rand(5000))
    x = torch.cat([sizes, torch.tensor([inf, -inf, nan, -0.5, 255.5, 256, -1, 2**31, 2**63])]).to(
        source
    )
    stock = x.to(target), x[::3].to(target)
    with torch_ext.override("copy_"), takes("copy_"):
        ours = x.to(target), x[::3].to(target)
    assert_close(ours, stock, rtol=0, atol=0)


def test_where(isa):
    def draw(rng):
        operands = Operands(rng, FLOATS + INTEGERS)
        return operands.tensor(torch.bool), operands.tensor_or_number(), operands.tensor_or_number()

    assert_same_bits("where", torch.where, draw)


def test_masked_fill(isa):
    def draw(rng):
        operands = Operands(rng, FLOATS + INTEGERS)
        mask, number = operands.tensor(torch.bool), rng.choice(NUMBERS)
        mask = mask & (torch.rand(mask.shape) < 0.01) if rng.random() < 0.5 else mask
        return operands.tensor(whole=True), mask, rng.choice([number, torch.tensor(number)])

    assert_same_bits("masked_fill", in_place("masked_fill_"), draw)


@pytest.mark.parametrize("dtype", [torch.bool, torch.complex64])
def test_masked_fill_of_another_dtype_is_no_bad_argument(dtype):
    x, mask = torch.ones(20_000, dtype=dtype), torch.rand(20_000) > 0.5
    before = tally()
    with torch_ext.override():
        x.masked_fill_(mask, 0)
    assert tally() - before == {("masked_fill", "unsupported dtype"): 1}


def test_sort(isa):
    def draw(rng):
        x = Operands(rng, FLOATS + INTEGERS).tensor()
        return x, rng.randrange(-x.dim(), x.dim() + 1), rng.random() < 0.5

    assert_same_bits(
        "sort", lambda x, dim, down: x.sort(stable=True, dim=dim, descending=down), draw
    )


def test_a_long_sort_is_stocks_and_takes_no_more_memory():
    x = values([3, 100_000], torch.float32)
    with torch_ext.override("sort"):
        ours = x.sort(stable=True)
    assert_close(ours, x.sort(stable=True), rtol=0, atol=0, equal_nan=True)
    run_measured("""
        import torch, torch_ext
        x = torch.rand(4_000_000)
        torch_ext.enable("kernels")
        x[:50_000].sort()
        torch_ext.disable()
        x.sort()
        stocks = status("VmHWM")
        torch_ext.enable("kernels")
        x.sort()
        assert status("VmHWM") - stocks < 2 * 2**20
    """)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.add_(x[0]),
        lambda x: x[:1].expand(5, -1).mul_(x[:5] + 1),
        lambda x: x[:1].expand(5, -1).masked_fill_(x[:5] > 0, 1),
        lambda x: x[:1].sub_(x + 0),
        lambda x: x.add(x[0], alpha=3),
        lambda x: x.add(x[0], alpha=True),
        lambda x: x.long().add(x[0].long(), alpha=1.0),
        lambda x: x.long().mul_(x),
        lambda x: x.sub(x > 0),
        lambda x: x & (x > 0),
        lambda x: torch.add(x, x > 0, out=x.new_zeros(0).double()),
        lambda x: torch.where(x > 0, x, x[0], out=x.new_zeros(2, *x.shape)),
        lambda x: (x > 0) % (x[0] > 0),
        lambda x: torch.linalg.cross(x, x.double()),
        lambda x: x.masked_fill_((x > 0).byte(), 1),
        lambda x: x.masked_fill_(x > 0, x[0]),
        lambda x: torch.where((x > 0).byte(), x, 0),
        lambda x: x.requires_grad_() / (x[0] + 2),
    ],
)
def test_odd_calls_are_the_same_program(call):
    assert_same_program(lambda x: call(x.clone()), [torch.rand(20_000, 3)], {}, None)
