"""What the override, its pool and the profile cost where they gain nothing."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import torch
from torch import Tensor

import torch_ext
from torch_ext._bench.timing import Contender, Ratio, race
from torch_ext._profile import profiling

TINY_CALLS = 200  # The clock is too coarse for one.
LONG_ROW = 1_000_000


def many_times(call: Callable[[], object]) -> Contender:
    def repeat() -> None:
        for _ in range(TINY_CALLS):
            call()

    return Contender(repeat)


def tiny_calls() -> None:
    """The first `enable` leaves our kernels in the dispatcher, so stock is timed before it.

    The sides then cannot take turns. Each takes them with a call that we never stand in for.
    """
    a, b = torch.randn(2, 16)
    calls = {"copy_": partial(a.copy_, b), "add": partial(a.add, b), "yardstick": a.neg}
    contenders = {name: many_times(call) for name, call in calls.items()}
    before = race(contenders)
    with torch_ext.override("kernels"):
        after = race(contenders)
    for name in ("copy_", "add"):
        stock, ours = (Ratio.of(t[name], t["yardstick"]).median for t in (before, after))
        added = (ours - stock) * median(after["yardstick"]) / TINY_CALLS
        print(f"A tiny {name}, handed on: {added * 1e9:+.0f} ns, {ours / stock:.2f}x")

    add = contenders["add"]
    on, off = race({"on": Contender(add.call, partial(profiling, True)), "off": add}).values()
    added = (median(on) - median(off)) / TINY_CALLS
    print(f"A tiny add, profiled: {added * 1e9:+.0f} ns, {Ratio.of(on, off)}")


def switch() -> None:
    def block() -> None:
        with torch_ext.override():
            pass

    (times,) = race({"block": many_times(block)}).values()
    print(f"An empty block: {median(times) / TINY_CALLS * 1e6:.1f} us")


def pooled(call: Callable[..., Tensor], *shape: int) -> tuple[Contender, Contender]:
    pool = partial(torch_ext.override, "memory")
    x = torch.randn(shape)
    on_huge_pages = torch.ops.mylib.flip(x, [0])  # As our large results are.
    return (
        Contender(partial(call, on_huge_pages, dim=1), pool, warms_up=True),
        Contender(partial(call, x, dim=1), warms_up=True),
    )


def other_calls() -> Iterator[tuple[str, Contender, Contender]]:
    """A title, ours and stock's."""
    kernels = partial(torch_ext.override, "kernels")
    for percent in (7, 26, 45, 99):
        row = torch.randn(LONG_ROW)
        row[LONG_ROW * percent // 100] = math.nan
        call = partial(row.median, 0)
        yield f"median with a NaN at {percent}%", Contender(call, kernels), Contender(call)
    for length in (100, 2000):
        sums, terms = torch.randn(2, length)
        call = partial(sums.index_add_, 0, torch.randperm(length), terms)
        yield f"index_add_ of {length}, handed on", Contender(call, kernels), Contender(call)
    yield "softmax over 21 planes, pooled", *pooled(torch.softmax, 1, 21, 256, 256)
    yield "2-norm of rows of 3, pooled", *pooled(torch.linalg.vector_norm, 307_200, 3)


def main() -> None:
    print(f"On {torch_ext.get_isa()}: the time added to a call, and the ratio to the time without")
    tiny_calls()
    switch()
    for threads in (1, 2):
        torch.set_num_threads(threads)
        for title, own, stocks in other_calls():
            ours, stock = race({"ours": own, "stock": stocks}).values()
            added = median(ours) - median(stock)
            print(f"{title}, {threads} thr: {added * 1e6:+.1f} us, {Ratio.of(ours, stock)}")


if __name__ == "__main__":
    main()
