"""Torch's rearrangements under the override, on one thread: time over a clone's, and speed-up."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from rich.console import Console
from torch import Tensor

import torch_ext
from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, Ratio, race

DTYPES = (torch.uint8, torch.bfloat16, torch.float32, torch.float64)
Call = Callable[[Tensor], Tensor]


def permuted(*order: int) -> Call:
    return lambda x: x.permute(order).contiguous()


def cases() -> Iterator[tuple[str, tuple[int, ...], Call]]:
    yield "Transposed", (900, 700), permuted(1, 0)
    yield "The same, powers of two", (1024, 512), permuted(1, 0)
    yield "RGB to planes", (480, 640, 3), permuted(2, 0, 1)
    yield "Planes to RGB", (3, 480, 640), permuted(1, 2, 0)
    yield "RGB transposed", (480, 640, 3), permuted(1, 0, 2)
    yield "To channels-last", (8, 96, 28, 28), permuted(0, 2, 3, 1)
    yield "From channels-last", (8, 28, 28, 96), permuted(0, 3, 1, 2)
    yield "Six dimensions reversed", (10,) * 6, permuted(5, 4, 3, 2, 1, 0)
    yield "roll of two dimensions", (8, 28, 28, 96), lambda x: x.roll((3, 3), (1, 2))
    yield "pixel_shuffle", (1, 12, 240, 320), lambda x: F.pixel_shuffle(x, 2)
    yield "3 x 3 matrices transposed", (100_000, 3, 3), permuted(0, 2, 1)
    yield "13 channels to planes", (256, 256, 13), permuted(2, 0, 1)


def ratios(call: Call, x: Tensor) -> str:
    stock = partial(call, x)
    ours = Contender(stock, torch_ext.override)
    torch.testing.assert_close(ours.result(), stock(), rtol=0, atol=0, check_stride=True)
    times = race({"ours": ours, "stock": Contender(stock), "clone": Contender(x.clone)})
    of_clone = Ratio.of(times["ours"], times["clone"])
    return f"{of_clone.median:.1f}; {Ratio.of(times['stock'], times['ours']).median:.1f}"


def main() -> None:
    torch.set_num_threads(1)
    torch_ext.enable("memory")  # Nobody pays for page faults.
    names = (str(dtype).removeprefix("torch.") for dtype in DTYPES)
    table = new_table(f"Time over a clone's; speed-up. On {torch_ext.get_isa()}", "case", *names)
    for name, shape, call in cases():
        x = torch.randint(100, shape)
        table.add_row(name, *(ratios(call, x.to(dtype)) for dtype in DTYPES))
    Console(width=110).print(table)


if __name__ == "__main__":
    main()
