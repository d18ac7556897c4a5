"""The matches of peers.py for windows. Both sides get the same interleaved image."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from order_peers import Match
from torch import Tensor


def pictures(*dtypes: torch.dtype) -> Iterator[tuple[str, Tensor]]:
    """Height, width and channels. They are smooth, since OpenCV rounds its coordinates further."""
    for height, width in ((150, 210), (480, 640), (1080, 1920)):
        for channels in (1, 3):
            y, x = torch.arange(height)[:, None, None], torch.arange(width)[:, None]
            waves = 150 + 50 * torch.sin(x / 90 + y / 70 + torch.arange(channels))
            for dtype in dtypes:
                kind = str(dtype).removeprefix("torch.")
                yield f"{height} x {width} x {channels} {kind}", waves.to(dtype)


def on_picture(f: Callable[[Tensor], Tensor], picture: Tensor) -> Callable[[], Tensor]:
    batch = picture[None].permute(0, 3, 1, 2)
    return partial(f, batch if picture.size(2) > 1 else picture.view(batch.shape))


def as_opencv(batch: Tensor) -> Tensor:
    return batch[0].permute(1, 2, 0)


def resize() -> Iterator[Match]:
    """OpenCV's counterpart of antialiasing is the mean of an area, which has half the taps."""
    modes: dict[str, tuple[int, dict[str, Any]]] = {
        "nearest": (cv2.INTER_NEAREST, {"mode": "nearest"}),
        "bilinear": (cv2.INTER_LINEAR, {"mode": "bilinear"}),
        "bicubic": (cv2.INTER_CUBIC, {"mode": "bicubic"}),
        "antialias": (cv2.INTER_AREA, {"mode": "bilinear", "antialias": True}),
    }
    for name, picture in pictures(torch.uint8, torch.float32):
        for mode, (code, options) in modes.items():
            for factor in (0.3, 0.7, 1.7)[: 2 if mode == "antialias" else 3]:
                size = [int(side * factor) + 1 for side in picture.shape[:2]]
                ours = on_picture(partial(F.interpolate, size=size, **options), picture)
                theirs = partial(cv2.resize, picture.numpy(), size[::-1], interpolation=code)
                yield f"{mode} by {factor} {name}", ours, theirs


def remap() -> Iterator[Match]:
    turn = torch.tensor([[[0.8, 0.15, 0], [-0.15, 0.8, 0]]])
    for name, picture in pictures(torch.float32):
        height, width, channels = picture.shape
        grid = F.affine_grid(turn, [1, channels, height, width], align_corners=True)
        pixels = ((grid[0] + 1) / 2 * torch.tensor([width - 1, height - 1])).numpy()
        for mode, code in (("bilinear", cv2.INTER_LINEAR), ("nearest", cv2.INTER_NEAREST)):
            ours = partial(F.grid_sample, grid=grid, mode=mode, align_corners=True)
            theirs = partial(cv2.remap, picture.numpy(), pixels, None, code)
            yield f"{mode} {name}", on_picture(ours, picture), theirs


def dilate() -> Iterator[Match]:
    for name, picture in pictures(torch.uint8, torch.float32):
        if picture.dtype == torch.uint8 and picture.size(2) > 1:
            continue  # Torch refuses interleaved bytes.
        for side in (3, 7, 15):
            ours = partial(F.max_pool2d, kernel_size=side, stride=1, padding=side // 2)
            theirs = partial(cv2.dilate, picture.numpy(), np.ones((side, side), np.uint8))
            yield f"{side} x {side} {name}", on_picture(ours, picture), theirs


def blur(image: Tensor, taps: Tensor) -> Tensor:
    """Two convolutions, as kornia and MONAI write it."""
    channels, half = len(taps), taps.size(-1) // 2
    rows = F.conv2d(image, taps, padding=(0, half), groups=channels)
    return F.conv2d(rows, taps.mT, padding=(half, 0), groups=channels)


def sep_filter() -> Iterator[Match]:
    for name, picture in pictures(torch.float32):
        for side in (3, 7, 15):
            bell = cv2.getGaussianKernel(side, side / 4, cv2.CV_32F)
            taps = torch.from_numpy(bell).view(1, 1, 1, side).repeat(picture.size(2), 1, 1, 1)
            theirs = partial(
                cv2.sepFilter2D, picture.numpy(), -1, bell, bell, borderType=cv2.BORDER_CONSTANT
            )
            yield f"{side} taps {name}", on_picture(partial(blur, taps=taps), picture), theirs
