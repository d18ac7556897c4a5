"""Augmentations that decide for each sample of a batch. They can be scripted."""

import torch
from torch import Tensor

__all__ = ["RandomHorizontalFlip", "RandomVerticalFlip"]


class _RandomFlip(torch.nn.Module):
    def __init__(self, p: float, dim: int) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: p must be from 0 to 1, got {p}")
        self.p = float(p)
        self._dim = dim

    def forward(self, batch: Tensor) -> Tensor:
        mask = torch.rand(batch.size(0), device=batch.device) < self.p
        return torch.ops.mylib.masked_flip(batch, mask, [self._dim])

    def extra_repr(self) -> str:
        return f"p={self.p}"


class RandomHorizontalFlip(_RandomFlip):
    """Mirrors each sample of an (N, ..., W) batch with probability `p`, in any training mode."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p, -1)


class RandomVerticalFlip(_RandomFlip):
    """Turns over each sample of an (N, ..., H, W) batch with probability `p`, in any mode."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(p, -2)
