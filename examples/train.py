"""Trains one small model twice, with a mylib loss and with stock's, and prints both loss curves."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import torch_ext


def ours(prediction: Tensor, target: Tensor) -> Tensor:
    return (
        torch_ext.mse(prediction, target)
        + 1
        - torch_ext.mean(torch_ext.cosine_similarity(prediction, target))
    )


def stock(prediction: Tensor, target: Tensor) -> Tensor:
    return F.mse_loss(prediction, target) + 1 - F.cosine_similarity(prediction, target).mean()


def train(criterion: Callable[[Tensor, Tensor], Tensor]) -> list[float]:
    torch.manual_seed(0)
    inputs = torch.randn(512, 16)
    targets = torch.tanh(inputs @ torch.randn(16, 24) / 4)
    model = nn.Sequential(nn.Linear(16, 64), nn.Tanh(), nn.Linear(64, 24))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    curve = []
    for _ in range(100):
        optimizer.zero_grad()
        loss = criterion(model(inputs), targets)
        loss.backward()
        optimizer.step()
        curve.append(loss.item())
    return curve


if __name__ == "__main__":
    print("step   mylib    stock")
    for step, (a, b) in list(enumerate(zip(train(ours), train(stock), strict=True)))[::11]:
        print(f"{step:4} {a:.6f} {b:.6f}")
