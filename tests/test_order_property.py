"""Random sorts, sets, searches and scans are the same program under the override, bit for bit."""

import math
import random
from collections import Counter

import pytest
import torch
from differential import assert_same_program, observe
from oracles import FLOATS
from support import random_shape, random_view, takes
from torch.utils._pytree import tree_map_only

import torch_ext
from torch_ext._override import TAKEN
from torch_ext._takeovers import without_floors

ROUNDS = 200
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
DTYPES = [*FLOATS * 2, *INTEGERS, torch.int64, torch.cfloat, torch.uint16]
SPECIAL = torch.tensor([0.0, -0.0, math.inf, -math.inf, 1e-40, -1e-310, 1], dtype=torch.float64)


def noise(rng, shape, dtype, nans):
    """Few values or many, close together or over the whole range, and perhaps in order."""
    count = math.prod(shape)
    distinct = rng.choice([1, 3, 50, count // 3 + 1, count + 1])
    if dtype.is_floating_point:
        pool = torch.randn(distinct, dtype=torch.float64) * rng.choice([1, 1, 1e-9, 1e30])
        pool = rng.choice([pool, pool, pool.round(), 1 + pool * 1e-7])
        extra = torch.cat([SPECIAL, torch.tensor([math.nan, -math.nan] * nans)])
        pool = torch.cat([pool, extra[torch.rand(len(extra)) < rng.choice([0, 0.5])]])
    else:
        bits = rng.choice([1, 5, 14, 40, 63])
        pool = torch.randint(rng.choice([0, -(2**bits)]), 2**bits - 1, (distinct,))
    x = pool[torch.randint(len(pool), (count,))]
    if rng.random() < 0.15:
        x = x.sort(descending=rng.random() < 0.3).values
    return x.to(dtype).view(shape)


class Draw:
    """The parts of one call. In one of ten, some of them are wrong."""

    def __init__(self, rng):
        self.rng, self.odd = rng, rng.random() < 0.1
        self.dtype = rng.choice(DTYPES)
        self.shape = random_shape(rng, 12_000)
        if rng.random() < 0.1:
            self.shape = rng.choice([[40_000], [2, 20_000], [17_000, 3]])
        if self.wrong():
            self.shape = rng.choice([[], [*self.shape[:-1], 0]])
        rank = max(len(self.shape), 1)
        self.dim = rank if self.wrong() else rng.randrange(-rank, rank)

    def wrong(self):
        return self.odd and self.rng.random() < 0.3

    def flag(self):
        return self.rng.random() < 0.5

    def view(self, make, shape=None):
        return random_view(self.rng, self.shape if shape is None else shape, make)

    def values(self, shape=None, dtype=None):
        nans = self.rng.random() < 0.4
        return self.view(lambda s: noise(self.rng, s, dtype or self.dtype, nans), shape)

    def whole(self, *choices):
        """Their sums and products are exact."""
        pool = torch.tensor(choices)
        return self.view(lambda s: pool[torch.randint(len(pool), s)].to(self.dtype))

    def tracked(self, x):
        return x.requires_grad_(x.dtype in FLOATS and self.rng.random() < 0.3)

    def other_dtype(self):
        return self.rng.choice([self.dtype] * 5 + [self.rng.choice(DTYPES)])


def bound(function, *args, **kwargs):
    return function, args, kwargs


def unique(c, function):
    wanted = {"return_inverse": c.flag(), "return_counts": c.flag()}
    # Stock takes a microsecond a slice.
    dim = c.dim if math.prod(c.shape) <= 12_000 and c.rng.random() < 0.4 else None
    return bound(function, c.values(), **wanted, dim=dim)


def isin(c):
    x = c.values()
    members = c.values(c.rng.choice([[], [1], [3], [3, 4], [40], [3000]]), c.other_dtype())
    if members.dtype == x.dtype and x.numel() and c.flag():
        members = torch.cat([members.flatten(), x.flatten()[:: c.rng.choice([1, 7, 500])]])
    return bound(torch.isin, x, members, invert=c.flag(), assume_unique=c.wrong())


def boundaries(c, batch):
    """Those that are out of order must give stock's places too."""
    x = c.values([*batch, c.rng.choice([1, 2, 7, 16, 31, 32, 33, 100])], c.other_dtype())
    return x if x.is_complex() or c.rng.random() < 0.2 else x.sort().values


def searchsorted(c):
    edges = boundaries(c, c.shape[:-1] if c.flag() else [2] * c.wrong())
    keywords = {"out_int32": c.flag(), "right": c.flag()}
    if c.flag():
        keywords["side"] = "up" if c.wrong() else c.rng.choice(["left", "right", "right"])
    if c.rng.random() < 0.3:
        keywords["sorter"] = torch.rand(edges.shape).argsort() + c.wrong()
    x = c.values()
    if edges.dim() == 1 and edges.dtype == x.dtype != torch.uint16 and c.flag():
        x = edges[torch.randint(len(edges), c.shape)]
    return bound(torch.searchsorted, edges, x, **keywords)


def running(c, name, *choices):
    dtype = c.rng.choice([None] * 6 + [c.dtype, torch.int32, torch.float32, c.rng.choice(DTYPES)])
    x = c.whole(*choices)
    if c.rng.random() < 0.3:
        return bound(lambda x: getattr(x.clone(), name + "_")(c.dim, dtype=dtype), x)
    return bound(getattr(torch, name), c.tracked(x), c.dim, dtype=dtype)


CALLS = {
    "sort": lambda c: bound(
        torch.sort, c.tracked(c.values()), dim=c.dim, descending=c.flag(), stable=True
    ),
    "unique": lambda c: unique(c, torch.unique),
    "unique_consecutive": lambda c: unique(c, torch.unique_consecutive),
    "isin": isin,
    "searchsorted": searchsorted,
    "bucketize": lambda c: bound(
        torch.bucketize, c.values(), boundaries(c, [2] * c.wrong()), right=c.flag()
    ),
    "cumsum": lambda c: running(c, "cumsum", -2, -1, 0, 1, 2),
    "cumprod": lambda c: running(c, "cumprod", -1, 1, *[0] * c.flag()),
    "cummax": lambda c: bound(torch.cummax, c.values(), c.dim),
    "cummin": lambda c: bound(torch.cummin, c.values(), c.dim),
}


def bits_of(x, name):
    x = x.detach().flatten()
    if name == "unique" and x.is_floating_point():
        x = torch.where(x == 0, 0, x)[x == x]  # Stock's sort leaves zeros and NaNs in any order.
    if name in ("cummax", "cummin"):
        x = x[x == x]  # A NaN of a half type loses its payload on the way through float32.
    return x.clone(memory_format=torch.contiguous_format).view(torch.uint8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CALLS)
def test_random_calls(name):
    rng, seen = random.Random(name), Counter()
    for _ in range(ROUNDS):
        torch.set_num_threads(rng.choice([1, 2, 5]))
        torch_ext.set_isa(rng.choice(torch_ext.available_isas()))
        torch_ext.set_backend(rng.choice(torch_ext.available_backends()))
        function, args, kwargs = CALLS[name](Draw(rng))
        layouts = tree_map_only(torch.Tensor, lambda x: (x.dtype, x.shape, x.stride()), args)
        with without_floors():
            stock, calls = assert_same_program(function, args, kwargs, None, judge_values=False)
            with torch_ext.override():
                ours = observe(function, args, kwargs)
        pairs = zip([*ours.values, *ours.gradients], [*stock.values, *stock.gradients], strict=True)
        for pair in pairs:
            assert torch.equal(*(bits_of(x, name) for x in pair)), (layouts, kwargs)
        seen["taken"] += calls[name, TAKEN] > 0
        seen["errors"] += bool(stock.error)
    assert seen["taken"] >= ROUNDS / 2, seen
    assert seen["errors"] > 0, seen


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("first", [0.0, -0.0])
def test_unique_keeps_the_first_zero_and_each_nan(dtype, first, backend):
    x = torch.tensor([-1, -first, 3])[torch.randint(3, (90_000,))].to(dtype)
    x[:2000], x[2000] = 3, first
    with torch_ext.override("unique"), takes("unique"):
        for values in x.unique(), x.unique(return_inverse=True)[0], x[:, None].unique(dim=0)[:, 0]:
            assert torch.equal(bits_of(values, ""), bits_of(x.new_tensor([-1, first, 3]), ""))
        x[[7, 5000, 70_000]] = x.new_tensor([math.nan, -math.nan, math.nan])
        values, counts = x.unique(return_counts=True)
    assert torch.equal(bits_of(values[3:], ""), bits_of(x[x.isnan()], ""))
    assert counts[3:].tolist() == [1, 1, 1]


def test_a_search_with_gaps_warns_as_stock_does(request):
    torch.set_warn_always(True)
    request.addfinalizer(lambda: torch.set_warn_always(False))
    edges, order = torch.arange(40.0)[::2], torch.arange(20).repeat_interleave(2)[::2]
    args, keywords = (edges, torch.rand(9, 7).T), {"sorter": order}
    stock, calls = assert_same_program(torch.searchsorted, args, keywords, "searchsorted")
    assert (len(stock.warnings), calls["searchsorted", TAKEN]) == (3, 1)
