"""Batch augmentation of photographs from a DataLoader: random mirrors, then normalisation."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from versus import versus

import torch_ext

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def ours(batch: Tensor, mirrored: Tensor) -> Tensor:
    return torch_ext.mirror_normalize(batch, MEAN, STD, mirrored)


def stock(batch: Tensor, mirrored: Tensor) -> Tensor:
    batch = batch.clone()
    batch[mirrored] = batch[mirrored].flip(-1)
    return (
        batch.float().sub_(torch.tensor(MEAN).view(3, 1, 1)).div_(torch.tensor(STD).view(3, 1, 1))
    )


class Crops(Dataset[Tensor]):
    """224 x 224 crops of photographs that are decoded once."""

    def __init__(self) -> None:
        files = sorted((Path(__file__).parent / "photos").glob("*.jpg"))
        self.photos = [torch.from_numpy(np.array(Image.open(file))) for file in files]

    def __len__(self) -> int:
        return 128

    def __getitem__(self, index: int) -> Tensor:
        return self.photos[index % len(self.photos)][index // 2 :, index:][:224, :224]


def draw(crops: list[Tensor]) -> tuple[Tensor, Tensor]:
    return torch.stack(crops).permute(0, 3, 1, 2), torch.rand(len(crops)) < 0.5


def main() -> None:
    crops = Crops()
    batch, mirrored = draw([crops[i] for i in range(32)])
    versus("one batch", lambda: ours(batch, mirrored), lambda: stock(batch, mirrored))

    # The workers send uint8. Four times the bytes would take longer to send than to normalise.
    loader = DataLoader(crops, 32, num_workers=2, collate_fn=draw, persistent_workers=True)

    def epoch(augment: Callable[[Tensor, Tensor], Tensor]) -> list[Tensor]:
        # Both top corners, in an order that does not depend on the draw.
        return [augment(*drawn)[:, :, 0, ::223].sort().values for drawn in loader]

    versus("an epoch, loading included", lambda: epoch(ours), lambda: epoch(stock))


if __name__ == "__main__":
    main()
