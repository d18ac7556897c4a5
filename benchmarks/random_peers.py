"""The matches of peers.py for random numbers. NumPy is free to draw other numbers than torch."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from order_peers import Match
from torch import Tensor


def summary(numbers: Tensor) -> Tensor:
    """What two draws from one distribution have in common, near enough."""
    return torch.stack(torch.std_mean(numbers))


def exponential(count: int, dtype: torch.dtype) -> Tensor:
    return torch.empty(count, dtype=dtype).exponential_()


def numpy_generator(bits: type[np.random.BitGenerator]) -> Iterator[Match]:
    rng = np.random.Generator(bits(0))

    def tosses(chances: np.ndarray | float, count: int) -> np.ndarray:
        return rng.random(count, np.float32) < chances

    for count in (60_000, 700_000, 6_000_000):
        for dtype in (torch.float32, torch.float64):
            kind = str(dtype).removeprefix("torch.")
            for name, ours, theirs in (
                ("uniform", torch.rand, rng.random),
                ("normal", torch.randn, rng.standard_normal),
                ("exponential", exponential, rng.standard_exponential),
            ):
                title = f"{count} {name} {kind}"
                yield title, partial(ours, count, dtype=dtype), partial(theirs, count, dtype=kind)
        for high in (1000, 10**12):
            integers = partial(torch.randint, high, [count])
            yield f"{count} below {high}", integers, partial(rng.integers, high, size=count)
        mask, chances = torch.empty(count, dtype=torch.bool), torch.rand(count)
        yield f"{count} tosses", partial(mask.bernoulli_, 0.9), partial(tosses, 0.9, count)
        each = partial(tosses, chances.numpy(), count)
        yield f"{count} tosses of a tensor", partial(mask.bernoulli_, chances), each
        shuffled = partial(rng.permutation, count)
        yield f"{count} permuted", partial(torch.randperm, count), shuffled
        weights = torch.rand(5000, dtype=torch.float64).softmax(0)
        chosen = partial(rng.choice, len(weights), count, p=weights.numpy())
        yield f"{count} choices", partial(weights.multinomial, count, True), chosen
