"""What the override promises of indexing, beyond being the same program as stock."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from differential import assert_same_program
from oracles import FLOATS
from support import assert_identical, random_view, run_measured, takes
from torch.testing import assert_close

import torch_ext
from torch_ext._takeovers import without_floors


def for_each_element(index, rows):
    return index.view(-1, *[1] * (rows.dim() - 1)).expand_as(rows)


def flat(index, rows):
    width = rows[0].numel()
    return (index[:, None] * width + torch.arange(width)).view(rows.shape)


# Each combines rows into a table x, in place.
SUMS = {
    "index_add": lambda x, i, rows: x.index_add_(0, i, rows),
    "index_put": lambda x, i, rows: x.index_put_((i,), rows, True),
    "scatter_add": lambda x, i, rows: x.scatter_add_(0, for_each_element(i, rows), rows),
    "scatter_reduce": lambda x, i, rows: reduced(x, i, rows, "sum", True),
    "put": lambda x, i, rows: x.put_(flat(i, rows), rows, True),
}
OVERWRITES = {
    "index_put": lambda x, i, rows: x.index_put_((i,), rows),
    "scatter": lambda x, i, rows: x.scatter_(0, for_each_element(i, rows), rows),
    "put": lambda x, i, rows: x.put_(flat(i, rows), rows),
}


def reduced(x, index, rows, rule, include_self):
    index = for_each_element(index, rows)
    return x.scatter_reduce_(0, index, rows, rule, include_self=include_self)


def exact_sums(x, index, rows):
    sums = x.double().numpy().astype(np.longdouble)
    np.add.at(sums, index.numpy(), rows.double().numpy())
    return torch.from_numpy(sums.astype(float))


def assert_rounded_once(got, exact):
    assert_close(got.double(), exact, rtol=torch.finfo(got.dtype).eps * 0.501, atol=1e-7)


@pytest.mark.parametrize("places", [3, 100_000])
@pytest.mark.parametrize("name", SUMS)
@pytest.mark.parametrize(
    ("dtype", "terms"), [(torch.bfloat16, 20_000), (torch.float16, 20_000), (torch.float32, 2**21)]
)
def test_by_default_a_sum_does_not_stop_growing(name, dtype, terms, places):
    x, rows = torch.zeros(places, 2, dtype=dtype), torch.full((terms, 2), 0.1, dtype=dtype)
    index = torch.randint(places, (terms,))
    index[terms // 4 :] = 1
    # Stock's own kernel for these adds half types in float32.
    stock_widens = dtype.itemsize == 2 and name in ("index_add", "scatter_add", "scatter_reduce")
    exact = exact_sums(x, index, rows)
    with torch_ext.override():
        SUMS[name](x, index, rows)
    if stock_widens:
        assert_close(x.double(), exact, rtol=torch.finfo(dtype).eps, atol=0)
    else:
        assert_rounded_once(x, exact)


@pytest.mark.parametrize("words", [50, 50_000])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    "look_up",
    [
        F.embedding,
        lambda tokens, table: table[tokens],
        lambda tokens, table: table.index_select(0, tokens.int()),
        lambda tokens, table: table.take(tokens[:, None] * 16 + torch.arange(16)),
    ],
    ids=["embedding", "brackets", "index_select", "take"],
)
def test_by_default_a_frequent_token_gets_all_its_gradient(look_up, dtype, words):
    table = torch.zeros(words, 16, dtype=dtype, requires_grad=True)
    with torch_ext.override():
        rows = look_up(torch.full((20_480,), 7), table)
        rows.backward(torch.ones_like(rows))
    assert table.grad[7].tolist() == [20_480] * 16
    assert table.grad.count_nonzero() == 16


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("name", SUMS)
def test_sums_by_few_labels_are_rounded_once(isa, name, dtype):
    rng = random.Random(0)
    for width in [*range(1, 10), 17, 64, 130]:
        count, labels = rng.choice([50, 3000]), rng.choice([1, 16, 50])
        rows = random_view(rng, [count, width], lambda shape: torch.randn(shape).to(dtype))
        index = random_view(rng, [count], lambda shape, n=labels: torch.randint(n, shape))
        x = torch.randn(labels, width).to(dtype)
        exact = exact_sums(x, index, rows)
        with torch_ext.override(name), takes(name):
            assert SUMS[name](x, index, rows) is x
        assert_rounded_once(x, exact)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_alpha_is_applied_before_the_rounding(dtype):
    x, rows, index = torch.randn(9, 5).to(dtype), torch.randn(900, 5).to(dtype), torch.arange(900)
    exact = exact_sums(x, index % 9, rows.double() * -0.3)
    with torch_ext.override("index_add_"), takes("index_add"):
        assert_rounded_once(x.index_add(0, index.int() % 9, rows, alpha=-0.3), exact)


@pytest.mark.parametrize("places", [40, 30_000])
@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_mean_is_rounded_once(dtype, include_self, places):
    x, rows = torch.randn(places, 7).to(dtype), torch.randn(9000, 7).to(dtype)
    index = torch.randint(30, (9000,))
    exact = reduced(x.double().clone(), index, rows.double(), "mean", include_self)
    with torch_ext.override("scatter_reduce"), takes("scatter_reduce"):
        assert_rounded_once(reduced(x, index, rows, "mean", include_self), exact)


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
@pytest.mark.parametrize("shape", [(), (3,), (2, 5), (37,), (100,)])
def test_few_terms_for_a_large_table_are_added_in_order(backend, isa, shape, dtype):
    x, rows = torch.randn(60_000, *shape, dtype=dtype), torch.randn(5000, *shape, dtype=dtype)
    index = torch.randint(600, (5000,)) * 100 + 99
    want = x.numpy().copy()
    np.add.at(want, index.numpy(), rows.numpy())
    with torch_ext.override("index_add"), takes("index_add"):
        assert_identical(x.index_add_(0, index, rows), torch.from_numpy(want))


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_few_terms_within_columns_are_added_in_order(backend, dtype, threads):
    x, items = torch.randn(300, 650, dtype=dtype), torch.randn(700, 650, dtype=dtype)
    index = torch.randint(300, items.shape)
    want = x.numpy().copy()
    np.add.at(want, (index.numpy(), np.arange(650)), items.numpy())
    torch.set_num_threads(threads)
    with torch_ext.override("scatter_add"), takes("scatter_add"):
        assert_identical(x.scatter_add_(0, index, items), torch.from_numpy(want))


@pytest.mark.parametrize("rule", ["sum", "mean"])
@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
@pytest.mark.parametrize(
    ("count", "width", "places"),
    [(200_001, 3, 16), (40_000, 40, 5000), (20_000, 70, 30_000), (3000, 40, 50_000)],
)
def test_settings_never_change_a_bit_of_the_sums(count, width, places, dtype, rule):
    rows = torch.randn(count, width, dtype=dtype)
    index = (torch.rand(count) ** 8 * places).long()
    settings = torch_ext.available_backends(), torch_ext.available_isas(), (1, 2, 3, 8)
    first = None
    with torch_ext.override("scatter_reduce"), takes("scatter_reduce"):
        for backend, isa, threads in itertools.product(*settings):
            torch_ext.set_backend(backend)
            torch_ext.set_isa(isa)
            torch.set_num_threads(threads)
            sums = reduced(rows.new_zeros(places, width), index, rows, rule, True)
            first = sums if first is None else first
            assert sums.equal(first), (backend, isa, threads)


@pytest.mark.parametrize("shape", [(300_000,), (30_000, 3), (9000, 70)])
@pytest.mark.parametrize("name", OVERWRITES)
def test_the_last_of_repeated_indices_wins_on_any_threads(backend, name, shape):
    rows, index = torch.randn(shape), torch.randint(1000, shape[:1])
    x = torch.zeros(1000, *shape[1:])
    want = x.numpy().copy()
    want[index.numpy()] = rows.numpy()
    with torch_ext.override(name), takes(name):
        assert_identical(OVERWRITES[name](x, index, rows), torch.from_numpy(want))


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("rule", ["amin", "amax"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("width", [1, 3, 45])
def test_extremes_of_nans_and_infinities_are_stocks(isa, width, dtype, rule, include_self):
    odd = torch.tensor([math.nan, math.inf, -math.inf, -1, 0, 1, 2], dtype=dtype)
    x, rows = odd[torch.randint(7, (300, width))], odd[torch.randint(7, (500, width))]
    index = torch.randint(300, (500,))
    want = reduced(x.clone(), index, rows, rule, include_self)
    with torch_ext.override("scatter_reduce"), takes("scatter_reduce"):
        assert_identical(reduced(x, index, rows, rule, include_self), want)


@pytest.mark.parametrize("name", SUMS)
def test_a_row_that_no_index_names_keeps_its_bits(name):
    x = torch.tensor([[-0.0], [1.0]])
    with torch_ext.override(name), takes(name):
        SUMS[name](x, torch.ones(9, dtype=torch.long), -torch.ones(9, 1))
    assert x.signbit().all()
    assert x.tolist() == [[0], [-8]]


def assert_refused(call, x, only):
    """It raises stock's error, and leaves x as it was."""
    before = x.clone()
    torch.set_num_threads(1)
    with pytest.raises((IndexError, RuntimeError)) as stock:
        call(x.clone())
    with torch_ext.override(only), pytest.raises(stock.type) as ours:
        call(x)
    assert str(ours.value) == str(stock.value)
    assert_identical(x, before)


WRITES = [
    *SUMS.items(),
    *OVERWRITES.items(),
    ("scatter_reduce", lambda x, i, rows: reduced(x, i, rows, "amax", False)),
    ("scatter_reduce", lambda x, i, rows: reduced(x, i, rows, "mean", False)),
    ("index_add", lambda x, i, rows: torch.index_add(x + 1, 0, i, rows, out=x)),
]


@pytest.mark.parametrize("bad", [-5, 4, 2**32 + 1])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64], ids=str)
@pytest.mark.parametrize(("name", "write"), WRITES)
def test_a_bad_index_raises_stocks_error_and_writes_nothing(name, write, dtype, bad):
    for shape in [(9,), (9, 3), (30_000, 3), (9, 300)]:
        rows, index = torch.ones(shape, dtype=dtype), torch.zeros(shape[0], dtype=torch.long)
        index[-1] = bad
        x = rows.new_zeros(4, *shape[1:])
        assert_refused(lambda x, i=index, rows=rows: write(x, i, rows), x, name)


@pytest.mark.parametrize("bad", [-1, 4, 2**31 - 1])
@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("shape", [(9,), (9, 3), (9000, 3), (9, 300)])
def test_index_add_writes_nothing_on_a_bad_index_below_its_floor_too(shape, dtype, bad):
    rows, index = torch.ones(shape), torch.zeros(shape[0], dtype=dtype)
    index[-1] = bad
    assert_refused(lambda x: x.index_add_(0, index, rows), torch.zeros(4, *shape[1:]), None)


def test_too_few_values_for_a_mask_raise_stocks_error_and_write_nothing():
    mask, values = torch.arange(9000) % 2 == 0, torch.ones(4499)
    assert_refused(lambda x: x.masked_scatter_(mask, values), torch.zeros(9000), "masked_scatter")
    assert_refused(lambda x: x.index_put_((mask,), values), torch.zeros(9000), "index_put")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.index_add(0, x.long()[1:], x),
        lambda x: x.index_add(0, x, x),
        lambda x: x.index_add(0, x.long(), x.double()),
        lambda x: x.index_add(1, x.long(), x),
        lambda x: x.index_add_(0, x.long(), x),
        lambda x: x[:1].expand(1000).index_add_(0, x.long(), x + 1),
        lambda x: x.index_put_((x.long(),), x),
        lambda x: x.scatter_(0, x.long(), x),
        lambda x: x.put_(x.long(), x),
        lambda x: torch.index_select(x, 0, x.long(), out=x),
        lambda x: torch.gather(x, 0, x.long(), out=x),
        lambda x: torch.cat([x[:500], x[500:]], out=x),
        lambda x: x[x.long() + 1],
        lambda x: x.take(x.long() - 1001),
        lambda x: x.repeat_interleave(x.long() - 1),
    ],
)
def test_a_bad_call_raises_stocks_error(call):
    torch.set_num_threads(1)
    stock, _ = assert_same_program(call, (torch.arange(1000.0),), {}, "all")
    assert stock.error


@pytest.mark.parametrize(
    "call",
    [
        lambda x, i: x[i],
        lambda x, i: x[x],
        lambda x, i: x.index_select(0, i),
        lambda x, i: x.gather(0, i),
        lambda x, i: x.masked_select(x),
        lambda x, i: torch.stack([x, x], 1),
        lambda x, i: torch.zeros_like(x).scatter(0, i, x),
        lambda x, i: torch.zeros_like(x).index_put((i,), x),
        lambda x, i: torch.zeros_like(x).masked_scatter(x, x),
        lambda x, i: i[x],
    ],
)
def test_bools_whose_true_is_any_byte_come_out_as_stocks(call):
    """Pillow's are 255."""
    x = (torch.randint(2, (5000,), dtype=torch.uint8) * 255).view(torch.bool)
    index = torch.randperm(5000)
    want = call(x, index).view(torch.uint8)
    with torch_ext.override("all"):
        assert_identical(call(x, index).view(torch.uint8), want)


@without_floors()
@pytest.mark.parametrize(("name", "write"), [*SUMS.items(), *OVERWRITES.items()])
def test_a_write_keeps_stocks_graph_and_counts_as_one(name, write):
    def call(x, rows):
        y = x * 1
        write(y[2:], torch.arange(20) % 3, rows)
        assert y._version == 1
        return y

    torch.set_num_threads(1)
    inputs = torch.randn(5, 3, requires_grad=True), torch.randn(20, 3, requires_grad=True)
    stock, calls = assert_same_program(call, inputs, {}, None)
    assert not stock.error
    assert calls[name, "taken"] >= 1


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_torchscript_gets_the_kernels():
    @torch.jit.script
    def messages(x: torch.Tensor, edges: torch.Tensor, keep: torch.Tensor):
        rows = x[edges[0]]
        return x.scatter_add(0, edges[1].unsqueeze(1).expand_as(rows), rows)[keep]

    inputs = torch.randint(9, (5000, 4)).float(), torch.randint(5000, (2, 50_000))
    keep = torch.rand(5000) < 0.5
    want = messages(*inputs, keep)
    with torch_ext.override("index,scatter_add"), takes("index", "scatter_add"):
        assert_identical(messages(*inputs, keep), want)


@pytest.mark.parametrize(
    ("inputs", "call", "megabytes"),
    [
        # A list of the places would take 8 bytes for each dimension of each.
        ("torch.ones(200, 200, 200).byte(), torch.ones(200, 200, 200).bool()", "x[i]", 2),
        ("torch.ones(8_000_000).byte(), torch.ones(8_000_000).bool()", "x.masked_select(i)", 2),
        # Totals for the whole table would take four times its memory.
        ("torch.ones(500_000, 32).bfloat16(), torch.randperm(500_000)", "x.index_add(0, i, x)", 12),
        (
            "torch.ones(8_000_000).half(), torch.randperm(8_000_000)",
            "x.index_put((i,), x, True)",
            12,
        ),
        (
            "torch.ones(500_000, 32), torch.randperm(500_000)[:, None].expand(-1, 32)",
            "x.scatter_reduce(0, i, x, 'mean')",
            12,
        ),
    ],
)
def test_little_memory_is_taken_beyond_the_result(inputs, call, megabytes):
    run_measured(f"""
        import torch, torch_ext
        torch.set_num_threads(2)
        x, i = {inputs}
        torch_ext.enable("index,masked_select,index_add,index_put,scatter_reduce")
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
        before, code = status("VmRSS"), status("RssFile")
        result = {call}
        extra = status("VmHWM") - before - (status("RssFile") - code) - result.nbytes
        assert extra < {megabytes} * 2**20, extra
    """)
