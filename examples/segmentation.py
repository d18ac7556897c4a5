"""Evaluates a segmentation output: predicted classes, then the intersection over union of each."""

import torch
from torch import Tensor
from versus import versus

import torch_ext

CLASSES = 21


def intersection_over_union(predicted: Tensor, truth: Tensor) -> Tensor:
    pairs = predicted.add_(truth, alpha=CLASSES).flatten()
    confusion = torch.bincount(pairs, minlength=CLASSES**2).view(CLASSES, CLASSES)
    hits = confusion.diag()
    return hits / (confusion.sum(0) + confusion.sum(1) - hits)


def main() -> None:
    torch.manual_seed(0)
    truth = torch.randint(CLASSES, (4, 256, 256))
    logits = torch.randn(4, CLASSES, 256, 256).scatter_(1, truth[:, None], 2.5)
    print(f"mean IoU {intersection_over_union(torch_ext.argmax(logits, 1), truth).mean():.3f}")
    versus(
        "evaluation",
        lambda: intersection_over_union(torch_ext.argmax(logits, 1), truth),
        lambda: intersection_over_union(logits.argmax(1), truth),
    )


if __name__ == "__main__":
    main()
