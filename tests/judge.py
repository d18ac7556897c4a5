"""Whether a result under the override is as right as stock's. test_judge.py tries to fool it."""

import torch
from oracles import EPSILON

# What sums may lose before their one rounding, as a share of the largest entry or term. For float64
# that covers both sides, since no wider type can tell which is right.
LOSS = EPSILON | {torch.float64: 2**-42}


def identical(a, b):
    return (a == b) | (a.isnan() & b.isnan())


def assert_no_less_accurate(ours, stock, exact, roundings, terms=0, of_largest=False):
    """Each entry is stock's, or as near to float64 as that is, give or take some roundings.

    Those are roundings of the entry itself. For a formula that rounds between steps which cancel,
    they are `of_largest` entry, or of the `terms` that cancel if those are larger.
    """
    assert (ours.shape, ours.dtype) == (stock.shape, stock.dtype)
    if ours.is_complex():
        parts = (torch.view_as_real(x.resolve_conj()) for x in (ours, stock, exact))
        return assert_no_less_accurate(*parts, roundings, terms, of_largest)
    good = identical(ours, stock)
    if ours.is_floating_point() and not good.all():
        truth, info = exact.double(), torch.finfo(ours.dtype)
        size = truth.nan_to_num(0, 0, 0).abs()
        largest = max(size.max(), terms)
        rounded = torch.full_like(size, largest) if of_largest else size
        allowed = roundings * info.eps * rounded.clamp(min=info.tiny) + LOSS[ours.dtype] * largest
        # A NaN or an infinity of stock's excuses nothing. One of the truth's has to be matched.
        allowed += (stock - truth).abs().nan_to_num(0, 0)
        good |= ((ours - truth).abs() <= allowed) | identical(ours, truth.to(ours.dtype))
    assert good.all(), (ours[~good], stock[~good], exact[~good])


def assert_names_its_values(x, dim, values, indices):
    """Each index is that of an element with the value beside it, and none comes twice."""
    x = torch.atleast_1d(x)
    if values.dim() < x.dim():
        values, indices = values.unsqueeze(dim), indices.unsqueeze(dim)
    assert ((indices >= 0) & (indices < x.size(dim))).all(), indices
    named = (x if x.dtype.is_signed else x.long()).gather(dim, indices).to(x.dtype)
    assert identical(named, values).all(), (named, values)
    assert (indices.sort(dim).values.diff(dim=dim) != 0).all(), indices


def by_rank(x, dim, gradient):
    """The gradient in the order of x's values. Among equal ones, its own order is forgotten."""
    if dim is None:
        x, gradient, dim = x.flatten(), gradient.flatten(), 0
    gradient, order = gradient.sort(dim)
    return gradient.gather(dim, x.gather(dim, order).argsort(dim=dim, stable=True))
