"""Finds the worst error of each elementwise function, in roundings of its result.

    python benchmarks/function_errors.py [--step N] [NAME ...]

It tries every float32, or every N-th, against float64, and a sample of float64 against mpmath. One
rounding is a relative error of eps. Below the least normal number it is that number times eps.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mpmath import mp
from torch import Tensor

import torch_ext

OfTensor = Callable[[Tensor], Tensor]
CHUNK = 2**17


class Function(NamedTuple):
    call: OfTensor
    exact: Callable[[Any], Any]  # In mpmath.
    in_float64: OfTensor | None = None  # If stock's own formula cancels.


def logistic(u: Any) -> Any:
    return 1 / (1 + mp.exp(-u))


def softplus(x: Any) -> Any:
    return max(x, 0) + mp.log1p(mp.exp(-abs(x)))


def full(x: Tensor, value: float) -> Tensor:
    return x.new_full([1], value).expand_as(x)


IN_BOTH = "sqrt exp expm1 log log10 log1p sin cos atan tanh erf"
FUNCTIONS = {
    **{name: Function(getattr(torch, name), getattr(mp, name)) for name in IN_BOTH.split()},
    "log2": Function(torch.log2, lambda x: mp.log(x, 2)),
    "x**2.4": Function(lambda x: x**2.4, lambda x: x**2.4),
    "x**-301": Function(lambda x: x**-301, lambda x: x**-301),
    "10**x": Function(lambda x: 10**x, lambda x: 10**x),
    "x**x": Function(lambda x: x**x, lambda x: x**x),
    "xlogy(x,x)": Function(lambda x: x.xlogy(x), lambda x: x * mp.log(x)),
    "atan2(3,x)": Function(lambda x: full(x, 3).atan2(x), lambda x: mp.atan2(3, x)),
    "hypot(3,x)": Function(lambda x: full(x, 3).hypot(x), lambda x: mp.hypot(3, x)),
    "logaddexp(0,x)": Function(lambda x: full(x, 0).logaddexp(x), softplus),
    "logsigmoid": Function(F.logsigmoid, lambda x: -softplus(-x)),
    "softplus": Function(F.softplus, lambda x: x if x > 20 else softplus(x)),
    "elu": Function(F.elu, lambda x: x if x > 0 else mp.expm1(x)),
    "mish": Function(F.mish, lambda x: x * mp.tanh(softplus(x))),
    "gelu": Function(F.gelu, lambda x: x * mp.ncdf(x), lambda x: x / 2 * (-x / 2**0.5).erfc()),
    "gelu(tanh)": Function(
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: x * logistic(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)),
        lambda x: x * (math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)).sigmoid(),
    ),
}


def float32s(step: int) -> Iterator[Tensor]:
    steps = torch.arange(CHUNK) * step
    for first in range(0, 2**32, CHUNK * step):
        yield (steps + first).int().view(torch.float32)


def float64s(count: int) -> Tensor:
    """Of any size, of the sizes at which functions bend, and near 1. Half are negative."""
    share = torch.rand(4, count, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    sizes = [2 ** (2090 * share[0] - 1070), 2 ** (16 * share[1] - 6), 3 * share[2], 0.5 + share[3]]
    return torch.cat(sizes) * torch.tensor([1, -1]).repeat(2 * count)


def ours(function: Function, x: Tensor) -> Tensor:
    with torch_ext.override("all"):
        return function.call(x)


def worst_in_float32(function: Function, step: int) -> tuple[float, float]:
    """The error, and where it is. A wrong infinity, NaN or sign of zero is an infinite one."""
    info, worst = torch.finfo(torch.float32), (0.0, 0.0)
    for x in float32s(step):
        got, exact = ours(function, x), (function.in_float64 or function.call)(x.double())
        near = exact.float()
        if torch.equal(got.view(torch.int32), near.view(torch.int32)) and worst[0] >= 0.5:
            continue
        errors = (got - exact).abs_().div_(exact.abs().clamp_(min=info.tiny).mul_(info.eps))
        if not errors.max() < math.inf or (got == 0).any():
            same = (got == near) | (got.isnan() & near.isnan())
            errors = errors.nan_to_num(math.inf, math.inf).masked_fill(same & ~near.isfinite(), 0)
            errors[(got == 0) & (exact == 0) & (got.signbit() != exact.signbit())] = math.inf
        worst = max(worst, (errors.max().item(), x[errors.argmax()].item()))
    return worst


def worst_in_float64(function: Function, count: int) -> tuple[float, float]:
    info, x, worst = torch.finfo(torch.float64), float64s(count), (0.0, 0.0)
    for each, got in zip(x.tolist(), ours(function, x).tolist(), strict=True):
        if abs(each) > 1e6 and got in (0, 1, -1, each, math.inf, -math.inf):
            continue  # Out here mpmath is slow, or overflows.
        with mp.workprec(120):
            exact = function.exact(mp.mpf(each))
            if isinstance(exact, mp.mpc) or abs(exact) > info.max:
                error = math.inf if math.isfinite(got) else 0
            else:
                error = float(abs(got - exact) / max(abs(exact), info.tiny) / info.eps)
        worst = max(worst, (math.inf if math.isnan(error) else error, each))
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FUNCTIONS))
    parser.add_argument("--step", type=int, default=1)
    options = parser.parse_args()
    torch_ext.enable("memory")
    for name in options.names:
        narrow = worst_in_float32(FUNCTIONS[name], options.step)
        wide = worst_in_float64(FUNCTIONS[name], max(10_000 // options.step, 1000))
        print(f"{name:15} float32 {narrow[0]:.2f} at {narrow[1]:<15.9g}", end="")
        print(f" float64 {wide[0]:.2f} at {wide[1]!r}", flush=True)


if __name__ == "__main__":
    main()
