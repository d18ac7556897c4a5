import math
import time

import numpy as np
import pytest
import torch
from support import run_measured

import torch_ext
from torch_ext import _compare
from torch_ext._bench.timing import ROUNDS
from torch_ext._difference import PIECE, largest_difference, numbers
from torch_ext._profile import Profile, pool_usage, profiling


def test_it_reports_the_difference_and_the_operators():
    x = torch.full((2**22,), 0.7)
    found = torch_ext.compare(
        lambda x, p: {"norm": x.norm(p), "other": [x[:9].cfloat().var(), "text"]}, x, p=2
    )
    assert found.max_difference == abs(x.norm().item() - x[0].item() * 2**11) > 0
    assert (found.taken, found.declined) == ({"vector_norm": 1}, {"var (unsupported dtype)": 1})
    assert "vector_norm x1" in repr(found)
    assert "<td>vector_norm x1</td>" in found._repr_html_()
    assert not torch_ext.is_enabled()


def test_randomness_writes_and_nans_are_no_difference():
    found = torch_ext.compare(
        lambda x: x.add_(torch.rand(3)).flip(0), torch.tensor([1, math.nan, math.inf])
    )
    assert found.max_difference == 0


def test_stock_is_stock_while_the_override_is_on():
    with torch_ext.override():
        assert torch_ext.compare(torch_ext.is_enabled).max_difference == 1
        assert torch_ext.is_enabled()


def test_a_function_that_returns_nothing():
    assert "no numbers returned" in repr(torch_ext.compare(lambda: None))


def test_the_speed_up_is_split_into_kernels_and_memory(monkeypatch):
    x = torch.rand(1 << 18)

    def race(contenders):
        """A call takes 12 seconds, or a third with our flip, or a half with the pool."""
        times = {}
        for name, contender in contenders.items():
            before = Profile.so_far()
            contender.result()
            seen = Profile.so_far() - before
            times[name] = [12 / (3 if seen.tally else 1) / (2 if seen.pool["buffers"] else 1)] * 11
        return times

    monkeypatch.setattr(_compare, "race", race)
    found = torch_ext.compare(x.flip, 0)
    assert (found.speed_up, found.kernel_speed_up, found.memory_speed_up) == (6, 3, 2)
    assert "from memory       2.00x" in repr(found)
    assert "saved the page faults of 1 of the 1 MiB" in found._repr_html_()


@pytest.mark.parametrize("under_a_report", [False, True])
def test_only_one_call_is_profiled(under_a_report):
    x, before = torch.ones(3), Profile.so_far()
    with profiling(under_a_report):
        assert "not covered" in repr(torch_ext.compare(x.mode, 0))
        x.mode(0)
    assert (Profile.so_far() - before).calls["aten::mode", ""] == 1 + under_a_report


def test_the_pool_is_timed_when_it_is_full():
    """A call of over 20 ms is timed once a turn, and the pool is emptied between turns."""
    reused = []

    def call():
        before = pool_usage()
        torch.empty(40 << 18)
        time.sleep(0.021)
        reused.append(pool_usage().reused - before.reused > 40 << 20)

    torch_ext.compare(call)
    assert sum(reused) > ROUNDS


@pytest.mark.parametrize("shape", [(3 * PIECE + 1,), (5, PIECE // 2), (1, 2, 3 * PIECE), (), (7,)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.uint8, torch.complex64])
def test_a_difference_is_found_in_any_piece(shape, dtype):
    zeros = torch.zeros((), dtype=dtype).expand(shape)
    for place in (0, zeros.numel() // 2, -1):
        other = zeros.contiguous().clone()
        other.view(-1)[place] = 3
        assert largest_difference([zeros], [other]) == 3


def test_all_kinds_of_numbers_are_compared():
    def result(last):
        array = np.array([last, 0.0])[::-1]
        return numbers(
            [1j, 10**30, torch.eye(2).to_sparse(), torch.ones(0), np.array(["a"]), array]
        )

    assert largest_difference(result(1), result(3.5)) == 2.5
    assert largest_difference([torch.ones(2)], [torch.ones(3)]) == math.inf


def test_large_results_are_not_widened_whole():
    run_measured("""
        import torch, torch_ext
        x = torch.rand(2, 1 << 23).T
        torch_ext.compare(lambda: x[:1])
        before = status("VmHWM")
        assert torch_ext.compare(lambda: x).max_difference == 0
        assert status("VmHWM") - before < 1.25 * x.nbytes
    """)
