"""Our operators, and torch's under the override, beside other libraries, each on one thread."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from statistics import geometric_mean, median
from typing import Any

import bottleneck
import cv2
import fast_histogram
import map_peers
import numkong
import numpy as np
import order_peers
import product_peers
import random_peers
import scipy.sparse
import torch
import window_peers
from order_peers import Match
from rich.console import Console
from threadpoolctl import threadpool_limits
from torch._inductor import cpu_vec_isa

import torch_ext as te
from torch_ext._bench.cases import STANDARD
from torch_ext._bench.operators import OPERATORS
from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, Ratio, format_seconds, race

ops = torch.ops.mylib
kernels = partial(te.override, "kernels")


def images() -> Iterator[tuple[str, torch.Tensor]]:
    for shape in ((224, 224, 3), (481, 641, 3), (1080, 1920, 3), (720, 1280, 4), (1080, 1920)):
        yield "u8 " + "x".join(map(str, shape)), torch.randint(0, 256, shape, dtype=torch.uint8)
    yield "f32 512x512x3", torch.rand(512, 512, 3)


def opencv() -> Iterator[Match]:
    for name, x in images():
        a = x.numpy()
        yield f"mirror {name}", partial(ops.flip, x, [1]), partial(cv2.flip, a, 1)
        yield f"upside down {name}", partial(ops.flip, x, [0]), partial(cv2.flip, a, 0)
        if x.shape[-1] == 3:
            yield (
                f"RGB to BGR {name}",
                partial(ops.flip, x, [2]),
                partial(cv2.cvtColor, a, cv2.COLOR_RGB2BGR),
            )
        if x.shape[0] in (1080, 512):
            yield f"norm {name}", partial(ops.vector_norm, x), partial(cv2.norm, a)
            ours = partial(ops.std_mean, x, [0, 1], correction=0)
            yield f"meanStdDev {name}", ours, partial(lambda a: cv2.meanStdDev(a)[::-1], a)


def opencv_layouts() -> Iterator[Match]:
    """Through the override, but for the turns: torch's own are views, which a user must copy."""
    for name, x in images():
        a = x.numpy()
        yield f"transpose {name}", x.transpose(0, 1).contiguous, partial(cv2.transpose, a)
        for k, code in ((1, cv2.ROTATE_90_COUNTERCLOCKWISE), (3, cv2.ROTATE_90_CLOCKWISE)):
            ours = partial(ops.rot90.default, x, k, [0, 1])
            yield f"rotate {90 * k} {name}", ours, partial(cv2.rotate, a, code)
        if x.dim() == 3:
            planes = x.permute(2, 0, 1).contiguous()
            yield f"split {name}", x.permute(2, 0, 1).contiguous, partial(cv2.split, a)
            theirs = partial(cv2.merge, list(planes.numpy()))
            yield f"merge {name}", planes.permute(1, 2, 0).contiguous, theirs
        yield f"flip {name}", partial(x.flip, 1), partial(cv2.flip, a, 1)


def opencv_histograms() -> Iterator[Match]:
    noise = torch.randint(0, 256, (1080, 1920), dtype=torch.uint8)
    sky = (torch.arange(1080 * 1920) // 9000).to(torch.uint8).view(1080, 1920)
    for name, x in (("noise", noise), ("flat areas", sky)):
        yield (
            f"u8 1080x1920, {name}",
            partial(torch.bincount, x.view(-1), minlength=256),
            partial(cv2.calcHist, [x.numpy()], [0], None, [256], [0, 256]),
        )
    for name, x, bins in histogram_inputs():
        yield (
            name,
            partial(x.histc, bins, -8, 8),
            partial(cv2.calcHist, [x.numpy()], [0], None, [bins], [-8, 8]),
        )


def histogram_inputs() -> Iterator[tuple[str, torch.Tensor, int]]:
    """With no value on an edge, where each library has a rounding of its own."""
    x = torch.randn(2000, 1000).mul(1024).floor().add(0.5).div(1024)
    for bins in (64, 2048):
        yield f"f32, {bins} bins", x, bins
        yield f"f32 after a ReLU, {bins} bins", x.clamp_min(0.5 / 1024), bins


def histograms() -> Iterator[Match]:
    for name, x, bins in histogram_inputs():
        theirs = partial(fast_histogram.histogram1d, x.numpy(), bins, (-8, 8))
        yield name, partial(x.histc, bins, -8, 8), theirs


def with_gaps() -> Iterator[Match]:
    for dtype in (torch.float32, torch.float64):
        x = torch.randn(2000, 1000, dtype=dtype)
        x[x > 2] = torch.nan
        for dim in (0, 1, None):
            name = f"nanmean {str(dtype)[6:]}, dim {dim}"
            yield name, partial(x.nanmean, dim), partial(bottleneck.nanmean, x.numpy(), dim)


def numpy_scans() -> Iterator[Match]:
    x = torch.randn(2000, 1000)
    y, none, labels = x.clone(), x.repeat(4, 1) > 9, torch.randint(100, (2_000_000,))
    a, b = x.numpy(), y.numpy()
    for dim in (0, 1):
        yield (
            f"max and its place, dim {dim}",
            partial(x.max, dim),
            partial(lambda dim: (a.max(dim), a.argmax(dim)), dim),
        )
        yield f"any, dim {dim}", partial(none.any, dim), partial(none.numpy().any, dim)
    yield "count_nonzero", none.count_nonzero, partial(np.count_nonzero, none.numpy())
    yield "isfinite", x.isfinite, partial(np.isfinite, a)
    yield "equal", partial(x.equal, y), partial(np.array_equal, a, b)
    yield "allclose", partial(x.allclose, y), partial(np.allclose, a, b)
    yield "nanmean", partial(x.nanmean, 0), partial(np.nanmean, a, 0)
    yield "logsumexp", partial(x.logsumexp, 1), partial(np.logaddexp.reduce, a, 1)
    yield "histogram", partial(x.histc, 100, -8, 8), lambda: np.histogram(a, 100, (-8, 8))[0]
    yield "bincount", labels.bincount, partial(np.bincount, labels.numpy())


def index_inputs() -> Iterator[tuple[str, torch.Tensor, torch.Tensor]]:
    """Float32 tables from 12 KB to 512 MB, and indices: random, skewed as words are, sorted."""
    tables = [(3000,), (700_000,), (128_000_000,), (90_000, 3), (20_000, 48), (2_000_000, 64)]
    for shape in tables:
        table, count = torch.rand(shape), min(6_000_000 // math.prod(shape[1:]), 1_500_000)
        even = torch.randint(len(table), (count,))
        ranks = (len(table) ** torch.rand(count, dtype=torch.float64)).long() - 1
        kinds = {"random": even, "skewed": ranks * 7919 % len(table), "sorted": even.sort().values}
        for kind, index in kinds.items():
            yield f"{'x'.join(map(str, shape))}, {kind}", table, index


def numpy_take() -> Iterator[Match]:
    for name, table, index in index_inputs():
        theirs = partial(table.numpy().take, index.numpy(), 0)
        yield name, partial(table.__getitem__, index), theirs


def numpy_compress() -> Iterator[Match]:
    for shape, dtype in (
        ((3_000_000,), "float32"),
        ((9_000_000,), "uint8"),
        ((900_000, 3), "float32"),
        ((70_000, 48), "float32"),
    ):
        x, noise = torch.randint(200, shape).to(getattr(torch, dtype)), torch.rand(shape[0])
        masks = {f"{percent}%": noise < percent / 100 for percent in (2, 50, 95)}
        for kind, mask in (masks | {"solid": torch.arange(len(x)) % 700 < 300}).items():
            name = f"{dtype} {'x'.join(map(str, shape))}, {kind}"
            yield name, partial(x.__getitem__, mask), partial(x.numpy().compress, mask.numpy(), 0)


def segment_sums(add: Callable[[Any, Any, Any], Callable[[], Any]]) -> Iterator[Match]:
    """`add` prepares the peer's call from the shape of the sums, an index and the rows."""

    def ours(shape: torch.Size, index: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        # NumPy's zeros on both sides, or a large table would time only their page faults.
        return torch.from_numpy(np.zeros(shape, np.float32)).index_add_(0, index, rows)

    for name, table, index in index_inputs():
        rows = table[index]
        theirs = add(table.shape, index.numpy(), rows.numpy())
        yield name, partial(ours, table.shape, index, rows), theirs


def add_at(shape: Any, index: Any, rows: Any) -> Callable[[], Any]:
    def call() -> Any:
        sums = np.zeros(shape, rows.dtype)
        np.add.at(sums, index, rows)
        return sums

    return call


def sparse_product(shape: Any, index: Any, rows: Any) -> Callable[[], Any]:
    """Building the matrix is not timed."""
    entries = np.ones(len(index), rows.dtype), (index, np.arange(len(index)))
    return partial(scipy.sparse.csr_array(entries, (shape[0], len(index))).dot, rows)


def selection_inputs(long: bool) -> Iterator[tuple[str, torch.Tensor, int]]:
    """A tensor without ties, whose places NumPy would choose otherwise, and a dimension."""
    rows = [((100_000,), 0), ((2_000_000,), 0), ((20_000_000,), 0)]
    others = [((2000, 1000), 1), ((15_000, 130), 1), ((1000, 2000), 0), ((9, 200_000), 0)]
    for shape, dim in rows if long else others:
        for dtype in (torch.float32, torch.float64):
            x = torch.randperm(math.prod(shape)).add(0x3E000000).int().view(torch.float32)
            name = f"{str(dtype)[6:]} {'x'.join(map(str, shape))}" + f", dim {dim}" * (not long)
            yield name, x.to(dtype).view(shape), dim


def numpy_selections(long: bool) -> Iterator[Match]:
    def middle(partition: Callable[..., Any], a: Any, dim: int) -> Any:
        rank = (a.shape[dim] - 1) // 2
        return partition(a, rank, dim).take(rank, dim)

    def least(a: Any, k: int, dim: int) -> Any:
        places = np.argpartition(a, k - 1, dim).take(range(k), dim)
        return np.take_along_axis(places, np.take_along_axis(a, places, dim).argsort(dim), dim)

    for name, x, dim in selection_inputs(long):
        a = x.numpy()
        yield (
            f"partition {name}",
            partial(ops.quantile, x, [0.5], [dim], interpolation="lower"),
            partial(middle, np.partition, a, dim),
        )
        yield (
            f"argpartition {name}",
            partial(lambda x, dim: x.median(dim).indices, x, dim),
            partial(middle, np.argpartition, a, dim),
        )
        for k in sorted({5, max(x.size(dim) // 10, 5)}):
            ours = partial(lambda *arguments: ops.topk(*arguments, False)[1], x, k, dim)
            yield f"least {k} {name}", ours, partial(least, a, k, dim)
        q = [0.25, 0.5, 0.75]
        yield (
            f"quartiles {name}",
            partial(ops.quantile, x, q, [dim]),
            partial(np.quantile, a, q, dim),
        )


def numpy() -> Iterator[Match]:
    for name, x in list(images())[2::2]:
        yield f"mirror {name}", partial(ops.flip, x, [1]), np.flip(x.numpy(), 1).copy
    x, y = torch.randn(2, 2000, 1000)
    a, b = x.numpy(), y.numpy()
    yield "sum f32", partial(ops.sum, x), a.sum
    yield (
        "norm of rows f32",
        partial(ops.vector_norm, x, 2, [1]),
        partial(np.linalg.norm, a, axis=1),
    )
    yield "var of columns f32", partial(ops.var, x, [0], correction=0), partial(a.var, 0)
    yield "dot of rows f32", partial(ops.dot, x, y), partial(np.vecdot, a, b)
    yield "argmax of rows f32", partial(ops.argmax, x, 1), partial(a.argmax, 1)


def kong() -> Iterator[Match]:
    for rows, width in ((20000, 128), (4000, 768)):
        for dtype in (torch.float32, torch.float16, torch.int8):
            x, y = (torch.randn(2, rows, width) * (20 if dtype == torch.int8 else 1)).to(dtype)
            name = f"{str(dtype)[6:]} {rows}x{width}"
            a, b = x.numpy(), y.numpy()
            yield f"dot {name}", partial(ops.dot, x, y), partial(numkong.dot, a, b)
            yield (
                f"squared distance {name}",
                partial(ops.squared_distance, x, y),
                partial(numkong.sqeuclidean, a, b),
            )
            angular = partial(lambda x, y: 1 - ops.cosine_similarity(x, y), x, y)
            yield f"angular distance {name}", angular, partial(numkong.angular, a, b)


def compiled() -> Iterator[Match]:
    if not cpu_vec_isa.pick_vec_isa():
        raise SystemExit("torch.compile found no vector instructions, so it would be no fair peer")
    for case in STANDARD:
        operator = OPERATORS[case.operator]
        if operator.limit == "read":
            arguments = (*case.inputs(), list(case.dims))
            torch.compiler.reset()
            peer = torch.compile(partial(lambda f, *args: f(*args), operator.stock), dynamic=False)
            yield str(case), partial(operator.ours, *arguments), partial(peer, *arguments)


def as_numbers(result: Any) -> torch.Tensor:
    parts = result if isinstance(result, tuple) else [result]
    return torch.cat(
        [
            (x if torch.is_tensor(x) else torch.tensor(np.asarray(x))).double().flatten()
            for x in parts
        ]
    )


def main() -> None:
    torch.set_num_threads(1)  # NumPy's and NumKong's loops have no more.
    cv2.setNumThreads(1)
    threadpool_limits(1)
    peers: dict[str, Callable[[], Iterator[Match]]] = {
        f"OpenCV {cv2.__version__}": opencv,
        f"OpenCV {cv2.__version__}, layouts": opencv_layouts,
        f"OpenCV {cv2.__version__}, calcHist": opencv_histograms,
        f"OpenCV {cv2.__version__}, windows: resize": window_peers.resize,
        f"OpenCV {cv2.__version__}, windows: remap": window_peers.remap,
        f"OpenCV {cv2.__version__}, windows: dilate": window_peers.dilate,
        f"OpenCV {cv2.__version__}, windows: sepFilter2D": window_peers.sep_filter,
        f"NumPy {np.__version__}": numpy,
        f"NumPy {np.__version__}, scans and counts": numpy_scans,
        f"NumPy {np.__version__}, selection in long rows": partial(numpy_selections, True),
        f"NumPy {np.__version__}, selection in others": partial(numpy_selections, False),
        f"NumPy {np.__version__}, take": numpy_take,
        f"NumPy {np.__version__}, compress": numpy_compress,
        f"NumPy {np.__version__}, add.at": partial(segment_sums, add_at),
        f"NumPy {np.__version__}, argsort": order_peers.numpy_argsort,
        f"NumPy {np.__version__}, sort without indices": order_peers.numpy_sort,
        f"NumPy {np.__version__}, unique and isin": order_peers.numpy_sets,
        f"NumPy {np.__version__}, searchsorted": order_peers.numpy_searches,
        f"NumPy {np.__version__}, running totals": order_peers.numpy_running_totals,
        **{
            f"NumPy {np.__version__}, Generator with {bits.__name__}": partial(
                random_peers.numpy_generator, bits
            )
            for bits in (np.random.PCG64, np.random.SFC64)
        },
        **{
            f"NumPy {np.__version__}, functions in {dtype}": partial(
                map_peers.numpy_functions, dtype
            )
            for dtype in (torch.float32, torch.float64)
        },
        f"ONNX Runtime {metadata.version('onnxruntime')}, softmax": map_peers.onnx_softmax,
        f"NumPy {np.__version__}, products of a few rows": product_peers.numpy_few_rows,
        f"NumPy {np.__version__}, products of tiny matrices": product_peers.numpy_tiny,
        f"NumPy {np.__version__}, products of float16 by float32": product_peers.numpy_widened,
        f"OpenCV {cv2.__version__}, products: transform": product_peers.opencv_transform,
        f"polars {metadata.version('polars')}": order_peers.polars_unique,
        f"SciPy {scipy.__version__}, sparse product": partial(segment_sums, sparse_product),
        f"bottleneck {bottleneck.__version__}": with_gaps,
        f"fast-histogram {fast_histogram.__version__}": histograms,
        f"NumKong {metadata.version('numkong')}": kong,
        f"torch.compile, {cpu_vec_isa.pick_vec_isa()}": compiled,
    }
    for peer, matches in peers.items():
        if not all(word in peer for word in sys.argv[1:]):
            continue
        table = new_table(
            f"{peer} against torch_ext on {te.get_isa()}", "case", "ours", "peer", "speed-up"
        )
        ratios = []
        for title, ours, theirs in matches():
            with kernels():
                result = ours()
            if "windows" in peer:
                result = window_peers.as_opencv(result)
            compared = [as_numbers(result), as_numbers(theirs())]
            if "Generator" in peer:
                compared = [*map(random_peers.summary, compared)]
            torch.testing.assert_close(*compared, rtol=0.02, atol=0.02)
            times = race({"ours": Contender(ours, kernels), "peer": Contender(theirs)})
            ratios.append(Ratio.of(times["peer"], times["ours"]))
            cells = [format_seconds(median(t)) for t in times.values()]
            table.add_row(title.replace("[", r"\["), *cells, str(ratios[-1]))
        table.caption = f"Geometric mean {geometric_mean(r.median for r in ratios):.2f}x"
        Console(width=110).print(table)


if __name__ == "__main__":
    main()
