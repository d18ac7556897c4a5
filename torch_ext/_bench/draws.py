"""Random inputs of the kinds that programs have, for the floors and for the tests."""

import math
import random

import torch
from torch import Tensor

from .cases import order_in_memory
from .inputs import Inputs

DTYPES = [
    *[torch.float32] * 4,
    *[torch.float64, torch.bfloat16, torch.float16] * 2,
    *[torch.bool, torch.uint8, torch.int64] * 2,
    *[torch.int8, torch.int16, torch.int32],
]
LONGEST_NOISE = 200_003  # Then it repeats: to draw more would take longer than the calls do.


def _shape(rng: random.Random, elements: float) -> list[int]:
    """Some dimensions are a few channels or coordinates, and the others share the rest."""
    rank = rng.choice([1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4])
    shape = [rng.choice([1, 2, 3, 3, 4, 8]) if rng.random() < 0.35 else 0 for _ in range(rank)]
    shape[rng.randrange(rank)] = 0
    rest = max(elements / math.prod(filter(None, shape)), 1)
    shares = [rng.uniform(0.2, 1) * (size == 0) for size in shape]
    sizes = (rest ** (share / sum(shares)) for share in shares)
    exactly = (lambda size: 2 ** round(math.log2(size))) if rng.random() < 0.3 else round
    return [given or exactly(size) for given, size in zip(shape, sizes, strict=True)]


def _values(rng: random.Random, shape: list[int], dtype: torch.dtype) -> Tensor:
    """Mostly noise. A CPU guesses stock's branches on the rest."""
    count = math.prod(shape)
    period = [min(count, LONGEST_NOISE)]
    x = torch.randn(period) if dtype.is_floating_point else torch.randint(100, period)
    x = (x % 2 if dtype == torch.bool else x).to(dtype)
    x = x.repeat(math.ceil(count / len(x)))[:count].view(shape)
    odd = rng.random()
    if odd < 0.08:
        x.zero_()
    elif odd < 0.16:
        x[..., shape[-1] // 3 :] = 0
    return x


def _view(rng: random.Random, shape: list[int], dtype: torch.dtype, layout: str) -> Tensor:
    order, stored = order_in_memory(len(shape), layout), list(shape)
    if layout == "cropped":
        stored[-1] += rng.choice([1, 2, 16])
    elif layout == "stepped":
        stored[-1] *= rng.choice([2, 2, 3])
    elif layout == "expanded":
        stored[rng.choice([0, *order])] = 1
    x = _values(rng, [stored[d] for d in order], dtype).movedim(sorted(order), order)
    if layout == "expanded":
        return x.expand(shape)
    return x[..., :: stored[-1] // shape[-1]] if layout == "stepped" else x[..., : shape[-1]]


def draw(rng: random.Random, elements: float, dtype: torch.dtype | None = None) -> Inputs:
    """The tensors have about so many elements. Their values come from torch's own generator."""
    shape, dtype = _shape(rng, elements), dtype or rng.choice(DTYPES)
    layouts = ["transposed", "channels_last", "cropped", "stepped", "expanded", *["dense"] * 4]
    layout = rng.choice(layouts)
    broadcast = [size if rng.random() < 0.5 else 1 for size in shape]
    y = _view(
        rng,
        rng.choice([shape, shape, shape, broadcast]),
        dtype,
        rng.choice([layout, layout, "dense"]),
    )
    several = rng.sample(range(len(shape)), rng.randint(1, len(shape)))
    dims = rng.choice([[], several, *[several[:1]] * 3])
    return Inputs(_view(rng, shape, dtype, layout), y, dims, rng.choice)
