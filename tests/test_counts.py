"""histc and bincount under the override."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
from differential import assert_same_program
from oracles import FLOATS
from support import random_shape, random_view, run_measured, takes
from torch.testing import assert_close

import torch_ext

each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
LABELS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def assert_same(got, want):
    assert_close(got, want, rtol=0, atol=0, equal_nan=True, check_stride=True)


@each_float
def test_a_value_on_an_edge_goes_where_stock_puts_it(isa, dtype):
    rng = random.Random(0)
    for _ in range(100):
        # Stock's half types can round a place up to beyond its counters, unless it is exact.
        bins = rng.randint(1, 3000) if dtype.itemsize > 2 else rng.randint(1, 64)
        low = rng.gauss(0, 3)
        ends = low, low + rng.uniform(0.1, 10)
        x = torch.linspace(*ends, bins + 1, dtype=torch.float64).to(dtype)
        x = torch.cat(
            [x, x.nextafter(x + 1), x.nextafter(x - 1), x.new_tensor([math.nan, math.inf])]
        )
        want = x.histc(bins, *ends), x[:-2].histc(bins)
        with torch_ext.override("histc"), takes("histc"):
            assert_same((x.histc(bins, *ends), x[:-2].histc(bins)), want)


@each_float
def test_histc_counts_exactly_in_any_layout_and_rounds_once(backend, dtype):
    rng = random.Random(0)
    for _ in range(40):
        bins, sort = rng.choice([1, 4, 64]), rng.random() < 0.3

        def make(shape, bins=bins, sort=sort):
            x = torch.randn(shape).mul(bins / 3).floor().clamp(-1, bins) + 0.5
            return (x.flatten().sort().values.view(shape) if sort else x).to(dtype)

        x = random_view(rng, random_shape(rng, 400_000), make)
        want = np.histogram(x.double().numpy(), bins, (0, bins))[0]
        with torch_ext.override("histc"), takes("histc"):
            assert_same(x.histc(bins, 0, bins), torch.from_numpy(want).to(dtype))


@pytest.mark.parametrize("value", [0.0, -3.5, 1e10])
@pytest.mark.parametrize(("dtype", "count"), [(torch.float32, 2**24 + 4), (torch.bfloat16, 4096)])
def test_histc_of_equal_values_does_not_stop_counting(dtype, count, value):
    x = torch.tensor(value, dtype=dtype)
    want = x.histc(5) * count
    with torch_ext.override("histc"), takes("histc"):
        assert_same(x.expand(count).histc(5), want)


@each_float
def test_histc_puts_equal_values_in_stocks_bin(dtype):
    for value in (1e-6, 0.1, -63.7, 126.6, 127.5, 256, 2048, 2**24, 2**53):
        x = torch.tensor(min(value, torch.finfo(dtype).max / 4), dtype=dtype).repeat(3)
        want = [x.histc(bins) for bins in (1, 2, 7, 100)]
        with torch_ext.override("histc"), takes("histc"):
            assert_same([x.histc(bins) for bins in (1, 2, 7, 100)], want)


@pytest.mark.parametrize("dtype", LABELS, ids=str)
def test_bincount_agrees_with_numpy(backend, isa, dtype):
    rng = random.Random(0)
    sizes = [1, 63, 64, 65, 5000, 300_001]
    for size, bins in itertools.product(sizes, [1, 21, 1500, 20_000, 100_000]):
        bins = min(bins, torch.iinfo(dtype).max + 1)
        x = random_view(rng, [size], lambda shape, n=bins: torch.randint(n, shape).to(dtype))
        x = x.sort().values if rng.random() < 0.3 else x
        least, weights = rng.choice([0, 300]), torch.randint(8, (size,)).float()
        want = [np.bincount(x.numpy(), w, least) for w in (None, weights.numpy())]
        with torch_ext.override("bincount"), takes("bincount"):
            assert_same(x.bincount(None, least), torch.from_numpy(want[0]))
            assert_same(x.bincount(weights, least), torch.from_numpy(want[1]).float())


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.histc(0),
        lambda x: x.histc(2**62),
        lambda x: x.histc(2**63 - 1),
        lambda x: x.histc(4, 1, 0),
        lambda x: x.histc(4, 0, math.inf),
        lambda x: x.histc(4, math.nan, 1),
        lambda x: x.histc(4, 0, 1e39),
        lambda x: x.histc(4, 0, 1j),
        lambda x: x.log().histc(4),
        lambda x: (x * math.inf).histc(4),
        lambda x: x.long().histc(4),
        lambda x: x.bincount(),
        lambda x: (x > 0).bincount(),
        lambda x: (x.long() - 1).bincount(),
        lambda x: (x.long() << 52).bincount(),
        lambda x: x.long().view(2, -1).bincount(),
        lambda x: x.long().bincount(minlength=-1),
        lambda x: x.long().bincount(minlength=2**62),
        lambda x: x.long().bincount(x[1:]),
    ],
)
def test_a_bad_call_raises_stocks_error(call):
    stock, _ = assert_same_program(call, (torch.arange(1000.0),), {}, "all")
    assert stock.error


def test_many_bins_take_no_counters_for_each_thread():
    run_measured("""
        import torch, torch_ext
        torch.set_num_threads(8)
        torch_ext.enable("kernels")
        labels, bins = torch.randint(4_000_000, (1_000_000,)), 4_000_000
        x = labels.float()
        for call, bytes_per_bin in ((labels.bincount, 8), (lambda: x.histc(bins, 0, bins), 12)):
            with open("/proc/self/clear_refs", "w") as file:
                file.write("5")
            before = status("VmRSS")
            assert call().sum() == len(labels)
            assert status("VmHWM") - before < bins * bytes_per_bin + 8 * 2**20
    """)
