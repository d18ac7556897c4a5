"""Each reduction as a formula over NumPy arrays, with the scale S of its promised error.

The formulas run on long doubles, or on object arrays of Decimals where those are not enough.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

import torch_ext as te

EPSILON = {torch.bfloat16: 2**-18, torch.float16: 2**-18, torch.float32: 2**-40}
FLOATS = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


@dataclass
class Oracle:
    inputs: int
    ours: object
    exact: object  # (axes, *arrays) -> value, or (value, S)
    one_dim: bool = False


def total(x, axes):
    return x.sum(axes, keepdims=True)


def count(x, axes):
    return math.prod(x.shape[a] for a in axes)


def number_like(x, value):
    return type(x.flat[0])(value)


def norm(x, p, axes):
    if math.isinf(p):
        return (np.max if p > 0 else np.min)(abs(x), axes, keepdims=True)
    if p == 0:
        return total(x != 0, axes)
    value = total(abs(x) ** number_like(x, p), axes) ** (1 / number_like(x, p))
    return value, value * number_like(x, max(1, 1 / abs(p)))


def signed(terms, axes, divisor=1):
    return total(terms, axes) / divisor, total(abs(terms), axes) / divisor


def variance(axes, x):
    shifted = x - x.min(axes, keepdims=True)
    return total((shifted - total(shifted, axes) / count(x, axes)) ** 2, axes) / count(x, axes)


def cosine(axes, a, b):
    return signed(a * b, axes, norm(a, 2, axes)[0] * norm(b, 2, axes)[0])


def mean(axes, x):
    return signed(x, axes, count(x, axes))


def norms(p):
    return {
        f"norm {p}": Oracle(1, lambda d, x: te.vector_norm(x, p, d), lambda d, x: norm(x, p, d)),
        f"distance {p}": Oracle(
            2, lambda d, a, b: te.distance(a, b, d, ord=p), lambda d, a, b: norm(a - b, p, d)
        ),
    }


ORACLES = {
    "sum": Oracle(1, lambda d, x: te.sum(x, d), lambda d, x: signed(x, d)),
    "mean": Oracle(1, lambda d, x: te.mean(x, d), mean),
    "weighted mean": Oracle(
        2, lambda d, x, w: te.mean(x, d, weight=w), lambda d, x, w: signed(x * w, d, total(w, d))
    ),
    "amin": Oracle(1, lambda d, x: te.amin(x, d), lambda d, x: x.min(d)),
    "amax": Oracle(1, lambda d, x: te.amax(x, d), lambda d, x: x.max(d)),
    "aminmax min": Oracle(1, lambda d, x: te.aminmax(x, d).min, lambda d, x: x.min(d)),
    "aminmax max": Oracle(1, lambda d, x: te.aminmax(x, d).max, lambda d, x: x.max(d)),
    "var": Oracle(1, lambda d, x: te.var(x, d, correction=0), variance),
    "std": Oracle(
        1, lambda d, x: te.std_mean(x, d, correction=0)[0], lambda d, x: np.sqrt(variance(d, x))
    ),
    "mean of var_mean": Oracle(1, lambda d, x: te.var_mean(x, d, correction=0)[1], mean),
    "dot": Oracle(2, lambda d, a, b: te.dot(a, b, d), lambda d, a, b: signed(a * b, d)),
    "squared_distance": Oracle(
        2, lambda d, a, b: te.squared_distance(a, b, d), lambda d, a, b: total((a - b) ** 2, d)
    ),
    "mse": Oracle(2, lambda d, a, b: te.mse(a, b, d), lambda d, a, b: mean(d, (a - b) ** 2)),
    "mae": Oracle(2, lambda d, a, b: te.mae(a, b, d), lambda d, a, b: mean(d, abs(a - b))),
    "weighted mse": Oracle(
        3,
        lambda d, a, b, w: te.mse(a, b, d, weight=w),
        lambda d, a, b, w: signed(w * (a - b) ** 2, d, total(w, d)),
    ),
    "weighted mae": Oracle(
        3,
        lambda d, a, b, w: te.mae(a, b, d, weight=w),
        lambda d, a, b, w: signed(w * abs(a - b), d, total(w, d)),
    ),
    "cosine": Oracle(
        2, lambda d, a, b: te.cosine_similarity(a, b, d[0], 0.0), cosine, one_dim=True
    ),
}
for order in (0, 1, 2, 3, 0.5, 2.5, -2, math.inf, -math.inf):
    ORACLES |= norms(order)


def with_weight(name, tensors):
    """Makes the last input fit to be a weight, if it is one."""
    if name.startswith("weighted") and tensors[-1].dtype.is_signed:
        return [*tensors[:-1], tensors[-1].abs()]
    return tensors


def long_double(x):
    return (x.double() if x.is_floating_point() else x).numpy().astype(np.longdouble)


def assert_rounded_once(name, dims, tensors, widen=long_double):
    """The result must be a value within epsilon * S of the exact one, rounded to its type."""
    oracle = ORACLES[name]
    result = oracle.ours(dims, *tensors)
    with np.errstate(all="ignore"):
        exact = oracle.exact(tuple(dims), *np.broadcast_arrays(*map(widen, tensors)))
        value, scale = exact if isinstance(exact, tuple) else (exact, abs(exact))
        value, scale = (
            np.asarray(x).astype(np.longdouble).reshape(result.shape) for x in (value, scale)
        )
        slack = np.nan_to_num(scale, posinf=0) * EPSILON.get(result.dtype, 2**-46)
        low, high = (torch.tensor(np.float64(value + s)).to(result.dtype) for s in (-slack, slack))
    if not result.is_floating_point():
        result, low, high = result.double(), *[torch.tensor(np.float64(value))] * 2
    good = (low <= result) & (result <= high) | result.isnan() & low.isnan()
    layouts = [(x.shape, x.stride(), x.dtype) for x in tensors]
    assert good.all(), (name, dims, layouts, result[~good][:3], low[~good][:3])
