"""Preparing and scoring medical volumes with MONAI."""

import torch
from monai import losses, transforms

from .. import Work
from . import digest


def scan_augmentation() -> Work:
    scan = torch.randn(1, 144, 144, 96)
    steps = transforms.Compose(
        [
            transforms.Resize((112, 112, 96), mode="trilinear"),
            transforms.RandRotate(0.3, prob=1),
            transforms.RandGaussianNoise(1),
            transforms.RandGaussianSmooth(prob=1),
            transforms.RandShiftIntensity(0.1, prob=1),
        ]
    ).set_random_state(0)
    return lambda: digest(steps(scan).as_tensor())


def organ_loss() -> Work:
    logits = torch.randn(2, 6, 80, 80, 64, requires_grad=True)
    labels = torch.randint(6, (2, 1, 80, 80, 64))
    criterion = losses.DiceCELoss(to_onehot_y=True, softmax=True)

    def work() -> torch.Tensor:
        loss = criterion(logits, labels)
        return digest(loss, *torch.autograd.grad(loss * labels.numel(), logits))

    return work


PROGRAMS = [scan_augmentation, organ_loss]
