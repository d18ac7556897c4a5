"""Random indexing is the same program under the override, in any layout and with bad arguments.

The values are small whole numbers, so that sums and gradients are exact on both sides.
"""

import math
import random
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from differential import assert_same_program, observe
from oracles import FLOATS
from support import assert_identical, random_shape, random_view

import torch_ext
from torch_ext._override import TAKEN
from torch_ext._takeovers import without_floors

ROUNDS = 300
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [*FLOATS * 2, *INTEGERS, torch.cfloat, torch.cdouble, torch.uint16]
aten = torch.ops.aten


class Draw:
    """The parts of one call. In one of ten, some of them are wrong."""

    def __init__(self, rng):
        self.rng, self.odd = rng, rng.random() < 0.1
        self.dtype = rng.choice(DTYPES)
        self.shape = random_shape(rng, 12_000)
        if self.wrong():
            self.shape = rng.choice([[], [*self.shape[:-1], 0]])
        self.rank = max(len(self.shape), 1)
        self.dim = rng.randrange(-self.rank, self.rank)
        self.size = self.shape[self.dim] if self.shape else 1

    def wrong(self):
        return self.odd and self.rng.random() < 0.25

    def values(self, shape=None, broadcast=True):
        dtype = torch.float64 if self.wrong() else self.dtype
        shape = self.shape if shape is None else shape
        shape = [*shape, 2] if self.wrong() else list(shape)
        x = random_view(self.rng, shape, lambda s: torch.randint(-2, 3, s).to(dtype), broadcast)
        return x.requires_grad_(dtype in FLOATS and self.rng.random() < 0.4)

    def indices(self, shape, size, from_end=False):
        low = -size if from_end and self.rng.random() < 0.5 else 0
        low, high = (low - 1, size + 1) if self.wrong() else (low, size)
        dtype = torch.int16 if self.wrong() else self.rng.choice([torch.int64] * 3 + [torch.int32])
        return random_view(self.rng, shape, lambda s: torch.randint(low, max(high, 1), s).to(dtype))

    def mask(self, shape):
        share = self.rng.choice([0, 0.03, 0.5, 0.5, 0.99, 1])
        dtype = torch.uint8 if self.wrong() else torch.bool
        return random_view(self.rng, list(shape), lambda s: (torch.rand(s) < share).to(dtype))

    def length(self):
        return 0 if self.wrong() else self.rng.choice([1, 2, 5, 40])

    def broadcast(self, shape):
        shape = [n if self.rng.random() < 0.8 else 1 for n in shape]
        return shape[self.rng.choice([0, 0, 0, 1, len(shape)]) :]

    def list(self):
        """An index of slices along `dim`."""
        return self.indices(self.rng.choice([[self.length()]] * 5 + [[]]), self.size)

    def elements(self):
        """An index as gather takes it."""
        shape = [self.rng.choice([n, n, n, (n + 1) // 2]) for n in self.shape]
        if shape:
            shape[self.dim] = self.length()
        own = [self.rng.choice([n, n, 1]) for n in shape]
        return self.indices(self.rng.choice([own, shape]), self.size).expand(shape)

    def subscripts(self):
        first = self.rng.randrange(self.rank)
        before, style = [None] * first, self.rng.choice(["mask", "indices", "indices", "mixed"])
        if style == "mask":
            return [*before, self.mask(self.shape[first : self.rng.randint(first + 1, self.rank)])]
        if style == "mixed":
            later = [self.indices([1], size, True) for size in self.shape[first + 1 :][:1]]
            return [*before, self.mask(self.shape[first : first + 1]), *later]
        shape = [self.length() for _ in range(self.rng.choice([0, 1, 1, 2]))]
        return before + [
            self.indices(self.broadcast(shape), size, True)
            if d == 0 or self.rng.random() < 0.5
            else None
            for d, size in enumerate(self.shape[first:])
        ]


def in_place(method):
    """On a copy with x's gaps, which must stay as they were."""

    def call(x, *args):
        whole = x.new_zeros([n + 1 for n in x.shape[::-1]])
        part = whole[(slice(1, None),) * x.dim()].permute([*reversed(range(x.dim()))])
        method(part.copy_(x), *args)
        return whole

    return call


def some_form(c, name):
    return c.rng.choice([getattr(aten, name), in_place(getattr(aten, name + "_"))])


def index_put(c):
    x, subscripts = c.values(), c.subscripts()
    try:
        shape = aten.index(x, subscripts).shape
    except (RuntimeError, IndexError):
        shape = []
    values = c.values(c.rng.choice([shape, c.broadcast(shape)]))
    values = values.detach().contiguous() if c.rng.random() < 0.4 else values
    return some_form(c, "index_put"), x, subscripts, values, c.rng.random() < 0.5


def scatter(c, name, *more):
    index = c.elements()
    source = c.values([n + (c.rng.random() < 0.1) for n in index.shape])
    if name == "scatter" and c.rng.random() < 0.4:
        source = c.rng.choice([0, 1, True, -3, 0.1, 300, 1e5, 1e39, 2**40, -math.inf, math.nan, 1j])
    return some_form(c, name), c.values(), c.dim, index, source, *more


def scatter_reduce(c):
    rule, include_self = c.rng.choice(["sum", "mean", "amin", "amax"]), c.rng.random() < 0.5
    form, *args = scatter(c, "scatter_reduce", "median" if c.wrong() else rule)
    return lambda *args: form(*args, include_self=include_self), *args


def index_add(c):
    index, shape, alpha = c.list(), list(c.shape), c.rng.choice([1, 1, 1, -2, 0.5])
    if shape:
        shape[c.dim] = index.numel()
    form = c.rng.choice([aten.index_add, lambda x, *a, **k: (x + 0).index_add_(*a, **k)])
    return lambda *args: form(*args, alpha=alpha), c.values(), c.dim, index, c.values(shape)


def put(c):
    shape = [c.length(), c.length()]
    index = c.indices(c.rng.choice([shape, shape[::-1]]), math.prod(c.shape), True).long()
    return aten.put, c.values(), index, c.values(shape), c.rng.random() < 0.5


def embedding(c):
    rows, width = c.rng.choice([1, 7, 300]), c.rng.choice([1, 3, 16, 70])
    padding, by_frequency = c.rng.choice([None, 0, -1]), c.rng.random() < 0.3
    index = c.indices([c.length(), c.rng.choice([1, 6])], rows)
    return F.embedding, index, c.values([rows, width]), padding, None, 2, by_frequency


def join(c):
    count = c.rng.choice([2, 2, 3, 9])
    if c.rng.random() < 0.4:
        return torch.stack, [c.values() for _ in range(count)], c.rng.randint(-1, c.rank)
    shapes = [list(c.shape) for _ in range(count)]
    for shape in filter(None, shapes):
        shape[c.dim] = c.rng.choice([0, 1, 1, 2, 5, 20])
    return torch.cat, [c.values(shape) for shape in shapes], c.dim


def repeat_interleave(c):
    counts = c.indices([c.size], c.rng.choice([1, 3, 40]))
    total = c.rng.choice([None, int(counts.sum()) + c.wrong()])
    return lambda x, n: x.repeat_interleave(n, c.dim, output_size=total), c.values(), counts


def one_hot(c):
    return F.one_hot, c.indices(c.shape, 7).long(), c.rng.choice([-1, 7, 9])


# The name in the override, and a function with its arguments.
CALLS = {
    "index": lambda c: (aten.index, c.values(), c.subscripts()),
    "index_select": lambda c: (torch.index_select, c.values(), c.dim, c.list()),
    "index_select of embedding": embedding,
    "gather": lambda c: (torch.gather, c.values(), c.dim, c.elements()),
    "take": lambda c: (
        torch.take,
        c.values(),
        c.indices([c.length(), 3], math.prod(c.shape), True),
    ),
    "masked_select": lambda c: (
        torch.masked_select,
        c.values(c.broadcast(c.shape)),
        c.mask(c.broadcast(c.shape)),
    ),
    "masked_scatter": lambda c: (
        some_form(c, "masked_scatter"),
        c.values(),
        c.mask(c.broadcast(c.shape)),
        c.values([3] if c.wrong() else c.shape),
    ),
    "index_put": index_put,
    "put": put,
    "scatter": lambda c: scatter(c, "scatter"),
    "scatter of one_hot": one_hot,
    "scatter_add": lambda c: scatter(c, "scatter_add"),
    "scatter_reduce": scatter_reduce,
    "index_add": index_add,
    "cat": join,
    "repeat_interleave": repeat_interleave,
}
MAY_ROUND = {"scatter_reduce", "index_select of embedding"}  # Means.


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CALLS)
def test_random_calls(name):
    rng, seen = random.Random(name), Counter()
    for _ in range(ROUNDS):
        torch.set_num_threads(1)  # On more, stock's last index is any.
        draw = Draw(rng)
        function, *args = CALLS[name](draw)
        may_round = name in MAY_ROUND or draw.dtype in (torch.bfloat16, torch.float16)
        try:
            with without_floors():
                stock, calls = assert_same_program(function, args, {}, None, may_round)
                torch.set_num_threads(3 if calls[name.split()[0], TAKEN] else 1)
                with torch_ext.override():
                    ours = observe(function, args, {})
            if not may_round:
                assert_identical(ours.values, stock.values)
                assert_identical(ours.gradients, stock.gradients)
        except AssertionError as failure:
            layouts = torch.utils._pytree.tree_map_only(
                torch.Tensor, lambda x: (x.dtype, x.shape, x.stride()), args
            )
            raise AssertionError(function, layouts) from failure
        seen["taken"] += calls[name.split()[0], TAKEN] > 0
        seen["errors"] += bool(stock.error)
        seen["gradients"] += bool(stock.gradients)
    assert seen["taken"] >= ROUNDS / 5, seen
    assert seen["errors"] > 0, seen
    assert seen["gradients"] >= ROUNDS / 20 or "one_hot" in name, seen
