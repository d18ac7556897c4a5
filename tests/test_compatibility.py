"""What a release offered must keep working. Add to the fixtures; never change or remove one."""

import pytest
import torch
import torch.nn.functional as F
from support import ROOT, schemas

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


@pytest.mark.parametrize("release", ["", "0.2.0"])
def test_the_released_schemas_stay(release):
    assert schemas() >= set((FIXTURES / release / "schemas.txt").read_text().splitlines())


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_models_saved_by_the_first_release_still_load_and_run():
    x = torch.rand(3, 4)
    for model in (
        torch.jit.load(FIXTURES / "model.pt"),
        torch.export.load(FIXTURES / "model.pt2").module(),
    ):
        torch.testing.assert_close(model(x), saved_model_in_stock_terms(x))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("release", ["0.2.0"])
def test_models_saved_by_later_releases_still_load_and_run(release):
    """The expected results are those of stock's formulas."""
    folder = FIXTURES / release
    scripted = torch.jit.load(folder / "model.pt")
    for model in (lambda x: scripted(*x), torch.export.load(folder / "model.pt2").module()):
        inputs, expected = torch.load(folder / "case.pt")
        torch.testing.assert_close(model(inputs), expected)
