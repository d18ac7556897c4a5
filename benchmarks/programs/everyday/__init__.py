"""Everyday jobs in other people's libraries, as their manuals show them.

They were picked by what users do, and not by which operators we cover. Keep it so: never add, drop
or resize one for its speed-up. Models have random weights, so nothing is downloaded.
"""

from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image
from torch import nn

from .. import Work

PHOTOS = sorted(Path(__file__).parents[3].glob("examples/photos/*.jpg"))


def decoded_photos(count: int, height: int, width: int) -> list[torch.Tensor]:
    """C x H x W bytes, with the interleaved channels that a decoder gives."""
    photos = []
    for i in range(count):
        with Image.open(PHOTOS[i % len(PHOTOS)]) as photo:
            pixels = bytearray(photo.rotate(7 * i).resize((width, height)).tobytes())
        photos.append(torch.frombuffer(pixels, dtype=torch.uint8).view(height, width, 3))
    return [photo.permute(2, 0, 1) for photo in photos]


def photo_batch(count: int, side: int) -> torch.Tensor:
    return torch.stack(decoded_photos(count, side, side)).contiguous() / 255


def digest(*results: torch.Tensor) -> torch.Tensor:
    """An answer that takes no time beside the job: the mean size of a sample of each result."""
    samples = (x.detach()[..., :: max(x.size(-1) // 8, 1)] for x in torch.atleast_1d(list(results)))
    return torch.stack([sample.float().abs().mean() for sample in samples])


def training(model: nn.Module, loss: Callable[[], torch.Tensor]) -> Work:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5)

    def work() -> torch.Tensor:
        optimizer.zero_grad()
        value = loss()
        value.backward()
        optimizer.step()
        return value.detach()

    return work
