"""Mirrors a photograph, writes the result, and times the flip beside stock ATen's."""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from versus import versus

import torch_ext


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", default=Path(__file__).parent / "photos/coffee.jpg")
    parser.add_argument("result", nargs="?", default="flipped.png")
    arguments = parser.parse_args()
    try:
        photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")
        # A decoder gives height x width x RGB. This view has torchvision's order.
        image = torch.from_numpy(np.array(photo)).permute(2, 0, 1)
        mirrored = torch.ops.mylib.hflip(image)
        Image.fromarray(mirrored.permute(1, 2, 0).numpy()).save(arguments.result)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"Wrote {arguments.result} ({photo.width} x {photo.height}), on {torch_ext.get_isa()}")
    versus("mirror", lambda: torch.ops.mylib.hflip(image), lambda: image.flip(-1))
    versus("RGB to BGR", lambda: torch.ops.mylib.flip(image, [0]), lambda: image.flip(0))


if __name__ == "__main__":
    main()
