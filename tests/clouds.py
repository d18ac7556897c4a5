"""Random pairs of matrices, of every kind that has a path of its own or is hard to get right."""

import math

import torch
from oracles import FLOATS
from support import random_view

KINDS = ["normal"] * 3 + ["far off", "duplicates", "grid", "scaled", "each scaled", "special"]
ROWS = [1, 1, 2, 3, 5, 8, 9, 13, 17, 33, 70, 150, 400, 1500]
WIDTHS = [1, 2, 3, 3, 4, 5, 8, 9, 15, 16, 17, 40, 65, 130, 300, 2100, 4200]


def maker(rng, kind, dtype):
    """Gives make(shape). What it makes in several calls belongs together."""
    if not dtype.is_floating_point:
        most = 2 if dtype == torch.bool or kind in ("grid", "duplicates") else 128
        return lambda shape: torch.randint(-most * dtype.is_signed, most, shape).to(dtype)
    info = torch.finfo(dtype)
    least, most = math.log2(info.tiny * info.eps), math.log2(info.max) - 4
    scale = 2.0 ** rng.choice([rng.uniform(least, most), least + 3, most, most / 2, least / 2])
    offset = rng.choice([3, 100, 1000, 30_000])

    def make(shape):
        x = torch.randn(shape, dtype=torch.float64)
        each_row = torch.rand(*x.shape[:-1], 1, dtype=torch.float64)
        if kind == "far off":
            x += offset * (each_row > rng.choice([0, 0, 0.5]))
        elif kind == "duplicates":
            x = (each_row * 4).floor() * torch.arange(x.size(-1)).cos() + (x > 3) * info.eps
        elif kind == "grid":
            x = x.round()
        elif kind == "scaled":
            x *= scale
        elif kind == "each scaled":
            x *= 2 ** (least + each_row * (most - least))
        elif kind == "special":
            x[(x > 1) & (each_row < 0.2)] = rng.choice([math.inf, -math.inf, math.nan])
            x[each_row.expand_as(x) > 0.9] = 0
        return x.to(dtype)

    return make


def two_clouds(rng, most_terms):
    """Their batches broadcast, and they have any strides."""
    while True:
        batch = rng.choice([[]] * 4 + [[2], [5], [3, 2]])
        counts, width = [rng.choice(ROWS), rng.choice(ROWS)], rng.choice(WIDTHS)
        if math.prod([*batch, *counts, width]) <= most_terms:
            break
    kind = rng.choice(KINDS)
    dtype = rng.choice(FLOATS * 2 + [torch.float32] * 4 + [torch.uint8, torch.int8, torch.int32])
    makers = [maker(rng, kind, dtype)] * 2
    if rng.random() < 0.15:
        makers[1] = maker(rng, kind, rng.choice([*FLOATS, torch.int8, torch.bool]))
    clouds = []
    for count, make in zip(counts, makers, strict=True):
        shape = [*rng.choice([batch, batch, batch[1:], [1] * len(batch)]), count, width]
        clouds.append(make(shape) if rng.random() < 0.6 else random_view(rng, shape, make))
    return clouds


def describe(*tensors):
    return [(x.shape, x.stride(), x.dtype) for x in tensors]
