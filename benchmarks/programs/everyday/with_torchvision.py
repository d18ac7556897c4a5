"""Loading, classifying and detecting with torchvision."""

import torch
import torch.nn.functional as F
from torchvision import models, ops
from torchvision.transforms import v2

from .. import Work
from . import decoded_photos, digest, photo_batch, training


def train_transforms() -> Work:
    photos = decoded_photos(24, 360, 480)
    steps = v2.Compose(
        [
            v2.RandomResizedCrop(224),
            v2.RandomHorizontalFlip(),
            v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.5] * 3, [0.25] * 3),
        ]
    )
    return lambda: digest(torch.stack([steps(photo) for photo in photos]))


def eval_transforms() -> Work:
    photos, steps = decoded_photos(48, 480, 640), models.ResNet50_Weights.DEFAULT.transforms()
    return lambda: digest(torch.stack([steps(photo) for photo in photos]))


def mobilenet_inference() -> Work:
    model, images = models.mobilenet_v3_large(), photo_batch(8, 224)
    torch.optim.swa_utils.update_bn([images], model)  # Or random weights give nothing but zeros.
    model.eval()
    return torch.inference_mode()(lambda: digest(model(images)))


def resnet_training() -> Work:
    model, images = models.resnet18(num_classes=37), photo_batch(8, 112)
    labels = torch.randint(37, (8,))
    return training(model, lambda: F.cross_entropy(model(images), labels))


def detection_head() -> Work:
    """From a detector's raw boxes to the features of those that it keeps."""
    raw = torch.rand(30_000, 4) * torch.tensor([600, 600, 150, 150]) + 4
    logits, features = torch.randn(30_000, 80) - 3, torch.randn(1, 128, 80, 80)

    def work() -> torch.Tensor:
        scores, classes = logits.sigmoid().max(1)
        sure = scores > 0.55
        boxes = ops.clip_boxes_to_image(ops.box_convert(raw[sure], "cxcywh", "xyxy"), (640, 640))
        best = boxes[ops.batched_nms(boxes, scores[sure], classes[sure], 0.6)[:300]]
        return digest(ops.roi_align(features, [best], 7, 1 / 8, 2), ops.box_iou(best, boxes))

    return work


PROGRAMS = [train_transforms, eval_transforms, mobilenet_inference, resnet_training, detection_head]
