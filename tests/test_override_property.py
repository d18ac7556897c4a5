"""Random calls are the same program with the default override as without it."""

import copy
import math
import random
from collections import Counter
from contextlib import nullcontext
from functools import partial
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F
from differential import Formula, assert_same_program
from oracles import FLOATS
from support import IS_OLD_TORCH, random_dims, random_shape, random_view

from torch_ext._override import TAKEN
from torch_ext._takeovers import without_floors

ROUNDS = 250
MODES = [
    *(f"{use}_mm_for_euclid_dist" for use in ("use", "donot_use")),
    "use_mm_for_euclid_dist_if_necessary",
]
ORDERS = [2, 2, 2, 1, 0, 3, 4, 8, 16, inf, -inf, 2.5, -1]


class Draw:
    """The arguments of one call. Now and then one of them is wrong."""

    def __init__(self, rng, shape):
        self.shape = shape
        odd = rng.random() < 0.1
        if odd:
            self.shape = rng.choice([[], [1], [*self.shape[:-1], 0], self.shape, self.shape])
        rank = len(self.shape)
        self.dtype = rng.choice(FLOATS * 4 + [torch.uint8, torch.int64, torch.bool, torch.cfloat])
        self.dim = rng.randrange(-rank - odd, rank + odd)
        self.dims = random_dims(rng, rank) + [self.dim] * odd
        self.keepdim = rng.random() < 0.3
        self.p = rng.choice(ORDERS + [nan, 1e300] * 4 * odd)
        self.eps = rng.choice([1e-8, 1e-3] + [0, -1, 1e5, 1e300, nan] * odd)
        self.correction = rng.choice([0, 1, 1, 2, 0.5] + [-1, nan, inf] * odd)
        self.reduction = rng.choice(["mean", "mean", "sum", "none"])
        self.result_type = rng.choice([None] * 8 + FLOATS)
        self.autocast = rng.random() < 0.1
        # Of the values: ordinary, or anywhere from subnormal to nearly the greatest.
        self.scale = 1.0
        if self.dtype in FLOATS and rng.random() < 0.4:
            info = torch.finfo(self.dtype)
            least, most = math.log2(info.tiny * info.eps) + 3, math.log2(info.max) - 4
            exponent = rng.choice([rng.uniform(least, most), rng.uniform(-20, 0), least, most])
            self.scale = 2.0 ** max(exponent, least)
        other = [n if rng.random() < 0.9 else 1 + odd for n in self.shape]
        self.inputs = [random_view(rng, shape, self.maker(rng)) for shape in (self.shape, other)]
        if rng.random() < 0.05:
            self.inputs[1] = self.inputs[1].double() if self.dtype in FLOATS else self.inputs[0]
        for x in self.inputs:
            x.requires_grad_(x.is_floating_point() and rng.random() < 0.5)

    def align(self):
        """Small pairs whose layouts differ are mostly stock's."""
        self.inputs = [x.detach().contiguous().requires_grad_(x.requires_grad) for x in self.inputs]

    def add_selection(self, rng):
        wrong = rng.random() < 0.1
        self.k = rng.choice([1, 1, 2, 3] + [0, -1, 400] * wrong)
        fractions = [0, 1, 0.5, 0.7, rng.random()] + [-0.1, 2, nan] * wrong
        self.q = rng.choice([rng.choice(fractions), rng.sample(fractions, rng.randint(0, 3))])
        methods = ["linear", "lower", "higher", "midpoint", "nearest"]
        self.interpolation = rng.choice(methods + ["cubic"] * wrong)

    def maker(self, rng):
        kind = rng.choice(["normal"] * 5 + ["ties", "zeros", "special"])

        def make(shape):
            x = torch.randn(shape, dtype=torch.float64)
            if kind == "ties" or self.dtype not in FLOATS:
                x = x.mul(2).round().abs()
            elif kind == "zeros":
                x = x * 0
            elif kind == "special":
                x = x.masked_fill(x > 2.5, rng.choice([inf, -inf, nan]))
            return (x * self.scale).to(self.dtype)

        return make

    @property
    def power(self):
        return self.p if 0 < self.p < 100 else 0

    def float64_can_judge(self):
        return abs(math.log2(self.scale)) * max(self.power, 4) < 900

    def terms_of_a_direction(self, p):
        """The gradient of x / norm(x) is a difference of sums of about this size."""
        try:
            inputs = torch.broadcast_tensors(*(x.detach().abs().double() for x in self.inputs))
            norms = torch.stack([torch.linalg.vector_norm(x, p, self.dim) for x in inputs])
            return max(self.shape, default=1) / norms[norms > 0].min().item()
        except (RuntimeError, IndexError):
            return 0

    def terms_of_a_product(self):
        """Stock's gradient of a distance d is x / d - y / d."""
        try:
            x, y = (x.detach().double().nan_to_num(0, 0, 0) / self.scale for x in self.inputs)
            distances = torch.cdist(x, y, 2, MODES[1])
            return (x.abs().max() / distances[distances > 0].min()).item()
        except (RuntimeError, IndexError):
            return 0


# The name in the override, and a call that reaches it.
CALLS = {
    "flip": lambda c, x, y: x.flip(c.dims),
    "copy_": lambda c, x, y: x.movedim(c.dim, 0).to(
        c.result_type or c.dtype, memory_format=torch.contiguous_format, copy=True
    ),
    "copy_ with a broadcast": lambda c, x, y: (
        x.new_zeros(x.shape[::-1]).permute([*reversed(range(x.dim()))]).copy_(y)
    ),
    "roll": lambda c, x, y: x.roll([c.k - 7 * d for d in c.dims] or c.k, c.dims),
    "vector_norm": lambda c, x, y: torch.linalg.vector_norm(
        x, c.p, c.dims, c.keepdim, dtype=c.result_type if x.dtype == c.dtype else None
    ),
    "vector_norm of normalize": lambda c, x, y: F.normalize(x, c.p, c.dim),
    "norm": lambda c, x, y: torch.ops.aten.norm(x, c.p, c.dims, c.keepdim),
    "dist": lambda c, x, y: torch.dist(x, y, c.p),
    **{
        name: lambda c, x, y, name=name: getattr(torch, name)(
            x, c.dims, correction=c.correction, keepdim=c.keepdim
        )
        for name in ("var", "std", "var_mean", "std_mean")
    },
    **{
        name: lambda c, x, y, name=name: getattr(torch, name)(x, c.dims, c.keepdim)
        for name in ("amin", "amax")
    },
    **{
        name: lambda c, x, y, name=name: getattr(torch, name)(
            x, dim=c.dim if c.dims else None, keepdim=c.keepdim
        )
        for name in ("aminmax", "argmin", "argmax")
    },
    "mse_loss": lambda c, x, y: F.mse_loss(x, y, reduction=c.reduction),
    "l1_loss": lambda c, x, y: F.l1_loss(x, y, reduction=c.reduction),
    "cosine_similarity": lambda c, x, y: F.cosine_similarity(x, y, c.dim, c.eps),
    "pairwise_distance": lambda c, x, y: F.pairwise_distance(x, y, c.p, c.eps, c.keepdim),
    "vecdot": lambda c, x, y: torch.linalg.vecdot(x, y, dim=c.dim),
    **{
        name: lambda c, x, y, name=name: getattr(torch, name)(
            x, c.dims, c.keepdim, dtype=c.result_type
        )
        for name in ("sum", "mean")
    },
    "dot": lambda c, x, y: torch.dot(x, y),
    **{
        name: lambda c, x, y, name=name: getattr(x, name)(c.dim, c.keepdim)
        for name in ("min", "max", "any", "all")
    },
    "max of all": lambda c, x, y: x.max(),
    "any of several": lambda c, x, y: x.any(c.dims, c.keepdim),
    "count_nonzero": lambda c, x, y: x.count_nonzero(c.dims),
    **{
        name: lambda c, x, y, name=name: getattr(x, name)(c.dims, c.keepdim, dtype=c.result_type)
        for name in ("nansum", "nanmean")
    },
    "logsumexp": lambda c, x, y: x.logsumexp(c.dims, c.keepdim),
    **{
        name: lambda c, x, y, name=name: getattr(x, name)()
        for name in ("isnan", "isinf", "isfinite")
    },
    **{
        name: lambda c, x, y, name=name: getattr(x, name)(y, c.eps, c.correction, c.keepdim)
        for name in ("isclose", "allclose")
    },
    "topk": lambda c, x, y: x.topk(c.k, c.dim, c.keepdim),
    "kthvalue": lambda c, x, y: x.kthvalue(c.k, c.dim, c.keepdim),
    # Stock reads past the end of an expanded row.
    **{
        name: lambda c, x, y, name=name: getattr(x + 0, name)(c.dim, c.keepdim)
        for name in ("median", "nanmedian")
    },
    "median of all": lambda c, x, y: x.median(),
    "nanmedian of all": lambda c, x, y: x.nanmedian(),
    **{
        name: lambda c, x, y, name=name: getattr(x, name)(
            x.new_tensor(c.q) if isinstance(c.q, list) else c.q,
            c.dim if c.dims else None,
            c.keepdim,
            interpolation=c.interpolation,
        )
        for name in ("quantile", "nanquantile")
    },
    "cdist": lambda c, x, y: torch.cdist(x, y, c.p, MODES[c.k % 3]),
    "cdist from products": lambda c, x, y: torch.cdist(x, y, 2, MODES[0]),
    "pdist": lambda c, x, y: torch.pdist(x if c.keepdim else x.contiguous(), c.p),
    "sort": lambda c, x, y: x.sort(dim=c.dim, descending=c.keepdim, stable=c.k == 1),
    "nonzero": lambda c, x, y: x.nonzero(as_tuple=c.keepdim),
    "equal": lambda c, x, y: x.equal(x.contiguous() if c.keepdim else x.clone()) & x.equal(y),
}


NEVER_RAISE = {"isnan", "isinf", "isfinite", "equal", "nonzero"}
CHOOSE = {"topk", "kthvalue", "nanmedian", "sort", "quantile", "nanquantile"}
WITHOUT_GRADIENT = NEVER_RAISE | {"argmin", "argmax", "any", "all", "count_nonzero"}
WITHOUT_GRADIENT |= {"isclose", "allclose"}
if IS_OLD_TORCH:  # Stock's has no derivative there.
    WITHOUT_GRADIENT.add("aminmax")


def draw_shape(rng, name):
    """Small calls of some operators are always stock's."""
    if name == "dot":
        return [rng.randrange(30_000, 50_000)]
    if name == "max of all":
        return [rng.randrange(66_000, 70_000)]
    if name.startswith(("cdist", "pdist")):
        batch = rng.choice([[], [], [2]]) * (name != "pdist")
        return [
            *batch,
            rng.choice([2, 9, 20, 30, 70, 70, 90, 200]),
            rng.choice([1, 2, 3, 5, 12, 33]),
        ]
    large = name in ("sum", "mean", "nansum", "isnan", "equal", "topk")
    least, most = (2048, 60_000) if large else (0, 4000)
    if name.startswith(("copy_", "roll")):
        least, most = 4096, 30_000
    if "norm" in name:
        least = 256
    while math.prod(shape := random_shape(rng, most)) < least:
        pass
    return shape


def formula_of(name, draw):
    # `dtype=` would narrow the float64 call again.
    wide = copy.copy(draw)
    wide.result_type = draw.result_type and torch.float64
    formula = Formula(draw.power, exact=partial(CALLS[name], wide))
    if name in CHOOSE:
        formula.chooses = [None if "quantile" in name and not draw.dims else draw.dim]
    if name in ("pairwise_distance", "vecdot", "l1_loss"):  # Their first step may be stock's.
        formula.value_terms = 0
    # Stock's deviation of equal numbers can be a rounding of them, and not 0.
    if "quantile" in name or (name.startswith("std") and draw.dtype == torch.float64):
        formula.value_terms = draw.scale
    if name in ("cosine_similarity", "vector_norm of normalize"):
        formula.gradient_terms = draw.terms_of_a_direction(2 if "cosine" in name else draw.p)
    if name in ("cosine_similarity", "vector_norm of normalize", "logsumexp"):
        formula.value_terms = 1
    if name == "cosine_similarity" and draw.dtype != draw.inputs[1].dtype:
        # The result is float64, but one of its norms is not.
        coarser = torch.finfo(draw.dtype).eps / torch.finfo(torch.float64).eps
        formula.value_terms, formula.gradient_terms = coarser, coarser * formula.gradient_terms
    if name.startswith("cdist"):
        p = 2 if "products" in name else draw.p
        formula.exact = lambda x, y: torch.cdist(x, y, p, MODES[1])
        formula.gradient_terms = draw.terms_of_a_product() if p == 2 else 0
    return formula


def check(name, draw):
    def function(x, y):
        with torch.autocast("cpu", enabled=draw.autocast):
            return CALLS[name](draw, x, y)

    # Under autocast, the float64 call is of other numbers.
    judge = draw.float64_can_judge() and not draw.autocast
    return assert_same_program(function, draw.inputs, {}, None, judge, formula_of(name, draw))


@pytest.mark.parametrize("name", CALLS)
def test_random_calls(name):
    rng, takeover, seen = random.Random(name), name.split()[0], Counter()
    for round in range(ROUNDS):
        draw = Draw(rng, draw_shape(rng, name))
        draw.add_selection(random.Random(round))
        if name in ("l1_loss", "pairwise_distance", "vecdot") and round % 3:
            draw.align()
        try:
            # The floors leave most kinds of vecdot to stock's matrix product.
            with without_floors() if name == "vecdot" else nullcontext():
                stock, calls = check(name, draw)
        except AssertionError as failure:
            raise AssertionError(vars(draw)) from failure
        seen["taken"] += calls[takeover, TAKEN] > 0
        seen["errors"] += bool(stock.error)
        seen["gradients"] += bool(stock.gradients)
    assert seen["taken"] >= ROUNDS / 10, seen
    assert seen["errors"] > 0 or takeover in NEVER_RAISE, seen
    assert seen["gradients"] >= ROUNDS / 10 or takeover in WITHOUT_GRADIENT, seen
