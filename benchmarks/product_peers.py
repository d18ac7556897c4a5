"""The matches of peers.py for matrix products."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from order_peers import Match
from torch import Tensor


def against_numpy(title: str, a: Tensor, b: Tensor) -> Match:
    return title, partial(torch.matmul, a, b), partial(np.matmul, a.numpy(), b.numpy())


def numpy_few_rows() -> Iterator[Match]:
    for depth, columns in ((576, 1536), (2048, 5632), (960, 49_152)):
        weights = torch.randn(depth, columns)
        for layout, b in (("rows", weights), ("columns", weights.T.contiguous().T)):
            for rows in (1, 2, 6):
                title = f"{rows}x{depth}x{columns}, dense {layout}"
                yield against_numpy(title, torch.randn(rows, depth), b)


def numpy_tiny() -> Iterator[Match]:
    for count in (7000, 300_000, 4_000_000):
        for side in (3, 4):
            matrix, many = torch.randn(side, side), torch.randn(count // side, side, side)
            yield against_numpy(f"{count} points of {side}", torch.randn(count, side), matrix.T)
            yield against_numpy(f"{side} planes of {count}", matrix, torch.randn(side, count))
            yield against_numpy(f"{len(many)} of {side}x{side}", many, many.flip(0))


def numpy_widened() -> Iterator[Match]:
    """NumPy's own float16 product has no vectors. Its operands are widened before the race."""

    def rounded(a: Any, b: Any) -> Tensor:
        return torch.from_numpy(a @ b).half()

    for rows, depth, columns in ((30, 960, 2560), (200, 200, 200), (700, 1536, 576)):
        a, b = torch.randn(rows, depth).half(), torch.randn(columns, depth).half().T
        theirs = partial(rounded, a.float().numpy(), b.float().numpy())
        yield f"{rows}x{depth}x{columns}", partial(torch.mm, a, b), theirs


def opencv_transform() -> Iterator[Match]:
    for height, width in ((90, 120), (480, 640), (1080, 1920)):
        for channels in (3, 4):
            image, matrix = torch.rand(height, width, channels), torch.randn(channels, channels)
            theirs = partial(cv2.transform, image.numpy(), matrix.numpy())
            yield f"{height}x{width}x{channels}", partial(torch.matmul, image, matrix.T), theirs
