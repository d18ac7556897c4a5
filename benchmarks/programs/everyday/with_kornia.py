"""Image processing with kornia."""

import kornia
import torch

from .. import Work
from . import digest, photo_batch


def edges() -> Work:
    images = photo_batch(4, 384)

    def work() -> torch.Tensor:
        smooth = kornia.filters.gaussian_blur2d(images, (7, 7), (1.5, 1.5))
        slopes = kornia.filters.sobel(kornia.color.rgb_to_grayscale(smooth))
        return digest(kornia.morphology.closing(slopes, torch.ones(3, 3)))

    return work


def colour_correction() -> Work:
    images = photo_batch(6, 384)

    def work() -> torch.Tensor:
        vivid = kornia.enhance.adjust_saturation(kornia.enhance.adjust_gamma(images, 0.8), 1.3)
        return digest(kornia.color.rgb_to_yuv(kornia.enhance.sharpness(vivid, 1.5)))

    return work


def registration_step() -> Work:
    """The gradient of a photometric loss by a homography."""
    images = photo_batch(4, 320)
    homography = (torch.eye(3) + 1e-4 * torch.rand(4, 3, 3)).requires_grad_()

    def work() -> torch.Tensor:
        warped = kornia.geometry.warp_perspective(images, homography, (320, 320))
        loss = kornia.losses.charbonnier_loss(warped, images, "mean")
        return digest(loss, *torch.autograd.grad(loss, homography))

    return work


PROGRAMS = [edges, colour_correction, registration_step]
