"""What a release offered must keep working. Add to the fixtures; never change or remove one."""

import pytest
import torch
import torch.nn.functional as F
from support import ROOT

FIXTURES = ROOT / "tests/fixtures"


def saved_model_in_stock_terms(x):
    y = x.flip(-1) * 0.5 + x.flip(-2) - x.flip([0, 1]) * 0.25
    parts = [
        x.sum(1), y.mean(1), y.norm(3, 1), y.amin(1), y.amax(1), y.amax(1) - y.amin(1),
        y.var(1), y.std(1, correction=0), y.var(1) * y.mean(1), y.std(1) * y.mean(1),
        (x * y).sum(1), (x - y).square().sum(1), (x - y).abs().sum(1), (x - y).square().mean(1),
        ((x - y).abs() * x).sum(1) / x.sum(1), F.cosine_similarity(x, y),
    ]  # fmt: skip
    return torch.stack(parts)


def test_the_schemas_are_the_released_ones():
    schemas = {str(s) for s in torch._C._jit_get_all_schemas() if s.name.startswith("mylib::")}
    assert schemas == set((FIXTURES / "schemas.txt").read_text().splitlines())


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_saved_models_still_load_and_run():
    x = torch.rand(3, 4)
    for model in (
        torch.jit.load(FIXTURES / "model.pt"),
        torch.export.load(FIXTURES / "model.pt2").module(),
    ):
        torch.testing.assert_close(model(x), saved_model_in_stock_terms(x))
