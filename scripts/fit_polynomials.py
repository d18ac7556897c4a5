"""Writes the coefficients of the elementwise functions: python scripts/fit_polynomials.py

Each fit is by weighted least squares at Chebyshev's nodes, which comes near the minimax fit. It has
the fewest terms that keep its error below a sixteenth of a rounding of the function's result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from mpmath import mp

HEADER = Path(__file__).parent.parent / "csrc/mylib/map/kernels/fits.h"
DIGITS = {"float": 24, "double": 53}
NODES = 100

Real = Any


@dataclass(frozen=True)
class Fit:
    comment: str
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]  # The relative error of the result, for an error of 1 here.
    low: float
    high: float
    high_in_float: float | None = None


def of_square(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    return lambda z: function(mp.sqrt(z))


def of_log(s: Real) -> Real:
    return 2 * (mp.atanh(s) - s) / s**3


def of_tail(u: Real) -> Real:
    a = 3 * (1 + u) / (1 - u)
    return mp.ncdf(-a) * mp.exp(a * a / 2) * (2 + 2.5 * a) - 1


FITS = {
    "kExpFit": Fit(
        "e^r = 1 + r + r^2 P(r)", lambda r: (mp.expm1(r) - r) / r**2, abs, -0.3467, 0.3467
    ),
    "kLogFit": Fit("2 atanh(s) = 2s + s^3 P(s^2)", of_square(of_log), lambda z: z / 2, 0, 0.0295),
    "kWideLogFit": Fit("The same, up to log(2)", of_square(of_log), lambda z: z / 2, 0, 0.1112),
    "kFineLogFit": Fit(
        "The same as 2s + 2/3 s^3 + s^5 P(s^2), for a power that magnifies its error 700 times",
        of_square(lambda s: (of_log(s) - mp.mpf(2) / 3) / s**2),
        lambda z: 350 * z**2,
        0,
        0.0295,
    ),
    "kSineFit": Fit(
        "sin(r) = r + r^3 P(r^2)", of_square(lambda r: (mp.sin(r) - r) / r**3), abs, 0, 0.64
    ),
    "kCosineFit": Fit(
        "cos(r) = 1 + r^2 P(r^2)", of_square(lambda r: (mp.cos(r) - 1) / r**2), abs, 0, 0.64
    ),
    "kArctangentFit": Fit(
        "atan(t) = t + t^3 P(t^2)", of_square(lambda t: (mp.atan(t) - t) / t**3), abs, 0, 1
    ),
    "kNearErfFit": Fit(
        "erf(x) = x + x P(x^2)", of_square(lambda x: mp.erf(x) / x - 1), lambda _: 1, 0, 1
    ),
    "kFarErfFit": Fit(
        "erfc(x) = e^(P(x - 1) - x^2)",
        lambda d: mp.log(mp.erfc(d + 1)) + (d + 1) ** 2,
        lambda d: mp.erfc(d + 1),
        0,
        5,
        high_in_float=3,
    ),
    "kNormalTailFit": Fit(
        "Phi(-a) = e^(-a^2 / 2) (1 + P((a - 3) / (a + 3))) / (2 + 2.5 a)",
        of_tail,
        lambda _: 1,
        -1,
        0.87,
        high_in_float=0.68,
    ),
}


def coefficients(fit: Fit, kind: str) -> list[Real]:
    high = fit.high_in_float if kind == "float" and fit.high_in_float else fit.high
    shares = ((1 + mp.cospi((i + mp.mpf(0.5)) / NODES)) / 2 for i in range(NODES))
    nodes = [fit.low + (high - fit.low) * share for share in shares]
    wanted = mp.matrix([fit.weight(x) * fit.function(x) for x in nodes])
    for terms in count(2):
        powers = mp.matrix([[fit.weight(x) * x**k for k in range(terms)] for x in nodes])
        found = mp.lu_solve(powers, wanted)
        if mp.norm(powers * found - wanted, mp.inf) < 2.0 ** -(DIGITS[kind] + 3):
            return list(found)
    raise AssertionError


def literal(value: Real, kind: str) -> str:
    with mp.workprec(DIGITS[kind]):
        fraction, exponent = float(+value).hex().split("p")
    return f"{fraction.rstrip('0')}p{exponent}" + ("F" if kind == "float" else "")


def header_text() -> str:
    lines = ["// Written by scripts/fit_polynomials.py. Coefficients go from the constant term up."]
    lines += ["#pragma once", "", "#include <array>", "#include <tuple>", ""]
    lines += ["namespace mylib::map {", "", "// clang-format off"]
    lines += ["// NOLINTBEGIN(modernize-use-std-numbers): some are near such a number by chance."]
    for name, fit in FITS.items():
        lines += [f"// {fit.comment}.", f"inline constexpr std::tuple {name}{{"]
        for kind in DIGITS:
            with mp.workprec(400):
                texts = [literal(value, kind) for value in coefficients(fit, kind)]
            rows = [", ".join(texts[i : i + 3]) for i in range(0, len(texts), 3)]
            lines.append("  std::array{" + ",\n             ".join(rows) + "},")
        lines.append("};")
    lines += ["// NOLINTEND(modernize-use-std-numbers)", "// clang-format on"]
    return "\n".join([*lines, "", "}  // namespace mylib::map", ""])


if __name__ == "__main__":
    HEADER.write_text(header_text(), "utf-8")
