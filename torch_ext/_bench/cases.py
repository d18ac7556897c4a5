"""What to time: an operator on a shape, dtype, layout and dims."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor

from .operators import NAMES, OPERATORS, OVERRIDDEN
from .samples import SAMPLES

DTYPES = {
    "uint8": "u8",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}
LAYOUTS = ("contiguous", "channels_last", "transposed", "cropped", "strided")
if TYPE_CHECKING:
    OperatorName = str
    DTypeName = str
    LayoutName = str
else:  # What a saved file is held to.
    OperatorName, DTypeName, LayoutName = (Literal[tuple(x)] for x in (NAMES, DTYPES, LAYOUTS))


def order_in_memory(rank: int, layout: str) -> list[int]:
    """The dimensions, from the outermost."""
    order = list(range(rank))
    if layout == "channels_last":
        return order[:1] + order[2:] + order[1:2]
    return order[:-2] + order[-2:][::-1] if layout == "transposed" else order


@dataclass(frozen=True)
class Case:
    operator: OperatorName
    shape: tuple[int, ...]
    dims: tuple[int, ...]
    dtype: DTypeName = "float32"
    layout: LayoutName = "contiguous"

    def __str__(self) -> str:
        words = [self.operator, DTYPES[self.dtype], "x".join(map(str, self.shape))]
        words += [self.layout] * (self.layout != "contiguous")
        return " ".join([*words, f"[{','.join(map(str, self.dims)) or 'all'}]"])

    def inputs(self) -> tuple[Tensor, ...]:
        make = partial(self._tensor, torch.Generator().manual_seed(0))
        if self.operator in OVERRIDDEN:
            return make(), make()
        return OPERATORS[self.operator].extend(make(), make)

    def _tensor(self, generator: torch.Generator) -> Tensor:
        if not self.shape and self.layout != "contiguous":
            raise ValueError(f"a {self.layout} tensor needs a dimension")
        stored = list(self.shape)
        order = order_in_memory(len(stored), self.layout)
        if self.layout == "cropped":
            stored[-2:] = [size + 16 for size in stored[-2:]]
        elif self.layout == "strided":
            stored[-1] *= 2
        x = torch.empty_permuted(stored, order, dtype=getattr(torch, self.dtype))
        values = x.permute(order)
        if x.is_floating_point():
            values.normal_(generator=generator)
        else:
            values.random_(0, 128, generator=generator)
        if self.layout == "strided":
            return x[..., ::2]
        return x[tuple(slice(size) for size in self.shape)]


STANDARD = [
    Case("flip", (224, 224, 3), (1,), "uint8"),
    Case("flip", (1080, 1920, 3), (1,), "uint8"),
    Case("flip", (1080, 1920, 3), (2,), "uint8"),
    Case("flip", (3, 767, 1023), (2,), "uint8"),
    Case("flip", (512, 3, 32, 32), (3,), "uint8"),
    Case("flip", (32, 3, 224, 224), (3,), "uint8", "channels_last"),
    Case("flip", (8, 3, 224, 224), (3,)),
    Case("flip", (8, 3, 224, 224), (2,)),
    Case("flip", (8, 3, 200, 200), (3,), layout="cropped"),
    Case("flip", (32, 256, 14, 14), (3,), "bfloat16"),
    Case("flip", (480000, 2), (0,)),
    Case("flip", (96, 96, 96), (0, 2), "int16"),
    Case("flip", (64, 3, 256, 256), (3,)),
    Case("flip_", (8, 3, 224, 224), (3,)),
    Case("flip_", (1080, 1920, 3), (0, 1), "uint8"),
    Case("masked_flip", (64, 3, 224, 224), (3,), "uint8"),
    Case("reverse_sequence", (64, 100, 256), (1,)),
    Case("reverse_sequence", (100, 64, 256), (0,)),
    Case("mirror_normalize", (16, 3, 224, 224), (3,), "uint8"),
    Case("mirror_normalize", (16, 3, 224, 224), (3,), "uint8", "channels_last"),
    Case("contiguous", (1500, 1100), (0,)),
    Case("contiguous", (1080, 1920, 3), (0, 1), "uint8"),
    Case("contiguous", (8, 64, 56, 56), (1,)),
    Case("rot90", (1080, 1920, 3), (0, 1), "uint8"),
    Case("normalize", (10000, 384), (1,)),
    Case("normalize_", (10000, 384), (1,)),
    Case("argmax", (2000, 1000), (1,)),
    Case("argmax", (2, 21, 256, 256), (1,)),
    Case("sum", (2000, 1000), ()),
    Case("mean", (16, 3, 224, 224), (0, 2, 3), layout="channels_last"),
    Case("vector_norm", (2000, 1000), ()),
    Case("vector_norm", (2000, 1000), (0,)),
    Case("vector_norm", (500000, 3), (1,)),
    Case("vector_norm_1", (2000, 1000), (1,), layout="transposed"),
    Case("var", (2000, 1000), (1,), "float64"),
    Case("var", (2000, 1000), (0,)),
    Case("var_mean", (32, 64, 28, 28), (0, 2, 3)),
    Case("std", (1080, 1920, 3), (0, 1), "uint8"),
    Case("aminmax", (2000, 1000), (1,)),
    Case("logsumexp", (64, 32000), (1,)),
    Case("all_finite", (60, 200, 170), ()),
    Case("topk", (64, 32000), (1,)),
    Case("topk", (2000000,), (0,)),
    Case("quantile", (500, 1000), (1,)),
    Case("quantile", (500000,), (0,)),
    Case("dot", (5000, 384), (1,)),
    Case("dot", (5000, 768), (1,), "int8"),
    Case("distance", (5000, 384), (1,), "float16"),
    Case("cosine_similarity", (5000, 384), (1,)),
    Case("cosine_similarity", (5000, 768), (1,), "bfloat16"),
    Case("mse", (8, 3, 250, 250), (), layout="cropped"),
    Case("mse", (1080, 1920, 3), (), "uint8"),
    Case("mae", (2000, 1000), (), "float16"),
    Case("cdist", (10000, 3), (1,)),
    Case("cdist", (5000, 128), (1,)),
    Case("knn", (10000, 3), (1,)),
    Case("knn", (5000, 128), (1,)),
    Case("knn", (5000, 384), (1,), "float16"),
]
STANDARD += [
    Case(operator, SAMPLES[name].shape, (-1,), SAMPLES[name].dtype)
    for operator, name in OVERRIDDEN.items()
]
