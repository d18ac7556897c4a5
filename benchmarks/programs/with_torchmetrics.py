"""Metrics as torchmetrics computes them."""

import torch
from torchmetrics.functional import classification, image

from . import Work


def torchmetrics_ssim() -> Work:
    sharp = torch.rand(4, 3, 384, 384)
    noisy = sharp + 0.1 * torch.randn_like(sharp)
    metrics = image.structural_similarity_index_measure, image.peak_signal_noise_ratio
    return lambda: torch.stack([metric(noisy, sharp, data_range=1.0) for metric in metrics])


def torchmetrics_classes() -> Work:
    scores, labels = torch.randn(20_000, 1000), torch.randint(1000, (20_000,))

    def work() -> torch.Tensor:
        return torch.stack(
            [
                classification.multiclass_accuracy(scores, labels, 1000, "micro", top_k=5),
                classification.multiclass_f1_score(scores, labels, 1000),
                classification.multiclass_calibration_error(scores, labels, 1000),
            ]
        )

    return work


PROGRAMS = [torchmetrics_ssim, torchmetrics_classes]
