"""What a row of samples is given, and what it returns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor

Call = partial[Any]


@dataclass(frozen=True)
class Inputs:
    x: Tensor
    y: Tensor  # It has x's dtype, and broadcasts to x's shape.
    dims: list[int]  # Empty for all.
    choose: Callable[[Sequence[Any]], Any] = itemgetter(0)

    def pick(self, *options: Any) -> Any:
        """The benchmark takes the first."""
        return self.choose(options)

    @property
    def dim(self) -> int:
        return self.dims[0] if self.dims else -1

    @property
    def along(self) -> list[int]:
        """The `dim` argument of an operator that takes one, or none."""
        return self.dims[:1]

    @property
    def order(self) -> float:
        return self.pick(2, 2, 2, 1, math.inf, 3, 2.5)

    @property
    def like_x(self) -> Tensor:
        return self.y.expand_as(self.x)

    @property
    def rows(self) -> Tensor:
        return self.x.reshape(-1, self.x.size(-1))

    def mask(self) -> Tensor:
        return torch.rand(self.pick(self.x, self.y).shape) < self.pick(0.5, 0.5, 0.02)

    def share_of_a_row(self) -> int:
        length = self.x.size(self.dim)
        return max(min(self.pick(10, 1, 3, length // 20, length // 2), length), 1)
