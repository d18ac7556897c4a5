"""cdist, pdist and narrow matrix products under the override."""

import random
from math import inf, nan

import pytest
import torch
from differential import assert_same_program
from support import random_view, takes
from torch.testing import assert_close

import torch_ext

MODES = ["use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"]


@pytest.mark.parametrize("mode", MODES)
def test_named_cdist_is_ours_at_any_size(mode):
    x = torch.rand(2, 300, 70) + 1000
    with torch_ext.override("cdist"), takes("cdist"):
        assert torch.equal(torch.cdist(x, x[0], compute_mode=mode), torch_ext.cdist(x, x[0]))


@pytest.mark.parametrize("mode", MODES)
def test_wide_transposed_rows_have_the_distances_of_dense_ones(mode):
    x, y = torch.randn(2, 9000, 30).mT, torch.randn(9000, 7).T
    for other in (x, y, y.contiguous()):
        with torch_ext.override("cdist"), takes("cdist"):
            got = torch.cdist(x, other, compute_mode=mode)
        assert torch.equal(got, torch_ext.cdist(x.contiguous(), other.contiguous()))


@pytest.mark.parametrize("p", [2, 1, 0, inf, 3])
@pytest.mark.parametrize(("rows", "width"), [(2, 3), (37, 20), (700, 9), (30, 5000)])
def test_pdist_is_the_upper_triangle_of_cdist(isa, backend, p, rows, width):
    x = torch.randn(rows, width)
    with torch_ext.override("pdist"), takes("pdist"):
        got = torch.pdist(x, p)
    assert torch.equal(got, torch_ext.cdist(x, x, p)[tuple(torch.triu_indices(rows, rows, 1))])


@pytest.mark.parametrize("p", [0, inf])
@pytest.mark.parametrize("odd", [nan, inf])
def test_a_count_or_maximum_over_odd_values_is_stocks(p, odd):
    x = torch.rand(70, 3)
    x[5, 1] = odd
    expected = torch.cdist(x, x, p), torch.pdist(x, p)
    with torch_ext.override("all"), takes():
        got = torch.cdist(x, x, p), torch.pdist(x, p)
    assert_close(got, expected, rtol=0, atol=0, equal_nan=True)


def test_a_narrow_product_rounds_once_with_the_same_bits_everywhere():
    rng = random.Random(0)
    for _ in range(60):
        width = rng.choice([1, 7, 8, 9, 100, 1027, 8192])
        a = random_view(rng, [rng.randint(1, 4), width], torch.randn)
        b = torch.randn(rng.choice([1, 5, 100]), width + 2)[:, 1:-1].T
        with torch_ext.override("mm"), takes("mm"):
            expected = a @ b
            torch_ext.set_isa(rng.choice(torch_ext.available_isas()))
            torch.set_num_threads(rng.randint(1, 4))
            assert torch.equal(a @ b, expected)
        assert_close(expected, (a.double() @ b.double()).float(), rtol=2**-23, atol=1e-10)


@pytest.mark.parametrize(
    "other",
    [torch.rand(9, 6).T, torch.rand(9, 5).T, torch.rand(0, 6).T, torch.rand(9, 6).double().T],
)
def test_a_product_is_the_same_program(other):
    arguments = torch.rand(2, 6, requires_grad=True), other.requires_grad_()
    assert_same_program(torch.mm, arguments, {}, "mm")
