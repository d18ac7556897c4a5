"""Forward plus backward on 4096 x 1024 float32, beside stock."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import torch_ext
from torch_ext._bench.cases import Case
from torch_ext._bench.operators import OPERATORS
from torch_ext._bench.timing import Contender, Ratio, race

SHAPE = (4096, 1024)
# Ours and stock's.
OF_ANY_ORDER: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "vector_norm": (
        partial(torch_ext.vector_norm, dim=1),
        partial(torch.linalg.vector_norm, dim=1),
    ),
    "normalize": (torch_ext.normalize, torch.nn.functional.normalize),
}


def gradients(call: Callable[..., Any], inputs: list[torch.Tensor], argument: Any) -> Any:
    result = call(*inputs, argument)
    results = result if isinstance(result, tuple) else (result,)
    return torch.autograd.grad(results, inputs, [y.detach() for y in results])


def compare(name: str, ours: Callable[[], Any], stock: Callable[[], Any]) -> None:
    torch.testing.assert_close(ours(), stock(), rtol=1e-3, atol=1e-3)
    times = race({"ours": Contender(ours), "stock": Contender(stock)})
    print(f"{name:24}{Ratio.of(times['stock'], times['ours'])}")


def main() -> None:
    for name, operator in OPERATORS.items():
        if name in ("flip", "normalize") or (
            operator.limit == "read" and operator.rounds and name != "aminmax"
        ):
            inputs = [x.requires_grad_() for x in Case(name, SHAPE, operator.dims).inputs()]
            calls = (operator.ours, operator.stock)
            compare(name, *(partial(gradients, f, inputs, list(operator.dims)) for f in calls))
    inputs = [torch.randn(SHAPE, requires_grad=True)]
    for name, calls in OF_ANY_ORDER.items():
        for order in (1, 3, 2.5, 1.7, math.inf):
            compare(f"{name} {order}", *(partial(gradients, f, inputs, order) for f in calls))


if __name__ == "__main__":
    main()
