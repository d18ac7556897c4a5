"""Results against a reference: stock ATen on the same inputs in float64."""

import torch
from torch import Tensor

Result = Tensor | tuple[Tensor, ...]


def in_float64(x: Tensor) -> Tensor:
    """A copy. A mask stays as it is."""
    return x if x.dtype == torch.bool else x.to(torch.float64, copy=True)


def _pairs(result: Result, reference: Result) -> list[tuple[Tensor, Tensor]]:
    if isinstance(result, Tensor) and isinstance(reference, Tensor):
        return [(result, reference)]
    return list(zip(result, reference, strict=True))


def check(name: str, result: Result, reference: Result, exact: bool) -> None:
    """Raises for a wrong result, which is not worth timing."""
    for got, want in _pairs(result, reference):
        near = 0.0
        if not exact:
            near = max(2 * torch.finfo(got.dtype).eps, 1e-9) if got.is_floating_point() else 0.0
            got, want = got.double(), want.double()
        message = f"{name}: wrong result"
        torch.testing.assert_close(got, want, rtol=near, atol=near, equal_nan=True, msg=message)


def ulps(result: Result, reference: Result) -> float | None:
    """The largest error in units in the last place; 0.5 is perfect rounding.

    None for a float64 result, as the reference is then no better.
    """
    worst = 0.0
    for got, want in _pairs(result, reference):
        if got.dtype == torch.float64:
            return None
        error = (got.double() - want).abs()
        if got.is_floating_point():
            info = torch.finfo(got.dtype)
            error /= want.abs().clamp_min(info.tiny).log2().floor().exp2() * info.eps
        # Equal infinities and NaNs are no error; any other is a boundless one.
        rounded = want.to(got.dtype)
        error[~rounded.isfinite() & ((got == rounded) | got.isnan() & rounded.isnan())] = 0
        if error.numel():
            worst = max(worst, error.nan_to_num(torch.inf, torch.inf).max().item())
    return worst


def format_ulps(error: float | None) -> str:
    if error is None:
        return "-"
    return f"{error:.1f}" if error < 100 else f"{error:.0f}" if error < 1e5 else f"{error:.0e}"
