"""Reduces a photograph to a few colours with k-means, beside the same program in stock torch."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

import torch_ext

Assign = Callable[[Tensor, Tensor], Tensor]
ROUNDS = 10


def ours(pixels: Tensor, colours: Tensor) -> Tensor:
    return torch_ext.knn(pixels, colours, 1).indices[:, 0]


def stock(pixels: Tensor, colours: Tensor) -> Tensor:
    return torch.cdist(pixels, colours).argmin(1)


def k_means(pixels: Tensor, colours: Tensor, assign: Assign) -> list[tuple[Tensor, Tensor]]:
    """The colours of each round, and the one that each pixel was given."""
    rounds = []
    for _ in range(ROUNDS):
        labels = assign(pixels, colours)
        rounds.append((colours, labels))
        sizes = labels.bincount(minlength=len(colours))[:, None]
        means = torch.zeros_like(colours).index_add_(0, labels, pixels) / sizes
        colours = torch.where(sizes > 0, means, colours)
    return rounds


def count_wrong(pixels: Tensor, colours: Tensor, labels: Tensor) -> int:
    """Pixels for which another colour is nearer, by enough for float32 to tell."""
    wrong = 0
    for some, given in zip(pixels.split(10_000), labels.split(10_000), strict=True):
        exact = (some.double()[:, None] - colours.double()).norm(dim=2).float()
        wrong += int((exact.gather(1, given[:, None])[:, 0] > exact.amin(1)).sum())
    return wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", default=Path(__file__).parent / "photos/coffee.jpg")
    parser.add_argument("result", nargs="?", default="palette.png")
    parser.add_argument("--colours", type=int, default=128, choices=range(1, 257), metavar="1..256")
    arguments = parser.parse_args()
    try:
        photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    pixels = torch.from_numpy(np.array(photo)).view(-1, 3) / 255
    start = pixels[torch.linspace(0, len(pixels) - 1, arguments.colours).long()]

    for assign in (stock, ours):
        assign(pixels, start)  # The first call also starts the threads.
        began = time.perf_counter()
        rounds = k_means(pixels, start, assign)
        seconds = time.perf_counter() - began
        wrong = sum(count_wrong(pixels, *each) for each in rounds)
        print(
            f"{assign.__name__}: {seconds * 1e3:.0f} ms, {wrong:,} wrong neighbours "
            f"in {ROUNDS} rounds of {len(pixels):,} pixels"
        )
    colours, labels = rounds[-1]
    reduced = colours[labels].mul(255).round().byte().view(photo.height, photo.width, 3)
    try:
        Image.fromarray(reduced.numpy()).save(arguments.result)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"Wrote {arguments.result}")


if __name__ == "__main__":
    main()
