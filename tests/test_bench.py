import argparse
import json
import math
import random
import re
from dataclasses import replace
from functools import partial, reduce
from operator import getitem

import pytest
import torch
from support import ROOT, python

from torch_ext._bench import accuracy, command, timing
from torch_ext._bench.cases import LAYOUTS, STANDARD, Case
from torch_ext._bench.measure import measure
from torch_ext._bench.operators import OPERATORS, OVERRIDDEN
from torch_ext._bench.report import Report
from torch_ext._operators import TABLE


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(timing, "SECONDS_PER_TURN", 0)


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_agrees_with_its_stock_code(operator):
    for layout, dtype in zip(
        LAYOUTS, ["float32", "uint8", "bfloat16", "float64", "int8"], strict=True
    ):
        case = Case(operator, (4, 3, 5, 20), OPERATORS[operator].dims, dtype, layout)
        row = measure(case, ["serial"])
        assert len(row.stock) == len(row.ours["serial"]) == timing.ROUNDS
        most_ulps = {"mirror_normalize": math.inf, "logsumexp": 2.5}.get(operator, 0.51)
        assert dtype != "float32" or row.our_ulps <= most_ulps


@pytest.mark.parametrize("operator", OVERRIDDEN)
def test_each_takeover_has_a_standard_case_that_runs(operator):
    (case,) = (case for case in STANDARD if case.operator == operator)
    row = measure(replace(case, shape=tuple(min(size, 40) for size in case.shape)), ["serial"])
    assert len(row.stock) == len(row.ours["serial"]) == timing.ROUNDS


def test_a_takeover_goes_to_json_and_back(tmp_path, capsys):
    bench("--op", "aten::amax,var", "--shape", "500x3", "--json", tmp_path / "results.json")
    shown = capsys.readouterr().out
    assert re.search(r"under the override, against a read.*aten::amax f32 500x3", shown, re.DOTALL)
    bench("--load", tmp_path / "results.json")
    assert capsys.readouterr().out == shown


def test_ulps_count_steps_of_the_results_type():
    reference = torch.tensor([1.0, 3.0], dtype=torch.float64)
    assert accuracy.ulps(torch.tensor([1.0, 3.0 + 5 * 2**-22]), reference) == 5
    assert accuracy.ulps(torch.tensor([1.0, torch.nan]), reference) == torch.inf


def test_a_wrong_result_is_not_timed():
    with pytest.raises(AssertionError, match="norm: wrong result"):
        accuracy.check("norm", torch.tensor(1.001), torch.tensor(1.0).double(), exact=False)


def simulated_race(costs, seed):
    """A clock that only the contenders advance, with a drift and a heavy tail of noise."""
    rng, now = random.Random(seed), [0.0]

    def spend(cost):
        now[0] += cost * (1 + 0.3 * math.sin(now[0] * 40)) * (1 + rng.expovariate(8))

    contenders = {
        name: timing.Contender(partial(spend, cost)) for name, cost in zip("ab", costs, strict=True)
    }
    times = timing.race(contenders, lambda: now[0])
    return timing.Ratio.of(times["a"], times["b"])


def test_equal_contenders_tie_and_unequal_ones_do_not():
    assert all(simulated_race([1e-3, 1e-3], seed).tie for seed in range(100))
    for seed in range(20):
        ratio = simulated_race([2e-3, 1e-3], seed)
        assert not ratio.tie
        assert ratio.median == pytest.approx(2, rel=0.2)


@pytest.mark.parametrize("stalled", [2, 5])
@pytest.mark.parametrize(("gain", "tie"), [(1.3, True), (2, False), (19, False)])
def test_stalled_rounds_hide_only_a_small_difference(stalled, gain, tie):
    slow = [gain] * timing.ROUNDS
    fast = [30] * stalled + [1] * (timing.ROUNDS - stalled)
    ratio = timing.Ratio.of(slow, fast)
    assert ratio.low < 1 < ratio.median == gain
    assert ratio.tie == timing.Ratio.of(fast, slow).tie == tie


def bench(*arguments):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    options = parser.parse_args(map(str, arguments))
    options.command(options)


def test_a_users_own_case_goes_to_json_and_back(tmp_path, capsys):
    file, picture = tmp_path / "results.json", tmp_path / "results.png"
    case = ["--op", "flip,var", "--shape", "4x3x5x6", "--dims", "0", "-1", "--dtype", "uint8"]
    bench(
        *case,
        "--layout",
        "channels_last",
        "--threads",
        "1,2",
        "--backend",
        "serial",
        "--json",
        file,
    )
    shown = capsys.readouterr().out
    assert "var u8 4x3x5x6 channels_last [0,-1]" in shown
    assert torch.__version__ in shown
    assert [row.threads for row in Report.load(file).rows] == [1, 1, 2, 2]
    bench("--load", file, "--plot", picture)
    assert capsys.readouterr().out == shown
    assert picture.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["bench_v1.json", "0.2.0/bench_v1.json"])
def test_results_saved_by_a_release_still_load_whole(name, tmp_path):
    released = ROOT / "tests/fixtures" / name
    Report.load(released).save(tmp_path / "again.json")
    again, before = (json.loads(f.read_text()) for f in (tmp_path / "again.json", released))
    assert (again["rows"], again["machine"]) == (before["rows"], before["machine"])


def test_the_standard_run_has_every_operator_that_has_kernels_of_its_own():
    namesakes = {"hflip", "hflip_", "vflip", "vflip_", "argmin", "amin", "amax", "std_mean"}
    assert set(TABLE) - {case.operator for case in STANDARD} == namesakes | {"squared_distance"}


def changed_file(folder, path, value):
    """The released file, with another value at a path such as "rows.0.case"."""
    saved = json.loads((ROOT / "tests/fixtures/bench_v1.json").read_text())
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    reduce(getitem, parents, saved)[last] = value
    (folder / "changed.json").write_text(json.dumps(saved))
    return folder / "changed.json"


@pytest.mark.parametrize(
    ("path", "value", "field"),
    [
        ("format_version", 2, "format_version is 2"),
        ("format_version", "1", "$.format_version"),
        ("machine", None, "$.machine"),
        ("rows", [], "$.rows"),
        ("rows.1", {}, "missing required field `case` - at `$.rows[1]`"),
        ("rows.0.threads", "2", "$.rows[0].threads"),
        ("rows.0.case.operator", "flop", "'flop' - at `$.rows[0].case.operator`"),
        ("rows.0.case.dtype", "float", "$.rows[0].case.dtype"),
        ("rows.0.ours", {}, "$.rows[0].ours"),
        ("rows.0.stock", [1.0], "$.rows[0].stock"),
        *(("rows.1.limit.3", bad, "$.rows[1].limit[3]") for bad in (None, "1", 0, math.nan)),
    ],
)
def test_a_damaged_file_names_its_field(path, value, field, tmp_path, capsys):
    with pytest.raises(SystemExit):
        bench("--load", changed_file(tmp_path, path, value))
    assert field in capsys.readouterr().err


@pytest.mark.parametrize("path", ["note", "rows.0.note", "rows.0.case.note", "rows.1.stock_ulps"])
def test_an_extra_key_or_a_boundless_error_loads(path, tmp_path, capsys):
    bench("--load", changed_file(tmp_path, path, math.inf))
    assert "flip f32 64x100" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--operator", "flop"], "choose from flip, flip_"),
        (["--dtype", "float"], "float32"),
        (["--shape", "3by4"], "like 8x3x224x224"),
        (["--dims", "0"], "needs --shape"),
        (["--shape", "3x4", "--dims", "5"], "flip f32 3x4 [5]: Dimension out of range"),
        (["--load", __file__], "cannot read"),
    ],
)
def test_a_mistake_is_explained(arguments, message, capsys):
    with pytest.raises(SystemExit):
        bench(*arguments)
    assert message in capsys.readouterr().err


def test_an_everyday_job_races_stock_and_a_tuned_malloc():
    shown = python(ROOT / "benchmarks/whole_programs.py", "monte_carlo").stdout
    assert re.search(r"ours +malloc +over malloc.*\n.*\n +monte_carlo( +\d+\.\d\d){5} ", shown)
