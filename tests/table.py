"""The table of operators. Every generic test takes its cases from here."""

import itertools
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np
import oracles
import pytest
import stock
import torch
import torch.nn.functional as F
from oracles import Oracle, signed, total
from samples import Sample, norm
from stock import weighted

import torch_ext as te

X, ROW = (2, 3, 4, 5), (4, 5)
MASK, LENGTHS = torch.tensor([True, False]), torch.tensor([3, 4])
ORDERS = (0, 1, 2, 3, 0.5, 2.5, -2, inf, -inf)
EDGE_ORDERS = (0.5, 1, 2, 3, inf)


def sets_of_dims(shape):
    dims = range(max(len(shape), 1))
    return [list(c) for n in dims for c in itertools.combinations(dims, n + 1)]


def single_dims(shape):
    return range(max(len(shape), 1))


def no_dims(shape):
    return [None]


@dataclass
class Edge:
    """A call for shapes with sizes of 0 and 1. Both sides take the inputs and then one argument."""

    stock: object
    ours: object = lambda op, *arguments: op(*arguments)
    inputs: int = 1
    arguments: object = sets_of_dims  # All of them, for a shape.


@dataclass
class Row:
    samples: list  # For autograd, vmap, the compilers, DTensor and the rest.
    edges: list
    oracles: dict = field(default_factory=dict)  # For accuracy and the same bits, by a name.


def fixed_flip(dim):
    return Row(
        [Sample((X,), lambda x: x.flip(dim))],
        [Edge(lambda x, _: x.flip(dim), lambda op, x, _: op(x.clone()), arguments=no_dims)],
    )


def normalize(*samples):
    edges = [
        Edge(
            lambda x, d, p=p: F.normalize(x, p, d),
            lambda op, x, d, p=p: op(x.clone(), p, d),
            arguments=single_dims,
        )
        for p in EDGE_ORDERS
    ]
    return Row(list(samples), edges)


def loss(name, error, *samples):
    return Row(
        list(samples),
        [
            Edge(lambda a, b, d: error(a - b).mean(d), inputs=2),
            Edge(
                lambda a, b, w, d: weighted(error(a - b), w, d),
                lambda op, a, b, w, d: op(a, b, d, weight=w),
                inputs=3,
            ),
        ],
        {
            name: Oracle(
                2,
                lambda d, a, b: getattr(te, name)(a, b, d),
                lambda d, a, b: oracles.mean(d, error(a - b)),
            ),
            f"weighted {name}": Oracle(
                3,
                lambda d, a, b, w: getattr(te, name)(a, b, d, weight=w),
                lambda d, a, b, w: signed(w * error(a - b), d, total(w, d)),
            ),
        },
    )


def deviation(axes, x):
    return np.sqrt(oracles.variance(axes, x))


def first_mirrored_and_normalized(x):
    return (torch.stack([x[0].flip(-1), x[1]]).double() - torch.arange(1, 4).view(3, 1, 1)) / 0.5


TABLE = {
    "hflip": fixed_flip(-1),
    "vflip": fixed_flip(-2),
    "flip": Row([Sample((X, [0, -1]), lambda x: x.flip(0, -1))], [Edge(torch.flip)]),
    "hflip_": fixed_flip(-1),
    "vflip_": fixed_flip(-2),
    "flip_": Row(
        [Sample((X, [1, 3]), lambda x: x.flip(1, 3))],
        [Edge(torch.flip, lambda op, x, dims: op(x.clone(), dims))],
    ),
    "masked_flip": Row(
        [Sample((X, MASK, [1, -1]), lambda x: torch.stack([x[0].flip(0, -1), x[1]]))],
        [
            Edge(
                stock.masked_flip,
                lambda op, x, dims: op(x, stock.mask(x), dims),
                arguments=lambda shape: [dims for dims in sets_of_dims(shape) if 0 not in dims],
            )
        ],
    ),
    "reverse_sequence": Row(
        [Sample((X, LENGTHS, 2), lambda x: torch.stack([x[0, :, [2, 1, 0, 3]], x[1].flip(1)]))],
        [
            Edge(
                lambda x, dims: stock.reverse_sequence(x, *dims),
                lambda op, x, dims: op(x, stock.lengths(x, *dims), *dims),
                arguments=lambda shape: itertools.permutations(range(len(shape)), 2),
            )
        ],
    ),
    "mirror_normalize": Row(
        [
            Sample(
                (X, [1.0, 2.0, 3.0], [0.5], MASK),
                first_mirrored_and_normalized,
                {"dtype": torch.float64},
            ),
            Sample(
                (X, torch.arange(1, 4), torch.full((1, 3, 1, 1), 2), MASK),
                lambda x: first_mirrored_and_normalized(x) / 4,
                {"dtype": torch.float64},
                overload="Tensor",
            ),
            Sample(
                (X, (3, 1, 1), torch.tensor(2)),
                lambda x, mean: (x.double() - mean) / 2,
                {"dtype": torch.float64},
                overload="Tensor",
            ),
        ],
        [
            Edge(
                lambda x, _: (stock.masked_flip(x, [3]) - 1) / 2,
                lambda op, x, _: op(x, [1.0], [2.0], stock.mask(x), dtype=x.dtype),
                arguments=no_dims,
            )
        ],
    ),
    "contiguous": Row(
        [
            Sample((X,), torch.clone),
            Sample((X,), torch.clone, {"memory_format": torch.channels_last}),
        ],
        [Edge(lambda x, _: x.mT.clone(), lambda op, x, _: op(x.mT), arguments=no_dims)],
    ),
    "rot90": Row(
        [
            Sample((X,), lambda x: x.rot90(1, [-2, -1])),
            Sample((X, -5, [2, 0]), lambda x: x.rot90(-5, [2, 0])),
        ],
        [
            Edge(
                lambda x, dims, k=k: x.rot90(k, dims),
                lambda op, x, dims, k=k: op(x, k, dims),
                arguments=lambda shape: itertools.permutations(range(len(shape)), 2),
            )
            for k in range(4)
        ],
    ),
    "argmax": Row(
        [Sample((X, 1), lambda x: x.argmax(1))], [Edge(torch.argmax, arguments=single_dims)]
    ),
    "argmin": Row(
        [Sample((X, None, True), lambda x: x.argmin(keepdim=True))],
        [Edge(torch.argmin, arguments=single_dims)],
    ),
    "normalize": normalize(
        Sample((X,), F.normalize, fused=True),
        Sample((X, 1.0, -1), lambda x: F.normalize(x, 1, -1), fused=True),
        Sample((X, 2.0, [1, 3]), lambda x: F.normalize(x, 2, (1, 3)), fused=True, overload="dims"),
    ),
    "normalize_": normalize(
        Sample((X, 2.0, 3), lambda x: F.normalize(x, 2, 3), fused=True),
        Sample((X, 1.0, []), lambda x: F.normalize(x, 1, None), fused=True, overload="dims"),
    ),
    "sum": Row(
        [
            Sample((X, [1, 3]), lambda x: x.sum([1, 3])),
            Sample(((), [0], True), lambda x: x.sum(0, True)),
        ],
        [Edge(torch.sum)],
        {"sum": Oracle(1, lambda d, x: te.sum(x, d), lambda d, x: signed(x, d))},
    ),
    "mean": Row(
        [
            Sample((X,), torch.mean),
            Sample((X, [2]), lambda x, w: weighted(x, w, 2), {"weight": (3, 4, 1)}, fused=True),
        ],
        [Edge(torch.mean), Edge(weighted, lambda op, x, w, d: op(x, d, weight=w), inputs=2)],
        {
            "mean": Oracle(1, lambda d, x: te.mean(x, d), oracles.mean),
            "weighted mean": Oracle(
                2,
                lambda d, x, w: te.mean(x, d, weight=w),
                lambda d, x, w: signed(x * w, d, total(w, d)),
            ),
        },
    ),
    "vector_norm": Row(
        [
            Sample((X, p, [1, 3], True), lambda x, p=p: norm(x, p, [1, 3], True), fused=True)
            for p in (1, 2, 2.5, inf)
        ],
        [
            Edge(lambda x, d, p=p: norm(x, p, d), lambda op, x, d, p=p: op(x, p, d))
            for p in EDGE_ORDERS
        ],
        {
            f"norm {p}": Oracle(
                1,
                lambda d, x, p=p: te.vector_norm(x, p, d),
                lambda d, x, p=p: oracles.norm(x, p, d),
            )
            for p in ORDERS
        },
    ),
    "amin": Row(
        [Sample((X,), torch.amin, fused=True)],
        [Edge(torch.amin)],
        {"amin": Oracle(1, lambda d, x: te.amin(x, d), lambda d, x: x.min(d))},
    ),
    "amax": Row(
        [Sample((X, [1]), lambda x: x.amax(1), fused=True)],
        [Edge(torch.amax)],
        {"amax": Oracle(1, lambda d, x: te.amax(x, d), lambda d, x: x.max(d))},
    ),
    "aminmax": Row(
        [Sample((X, [-1], True), lambda x: (x.amin(-1, True), x.amax(-1, True)), fused=True)],
        [Edge(lambda x, d: (x.amin(d), x.amax(d)))],
        {
            "aminmax min": Oracle(1, lambda d, x: te.aminmax(x, d).min, lambda d, x: x.min(d)),
            "aminmax max": Oracle(1, lambda d, x: te.aminmax(x, d).max, lambda d, x: x.max(d)),
        },
    ),
    "var": Row(
        [Sample((X, [0, 2]), lambda x: x.var([0, 2], correction=0), {"correction": 0}, fused=True)],
        [Edge(torch.var)],
        {"var": Oracle(1, lambda d, x: te.var(x, d, correction=0), oracles.variance)},
    ),
    "std": Row([Sample((X,), torch.std, fused=True)], [Edge(torch.std)]),
    "var_mean": Row(
        [
            Sample(
                (X, [1]),
                lambda x: torch.var_mean(x, 1, keepdim=True),
                {"keepdim": True},
                fused=True,
            )
        ],
        [Edge(torch.var_mean)],
        {
            "mean of var_mean": Oracle(
                1, lambda d, x: te.var_mean(x, d, correction=0)[1], oracles.mean
            )
        },
    ),
    "std_mean": Row(
        [Sample((X, [3]), lambda x: torch.std_mean(x, 3), fused=True)],
        [Edge(torch.std_mean)],
        {"std": Oracle(1, lambda d, x: te.std_mean(x, d, correction=0)[0], deviation)},
    ),
    "logsumexp": Row(
        [
            Sample((X, [1, 3]), lambda x: x.logsumexp([1, 3]), fused=True),
            Sample((X, [-1], True), lambda x: x.logsumexp(-1, True), fused=True),
        ],
        [Edge(torch.logsumexp)],
        {
            "logsumexp": Oracle(
                1,
                lambda d, x: te.logsumexp(x, d),
                oracles.logsumexp,
                epsilon=dict.fromkeys(oracles.EPSILON, 2**-21),
            )
        },
    ),
    "all_finite": Row(
        [Sample(([X, ROW],), lambda x, y: x.isfinite().all() & y.isfinite().all())],
        [
            Edge(
                lambda x, _: (x / 0).isfinite().all(),
                lambda op, x, _: op([x, x / 0]),
                arguments=no_dims,
            )
        ],
    ),
    "topk": Row(
        [
            Sample((X, 2), lambda x: stock.topk(x, 2)),
            Sample((X, 3, 1, False), lambda x: stock.topk(x, 3, 1, False)),
        ],
        [
            Edge(
                lambda x, d, k=k: x.topk(k, d),
                lambda op, x, d, k=k: op(x, k, d),
                arguments=single_dims,
            )
            for k in (0, 1, 3)
        ],
    ),
    "quantile": Row(
        [
            Sample(
                (X, [0.7, 0.0, 0.3], [1, 3]), lambda x: stock.quantile(x, [0.7, 0, 0.3], [1, 3])
            ),
            Sample(
                (X, [0.4], [2], True),
                lambda x: stock.quantile(x, [0.4], [2], nearest=True).unsqueeze(3),
                {"interpolation": "nearest", "ignore_nan": True},
            ),
        ],
        [Edge(lambda x, d: stock.quantile(x, [0.3, 1], d), lambda op, x, d: op(x, [0.3, 1], d))],
    ),
    "dot": Row(
        [Sample((X, ROW), torch.linalg.vecdot)],
        [Edge(lambda a, b, d: (a * b).sum(d), inputs=2)],
        {"dot": Oracle(2, lambda d, a, b: te.dot(a, b, d), lambda d, a, b: signed(a * b, d))},
    ),
    "squared_distance": Row(
        [Sample((ROW, X, [1]), lambda a, b: (a - b).square().sum(1), fused=True)],
        [Edge(lambda a, b, d: (a - b).square().sum(d), inputs=2)],
        {
            "squared_distance": Oracle(
                2,
                lambda d, a, b: te.squared_distance(a, b, d),
                lambda d, a, b: total((a - b) ** 2, d),
            )
        },
    ),
    "distance": Row(
        [
            Sample((X, X), lambda a, b: norm(a - b, dim=-1), fused=True),
            Sample((X, (4, 1)), lambda a, b: norm(a - b, 3, -1), {"ord": 3}, fused=True),
        ],
        [
            Edge(
                lambda a, b, d, p=p: norm(a - b, p, d),
                lambda op, a, b, d, p=p: op(a, b, d, ord=p),
                inputs=2,
            )
            for p in EDGE_ORDERS
        ],
        {
            f"distance {p}": Oracle(
                2,
                lambda d, a, b, p=p: te.distance(a, b, d, ord=p),
                lambda d, a, b, p=p: oracles.norm(a - b, p, d),
            )
            for p in ORDERS
        },
    ),
    "mse": loss(
        "mse",
        lambda difference: difference**2,
        Sample((X, X), F.mse_loss, fused=True),
        Sample(
            (X, X, [3]), lambda a, b, w: weighted((a - b) ** 2, w, 3), {"weight": ROW}, fused=True
        ),
    ),
    "mae": loss(
        "mae",
        abs,
        Sample((X, X), F.l1_loss, fused=True),
        Sample((X, ROW), lambda a, b, w: weighted((a - b).abs(), w), {"weight": X}, fused=True),
    ),
    "cosine_similarity": Row(
        [Sample((X, (3, 1, 5)), F.cosine_similarity, fused=True)],
        [Edge(stock.cosine_similarity, inputs=2, arguments=single_dims)],
        {
            "cosine": Oracle(
                2,
                lambda d, a, b: te.cosine_similarity(a, b, d[0], 0.0),
                oracles.cosine,
                one_dim=True,
            )
        },
    ),
    "cdist": Row(
        [
            Sample((X, (3, 6, 5)), stock.cdist),
            *(Sample((ROW, X, p), lambda a, b, p=p: stock.cdist(a, b, p)) for p in (1.0, 2.5, inf)),
        ],
        [
            Edge(
                lambda a, b, _, p=p: stock.cdist(a, b, p),
                lambda op, a, b, _, p=p: op(a, b, p),
                inputs=2,
                arguments=no_dims,
            )
            for p in EDGE_ORDERS
        ],
    ),
    "knn": Row(
        [
            Sample((X, (3, 6, 5), 2), lambda a, b: stock.knn(a, b, 2)),
            Sample((X, (6, 5), 3), lambda a, b: stock.knn(a, b, 3, "dot"), {"metric": "dot"}),
            Sample((ROW, X, 1), lambda a, b: stock.knn(a, b, 1, "cosine"), {"metric": "cosine"}),
        ],
        [
            Edge(
                lambda a, b, k, metric=metric: stock.knn(a, b, k, metric),
                lambda op, a, b, k, metric=metric: op(a, b, k, metric=metric),
                inputs=2,
                arguments=lambda _: (0, 1, 3),
            )
            for metric in ("l2", "dot")
        ],
    ),
}

SAMPLES = [replace(sample, name=name) for name, row in TABLE.items() for sample in row.samples]
EDGES = [(name, edge) for name, row in TABLE.items() for edge in row.edges]
ORACLES = {name: oracle for row in TABLE.values() for name, oracle in row.oracles.items()}

each_sample = pytest.mark.parametrize(
    "sample", SAMPLES, ids=[f"{s.name}-{i}" for i, s in enumerate(SAMPLES)]
)
