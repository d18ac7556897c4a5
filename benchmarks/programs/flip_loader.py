"""A DataLoader whose workers mirror channels-last images and turn BGR into RGB."""

import torch
from torch.utils.data import DataLoader, Dataset

torch.manual_seed(0)
FRAMES = torch.randint(0, 256, (8, 360, 640, 3), dtype=torch.uint8)


class Frames(Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return 128

    def __getitem__(self, index: int) -> torch.Tensor:
        return FRAMES[index % len(FRAMES)].flip(1).flip(2)


def work() -> torch.Tensor:
    loader = DataLoader(Frames(), batch_size=16, num_workers=2)
    return torch.cat([batch[:, 0, 0, 0] for batch in loader])


if __name__ == "__main__":
    print(*work().tolist())
