"""Plain torch code for what some operators do. It shares nothing with the package's own twins."""

import torch
import torch.nn.functional as F


def weighted(terms, weight, dim=None):
    terms, weight = torch.broadcast_tensors(terms, weight)
    return (terms * weight).sum(dim) / weight.sum(dim)


def mask(x):
    return torch.arange(len(x)) % 2 == 0


def masked_flip(x, dims):
    return torch.where(mask(x).view(-1, *[1] * (x.dim() - 1)), x.flip(dims), x)


def lengths(x, time, batch):
    return (x.size(time) - torch.arange(x.size(batch))).clamp(min=0)


def reverse_sequence(x, time, batch):
    result = x.clone()
    target, source = (t.movedim((batch, time), (0, 1)) for t in (result, x))
    for i, n in enumerate(lengths(x, time, batch).tolist()):
        target[i, :n] = source[i, :n].flip(0)
    return result


def cosine_similarity(a, b, dim):
    # Stock has no derivative over an empty dimension.
    return F.cosine_similarity(a, b, dim) if a.numel() else (a * b).sum(dim)
