"""The table of operators: calls of each, beside the stock code that they stand for."""

from dataclasses import dataclass, field
from math import inf

import pytest
import torch
import torch.nn.functional as F
from support import ops

norm = torch.linalg.vector_norm
X, ROW = (2, 3, 4, 5), (4, 5)


@dataclass
class Sample:
    """`args` and `kwargs` hold a shape wherever the call takes a floating tensor."""

    name: str
    args: tuple
    stock: object
    kwargs: dict = field(default_factory=dict)

    @property
    def op(self):
        return getattr(ops, self.name).default

    @property
    def in_place(self):
        return self.name.endswith("_")

    def inputs(self, dtype=torch.float64, grow=0, **options):
        """`grow` lengthens the last dimension."""
        shapes = [v for v in (*self.args, *self.kwargs.values()) if isinstance(v, tuple)]
        shapes = [(*s[:-1], s[-1] + grow * (s[-1] > 1)) if s else s for s in shapes]
        tensors = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
        if "weight" in self.kwargs:
            tensors[-1] = tensors[-1].abs() + 0.5
        return tuple(
            x.to(dtype).requires_grad_(options.get("requires_grad", False)) for x in tensors
        )

    def arguments(self, *tensors):
        left = list(tensors)
        args = [left.pop(0) if isinstance(v, tuple) else v for v in self.args]
        return args, {k: left.pop(0) if isinstance(v, tuple) else v for k, v in self.kwargs.items()}

    def ours(self, *tensors, op=None):
        args, kwargs = self.arguments(*tensors)
        if self.in_place:
            args[0] = args[0].clone()
        return (op or self.op)(*args, **kwargs)


def weighted(terms, weight, dim=None):
    terms, weight = torch.broadcast_tensors(terms, weight)
    return (terms * weight).sum(dim) / weight.sum(dim)


def mirror_normalize(x):
    return (torch.stack([x[0].flip(-1), x[1]]).double() - torch.arange(1, 4).view(3, 1, 1)) / 0.5


MASK, LENGTHS = torch.tensor([True, False]), torch.tensor([3, 4])
SAMPLES = [
    Sample("hflip", (X,), lambda x: x.flip(-1)),
    Sample("vflip", (X,), lambda x: x.flip(-2)),
    Sample("flip", (X, [0, -1]), lambda x: x.flip(0, -1)),
    Sample("hflip_", (X,), lambda x: x.flip(-1)),
    Sample("vflip_", (X,), lambda x: x.flip(-2)),
    Sample("flip_", (X, [1, 3]), lambda x: x.flip(1, 3)),
    Sample("masked_flip", (X, MASK, [1, -1]), lambda x: torch.stack([x[0].flip(0, -1), x[1]])),
    Sample(
        "reverse_sequence",
        (X, LENGTHS, 2),
        lambda x: torch.stack([x[0, :, [2, 1, 0, 3]], x[1].flip(1)]),
    ),
    Sample(
        "mirror_normalize",
        (X, [1.0, 2.0, 3.0], [0.5], MASK),
        mirror_normalize,
        {"dtype": torch.float64},
    ),
    Sample("argmax", (X, 1), lambda x: x.argmax(1)),
    Sample("argmin", (X, None, True), lambda x: x.argmin(keepdim=True)),
    Sample("normalize", (X,), F.normalize),
    Sample("normalize", (X, 1.0, -1), lambda x: F.normalize(x, 1, -1)),
    Sample("normalize_", (X, 2.0, 3), lambda x: F.normalize(x, 2, 3)),
    Sample("sum", (X, [1, 3]), lambda x: x.sum([1, 3])),
    Sample("sum", ((), [0], True), lambda x: x.sum(0, True)),
    Sample("mean", (X,), torch.mean),
    Sample("mean", (X, [2]), lambda x, w: weighted(x, w, 2), {"weight": (3, 4, 1)}),
    *(
        Sample("vector_norm", (X, p, [1, 3], True), lambda x, p=p: norm(x, p, [1, 3], True))
        for p in (1, 2, 2.5, inf)
    ),
    Sample("amin", (X,), torch.amin),
    Sample("amax", (X, [1]), lambda x: x.amax(1)),
    Sample("aminmax", (X, [-1], True), lambda x: (x.amin(-1, True), x.amax(-1, True))),
    Sample("var", (X, [0, 2]), lambda x: x.var([0, 2], correction=0), {"correction": 0}),
    Sample("std", (X,), torch.std),
    Sample("var_mean", (X, [1]), lambda x: torch.var_mean(x, 1, keepdim=True), {"keepdim": True}),
    Sample("std_mean", (X, [3]), lambda x: torch.std_mean(x, 3)),
    Sample("dot", (X, ROW), torch.linalg.vecdot),
    Sample("squared_distance", (ROW, X, [1]), lambda a, b: (a - b).square().sum(1)),
    Sample("distance", (X, X), lambda a, b: norm(a - b, dim=-1)),
    Sample("distance", (X, (4, 1)), lambda a, b: norm(a - b, 3, -1), {"ord": 3}),
    Sample("mse", (X, X), F.mse_loss),
    Sample("mse", (X, X, [3]), lambda a, b, w: weighted((a - b) ** 2, w, 3), {"weight": ROW}),
    Sample("mae", (X, X), F.l1_loss),
    Sample("mae", (X, ROW), lambda a, b, w: weighted((a - b).abs(), w), {"weight": X}),
    Sample("cosine_similarity", (X, (3, 1, 5)), F.cosine_similarity),
]

each_sample = pytest.mark.parametrize(
    "sample", SAMPLES, ids=[f"{s.name}-{i}" for i, s in enumerate(SAMPLES)]
)


def as_tuple(result):
    return (result,) if isinstance(result, torch.Tensor) else tuple(result)


def loss_of(result):
    """A scalar that tells the elements of the results apart."""
    return sum(
        (y * torch.arange(1.0, y.numel() + 1, device=y.device).view(y.shape).sin()).sum()
        for y in as_tuple(result)
    )


def with_gradients(function, inputs):
    result = as_tuple(function(*inputs))
    loss = loss_of(result)
    return result, torch.autograd.grad(loss, inputs) if loss.requires_grad else ()


def layouts(x):
    yield x
    if x.dim() == 4:
        yield x.detach().to(memory_format=torch.channels_last).requires_grad_(x.requires_grad)
    if x.dim() > 0:
        sliced = x.detach().repeat_interleave(2, -1).transpose(0, -1).contiguous().transpose(0, -1)
        yield sliced[..., ::2].requires_grad_(x.requires_grad)
