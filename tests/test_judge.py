"""The judge of the override's results rejects each kind of wrong answer."""

from math import inf, nan

import pytest
import torch
from differential import Formula, assert_same_program
from judge import assert_no_less_accurate

import torch_ext

THIRD = 1 / 3
# The dtype, a wrong result, stock's, and the truth.
WRONG = {
    "a lost NaN": (torch.float32, [1], [nan], [nan]),
    "a lost infinity": (torch.float32, [3e38], [inf], [inf]),
    "an infinity for a NaN": (torch.float32, [inf], [nan], [nan]),
    "a NaN for an infinity": (torch.float32, [nan], [inf], [inf]),
    "the other infinity": (torch.float32, [-inf], [inf], [inf]),
    "a new NaN": (torch.float32, [nan], [1], [1]),
    "a new infinity": (torch.float32, [inf], [1], [1]),
    "any number where stock overflows": (torch.float32, [5], [inf], [1e30]),
    "any number where stock has a NaN": (torch.float32, [0], [nan], [0.5]),
    "a number beyond the range": (torch.float16, [6e4], [inf], [1e6]),
    "float32 for float64": (torch.float64, [torch.tensor(THIRD).item()], [THIRD], [THIRD]),
    "a small float64": (torch.float64, [2e-10], [1e-10], [1e-10]),
    "three roundings": (torch.float32, [1 + 3 * 2**-23], [1], [1]),
    "three roundings of a half type": (torch.bfloat16, [1 + 3 * 2**-7], [1], [1]),
    "a small entry beside a large one": (torch.float32, [1e4, 1.001], [1e4, 1], [1e4, 1]),
    "further than stock": (torch.float32, [0.98], [1.01], [1]),
    "a large integer": (torch.int64, [2**60 + 1], [2**60], [2**60]),
    "a bool": (torch.bool, [True], [False], [False]),
    "an imaginary part": (torch.cfloat, [1 + 1.00001j], [1 + 1j], [1 + 1j]),
}
RIGHT = {
    "stock's own": (torch.float32, [nan, inf, 0], [nan, inf, 0], [1, 1e30, 1e-30]),
    "the truth where stock has none": (torch.float32, [1, 1e30], [nan, inf], [1, 1e30]),
    "an overflow that is true": (torch.float16, [inf], [nan], [1e6]),
    "nearer than stock": (torch.float32, [0.995], [1.01], [1]),
    "one rounding": (torch.float32, [1 + 2**-23], [1], [1]),
    "another order of float64 sums": (torch.float64, [1 + 2**-48], [1], [1]),
}


def judge(dtype, ours, stock, truth):
    wide = torch.float64 if dtype.is_floating_point else dtype
    results = (torch.tensor(x, dtype=dtype) for x in (ours, stock))
    assert_no_less_accurate(*results, torch.tensor(truth, dtype=wide), 1)


@pytest.mark.parametrize("case", WRONG)
def test_it_rejects(case):
    with pytest.raises(AssertionError):
        judge(*WRONG[case])


@pytest.mark.parametrize("case", RIGHT)
def test_it_accepts(case):
    judge(*RIGHT[case])


def choose(index, of_value=None):
    """Judges a top 2 that under the override gives `index`, and the values at `of_value`."""
    x = torch.tensor([[5.0, 1, 5, 5, 4]], requires_grad=True)

    def top_two(x):
        own = torch_ext.is_enabled()
        places = torch.tensor([(of_value or index) if own else [0, 2]])
        return x.gather(1, places), torch.tensor([index if own else [0, 2]])

    assert_same_program(top_two, [x], {}, "memory", formula=Formula(chooses=[1]))


def test_an_index_may_name_any_of_equal_elements():
    choose([3, 0])


@pytest.mark.parametrize("index", [[0, 1], [0, 0], [0, 5], [0, -2]], ids=str)
def test_an_index_must_name_an_element_with_its_value_and_only_once(index):
    with pytest.raises(AssertionError):
        choose(index, of_value=[0, 2])


def test_the_chosen_values_must_be_stocks():
    with pytest.raises(AssertionError):
        choose([0, 4])


def test_a_gradient_must_go_to_an_element_with_the_chosen_value():
    def greatest(x):
        wrong = x[1] - x[1].detach() + x[0].detach()
        return wrong if torch_ext.is_enabled() else x[0] + 0

    x = torch.tensor([5.0, 1, 5], requires_grad=True)
    with pytest.raises(AssertionError, match=r"tensor\(\[1\., 0\.\]\)"):
        assert_same_program(greatest, [x], {}, "memory", formula=Formula(chooses=[0]))
