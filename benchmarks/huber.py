"""The Huber loss of examples/huber, beside stock's and the read limit."""

from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from native import built

from torch_ext._bench.timing import Contender, Ratio, race


def main() -> None:
    torch.ops.load_library(
        built(Path(__file__).resolve().parent.parent / "examples/huber") / "libhuber.so"
    )
    for rows in (256, 4096, 16384):
        both = torch.randn(2, rows, 1024)
        ours, stock = (partial(loss, *both) for loss in (torch.ops.huber.loss, F.huber_loss))
        torch.testing.assert_close(ours(), stock())
        times = race(
            {"ours": Contender(ours), "stock": Contender(stock), "read": Contender(both.sum)}
        )
        of_read, speed_up = (
            Ratio.of(times["ours"], times["read"]),
            Ratio.of(times["stock"], times["ours"]),
        )
        print(f"{rows}x1024 float32: {of_read.median:.2f}x the read time, speed-up {speed_up}")


if __name__ == "__main__":
    main()
