"""Each operator beside the stock code that it replaces."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor

from .._library import ops


@dataclass(frozen=True)
class Pair:
    """Both take the tensors that `extend` makes of the first input, and then the dims."""

    limit: Literal["copy", "read"]
    ours: Callable[..., Any]
    stock: Callable[..., Any]
    dims: tuple[int, ...] = (-1,)  # For a user who names none.
    extend: Callable[[Tensor, Callable[[], Tensor]], tuple[Tensor, ...]] = lambda x, _: (x,)


OPERATORS = {
    "flip": Pair("copy", ops.flip.default, torch.flip),
}
