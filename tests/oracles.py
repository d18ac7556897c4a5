"""Reductions as formulas over NumPy arrays, with the scale S of their promised error.

The formulas run on long doubles, or on object arrays of Decimals where those are not enough.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

EPSILON = {torch.bfloat16: 2**-18, torch.float16: 2**-18, torch.float32: 2**-40}
FLOATS = [torch.float64, torch.float32, torch.bfloat16, torch.float16]


@dataclass
class Oracle:
    inputs: int
    ours: object
    exact: object  # (axes, *arrays) -> value, or (value, S)
    one_dim: bool = False
    epsilon: dict | None = None  # If it is not EPSILON.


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


def logsumexp(axes, x):
    greatest = x.max(axes, keepdims=True)
    terms = total(np.exp(x - greatest), axes)
    logarithm = np.vectorize(type(terms.flat[0]).ln)(terms) if x.dtype == object else np.log(terms)
    return greatest + logarithm, np.ones(terms.shape)


def with_weight(name, tensors):
    """Makes the last input fit to be a weight, if it is one."""
    if name.startswith("weighted") and tensors[-1].dtype.is_signed:
        return [*tensors[:-1], tensors[-1].abs()]
    return tensors


def long_double(x):
    return (x.double() if x.is_floating_point() else x).numpy().astype(np.longdouble)
