"""Float64 results and gradients near both ends of the range, against decimal arithmetic."""

import decimal
from decimal import Decimal
from math import inf

import numpy as np
import pytest
import torch
from support import ops

LENGTH = 40
# From subnormal numbers to those whose sum overflows.
EXPONENTS = [-1060, -1030, -1000, -560, -480, -300, 0, 445, 510, 560, 1000, 1022]
exact = np.vectorize(Decimal, otypes=[object])


@pytest.fixture(autouse=True)
def wide_decimals():
    with decimal.localcontext(decimal.Context(prec=60, traps=[])):
        yield


# Each of these gives the values for one row, and the gradient of their product with `given`.
def norm(x, given, p):
    if p == inf:
        return max(abs(x)), given * np.sign(x) * (abs(x) == max(abs(x)))
    p = Decimal(p)
    value = sum(abs(x) ** p) ** (1 / p)
    return value, given * np.sign(x) * (abs(x) / value) ** (p - 1)


def normalize(x, given, p, eps):
    size, slope = norm(x, 1, p)
    if size < eps:
        return x / Decimal(eps), given / Decimal(eps)
    return x / size, (given - slope * sum(given * x) / size) / size


def mean(x, given):
    return sum(x) / len(x), np.full(len(x), given / len(x))


def variance(x, given):
    centred = x - sum(x) / len(x)
    return sum(centred**2) / (len(x) - 1), given * 2 * centred / (len(x) - 1)


def deviation(x, given):
    value, slope = variance(x, given)
    return value.sqrt(), slope / 2 / value.sqrt()


def cosine(x, given, eps):
    """Of the first half against the second."""
    halves = np.split(x, 2)
    norms = [norm(half, 1, 2) for half in halves]
    clamped = [max(size, Decimal(eps)) for size, _ in norms]
    value = sum(halves[0] * halves[1]) / clamped[0] / clamped[1]
    slopes = [(halves[1 - k] / clamped[1 - k] - value * norms[k][1]) / clamped[k] for k in (0, 1)]
    return value, given * np.concatenate(slopes)


CASES = {
    "var": (lambda x: ops.var(x, -1), variance),
    "std": (lambda x: ops.std(x, -1), deviation),
    "mean of std_mean": (lambda x: ops.std_mean(x, -1)[1], mean),
}
for eps in (0, 1e-8):
    CASES[f"cosine, eps {eps}"] = (
        lambda x, eps=eps: ops.cosine_similarity(*x.chunk(2, -1), -1, eps),
        lambda x, given, eps=eps: cosine(x, given, eps),
    )
for p in (-2, -0.99, 0.1, 0.5, 0.99, 1, 2, 3, inf):
    CASES[f"norm {p}"] = (
        lambda x, p=p: ops.vector_norm(x, p, -1),
        lambda x, given, p=p: norm(x, given, p),
    )
    for eps in (0, 1e-12):
        CASES[f"normalize {p}, eps {eps}"] = (
            lambda x, p=p, eps=eps: ops.normalize(x, p, -1, eps),
            lambda x, given, p=p, eps=eps: normalize(x, given, p, eps),
        )


def assert_near(got, want, what):
    """Relative to the largest entry, and to within a few subnormal steps."""
    want = torch.tensor(np.asarray(want).astype(float))
    scale = want.abs().max().item()
    if scale == inf:
        assert not got.isfinite().all(), what
    else:
        torch.testing.assert_close(got, want, rtol=0, atol=scale * 1e-12 + 2e-322, msg=what.format)


@pytest.mark.parametrize("name", CASES)
def test_nothing_on_the_way_overflows_or_underflows(name):
    ours, reference = CASES[name]
    signs = torch.randn(len(EXPONENTS), LENGTH).add(1).sign()
    scales = torch.tensor([[2.0**e] for e in EXPONENTS], dtype=torch.float64)
    rows = (torch.rand(signs.shape, dtype=torch.float64) + 1) * signs * scales
    given = torch.rand_like(ours(rows)) + 0.5
    expected = [
        reference(exact(row.numpy()), exact(g.numpy())[()])
        for row, g in zip(rows, given, strict=True)
    ]
    # Rows of every size lie side by side, for the kernels along them and across them.
    for x in (rows.clone(), rows.T.contiguous().T):
        result = ours(x.requires_grad_())
        fused, formula = (
            torch.autograd.grad(result, x, given, retain_graph=True, create_graph=create_graph)[0]
            for create_graph in (False, True)
        )
        for i, (value, gradient) in enumerate(expected):
            where = f"2^{EXPONENTS[i]}: {{}}"
            assert_near(result[i], value, "value at " + where)
            assert_near(fused[i], gradient, "fused gradient at " + where)
            assert_near(formula[i], gradient, "gradient by formula at " + where)


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_a_long_deviation_far_from_zero(exponent, isa):
    """Long enough to take its shift from a sample."""
    steps = torch.arange(300_000, dtype=torch.float64) % 2
    spacing = max(2.0 ** (exponent - 51), 2.0**-1073)
    spread, mean = ops.std_mean(2.0**exponent + steps * spacing, correction=0)
    assert (spread.item(), mean.item()) == (spacing / 2, 2.0**exponent + spacing / 2)


def test_a_negative_order_below_eps_beside_a_large_element():
    x = torch.tensor([1e-300, 1e10], dtype=torch.float64)
    assert ops.normalize(x, -2, 0).tolist() == pytest.approx([1e-288, 1e22], rel=1e-14, abs=0)


def test_a_cosine_of_a_subnormal_and_a_normal_vector():
    x = torch.tensor([3e-320, 4e-320, 1.0, 2.0], dtype=torch.float64, requires_grad=True)
    for eps, half in ((1e-8, slice(0, 2)), (0, slice(2, 4))):
        (got,) = torch.autograd.grad(ops.cosine_similarity(*x.chunk(2), 0, eps), x)
        assert_near(got[half], cosine(exact(x.detach().numpy()), 1, eps)[1][half], "{}")
