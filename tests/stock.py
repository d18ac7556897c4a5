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


def topk(x, k, dim=-1, largest=True):
    return tuple(y.narrow(dim, 0, k) for y in x.sort(dim=dim, descending=largest, stable=True))


def quantile(x, q, dims, nearest=False):
    """Torch's takes one dimension, refuses an empty batch, and picks any of equal elements."""
    rows = torch.atleast_1d(x).movedim(dims, [*range(-len(dims), 0)]).flatten(-len(dims))
    if rows.size(-1) == 0:
        return rows.quantile(0.5, -1)  # For its error.
    ordered = rows.double().sort(stable=True).values
    positions = torch.tensor(q, dtype=torch.float64) * (rows.size(-1) - 1)
    positions = positions.round() if nearest else positions
    lower, upper = (ordered.index_select(-1, p.long()) for p in (positions, positions.ceil()))
    lowered = torch.is_autocast_enabled("cpu") and x.dtype != torch.float64
    return (
        lower.lerp(upper, positions.frac()).movedim(-1, 0).to(torch.float32 if lowered else x.dtype)
    )


def cdist(a, b, p=2):
    """From broadcast differences, since torch.cdist has no derivative but the first."""
    torch.cdist(a.detach().double(), b.detach().double(), p)  # For its errors.
    if a.size(-1) == 0:
        return a @ b.mT
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1)


def knn(queries, corpus, k, metric="l2"):
    scores = cdist(queries, corpus)
    if metric != "l2":
        unit = F.normalize if metric == "cosine" else lambda x, dim: x
        scores = (unit(queries, dim=-1).unsqueeze(-2) * unit(corpus, dim=-1).unsqueeze(-3)).sum(-1)
    scores.topk(k)  # For its errors.
    return topk(scores, k, -1, metric != "l2")
