"""Which calls the default override takes, and that it does them no harm."""

import pytest
import torch
from support import takes
from torch.testing import assert_close

import torch_ext

NAMES = {
    "torch": torch,
    "F": torch.nn.functional,
    "rand": torch.rand,
    "half": lambda *shape: torch.rand(shape).bfloat16(),
    "shuffled": lambda n: torch.tensor([i * 7919 % n for i in range(n)]),
    "by_rows": lambda x: torch.arange(len(x) - 1, -1, -1)[:, None].expand_as(x),
    "pixels": lambda *shape: torch.randint(256, shape, dtype=torch.uint8),
}
# The input, the call, and the operator that takes it.
TAKEN = [
    ("pixels(80, 90, 3)", "x.permute(2, 0, 1).reshape(-1)", "copy_"),
    ("pixels(80, 90, 4)", "x[..., :3].clone()", "copy_"),
    ("pixels(80, 90, 1)", "x.expand(-1, -1, 3).contiguous()", "copy_"),
    ("rand(80, 200)", "x[:, ::2].contiguous()", "copy_"),
    ("rand(80, 200)", "x[:, ::2].T.contiguous()", "copy_"),
    ("rand(40, 50)", "x.roll((1, 2), (0, 1))", "roll"),
    ("rand(300, 320)", "x.roll(1, 1)", "roll"),
    ("half(1, 200, 4).expand(500, 200, 4)", "x.roll(1, -1)", "roll"),
    ("half(1, 6).expand(50_000, 6)", "x.roll(1, 0)", "roll"),
    ("rand(12, 16, 16)", "F.pixel_shuffle(x, 2)", "pixel_shuffle"),
    ("rand(12, 16, 16)", "F.pixel_unshuffle(x, 4)", "pixel_unshuffle"),
    ("rand(300, 300) > 0.5", "x.sum()", "sum"),
    ("pixels(50, 50, 3)", "x.sum((0, 1))", "sum"),
    ("pixels(1000, 3).int()", "x.sum(1)", "sum"),
    ("pixels(1024, 1024).short()", "x.sum(0)", "sum"),
    ("rand(90, 900)", "x.sum(1, dtype=torch.float64)", "sum"),
    ("half(90, 900)", "x.sum(1)", "sum"),
    ("half(90, 900)", "x.mean(0)", "mean"),
    ("half(90_000)", "x.dot(x)", "dot"),
    ("rand(5000, 3)", "x.sum(1)", "sum"),
    ("rand(50_000, 4)[:, :3]", "x.mean(-1)", "mean"),
    ("half(200_000)[::2]", "x.sum()", "sum"),
    ("rand(1000).expand(100, -1)", "x.sum(0)", "sum"),
    ("rand(60, 900)", "torch.linalg.vecdot(x, x, dim=0)", "vecdot"),
    ("rand(6, 9000).double()", "torch.linalg.vecdot(x, x, dim=0)", "vecdot"),
    ("rand(6, 200_000)", "torch.linalg.vecdot(x, x, dim=0)", "vecdot"),
    ("half(200, 900)", "x.norm(2, 1)", "vector_norm"),
    ("rand(16, 16)", "F.normalize(x, dim=0)", "vector_norm"),
    ("rand(1200, 130)[:, 2:]", "x.norm(2, 1)", "vector_norm"),
    ("rand(20_000, 64)", "x.norm(2, 1)", "vector_norm"),
    ("half(9000, 12)", "x.sum(0)", "sum"),
    ("pixels(9000, 9).long()[:, 2:]", "x.amax(1)", "amax"),
    ("half(20_000).expand(8, -1)", "x.mean(0)", "mean"),
    ("pixels(300, 300)", "x.any(0)", "any"),
    ("pixels(8, 9000)", "x.count_nonzero(0)", "count_nonzero"),
    ("rand(900, 50)[:, 2:]", "x.dist(x)", "dist"),
    ("rand(90, 90, 4)[..., :3]", "x.permute(2, 0, 1).contiguous()", "copy_"),
    ("rand(20, 20)", "x.norm(3)", "vector_norm"),
    ("rand(8, 17)", "x.dist(x)", "dist"),
    ("rand(9, 30)[:, 2:]", "x.dist(x)", "dist"),
    ("rand(7, 8, 9).permute(2, 0, 1)", "x.dist(x)", "dist"),
    ("rand(200, 200)", "x.dist(x.T)", "dist"),
    ("rand(16, 32, 32, 3)", "F.mse_loss(x.movedim(3, 1), x.view(16, 3, 32, 32))", "mse_loss"),
    ("half(64, 30, 200)", "x.amax((0, 1))", "amax"),
    ("rand(40, 30)", "F.pairwise_distance(x[:, None], x)", "pairwise_distance"),
    ("rand(20, 30)", "F.pairwise_distance(x, x[0])", "pairwise_distance"),
    ("rand(20, 300)", "torch.dist(x[:, None], x)", "dist"),
    ("rand(900, 6, 8)", "x.max(1).values", "max"),
    ("rand(100, 300)", "x.norm(2.7, 1)", "vector_norm"),
    ("rand(8, 3, 40, 40)[..., 4:, 4:]", "x.var((0, 2, 3))", "var"),
    ("pixels(100, 100, 3)", "x.amax(2)", "amax"),
    ("rand(2, 21, 30, 30).contiguous(memory_format=torch.channels_last)", "x.argmax(1)", "argmax"),
    ("rand(2, 21, 30, 30)", "x.max(1).indices", "max"),
    ("rand(300, 300).double()", "x.min(1).indices", "min"),
    ("rand(300, 300)", "x.min()", "min"),
    ("rand(800, 800).double()", "x.min()", "min"),
    ("rand(30, 40) > 0.9", "x.any(1)", "any"),
    ("rand(30, 40)", "x.all()", "all"),
    ("pixels(100, 100)", "x.count_nonzero()", "count_nonzero"),
    ("rand(5000, 3)", "x.nansum(1)", "nansum"),
    ("rand(30, 40)", "x.nanmean(0)", "nanmean"),
    ("half(30, 40)", "x.logsumexp(1)", "logsumexp"),
    ("half(300, 400)", "x.logsumexp(1)", "logsumexp"),
    ("rand(30, 40)", "x.logsumexp(0)", "logsumexp"),
    ("rand(5000, 10)", "x.logsumexp(1)", "logsumexp"),
    ("rand(600, 600)", "x.logsumexp(1)", "logsumexp"),
    ("rand(50, 40)", "x.isnan()", "isnan"),
    ("rand(5)", "x.isinf()", "isinf"),
    ("rand(5)", "x.isfinite()", "isfinite"),
    ("rand(5)", "x.isclose(x)", "isclose"),
    ("rand(5)", "torch.tensor(x.allclose(x))", "allclose"),
    ("rand(50, 40)", "x.histc()", "histc"),
    ("pixels(50)", "x.bincount()", "bincount"),
    ("rand(50, 3)", "x.index_add(0, torch.arange(50) % 7, x)", "index_add"),
    ("rand(9000)", "x[shuffled(9000)]", "index"),
    ("rand(900, 70)", "x[shuffled(900) - 900, shuffled(900) % 70]", "index"),
    ("rand(2, 9000)", "x[:, shuffled(9000).bool()]", "index"),
    ("rand(900, 3)", "F.embedding(shuffled(900), x)", "index_select"),
    ("rand(900, 64)", "x.gather(0, by_rows(x))", "gather"),
    ("rand(90, 90)", "x.take(shuffled(8100))", "take"),
    ("rand(90, 90)", "x.masked_select(x.new_ones(x.shape, dtype=bool))", "masked_select"),
    (
        "rand(90, 90)",
        "(x * 2).masked_scatter(x.new_ones(x.shape, dtype=bool), x)",
        "masked_scatter",
    ),
    ("rand(900, 64)", "x.index_put((shuffled(900),), x)", "index_put"),
    ("rand(900, 64)", "x.index_put((shuffled(900) % 7,), x, True)", "index_put"),
    ("rand(900, 64)", "x.scatter(0, by_rows(x), x)", "scatter"),
    ("rand(9000, 21)", "x.scatter(1, shuffled(21).repeat(428)[:, None], 1)", "scatter"),
    ("rand(900, 64)", "x.scatter_add(0, by_rows(x), x)", "scatter_add"),
    ("rand(900, 64)", "x.scatter_reduce(0, by_rows(x), x, 'amax')", "scatter_reduce"),
    ("rand(900, 8)", "x.scatter_reduce(0, by_rows(x), x, 'mean')", "scatter_reduce"),
    ("rand(9000)", "torch.stack([x, x, x], -1)", "cat"),
    ("shuffled(900) % 9", "torch.repeat_interleave(x)", "repeat_interleave"),
    ("rand(8, 1000)", "x.topk(5).indices", "topk"),
    ("rand(500, 8)", "x.topk(2).values", "topk"),
    ("rand(500, 40)", "x.topk(20).values", "topk"),
    ("rand(500)", "x.kthvalue(7).indices", "kthvalue"),
    ("pixels(5, 20, 20)", "x.median(0).indices", "median"),
    ("rand(200, 200).double()", "x.median()", "median"),
    ("rand(20, 500).fill_diagonal_(torch.nan)", "x.nanmedian(1).values", "nanmedian"),
    ("rand(30, 4)", "x.quantile(x[0], 0)", "quantile"),
    ("rand(30, 4)", "x.nanquantile(0.3)", "nanquantile"),
    ("rand(30, 4) > 0.5", "x.T.nonzero()", "nonzero"),
    ("rand(30, 4) > 0.5", "torch.where(x)[1]", "nonzero"),
    ("rand(20_000)", "x.sort(stable=True).indices", "sort"),
    ("pixels(900, 9)", "x.argsort(descending=True)", "sort"),
    ("rand(70_000).double()", "x.sort(stable=True).indices", "sort"),
    ("shuffled(300_000) * 7919", "x.msort()", "sort"),
    ("rand(70_000) > 0.5", "x.argsort(stable=True)", "sort"),
    ("pixels(90, 90).long()", "x.unique()", "unique"),
    ("rand(9000)", "x.unique(return_inverse=True)[1]", "unique"),
    ("pixels(900, 3)", "x.unique(dim=0)", "unique"),
    ("shuffled(200_000) // 9000", "x.unique_consecutive()", "unique_consecutive"),
    ("shuffled(9000)", "torch.isin(x, x[::50])", "isin"),
    ("rand(20_000)", "torch.bucketize(x, torch.linspace(0, 1, 50))", "bucketize"),
    ("rand(90, 200).sort().values", "torch.searchsorted(x, x)", "searchsorted"),
    ("rand(300, 300)", "x.cumsum(0) + x.cumsum(1)", "cumsum"),
    ("rand(90_000) > 0.5", "x.cumsum(0)", "cumsum"),
    ("rand(100, 300) / 2 + 0.75", "x.cumprod(0)", "cumprod"),
    ("rand(300, 300)", "x.cummax(0).indices", "cummax"),
    ("rand(90_000)", "x.cummin(0).values", "cummin"),
    ("rand(30, 40) + 1", "x.logcumsumexp(1)", "logcumsumexp"),
    ("rand(20_000)", "x > 0.5", "gt"),
    ("pixels(20_000)", "x != 7", "ne"),
    ("rand(20_000)", "torch.where(x.mul(2).int().bool(), x, 0)", "where"),
    ("rand(200, 100)", "x.masked_fill(x[0] > 0.5, 2)", "masked_fill"),
    ("rand(20_000, 3)", "x - x[0]", "sub"),
    ("rand(20_000, 3)", "x.clone().div_(x[:, :1] + 1)", "div"),
    ("rand(200, 4)", "torch.maximum(x[:, None, :2], x[:, :2])", "maximum"),
    ("half(200, 200)", "x + x.T", "add"),
    ("rand(35_000, 256)", "F.linear(x[:3], x)", "mm"),
    ("rand(9000, 300).bfloat16()", "F.linear(x[:2], x, x[:, 0])", "addmm"),
    ("rand(90_000, 4)", "x @ x[:4, :3]", "mm"),
    ("rand(9000, 3, 3)", "x @ x.mT", "bmm"),
    ("rand(3000, 50)", "torch.cdist(x[:2] + 1, x) + torch.cdist(x, x[:2] + 1).T", "cdist"),
    ("rand(33_000, 256)", "torch.cdist(x[:8] + 1, x)", "cdist"),
    ("rand(300, 8).double()", "torch.cdist(x, x + 1)", "cdist"),
    ("rand(256, 256).double()", "x.T.contiguous()", "copy_"),
    ("rand(500, 500).double()", "x.T.contiguous()", "copy_"),
    ("rand(9000, 3).double()", "x.T.contiguous()", "copy_"),
    ("rand(90, 90, 1).double()", "x.expand(-1, -1, 2).contiguous()", "copy_"),
    ("rand(300, 50)", "torch.cdist(x, x, 1) + torch.cdist(x, x, torch.inf)", "cdist"),
    ("rand(300, 50)", "torch.cdist(x, x, compute_mode='donot_use_mm_for_euclid_dist')", "cdist"),
    ("rand(100, 3)", "torch.pdist(x)", "pdist"),
    ("rand(20, 16)", "torch.pdist(x, 3)", "pdist"),
]
DECLINED = [
    ("rand(200, 200)", "x.clone(), x.T.clone(), x.bfloat16(), x + x, x * 2"),
    ("rand(300, 300)", "x.sum() + x.mean(1)"),
    ("rand(90_000)", "x.dot(x)"),
    ("rand(5, 3)", "x.T.contiguous(), x - x[0], x > 0, x @ x.T"),
    ("rand(300, 50)", "torch.cdist(x, x)"),
    ("rand(7000, 128)", "x[:17] @ x.T, x @ x[:128]"),
    ("rand(70_000).double()", "x.cumsum(0), x.cumprod(0)"),
    ("rand(300, 300)", "torch.cat([x, x], 1), x.put(shuffled(9), x[0, :9] + 1)"),
]


def run(text, x):
    return eval(text, NAMES | {"x": x})


@pytest.mark.parametrize(("make", "call", "name"), TAKEN)
def test_a_call_that_we_run_faster_is_taken(make, call, name):
    x = eval(make, NAMES)
    want = run(call, x)
    with torch_ext.override(), takes(name):
        got = run(call, x)
    near = 0.02 if x.dtype == torch.bfloat16 else 1e-5
    assert_close(got, want, rtol=near * got.is_floating_point(), atol=0, check_stride=True)


@pytest.mark.parametrize(("make", "call"), DECLINED)
def test_a_call_that_stock_runs_as_fast_is_handed_on(make, call):
    x = eval(make, NAMES)
    with torch_ext.override(), takes():
        run(call, x)


@pytest.mark.parametrize("dim", [5, -9, (0, 0)])
def test_a_bad_dimension_that_reaches_a_rule_raises_stocks_error(dim):
    x = torch.rand(50_000, 4)[:, :3]
    for call in (
        x.sum,
        x.amax,
        x.any,
        x.nansum,
        x.nanmean,
        x.logsumexp,
        x.count_nonzero,
        lambda d: x.norm(2.7, d),
    ):
        with pytest.raises((IndexError, RuntimeError)) as stock:
            call(dim)
        with torch_ext.override(), pytest.raises(stock.type) as ours:
            call(dim)
        assert str(ours.value) == str(stock.value)
