"""Training steps."""

import torch
import torch.nn.functional as F
from torch import nn

from . import Work


def _step(model: nn.Module, inputs: torch.Tensor, labels: torch.Tensor) -> Work:
    optimizer = torch.optim.SGD(model.parameters(), lr=0)  # So that every step does the same.

    def work() -> torch.Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs), labels)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return torch.stack([loss.detach(), norm])

    return work


def cnn_step() -> Work:
    model = nn.Sequential()
    for before, after, stride in ((3, 24, 1), (24, 48, 2), (48, 64, 2)):
        model.extend([nn.Conv2d(before, after, 3, stride, 1), nn.BatchNorm2d(after), nn.ReLU()])
    model.extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])
    return _step(model, torch.randn(24, 3, 128, 128), torch.randint(64, (24,)))


def transformer_step() -> Work:
    layers = [nn.TransformerEncoderLayer(256, 4, 1024, 0, batch_first=True) for _ in range(3)]
    model = nn.Sequential(nn.Embedding(8000, 256), *layers, nn.Flatten(0, 1), nn.Linear(256, 8000))
    tokens = torch.randint(8000, (8, 257))
    return _step(model, tokens[:, :-1], tokens[:, 1:].flatten())


PROGRAMS = [cnn_step, transformer_step]
