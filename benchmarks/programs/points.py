"""Clustering, neighbours and search."""

import torch
import torch.nn.functional as F

from . import Work


def _clustered(rows: int, width: int) -> torch.Tensor:
    centres = torch.randn(40, width)
    return torch.randn(rows, width) + centres[torch.arange(rows) % len(centres)]


def _lloyd(points: torch.Tensor, groups: int) -> torch.Tensor:
    """The mean length of the centres after a few steps."""
    centres = points[:groups]
    for _ in range(3):
        nearest = torch.cdist(points, centres).min(1).indices
        totals = points.new_zeros(centres.shape).index_add_(0, nearest, points)
        centres = totals / nearest.bincount(minlength=groups).clamp(min=1).unsqueeze(1)
    return centres.norm(dim=1).mean()


def kmeans() -> Work:
    points = _clustered(60_000, 48)
    return lambda: _lloyd(points, 200)


def palette() -> Work:
    pixels = torch.rand(480 * 640, 3)
    return lambda: _lloyd(pixels, 12)


def neighbours() -> Work:
    corpus, queries = _clustered(30_400, 96).split([30_000, 400])
    return lambda: torch.cdist(queries, corpus).topk(8, largest=False).values.mean(0)


def chamfer() -> Work:
    predicted, scanned = torch.rand(6, 1500, 3), torch.rand(6, 2000, 3)

    def work() -> torch.Tensor:
        gaps = torch.cdist(predicted, scanned)
        return torch.stack([gaps.min(dim).values.mean() for dim in (1, 2)])

    return work


def farthest_points() -> Work:
    clouds = torch.rand(6, 20_000, 3)

    def work() -> torch.Tensor:
        newest, gaps = clouds[:, :1], torch.full(clouds.shape[:2], torch.inf)
        for _ in range(48):
            gaps = gaps.minimum((clouds - newest).square().sum(2))
            newest = clouds.take_along_dim(gaps.max(1).indices.view(-1, 1, 1), 1)
        return gaps.mean(1)

    return work


def search() -> Work:
    documents, queries = torch.randn(60_000, 512), torch.randn(3, 512)
    return lambda: F.linear(F.normalize(queries), F.normalize(documents)).topk(20).values


PROGRAMS = [kmeans, palette, neighbours, chamfer, farthest_points, search]
