"""Every takeover in the registry, in each of its forms, on random calls from its row of samples."""

import random
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import torch
from differential import Formula, assert_same_program
from support import ROOT, assert_identical, python, run_code, takes
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import torch_ext
from torch_ext._bench.draws import draw
from torch_ext._bench.samples import SAMPLES, call_of
from torch_ext._override import TAKEN, tally
from torch_ext._takeovers import Promise, takeovers, without_floors

TAKEOVERS = takeovers()


def calls_of(name, count):
    """Those that stock does not refuse."""
    rng = random.Random(name)
    for _ in range(100 * count):
        try:
            call = call_of(name, draw(rng, 2 ** rng.uniform(3, 13)))
            call.func(*copied(call.args), **call.keywords)
        except (RuntimeError, IndexError, ValueError):
            continue
        yield call
        if (count := count - 1) == 0:
            return


def copied(arguments):
    """With their strides, and so with their expansions."""

    def copy(x):
        whole = x.as_strided([x.untyped_storage().nbytes() // x.itemsize], [1], 0).clone()
        return whole.as_strided(x.shape, x.stride(), x.storage_offset())

    return tree_map_only(torch.Tensor, copy, arguments)


def test_each_takeover_has_a_row_of_samples():
    assert set(SAMPLES) == set(TAKEOVERS)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TAKEOVERS)
def test_it_keeps_its_promise(name):
    promise, taken = TAKEOVERS[name].promise, 0
    torch.set_num_threads(1)  # On more, any of stock's repeated indices may win.
    for call in calls_of(name, 60):

        def run(*args, call=call):
            # Stock reads past the end of an expanded row.
            args = [args[0].contiguous(), *args[1:]] if "median" in name else args
            return call.func(*copied(args), **call.keywords)

        exact = partial(run, call=partial(call.func, **exactly(call.keywords)))
        rounds = promise == Promise.NO_LESS_ACCURATE
        formula = Formula(value_terms=1, exact=exact)
        with without_floors():
            stock, calls = assert_same_program(run, call.args, {}, name, rounds, formula)
        taken += calls[name, TAKEN] > 0
        if not rounds:
            with torch_ext.override(name), torch.random.fork_rng([]):
                ours = [torch.as_tensor(y) for y in tree_leaves(run(*call.args))]
            assert_same_choice(ours, stock.values, promise, call.keywords.get("sorted", True))
    assert taken >= 5


def exactly(keywords):
    """For the judge of values, who works in float64."""
    exact = {"dtype": torch.float64, "compute_mode": "donot_use_mm_for_euclid_dist"}
    return keywords | {key: exact[key] for key in exact if keywords.get(key)}


def assert_same_choice(ours, stock, promise, is_sorted):
    if not is_sorted:
        ours, stock = ([results[0].flatten().sort().values] for results in (ours, stock))
    count = len(ours) if promise == Promise.SAME else 1
    assert_identical(ours[:count], stock[:count])


class Catch(TorchDispatchMode):
    """Keeps the calls of some overloads."""

    def __init__(self, overloads):
        super().__init__()
        self.overloads, self.calls = overloads, []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op in self.overloads:
            self.calls.append((op, copied(args), kwargs))
        return op(*args, **kwargs)


def inputs_of(op):
    arguments = [(a.name, str(a.type)) for a in op._schema.arguments if not a.is_out]
    return op._schema.name.removesuffix("_"), arguments


def outs_of(op):
    return [a.name for a in op._schema.arguments if a.is_out]


def with_gaps(x):
    return x.new_empty(*x.shape, 2)[..., 0]


OUTS = {"empty": lambda y: y.new_empty(0), "alike": torch.empty_like, "with gaps": with_gaps}


def outcome_of(form, args, kwargs, outs):
    """Its error, or else what it has written to."""
    try:
        torch.manual_seed(0)
        returned = tree_leaves(form(*args, **kwargs, **dict(zip(outs_of(form), outs, strict=True))))
    except RuntimeError as error:
        return str(error)
    assert all(a is b for a, b in zip(returned, outs or args[:1], strict=True))
    return returned


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [n for n, t in TAKEOVERS.items() if len({op._schema.is_mutable for op in t.overloads}) > 1],
)
def test_the_forms_that_write_give_what_the_function_does(name):
    overloads, taken = TAKEOVERS[name].overloads, Counter()
    writers = [op for op in overloads if op._schema.is_mutable]
    calls = list(calls_of(name, 60))
    with Catch(set(overloads) - set(writers)) as caught:
        for call in calls:
            call()
    for op, args, kwargs in caught.calls:
        torch.manual_seed(0)
        with torch_ext.override(name):
            results = tree_leaves(op(*args, **kwargs))
        for form in (form for form in writers if inputs_of(form) == inputs_of(op)):
            for make in OUTS.values() if outs_of(form) else [None]:
                run = partial(outcome_of, form, kwargs=kwargs)
                outs = [[make(y) for y in results] if make else [] for _ in "ab"]
                stock, before = run(copied(args), outs=outs[0]), tally()
                with torch_ext.override(name):
                    ours = run(copied(args), outs=outs[1])
                if not (tally() - before)[name, TAKEN]:
                    continue
                taken[form] += 1
                assert [(y.shape, y.stride()) for y in ours] == [
                    (y.shape, y.stride()) for y in stock
                ]
                want = [y.to(got.dtype) for y, got in zip(results, ours, strict=True)]
                if torch.Tag.nondeterministic_seeded in op.tags:
                    want = stock  # What a seed gives depends on how `out` lies.
                assert_close(ours, want, rtol=0, atol=0, equal_nan=True)
    reached = {str(inputs_of(op)) for op, _, _ in caught.calls}
    assert set(taken) == {form for form in writers if str(inputs_of(form)) in reached} != set()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: torch.sum(x, 1, out=x.new_zeros(7)),
        lambda x: torch.sum(x, 1, out=x.new_zeros(0).half()),
        lambda x: torch.sum(x, 1, out=x.new_zeros(1).expand(len(x))),
        lambda x: torch.amax(x, 1, out=x.new_zeros(len(x)).double()),
        lambda x: torch.amax(x, 1, out=x[:, 0]),
        lambda x: torch.var(x, 1, out=x.new_zeros(0).long()),
        lambda x: torch.sort(x, out=(x, x.long())),
        lambda x: torch.max(x, 1, out=(x.new_zeros(0), x.new_zeros(0))),
        lambda x: torch.aminmax(x, dim=1, out=(x.new_zeros(len(x)),) * 2),
        lambda x: torch.add(x, x[0], out=x),
        lambda x: torch.add(x, x[0] + 1, out=x),
        lambda x: torch.add(x, x[0], out=x.double()),
        lambda x: torch.add(x, x[0], out=x.long()),
        lambda x: torch.lt(x, x[0], out=x.half()),
        lambda x: torch.where(x > 2, x, x[0], out=x.new_zeros(3)),
        lambda x: torch.nonzero(x, out=x.new_zeros(5, 2).long()),
        lambda x: torch.sum(x, 1, out=x.new_zeros(0, device="meta")),
    ],
)
def test_an_odd_out_is_the_same_program(call):
    torch.set_num_threads(1)
    x = torch.randint(1, 5, (50, 3)).float()
    stock, _ = assert_same_program(lambda x: call(x.clone()), [x], {}, "all", judge_values=False)
    if not stock.error:
        with torch_ext.override("all"):
            assert_identical(tree_leaves(call(x.clone()))[0], stock.values[0])


@pytest.mark.parametrize("f", [torch.le, torch.maximum, torch.where])
@pytest.mark.parametrize("shape", [(2, 5, 6, 3), (2, 4, 5, 6, 3)])
def test_a_result_of_channels_last_inputs_is_channels_last(f, shape):
    x, y = (torch.rand(shape).movedim(-1, 1) for _ in "xy")
    inputs = [x < y, x, y] if f is torch.where else [x, y]
    want = f(*inputs)
    with torch_ext.override("all"):
        assert_identical([f(*inputs), f(*inputs, out=want.new_empty(0))], [want, want])


def test_the_table_is_that_of_the_measured_floors():
    table = ROOT / "csrc/mylib/override/floor_table.h"
    code = "import floors; print(floors.table_text(floors.read_measured()), end='')"
    assert python("-c", code, cwd=ROOT / "benchmarks").stdout == table.read_text()


def test_each_takeover_is_taken_by_default_in_its_standard_case():
    from torch_ext._bench.cases import STANDARD
    from torch_ext._bench.inputs import Inputs

    on_amd = (
        torch.backends.mkl.is_available() and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    )
    by_mkl = {"sqrt", "exp", "log", "log2", "log10", "sin", "cos", "atan", "tanh", "erf", "trunc"}
    for case in (case for case in STANDARD if case.operator.startswith("aten::")):
        name, before = case.operator.removeprefix("aten::"), tally()
        if name in by_mkl and not on_amd:
            continue  # Stock is as fast there.
        call = call_of(name, Inputs(*case.inputs(), list(case.dims)))
        with torch_ext.override():
            call()
        assert (tally() - before)[name, TAKEN] == 1, case


def test_a_floor_is_where_the_gain_outweighs_the_slow_calls():
    run_code(
        """
        from floors import NEVER, Timing, floor_of, table_text
        def floor(speed_ups):
            return floor_of(Timing(("a", 0, 0), 2**e, 1, gain, "") for e, gain in 3 * speed_ups)
        assert floor([(4, 0.7), (8, 1), (12, 2), (16, 3)]) == 12
        assert floor([(4, 3), (8, 2), (20, 1)]) == 4
        assert floor([(4, 9), (8, 9), (20, 0.5)]) == floor([(4, 1), (8, 1.05)]) == NEVER
        cpus = [{"a": [[first] * 13] * 8} for first in (3, None, 7)]
        assert table_text(cpus) == table_text(cpus[2:]) != table_text(cpus[:1])
        """,
        cwd=ROOT / "benchmarks",
    )


def test_a_survey_places_calls_and_leaves_the_floors_in_force():
    run_code(
        """
        import floors, itertools, torch, torch_ext
        floors.LARGEST = 8
        timings = list(itertools.islice(floors.survey(["amax", "sort"], 600), 100))
        before = torch_ext._override.tally()
        assert floors.time_call("amax", floors.partial(torch.amax, torch.ones(9, 9)))
        outcomes = set(torch_ext._override.tally() - before)
        assert outcomes == {("amax", "taken"), ("amax", "stock is as fast")}
        assert {timing.cell[0].split()[0] for timing in timings} == {"amax", "sort"}
        assert torch_ext.compare(torch.sum, torch.ones(5000)).taken == {}
        """,
        cwd=ROOT / "benchmarks",
    )


def test_on_an_unknown_release_the_default_is_the_pool_and_says_so_once():
    done = run_code("""
        import warnings, torch, torch_ext
        from torch_ext._library import call_private
        from torch_ext._override import tally
        warnings.simplefilter("always")
        call_private("assume_release", 315)
        x = torch.ones(300, 300)
        for _ in range(2):
            torch_ext.enable()
            with torch_ext.override():
                x.var(0), x.flip(0)
        assert not tally() and call_private("pool_usage")[2] > 0
        assert "mylib" not in torch._C._dispatch_dump("aten::flip")
        for only, taken in ("default,flip", {"flip"}), ("kernels", {"flip", "var"}):
            torch_ext.enable(only)
            x.var(0), x.flip(0)
            assert {name for name, _ in tally()} == taken
    """)
    assert done.stderr.count("torch 3.15 is newer than any") == 1


def test_a_block_takes_a_generator_of_names_and_refuses_an_unknown_one_each_time():
    with torch_ext.override(name for name in ["flip"]), takes("flip"):
        torch.ones(3).flip(0)
    for _ in range(2):
        with pytest.raises(ValueError, match="no operator 'flop'"), torch_ext.override("flop"):
            pass
    assert not torch_ext.is_enabled()
