import math

import torch

import torch_ext


def test_it_reports_the_difference_and_the_operators():
    x = torch.full((2**22,), 0.7)
    found = torch_ext.compare(
        lambda x, p: {"norm": x.norm(p), "other": [x[:9].cfloat().var(), "text"]}, x, p=2
    )
    assert found.max_difference == abs(x.norm().item() - x[0].item() * 2**11) > 0
    assert (found.taken, found.declined) == ({"vector_norm": 1}, {"var (unsupported dtype)": 1})
    assert "vector_norm x1" in repr(found)
    assert "<td>vector_norm x1</td>" in found._repr_html_()
    assert not torch_ext.is_enabled()


def test_randomness_writes_and_nans_are_no_difference():
    found = torch_ext.compare(
        lambda x: x.add_(torch.rand(3)).flip(0), torch.tensor([1, math.nan, math.inf])
    )
    assert found.max_difference == 0


def test_stock_is_stock_while_the_override_is_on():
    with torch_ext.override():
        assert torch_ext.compare(torch_ext.is_enabled).max_difference == 1
        assert torch_ext.is_enabled()


def test_a_function_that_returns_nothing():
    assert "no numbers returned" in repr(torch_ext.compare(lambda: None))
