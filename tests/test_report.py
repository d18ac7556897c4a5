"""What `run --report` and `compare` say about a program."""

import re
import threading
import time
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from support import run_measured

import torch_ext
from torch_ext._profile import Profile, profiling
from torch_ext._report import HINTS, report


def profile_of(call, only=None):
    before = Profile.so_far()
    with torch_ext.override(only), profiling(True):
        call()
    return Profile.so_far() - before


def made_up(milliseconds, **pool):
    times = Counter({key: time * 10**6 for key, time in milliseconds.items()})
    return Profile(Counter(), Counter(dict.fromkeys(times, 1)), times, Counter(pool))


def rows(text):
    return [re.split(" {2,}", line.strip()) for line in text.splitlines()]


def test_each_call_of_the_program_counts_once_with_its_verdict():
    x = torch.rand(30, 40)

    def program():
        x.flip(0), x.flip(1), x.sum(), x.mode(0), torch_ext.var(x), x.rot90()

    profile = profile_of(program)
    assert profile.calls == {
        ("aten::flip", "taken"): 2,
        ("aten::sum", "stock is as fast"): 1,
        ("aten::mode", ""): 1,
        ("mylib::var", "ours"): 1,
        ("aten::rot90", ""): 1,
    }
    assert set(profile.nanoseconds) == {*profile.calls, ("aten::rot90", "taken")}
    assert profile_of(lambda: x.flip(0), "var").calls == {("aten::flip", "switched off"): 1}


def test_backward_passes_and_other_threads_count_and_errors_do_no_harm():
    x = torch.rand(5, requires_grad=True)
    y = x.flip(0)

    def program():
        with pytest.raises(IndexError):
            x.flip(3)
        thread = threading.Thread(target=y.backward, args=[x.detach()])
        thread.start()
        thread.join()

    calls = profile_of(program).calls
    assert (calls["aten::flip", "taken"], calls["aten::flip", "bad argument"]) == (1, 1)
    assert all(name.startswith("aten::") for name, _ in calls)


def test_time_inside_an_operator_is_counted_once():
    library = torch.library.Library("report_test", "DEF")
    library.define("nap(Tensor x) -> Tensor")
    library.impl("nap", lambda x: time.sleep(0.05) or x.flip(0), "CPU")
    x, start = torch.rand(1 << 22), time.perf_counter_ns()
    times = profile_of(lambda: torch.ops.report_test.nap(x)).nanoseconds
    assert times.total() <= time.perf_counter_ns() - start
    assert set(times) == {("report_test::nap", ""), ("report_test::nap", "taken")}
    assert times["report_test::nap", ""] >= 0.05e9


def test_a_long_run_takes_no_more_memory():
    run_measured("""
        import torch, torch_ext
        from torch_ext._profile import set_profiling
        torch_ext.enable()
        set_profiling(True)
        x, peaks = torch.ones(3), []
        for calls in (1000, 200_000):
            for _ in range(calls):
                x.flip(0)
            peaks.append(status("VmRSS"))
        assert peaks[1] - peaks[0] < 1 << 20
    """)


def test_the_table_has_shares_verdicts_and_the_rest():
    times = {
        ("aten::sum", "taken"): 100,
        ("aten::sum", "stock is as fast"): 300,
        ("aten::mm", ""): 190,
        ("aten::mm", "taken"): 10,
        ("mylib::var", "ours"): 50,
        **{(f"aten::other{i}", ""): 10 for i in range(10)},
    }
    text = report(made_up(times, buffers=4, served=9 << 20, reused=7 << 20), 1.0, True)
    assert rows(text)[4:7] == [
        ["sum", "40.0%", "400 ms", "2", "declined (stock is as fast) 75%, taken 25%"],
        ["mm", "20.0%", "200 ms", "2", "not covered"],
        ["mylib::var", "5.0%", "50 ms", "1", "called directly"],
    ]
    assert [row[:2] for row in rows(text)[14:16]] == [["3 more", "3.0%"], ["no operator", "25.0%"]]
    assert text.endswith("4 buffers, and saved the page faults of 7 of the 9 MiB.")


def test_workers_side_by_side_share_the_whole():
    text = report(made_up({("aten::mm", ""): 3000, ("aten::add", ""): 1000}), 2.0, True)
    assert [row[1] for row in rows(text) if len(row) > 4] == ["share", "75.0%", "25.0%"]
    assert text.endswith("so expect no gain.")


@pytest.mark.parametrize("then", ["topk", "argmin", "min"])
def test_distances_that_are_only_ranked_get_a_hint(then):
    x = torch.rand(200, 60)
    ranked = profile_of(lambda: getattr(torch.cdist(x, x), then)(1))
    assert f"only goes to {then}, call torch_ext.knn" in report(ranked, 0, False)
    assert "Hint" not in report(profile_of(lambda: torch.cdist(x, x).sum()), 0, False)


@pytest.mark.parametrize("hint", [h for h in HINTS if h.verdict], ids=lambda h: h.operators[0])
def test_a_hint_is_given_in_training_and_names_a_function(hint):
    x, y = torch.rand(50, 60, requires_grad=True), torch.rand(50, 60)
    name = hint.operators[0]
    call = getattr(F, name, lambda x, _: getattr(x, name)(0.5))
    assert callable(getattr(torch_ext, re.search(r"torch_ext\.(\w+)", hint.text)[1]))
    profile = profile_of(lambda: call(x, y))
    assert hint.text in report(profile, 0, False)
    profile.nanoseconds["aten::mm", ""] = 10**12
    assert "Hint" not in report(profile, 0, False)
    assert "Hint" not in report(profile_of(lambda: call(y, y)), 0, False)
