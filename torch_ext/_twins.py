"""The stock code for those of our operators that torch has no one function for.

Each takes the operator's tensors, and then a list of dims.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def real(x: Tensor) -> Tensor:
    """Most of stock's reductions refuse integers, so its users convert them."""
    return x if x.is_floating_point() else x.float()


def _wide(x: Tensor) -> Tensor:
    return x if x.is_floating_point() else x.long()


def only(dims: list[int]) -> int:
    if len(dims) != 1:
        raise ValueError(f"this operator takes one dimension, got {dims}")
    return dims[0]


def flip_(x: Tensor, dims: list[int]) -> Tensor:
    return x.copy_(x.flip(dims))


def masked_flip(x: Tensor, mask: Tensor, dims: list[int]) -> Tensor:
    return torch.where(mask.view(-1, *[1] * (x.dim() - 1)), x.flip(dims), x)


def reverse_sequence(x: Tensor, first: Tensor, second: Tensor, dims: list[int]) -> Tensor:
    time = only(dims)
    steps, lengths = torch.arange(x.shape[time]), (first if time == 1 else second)[:, None]
    source = torch.where(steps < lengths, lengths - 1 - steps, steps)
    batch = torch.arange(len(lengths))
    return x[batch[:, None], source] if time == 1 else x[source.T, batch]


def channel_statistics(x: Tensor) -> tuple[list[float], list[float]]:
    return [0.5 + c for c in range(x.shape[1])], [1.5 + c for c in range(x.shape[1])]


def mirror_normalize(x: Tensor, mask: Tensor, _: list[int]) -> Tensor:
    x = masked_flip(x, mask, [-1])
    x = x if x.dtype == torch.float64 else x.float()
    mean, std = (x.new_tensor(values).view(-1, 1, 1) for values in channel_statistics(x))
    return (x - mean) / std


def innermost(x: Tensor, dims: list[int]) -> Tensor:
    """A view in which `dims` are the last dimensions."""
    return x.movedim(dims, list(range(-len(dims), 0)))


def contiguous(x: Tensor, dims: list[int]) -> Tensor:
    return innermost(x, dims).clone(memory_format=torch.contiguous_format)


def rot90(x: Tensor, dims: list[int]) -> Tensor:
    """Stock's own result is a transposed view, which its users then make dense."""
    return x.rot90(1, dims).contiguous()


def loss_of(stock: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def loss(a: Tensor, b: Tensor, dims: list[int]) -> Tensor:
        if dims:
            return stock(real(a), real(b), reduction="none").mean(dims)
        return stock(real(a), real(b))

    return loss


def aminmax(x: Tensor, dims: list[int]) -> tuple[Tensor, ...]:
    if len(dims) > 1:
        return x.amin(dims), x.amax(dims)
    return tuple(x.aminmax(dim=dims[0]) if dims else x.aminmax())


def logsumexp(x: Tensor, dims: list[int]) -> Tensor:
    return x.logsumexp(dims or list(range(x.dim())))


def all_finite(x: Tensor, _: list[int]) -> Tensor:
    """The tensors are the slices of `x`, as a model's gradients might be."""
    return torch.stack([part.isfinite().all() for part in torch.atleast_1d(x)]).all()


QUARTILES = [0.25, 0.5, 0.75]


def quartiles(x: Tensor, dims: list[int]) -> Tensor:
    """Stock takes one dimension, and neither integers nor half types."""
    rows = innermost(x, dims).flatten(-len(dims)) if dims else x.flatten()
    rows = rows if x.dtype == torch.float64 else rows.float()
    return rows.quantile(rows.new_tensor(QUARTILES), -1).to(real(x.new_empty(0)).dtype)


def dot(a: Tensor, b: Tensor, dims: list[int]) -> Tensor:
    if len(dims) == 1 and a.is_floating_point():
        return torch.linalg.vecdot(a, b, dim=dims[0])
    return (_wide(a) * _wide(b)).sum(dims)


def squared_distance(a: Tensor, b: Tensor, dims: list[int]) -> Tensor:
    return (_wide(a) - _wide(b)).square().sum(dims)


def distance(a: Tensor, b: Tensor, dims: list[int]) -> Tensor:
    return torch.linalg.vector_norm(real(a) - real(b), 2, dims or None)


def cosine_similarity(a: Tensor, b: Tensor, dims: list[int]) -> Tensor:
    return F.cosine_similarity(real(a), real(b), only(dims))


def cdist(a: Tensor, b: Tensor) -> Tensor:
    """Stock takes no integers, and half types only for many rows."""
    wide = torch.promote_types(a.dtype, torch.float32)
    return torch.cdist(a.to(wide), b.to(wide)).to(real(a.new_empty(0)).dtype)


def neighbours_in(corpus: Tensor) -> int:
    return min(10, corpus.size(-2))


def knn(queries: Tensor, corpus: Tensor) -> Tensor:
    """Only the distances: among equal ones, stock's choice of indices is open."""
    return cdist(queries, corpus).topk(neighbours_in(corpus), largest=False).values
