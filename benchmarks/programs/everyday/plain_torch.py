"""Statistics and recommendation with the libraries that come with torch."""

import torch
import torch.nn.functional as F
from torch import distributions, nn

from .. import Work
from . import digest, training


def mixture_fit() -> Work:
    points = torch.randn(30_000, 8)
    model = nn.ParameterList([torch.zeros(12), torch.randn(12, 8), torch.zeros(12, 8)])

    def loss() -> torch.Tensor:
        weights, centres, spreads = model
        parts = distributions.Independent(distributions.Normal(centres, spreads.exp()), 1)
        mixture = distributions.MixtureSameFamily(distributions.Categorical(logits=weights), parts)
        return -mixture.log_prob(points).mean()

    return training(model, loss)


def monte_carlo() -> Work:
    """The price of an option on the average of a path."""
    returns = distributions.LogNormal(1e-4, 0.01)

    def work() -> torch.Tensor:
        paths = 100 * returns.sample((20_000, 250)).cumprod(1)
        payoffs = (paths.mean(1) - 100).clamp(min=0)
        return digest(payoffs.mean(), payoffs.std())

    return work


def recommender_training() -> Work:
    tables = nn.ModuleList([nn.Embedding(60_000, 64), nn.Embedding(20_000, 64)])
    users, items = torch.randint(60_000, (8192, 1)), torch.randint(20_000, (8192, 5))
    first = torch.zeros(8192, dtype=torch.long)  # The others are negative samples.
    return training(
        tables, lambda: F.cross_entropy((tables[0](users) * tables[1](items)).sum(-1), first)
    )


PROGRAMS = [mixture_fit, monte_carlo, recommender_training]
