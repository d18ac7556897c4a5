"""A ResNet-18 training step on a mirrored batch, with gradient clipping."""

import torch
from transformers import ResNetConfig, ResNetForImageClassification

torch.manual_seed(0)
config = ResNetConfig(layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512])
config.num_labels = 10
model = ResNetForImageClassification(config)
optimizer = torch.optim.SGD(model.parameters(), lr=0)  # So that every step does the same.
images, labels = torch.randn(16, 3, 64, 64), torch.arange(16) % 10


def work() -> torch.Tensor:
    optimizer.zero_grad()
    loss = model(images.flip(-1), labels=labels).loss
    loss.backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return torch.stack([loss.detach(), norm])


if __name__ == "__main__":
    print(*work().tolist())
