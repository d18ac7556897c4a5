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
    "pixels": lambda *shape: torch.randint(256, shape, dtype=torch.uint8),
}
# The input, the call, and the operator that takes it.
TAKEN = [
    ("rand(70, 90)", "x.T.contiguous()", "copy_"),
    ("pixels(80, 90, 3)", "x.permute(2, 0, 1).reshape(-1)", "copy_"),
    ("pixels(80, 90, 4)", "x[..., :3].clone()", "copy_"),
    ("pixels(80, 90, 1)", "x.expand(-1, -1, 3).contiguous()", "copy_"),
    ("rand(1, 3, 80, 90)", "x.to(torch.bfloat16, memory_format=torch.channels_last)", "copy_"),
    ("rand(80, 200)", "x[:, ::2].contiguous()", "copy_"),
    ("rand(80, 200)", "x[:, ::2].T.contiguous()", "copy_"),
    ("rand(40, 50)", "x.roll((1, 2), (0, 1))", "roll"),
    ("rand(40, 50)", "x.roll(7)", "roll"),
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
    ("pixels(200_000).long()[::2]", "x.sum()", "sum"),
    ("rand(1000).expand(100, -1)", "x.sum(0)", "sum"),
    ("rand(20, 2240, 4)", "torch.linalg.vecdot(x, x, dim=1)", "vecdot"),
    ("rand(60, 900)", "torch.linalg.vecdot(x, x, dim=0)", "vecdot"),
    ("rand(6, 9000).double()", "torch.linalg.vecdot(x, x, dim=0)", "vecdot"),
    ("rand(6, 200_000)", "torch.linalg.vecdot(x, x, dim=0)", "vecdot"),
    ("half(90, 900)", "x.norm(2, 1)", "vector_norm"),
    ("rand(16, 16)", "F.normalize(x)", "vector_norm"),
    ("rand(600, 66)[:, 2:]", "x.norm(2, 1)", "vector_norm"),
    ("rand(20, 20)", "x.norm(3)", "vector_norm"),
    ("rand(8, 17)", "x.dist(x)", "dist"),
    ("rand(9, 30)[:, 2:]", "x.dist(x)", "dist"),
    ("rand(7, 8, 9).permute(2, 0, 1)", "x.dist(x)", "dist"),
    ("rand(60, 2, 6)[..., 1:].transpose(0, 1)", "x.any(2)", "any"),
    ("rand(20, 30)", "F.pairwise_distance(x[:, None], x)", "pairwise_distance"),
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
    ("rand(50, 40)", "torch.tensor(x.equal(x + 0))", "equal"),
    ("rand(50, 40)", "x.histc()", "histc"),
    ("pixels(50)", "x.bincount()", "bincount"),
    ("rand(50, 3)", "x.index_add(0, torch.arange(50) % 7, x)", "index_add"),
    ("rand(8, 1000)", "x.topk(5).indices", "topk"),
    ("rand(500, 8)", "x.topk(2).values", "topk"),
    ("rand(500, 40)", "x.topk(20).values", "topk"),
    ("rand(70_000).double()", "x.topk(50, sorted=False).values.sum()", "topk"),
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
    ("rand(20_000)", "x > 0.5", "gt"),
    ("pixels(200).long()", "x[:, None] == x", "eq"),
    ("pixels(20_000)", "x != 7", "ne"),
    ("rand(20_000)", "torch.where(x.mul(2).int().bool(), x, 0)", "where"),
    ("rand(200, 100)", "x.masked_fill(x[0] > 0.5, 2)", "masked_fill"),
    ("rand(20_000, 3)", "x - x[0]", "sub"),
    ("rand(20_000, 3)", "x.clone().div_(x[:, :1] + 1)", "div"),
    ("rand(200, 4)", "torch.maximum(x[:, None, :2], x[:, :2])", "maximum"),
    ("half(200, 200)", "x + x.T", "add"),
    ("rand(70_000, 128)", "F.linear(x[:3], x)", "mm"),
    ("rand(900, 3)", "torch.cdist(x, x + 3)", "cdist"),
    ("rand(3000, 50)", "torch.cdist(x[:2] + 1, x) + torch.cdist(x, x[:2] + 1).T", "cdist"),
    ("rand(33_000, 256)", "torch.cdist(x[:8] + 1, x)", "cdist"),
    ("rand(40, 50)", "torch.cdist(x, x + 1)", "cdist"),
    ("rand(300, 20).double()", "torch.cdist(x, x + 1)", "cdist"),
    ("rand(300, 50)", "torch.cdist(x, x, 1) + torch.cdist(x, x, torch.inf)", "cdist"),
    ("rand(300, 50)", "torch.cdist(x, x, compute_mode='donot_use_mm_for_euclid_dist')", "cdist"),
    ("rand(100, 3)", "torch.pdist(x)", "pdist"),
    ("rand(20, 16)", "torch.pdist(x, 3)", "pdist"),
]
DECLINED = [
    ("rand(60, 60)", "x.T.contiguous(), x.T.roll(7), x[:9].roll(1, 0)"),
    ("rand(6, 6, 6, 6)", "x.roll((1, 1, 1, 1), (0, 1, 2, 3))"),
    ("rand(200, 200)", "x.clone(), x.T.clone(), x.bfloat16(), x[:, 9:].contiguous()"),
    ("rand(200, 200)", "x[:, :1].expand(-1, 200).clone(), x[:, ::3].clone()"),
    ("rand(200, 200)", "x.new_empty(200, 400)[:, ::2].copy_(x.T)"),
    ("rand(200, 200)", "x.T.to(torch.float64, memory_format=torch.contiguous_format)"),
    ("rand(200, 200)", "x.new_empty(200, 200, dtype=torch.uint8).copy_(x.T)"),
    ("rand(4, 8, 8)", "F.pixel_shuffle(x, 2), F.pixel_unshuffle(x, 2)"),
    ("rand(300, 300)", "x.sum() + x.sum(0) + x.mean(1)"),
    ("rand(300, 300).long()", "x.sum(1)"),
    ("rand(5, 3)", "x.sum(1)"),
    ("rand(300_000)[::3]", "x.sum() + x.dot(x)"),
    ("rand(90_000)", "x.dot(x)"),
    ("rand(300, 300, 1)", "x.norm(3, -1) + x.norm(2, 2) + x.argmax(2)"),
    ("rand(15, 17)", "F.normalize(x) + x.norm(1)"),
    ("rand(30, 60)[:, ::2]", "x.norm(1, 0) + x.norm()"),
    ("rand(100, 66)[:, 2:]", "F.normalize(x)"),
    ("rand(64, 100).mT", "x.norm(2, 0) + x.norm()"),
    ("rand(20, 20)", "x.norm(2.5)"),
    ("rand(5000, 10)[:, :8]", "x.norm(2.7, 0)"),
    ("rand(5000, 12)[:, 2:]", "x.dist(x) + F.mse_loss(x, x)"),
    ("rand(64).expand(900, -1)", "F.mse_loss(x, x)"),
    ("half(900, 64)", "x.norm(2, 1)"),
    ("rand(90, 64, 3, 3)", "torch.linalg.vecdot(x, x, dim=1)"),
    ("rand(6, 9000)", "torch.linalg.vecdot(x, x, dim=0)"),
    ("rand(9, 3, 50, 50)", "torch.linalg.vecdot(x, x, dim=1)"),
    ("rand(1, 90, 80).mT", "x.aminmax(dim=0).min + torch.linalg.vecdot(x, x, dim=0)"),
    ("rand(9, 9, 9, 6)[1:, 1:, 1:, 1:]", "x.norm() + x.var() + x.std() + x.dist(x)"),
    ("rand(6, 6, 6, 6)[1:, 1:, 1:, 1:]", "torch.linalg.vecdot(x, x, dim=1)"),
    ("rand(10, 8, 5, 65)[1:, 1:, 1:, 1:]", "x.norm(2, 3) + x.dist(x) + F.mse_loss(x, x)"),
    ("half(200, 80, 9)", "x.mean(1)"),
    ("rand(2, 7, 7, 4).permute(0, 3, 1, 2)", "x.any(3), F.pairwise_distance(x, x)"),
    ("rand(9, 9, 4)", "F.l1_loss(x, x.transpose(0, 1))"),
    ("rand(16, 4)[:, 1:3]", "F.mse_loss(x, x) + F.l1_loss(x, x)"),
    ("half(9, 9, 9, 6)[1:, 1:, 1:, 1:]", "x.mean()"),
    ("pixels(9, 9, 9, 6)[1:, 1:, 1:, 1:]", "x.sum()"),
    ("rand(5000, 1)", "torch.cosine_similarity(x, x)"),
    ("pixels(3, 200, 200)", "x.amax(0)"),
    ("rand(300, 300)", "x.amin(1) + x.aminmax().max"),
    ("rand(8, 8, 14, 14)[:, 1:, 1:, 1:].mT", "x.argmax()"),
    ("pixels(100, 100).short()", "x.sum(0), x.nansum(1), x.view(-1).bincount()"),
    (
        "pixels(300, 300)",
        "x.max(), x.equal(x), x.equal(x + 1), x.view(-1).bincount(x.view(-1) / 2)",
    ),
    ("rand(3000, 32)[:, 2:]", "x.max(), x.count_nonzero()"),
    ("half(3000, 32)", "x.max(), x.nansum(1)"),
    ("rand(300, 300).double()", "x.max(), x.long().min()"),
    ("pixels(300, 300).int()", "x.sum(), x.sum(0)"),
    ("rand(128, 256)", "x.logsumexp(1), x.double().max(1), x.mT.min(0)"),
    ("rand(200_000).double()[::2]", "x.max(0)"),
    ("pixels(300, 7, 7)", "x.max(1), x.any(1), x.count_nonzero(1)"),
    ("rand(300, 300, 1)", "x.any(2), x.all(2), x.min(2), x.nansum(1)"),
    ("rand(10, 10)", "x.isnan(), x.equal(x + 0), x.count_nonzero(), x.histc(), x.max()"),
    ("rand(9, 9, 9, 6)[1:, 1:, 1:, 1:]", "x.all(), x.logsumexp((0, 1, 2, 3))"),
    (
        "rand(20, 200)",
        "x.index_add(0, torch.arange(20), x), x[0].index_add(0, torch.arange(200), x[1])",
    ),
    ("rand(10, 100)", "x.topk(5), x.median(1), x.kthvalue(3), x.double().median()"),
    ("rand(8, 1000)", "x.topk(500), x.double().topk(5)"),
    ("rand(80, 1000)", "x.topk(500, sorted=False)"),
    ("rand(1000, 100).double()", "x.topk(1)"),
    ("torch.arange(100_000).view(-1, 50)", "x.topk(5), x.median(1)"),
    ("rand(50).expand(2000, -1)", "x.topk(5), x.kthvalue(5)"),
    ("rand(20, 500).fill_diagonal_(torch.nan)", "x.median(1)"),
    ("rand(1000)", "x.quantile(x), x.nanquantile(x[:100])"),
    ("torch.zeros(2100, 2100, dtype=torch.bool).T", "x.nonzero()"),
    ("rand(300, 50)", "torch.cdist(x, x), torch.cdist(x[:1], x, 1), torch.cdist(x[:4], x, 0)"),
    ("rand(2000)", "x.sort(), x > 0, x.masked_fill(x > 0, 1), x.view(-1, 2) * x[:2]"),
    ("torch.arange(50_000.0)", "x.sort(), x.long().sort()"),
    ("pixels(6, 20)", "x.argsort(), x.float().sort()"),
    ("rand(70_000).double()", "x.sort(), x[::2] > 0"),
    ("pixels(50_000)", "x == x, x.view(-1, 2) + x[:2]"),
    ("rand(300, 300)", "x + x, x * 2, x - x[0], x / x[:, :1], x + x.T, x < x.T"),
    ("rand(70_000, 128)", "x[:1] @ x.T, x[:5] @ x.T, x @ x[:3].T, x[:3] @ x[:9000].T"),
    ("rand(500, 400)", "torch.cdist(x[:8], x), torch.cdist(x[:2].double(), x.double())"),
    ("rand(500, 400).double()", "torch.cdist(x, x[:1])"),
    ("rand(3000, 10).T", "torch.cdist(x, x, 1)"),
    ("rand(1, 9000).expand(3, -1)", "x.sort(0)"),
    ("rand(300, 4, 5)", "torch.cdist(x, x), torch.cdist(x, x, 1)"),
    ("half(300, 3).requires_grad_()", "torch.cdist(x, x)"),
    ("rand(300, 32)", "torch.pdist(x), torch.pdist(x, 1), torch.pdist(x[:20, :3].clone())"),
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
