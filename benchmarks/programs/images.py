"""Loading, augmenting and scoring images."""

import torch
from torch.utils.data import DataLoader

from . import Work


def _photos(count: int, height: int, width: int) -> torch.Tensor:
    return torch.randint(256, (count, height, width, 3), dtype=torch.uint8)


def _planes(photos: torch.Tensor) -> torch.Tensor:
    return photos.movedim(-1, -3).contiguous().float() / 255


def channel_statistics() -> Work:
    photos = _photos(48, 256, 256)

    def work() -> torch.Tensor:
        x = _planes(photos)
        return torch.stack([f(x, (0, 2, 3)) for f in (torch.mean, torch.std, torch.amax)])

    return work


def load_batch() -> Work:
    photos, mean = _photos(16, 540, 720), torch.tensor([0.49, 0.46, 0.41]).view(3, 1, 1)

    def work() -> torch.Tensor:
        samples = [_planes(photo.flip(1, 2)) for photo in photos]
        return torch.stack([(x - mean) / 0.22 for x in samples])[..., 0, 0]

    return work


def loader() -> Work:
    """Forked workers mirror channels-last frames, and turn BGR into RGB."""
    frames = list(_photos(8, 360, 640)) * 16

    def collate(batch: list[torch.Tensor]) -> torch.Tensor:
        return torch.stack([frame.flip(1).flip(2) for frame in batch])

    batches = DataLoader(frames, 16, num_workers=2, collate_fn=collate)  # type: ignore[arg-type, var-annotated]
    return lambda: torch.cat([batch[:, 0, 0, 0] for batch in batches])


def averaged_views() -> Work:
    scan = torch.randn(3, 112, 112, 112)

    def work() -> torch.Tensor:
        turned = [scan.rot90(turns, (2, 3)).contiguous() for turns in (1, 2, 3)]
        mirrored = [scan.flip(dim) for dim in (1, 2, 3)]
        return torch.stack(turned + mirrored).mean(0)[:, 0, 0]

    return work


def confusion_matrix() -> Work:
    classes = 19
    scores, labels = torch.randn(3, classes, 320, 640), torch.randint(classes, (3, 320, 640))
    return lambda: (labels * classes + scores.max(1).indices).ravel().bincount()


PROGRAMS = [channel_statistics, load_batch, loader, averaged_views, confusion_matrix]
