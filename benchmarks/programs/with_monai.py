"""Medical volumes through MONAI."""

import torch
from monai import inferers, losses, networks, transforms

from . import Work


def monai_transforms() -> Work:
    scan = torch.randn(2, 160, 160, 120)
    steps = transforms.Compose(
        [
            transforms.NormalizeIntensity(channel_wise=True),
            transforms.Flip(0),
            transforms.Rotate90(),
            transforms.ScaleIntensity(),
            transforms.AdjustContrast(1.5),
        ]
    )
    return lambda: steps(scan).as_tensor()[:, 0, 0]


def monai_segmentation() -> Work:
    model = networks.nets.UNet(3, 1, 4, channels=(8, 16, 32), strides=(2, 2)).eval()
    scan, labels = torch.randn(1, 1, 128, 128, 96), torch.randint(4, (1, 1, 128, 128, 96))
    dice = losses.DiceLoss(to_onehot_y=True, softmax=True)

    @torch.inference_mode()
    def work() -> torch.Tensor:
        return dice(inferers.sliding_window_inference(scan, (64, 64, 64), 4, model), labels)

    return work


PROGRAMS = [monai_transforms, monai_segmentation]
