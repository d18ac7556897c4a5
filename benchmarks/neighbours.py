"""knn beside a bare matrix product, stock torch, FAISS and scikit-learn, and on a larger corpus."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import faiss
import sklearn
import torch
import torch.nn.functional as F
from rich.console import Console
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits
from torch import Tensor

import torch_ext
from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, Ratio, format_seconds, race


class Search(NamedTuple):
    queries: int
    corpus: int
    width: int
    k: int
    metric: str = "l2"
    offset: float = 0

    def __str__(self) -> str:
        far = f", at {self.offset:g}" * (self.offset != 0)
        return f"{self.queries} x {self.corpus} x {self.width}, {self.metric}, k={self.k}{far}"

    def inputs(self) -> tuple[Tensor, ...]:
        """Clusters. For a cosine they are normalised, which the peers then get for nothing."""
        torch.manual_seed(0)
        centres = torch.randn(50, self.width) + self.offset
        counts = self.queries, self.corpus
        sides = [centres[torch.randint(50, (n,))] + torch.randn(n, self.width) for n in counts]
        return tuple(F.normalize(x) if self.metric == "cosine" else x for x in sides)


SEARCHES = [
    Search(300, 30_000, 96, 10),
    Search(1500, 10_000, 96, 10),
    Search(100, 20_000, 384, 10, "cosine"),
    Search(30_000, 200, 48, 1),
    Search(3000, 3000, 3, 8),
    Search(1, 60_000, 384, 10, "cosine"),
    Search(6, 60_000, 128, 100),
    Search(1500, 10_000, 96, 10, offset=1000),
    Search(3000, 3000, 3, 8, offset=1000),
]


def ours(search: Search, queries: Tensor, corpus: Tensor) -> Tensor:
    return torch_ext.knn(queries, corpus, search.k, metric=search.metric).indices


def stock(search: Search, queries: Tensor, corpus: Tensor) -> Tensor:
    if search.metric == "cosine":
        return (queries @ corpus.T).topk(search.k).indices
    return torch.cdist(queries, corpus).topk(search.k, largest=False).indices


def contenders(search: Search, queries: Tensor, corpus: Tensor) -> dict[str, Callable[[], Any]]:
    """Each gives indices. Building an index is not timed."""
    index = (faiss.IndexFlatIP if search.metric == "cosine" else faiss.IndexFlatL2)(search.width)
    index.add(corpus.numpy())
    # Between unit vectors the distance has the cosine's order, and a quicker path.
    model = NearestNeighbors(n_neighbors=search.k).fit(corpus.numpy())
    return {
        "ours": partial(ours, search, queries, corpus),
        "stock": partial(stock, search, queries, corpus),
        "FAISS": lambda: index.search(queries.numpy(), search.k)[1],
        "scikit-learn": partial(model.kneighbors, queries.numpy(), return_distance=False),
    }


def exact_costs(search: Search, queries: Tensor, corpus: Tensor) -> Tensor:
    a, b = queries.double(), corpus.double()
    if search.metric == "cosine":
        return -(F.normalize(a) @ F.normalize(b).T).float()
    return torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist").float()


def count_wrong(costs: Tensor, indices: Tensor) -> int:
    """Those that are worse than the k-th best, by enough for float32 to tell."""
    return int((costs.gather(1, indices) > costs.kthvalue(indices.size(1), 1, True).values).sum())


def print_speed_of_faiss_blas() -> None:
    """With a BLAS that does not know the CPU, FAISS would be no fair peer."""
    a, b = torch.randn(2, 1000, 1024)
    theirs = partial(faiss.pairwise_distances, a.numpy(), b.numpy())
    times = race({"mm": Contender(partial(torch.mm, a, b.T)), "FAISS": Contender(theirs)})
    print(f"FAISS's matrix product over torch's, in time: {Ratio.of(times['FAISS'], times['mm'])}")


def print_peers() -> None:
    peers = ["stock", "FAISS", "scikit-learn"]
    title = f"FAISS {faiss.__version__} and scikit-learn {sklearn.__version__}, one thread"
    table = new_table(title, "search", "ours; wrong", "over mm", *peers)
    speed_ups: dict[str, list[float]] = {name: [] for name in peers}
    for search in SEARCHES:
        a, b = search.inputs()
        calls, costs = contenders(search, a, b), exact_costs(search, a, b)
        wrong = {name: count_wrong(costs, torch.as_tensor(call())) for name, call in calls.items()}
        calls["mm"] = partial(torch.mm, a, b.T, out=torch.empty(len(a), len(b)))
        times = race({name: Contender(call) for name, call in calls.items()})
        for name in peers:
            speed_ups[name].append(Ratio.of(times[name], times["ours"]).median)
        table.add_row(
            str(search),
            f"{format_seconds(median(times['ours']))}; {wrong['ours']}",
            f"{Ratio.of(times['ours'], times['mm']).median:.2f}",
            *(f"{speed_ups[name][-1]:.2f}; {wrong[name]}" for name in peers),
        )
    means = ", ".join(f"{name} {geometric_mean(each):.2f}" for name, each in speed_ups.items())
    table.caption = f"Our speed-up, and their wrong neighbours. Geometric means: {means}"
    Console(width=120).print(table)


def extra_mebibytes(call: Callable[[], object]) -> float:
    def status(key: str) -> int:
        return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status("VmRSS")
    call()
    return (status("VmHWM") - before) / 1024


def growth() -> Iterator[list[str]]:
    for rows in (40_000, 400_000):
        search = Search(500, rows, 128, 10)
        calls = {f.__name__: partial(f, search, *search.inputs()) for f in (ours, stock)}
        peaks = {name: extra_mebibytes(call) for name, call in calls.items()}
        times = race({name: Contender(call) for name, call in calls.items()})
        yield [
            str(search),
            *(f"{format_seconds(median(times[name]))}; {peaks[name]:.1f} MiB" for name in calls),
        ]


def main() -> None:
    table = new_table(f"Time and extra memory on {torch_ext.get_isa()}", "search", "ours", "stock")
    for row in growth():
        table.add_row(*row)
    Console(width=120).print(table)
    torch.set_num_threads(1)  # Several pools of threads would spin against each other.
    with threadpool_limits(1):
        print_speed_of_faiss_blas()
        print_peers()


if __name__ == "__main__":
    main()
