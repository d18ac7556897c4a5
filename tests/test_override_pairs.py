"""cdist and pdist under the override."""

from math import inf, nan

import pytest
import torch
from support import takes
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
