"""The calls that we lose to stock, or that are far from their limit, on one thread."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from rich.console import Console
from torch import Tensor

import torch_ext
from torch_ext._bench.cases import Case
from torch_ext._bench.measure import measure
from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, Ratio, race

Call = Callable[[], object]
ROWS_OF_THREE = ("sum", "argmax", "vector_norm", "normalize", "cosine_similarity", "var")
CASES = [
    Case("sum", (100, 1000), ()),
    Case("sum", (2000, 80), (1,)),
    Case("sum", (200, 1000), (1,), layout="strided"),
    Case("dot", (200, 1000), (1,), layout="strided"),
    Case("distance", (10000, 12), (), layout="cropped"),
    Case("sum", (6, 5, 4, 3), (0, 2), layout="cropped"),
    Case("sum", (4, 4), (1,)),
    Case("amax", (8, 1000, 500), (0,), "uint8"),
    Case("logsumexp", (100, 1000), (1,)),
    Case("logsumexp", (100, 1000), (1,), "float64"),
    Case("cdist", (2000, 256), (1,)),
    Case("knn", (16, 3), (1,)),
    *(Case(name, (300000, 3), (1,)) for name in ROWS_OF_THREE),
    Case("var", (50000, 20), (1,)),
    Case("sum", (512, 14, 14), (1,)),
    Case("std", (2000, 1000), (0,), "uint8"),
    Case("quantile", (1000, 1000), (0,)),
    Case("reverse_sequence", (500, 1000), (0,)),
    Case("reverse_sequence", (500, 4000), (0,), "uint8"),
]


def knn_by_stock(queries: Tensor, corpus: Tensor) -> object:
    return torch.cdist(queries, corpus).topk(10, largest=False)


def with_gradient(cdist: Callable[..., Tensor], x: Tensor) -> object:
    return torch.autograd.grad(cdist(x[:128], x).sum(), x)


def other_calls() -> Iterator[tuple[str, Call | None, Call, Call]]:
    """Those that no Case describes: a title, ours, stock's and the limit.

    Where ours is None, it is stock's under the override.
    """
    x = torch.rand(1000, 1000)
    for order in (3, 2.5, 1.7):
        norms = (partial(f, x, order, 1) for f in (torch_ext.vector_norm, torch.linalg.vector_norm))
        yield f"vector_norm of order {order}", next(norms), next(norms), x.sum
    yield "histc, overridden", None, x.histc, x.sum
    labels = torch.randint(256, (x.nbytes,), dtype=torch.uint8)
    yield "bincount of uint8, overridden", None, labels.bincount, x.sum
    queries, same = torch.randn(128, 128), torch.ones(5000, 128)
    searches = (partial(f, queries, same) for f in (partial(torch_ext.knn, k=10), knn_by_stock))
    yield "knn where every row ties", next(searches), next(searches), partial(queries.mm, same.T)
    rows = torch.randn(2000, 256, requires_grad=True)
    passes = (partial(with_gradient, f, rows) for f in (torch_ext.cdist, torch.cdist))
    yield "cdist with its gradient", next(passes), next(passes), partial(rows[:128].mm, rows.T)


def main() -> None:
    torch.set_num_threads(1)
    torch_ext.enable("memory")
    table = new_table(f"On {torch_ext.get_isa()}", "case [dims]", "speed-up", "of limit")
    for case in CASES:
        row = measure(case, ["serial"])
        table.add_row(str(case).replace("[", r"\["), str(row.speed_up), f"{row.of_limit:.1f}")
    for title, own, stock_call, limit_call in other_calls():
        first = Contender(own) if own else Contender(stock_call, torch_ext.override)
        rivals = {"stock": Contender(stock_call), "limit": Contender(limit_call)}
        ours, stock, limit = race({"ours": first} | rivals).values()
        table.add_row(title, str(Ratio.of(stock, ours)), f"{Ratio.of(ours, limit).median:.1f}")
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
