"""Forward plus backward on 4096 x 1024 float32, beside stock."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from torch_ext._bench.cases import Case
from torch_ext._bench.operators import OPERATORS
from torch_ext._bench.timing import Contender, Ratio, race


def gradients(call: Callable[..., Any], inputs: list[torch.Tensor], dims: list[int]) -> Any:
    result = call(*inputs, dims)
    results = result if isinstance(result, tuple) else (result,)
    return torch.autograd.grad(results, inputs, [y.detach() for y in results])


def main() -> None:
    for name, operator in OPERATORS.items():
        if name in ("flip", "normalize") or (
            operator.limit == "read" and operator.rounds and name != "aminmax"
        ):
            inputs = [x.requires_grad_() for x in Case(name, (4096, 1024), operator.dims).inputs()]
            ours, stock = (
                partial(gradients, call, inputs, list(operator.dims))
                for call in (operator.ours, operator.stock)
            )
            torch.testing.assert_close(ours(), stock(), rtol=1e-3, atol=1e-3)
            times = race({"ours": Contender(ours), "stock": Contender(stock)})
            print(f"{name:20}{Ratio.of(times['stock'], times['ours'])}")


if __name__ == "__main__":
    main()
