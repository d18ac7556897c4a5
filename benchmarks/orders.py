"""Selection and sorts on input whose order or ties defeat simple methods, over a read."""

from collections.abc import Callable
from functools import partial

import torch
from rich.console import Console
from torch import Tensor

import torch_ext
from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, Ratio, race

SIZES = (1_000_000, 10_000_000)
INPUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "Noise": lambda x: x,
    "Sorted": lambda x: x.sort().values,
    "Reversed": lambda x: x.sort(descending=True).values,
    "Constant": torch.ones_like,
    "Period of 32": lambda x: x[:32].repeat(len(x) // 32),
    "Two values": torch.sign,
    "After a ReLU": torch.relu,
}
CALLS: dict[str, Callable[[Tensor], Tensor]] = {
    "median": torch.median,
    "kthvalue": lambda x: x.kthvalue(len(x) // 3).values,
    "quartiles": lambda x: x.quantile(torch.tensor([0.25, 0.5, 0.75])),
    "top 100": lambda x: x.topk(100).values,
    "sort": lambda x: x.sort().values,
    "unique": torch.unique,
    "rows: median": lambda x: x.view(-1, 1000).median(1).values,
    "rows: top 10": lambda x: x.view(-1, 1000).topk(10).values,
}


def over_a_read(call: Callable[[Tensor], Tensor], x: Tensor) -> str:
    ours = Contender(partial(call, x), torch_ext.override)
    if len(x) == SIZES[0]:  # Stock would take seconds for the larger one.
        torch.testing.assert_close(ours.result(), call(x))
    times = race({"ours": ours, "read": Contender(x.sum)})
    return f"{Ratio.of(times['ours'], times['read']).median:.1f}"


def main() -> None:
    torch.set_num_threads(1)
    table = new_table(f"Float32 of sizes {SIZES}, on {torch_ext.get_isa()}", "input", *CALLS)
    for name, make in INPUTS.items():
        inputs = [make(torch.randn(size)) for size in SIZES]
        cells = ["; ".join(over_a_read(call, x) for x in inputs) for call in CALLS.values()]
        table.add_row(name, *cells)
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
