"""Statistics and checks of large tables."""

import torch

from . import Work


def robust_scaling() -> Work:
    table = torch.randn(80_000, 40)

    def work() -> torch.Tensor:
        low, high = table.quantile(torch.tensor([0.25, 0.75]), 0)
        return ((table - table.median(0).values) / (high - low))[-1]

    return work


def calibration() -> Work:
    """What a quantiser notes about activations."""
    shapes = [(12, 64, 128, 128), (12, 128, 64, 64), (12, 256, 32, 32)]
    activations = [torch.randn(shape).relu() for shape in shapes]

    def observe(x: torch.Tensor) -> torch.Tensor:
        low, high = map(float, x.aminmax())
        zeros = x.histc(1024, low, high)[0] / x.numel()
        return torch.stack([zeros, x.abs().amax((0, 2, 3)).mean()])

    return lambda: torch.stack([observe(x) for x in activations])


def regression_test() -> Work:
    expected = torch.randn(3000, 3000)
    actual = expected.nextafter(torch.zeros(()))

    def work() -> torch.Tensor:
        assert actual.isfinite().all()
        assert actual.allclose(expected)
        torch.testing.assert_close(actual, expected)
        return (actual - expected).abs().max()

    return work


def token_scores() -> Work:
    logits = torch.randn(256, 50_257)
    return lambda: logits.topk(20).values - logits.logsumexp(1, keepdim=True)


PROGRAMS = [robust_scaling, calibration, regression_test, token_scores]
