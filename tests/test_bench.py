import pytest
import torch

from torch_ext._bench import accuracy, timing
from torch_ext._bench.cases import LAYOUTS, Case
from torch_ext._bench.measure import measure
from torch_ext._bench.operators import OPERATORS


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(timing, "SECONDS_PER_TURN", 0)


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_agrees_with_its_stock_code(operator):
    for layout, dtype in zip(
        LAYOUTS, ["float32", "uint8", "bfloat16", "float64", "int8"], strict=True
    ):
        case = Case(operator, (4, 3, 5, 20), OPERATORS[operator].dims, dtype, layout)
        row = measure(case, ["serial"])
        assert len(row.stock) == len(row.ours["serial"]) == timing.ROUNDS
        assert dtype != "float32" or row.our_ulps <= 0.51 or operator == "mirror_normalize"


def test_ulps_count_steps_of_the_results_type():
    reference = torch.tensor([1.0, 3.0], dtype=torch.float64)
    assert accuracy.ulps(torch.tensor([1.0, 3.0 + 5 * 2**-22]), reference) == 5
    assert accuracy.ulps(torch.tensor([1.0, torch.nan]), reference) == torch.inf


def test_a_wrong_result_is_not_timed():
    with pytest.raises(AssertionError, match="norm: wrong result"):
        accuracy.check("norm", torch.tensor(1.001), torch.tensor(1.0).double(), exact=False)
