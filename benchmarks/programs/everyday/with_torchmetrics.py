"""The end of a validation epoch, with torchmetrics."""

import torch
import torchmetrics

from .. import Work
from . import digest


def _epoch(metrics: list[torchmetrics.Metric], *columns: torch.Tensor) -> Work:
    collection = torchmetrics.MetricCollection(metrics)

    def work() -> torch.Tensor:
        collection.reset()
        for batch in zip(*(column.chunk(8) for column in columns), strict=True):
            collection.update(*batch)
        return digest(*collection.compute().values())

    return work


def classifier_metrics() -> Work:
    kinds = torchmetrics.Accuracy, torchmetrics.F1Score, torchmetrics.AUROC
    metrics = [kind("multiclass", num_classes=20) for kind in kinds]
    return _epoch(metrics, torch.randn(50_000, 20), torch.randint(20, (50_000,)))


def depth_metrics() -> Work:
    truth = torch.rand(16 * 480 * 640) * 9 + 1
    metrics = [
        torchmetrics.MeanSquaredError(),
        torchmetrics.MeanAbsolutePercentageError(),
        torchmetrics.MeanSquaredLogError(),
        torchmetrics.R2Score(),
    ]
    return _epoch(metrics, truth + 0.1 * torch.randn_like(truth), truth)


PROGRAMS = [classifier_metrics, depth_metrics]
