import threading

import pytest
import torch
import torch.nn.functional as F
from support import ops, run_code, takes
from torch.testing import assert_close

import torch_ext
from torch_ext._override import tally
from torch_ext._takeovers import without_floors


def model(x, y):
    return x.flip(0).norm() + F.cosine_similarity(x, y).var() + F.l1_loss(x, y) + F.mse_loss(x, y)


MODEL = ("flip", "vector_norm", "cosine_similarity", "var", "l1_loss", "mse_loss")


def test_it_is_silent_and_leaves_torchs_one_notice_to_the_user():
    def around(switch):
        return run_code(f"""
            import sys, torch, torch_ext
            assert not torch_ext.is_enabled()
            assert "mylib" not in torch._C._dispatch_dump("aten::flip")
            {switch}
            print("enabled", file=sys.stderr, flush=True)
            torch.library.Library("aten", "IMPL").impl("cos", torch.sin, "CPU")
        """)

    done = around("torch_ext.enable('all')")
    assert done.stdout == ""
    assert done.stderr.startswith("enabled\n")
    # Whether torch gives the notice depends on its release, and must not depend on us.
    assert ("Overriding" in done.stderr) == ("Overriding" in around("pass").stderr)


def test_it_nests_repeats_and_is_undone_after_an_exception():
    x = torch.full((2**22,), 0.7)
    stock = x.norm().item()
    with pytest.raises(KeyError), torch_ext.override():  # noqa: PT012
        assert x.norm().item() == x[0].item() * 2**11 != stock
        with torch_ext.override(["flip"]), takes("flip"):
            torch_ext.enable(["flip"])
            x.flip(0).norm()
        with takes("vector_norm"):
            x.norm()
        raise KeyError
    assert not torch_ext.is_enabled()
    assert x.norm().item() == stock


def test_blocks_of_different_threads_may_end_in_any_order():
    first, second = torch_ext.override(), torch_ext.override()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert torch_ext.is_enabled()
    second.__exit__(None, None, None)
    assert not torch_ext.is_enabled()


def test_only_picks_operators():
    x = torch.rand(5000)
    with torch_ext.override(), takes():
        x.sum() + x.dot(x)
    with torch_ext.override("all"), takes("sum", "amax"):
        x.sum() + x.amax()
    with torch_ext.override(["norm", "linalg.vecdot"]), takes("vector_norm", "norm"):
        torch.norm(x) + torch.ops.aten.norm(x) + x.var()
    with pytest.raises(ValueError, match=r"'flop'.*flip.*mse_loss"):
        torch_ext.enable(["flip", "flop"])
    assert not torch_ext.is_enabled()


def test_what_is_not_covered_goes_to_stock_with_a_reason():
    x, before = torch.rand(4, 3), tally()
    with torch_ext.override("all"), takes():
        assert F.mse_loss(x, x, reduction="none").shape == x.shape
        assert x.sum(dtype=torch.float16).dtype == torch.float16
        x.cfloat().var()
        ops.mse(x.cfloat(), x)  # Our own fallback takes a real mean, which must be stock's.
    assert set(tally() - before) == {
        ("mse_loss", "reduction='none'"),
        ("sum", "dtype= converts the input"),
        ("var", "unsupported dtype"),
    }


@pytest.mark.parametrize(
    ("dtypes", "reason"),
    [
        ((torch.int64, torch.int64), "unsupported dtype"),
        ((torch.float, torch.half), "mixed dtypes"),
    ],
)
def test_the_parts_of_a_composite_are_taken_in_their_promoted_dtype(dtypes, reason):
    x, y = (torch.randint(100, (2000, 3), dtype=dtype) for dtype in dtypes)
    want, before = F.pairwise_distance(x, y), tally()
    with torch_ext.override():
        got = F.pairwise_distance(x, y)
    assert_close(got, want)
    calls = {key: n for key, n in (tally() - before).items() if key[0] not in ("add", "sub")}
    assert calls == {("pairwise_distance", reason): 1, ("norm", "taken"): 1}


def test_pairwise_distance_adds_eps_to_each_difference():
    x = torch.rand(3, 100)
    with torch_ext.override(), takes("pairwise_distance"):
        distances = F.pairwise_distance(x, x, eps=0.5)
    assert_close(distances, torch.full((3,), 5.0))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "mode", [torch.enable_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_modes_and_torchscript(mode):
    x, y = torch.rand(2, 400, 400)
    traced = torch.jit.trace(model, (x, y))
    for function in (model, traced):
        with mode():
            stock = function(x, y)
            with without_floors(), torch_ext.override(), takes(*MODEL):
                ours = function(x, y)
            assert_close(ours, stock)


def test_a_subclass_that_reaches_the_cpu_kernel_is_taken_and_keeps_its_type():
    class Tagged(torch.Tensor):
        pass

    x = torch.rand(3, 4)
    for given in (torch.nn.Parameter(x), x.as_subclass(Tagged)):
        expected = given.flip(0).var(1)
        with torch_ext.override(), takes("flip", "var"):
            result = given.flip(0).var(1)
        assert type(result) is type(expected)
        assert_close(result, expected)


def test_backward_passes_are_taken_too():
    y = torch.rand(5, requires_grad=True).flip(0).sum()
    with torch_ext.override(), takes("flip"):
        y.backward()


def test_transforms_and_compile():
    x, y = torch.rand(2, 3, 6, 5)
    calls = [
        lambda: torch.func.vmap(torch.func.grad(model))(x, y),
        lambda: torch.func.hessian(model)(x[0], y[0]),
        lambda: torch.compile(model, fullgraph=True)(x, y),
    ]
    with torch_ext.override("all"):
        ours = [call() for call in calls]
        assert "mylib" not in str(torch.fx.experimental.proxy_tensor.make_fx(model)(x, y).graph)
    assert_close(ours, [calls[0](), calls[1](), model(x, y)])


def test_switching_while_other_threads_compute():
    x, y = torch.rand(2, 50, 40)
    expected, results = model(x, y), []
    torch_ext.enable()
    workers = [
        threading.Thread(target=lambda: results.extend(model(x, y) for _ in range(300)))
        for _ in range(3)
    ]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers):
        torch_ext.disable()
        torch_ext.enable()
    assert_close(torch.stack(results), expected.expand(900))


@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_switches_and_settings_act_on_every_call_of_compiled_code(compiler):
    @torch.compile(backend=compiler)
    def blocks(x):
        with torch_ext.override(), torch_ext.backend("serial"):
            return x.flip(0) + 1, torch_ext.is_enabled(), torch_ext.get_backend()

    @torch.compile(backend=compiler)
    def switches(x):
        y = x.sin()
        torch_ext.set_backend("serial")
        torch_ext.set_isa(isas[-1])
        torch_ext.enable()
        return y.cos()

    x, isas = torch.rand(4), torch_ext.available_isas()
    for _ in range(3):
        torch_ext.set_backend("tbb")
        torch_ext.set_isa(isas[0])
        torch_ext.disable()
        with takes("flip"):
            assert blocks(x)[1:] == (True, "serial")
        assert (torch_ext.is_enabled(), torch_ext.get_backend()) == (False, "tbb")
        assert_close(switches(x), x.sin().cos())
        assert torch_ext.is_enabled()
        assert (torch_ext.get_backend(), torch_ext.get_isa()) == ("serial", isas[-1])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_block_leaves_no_trace_in_a_graph():
    class Mirror(torch.nn.Module):
        def forward(self, x):
            with torch_ext.override():
                return x.flip(0)

    x = torch.rand(4)
    for graph in (torch.export.export(Mirror(), (x,)).graph, torch.jit.trace(Mirror(), x).graph):
        assert "flip" in str(graph)
        assert "mylib" not in str(graph)
    assert not torch_ext.is_enabled()


@pytest.mark.parametrize(
    "call", [lambda x: x.flip(0), torch.var, lambda x: F.cosine_similarity(x, x)]
)
def test_only_a_bad_argument_is_declined_and_other_errors_reach_the_caller(call):
    freed, before = torch.ones(4, 100), tally()
    freed.untyped_storage().resize_(0)
    with torch_ext.override(), pytest.raises(RuntimeError, match=r"mylib: .* storage holds 0"):
        call(freed)
    assert tally() == before


def test_running_out_of_memory_is_no_bad_argument():
    before = tally()
    with torch_ext.override():
        with pytest.raises(RuntimeError, match="allocate"):
            torch.ones(1, 2).expand(2**58, 2).flip(1)
        with pytest.raises(IndexError, match="Dimension out of range"):
            torch.ones(2).flip(1)
    assert tally() - before == {("flip", "bad argument"): 1}


def test_calls_are_handed_on_to_another_librarys_kernel():
    run_code("""
        import torch, torch.nn.functional as F, torch_ext
        def mark(value):
            return lambda *args, **kwargs: torch.tensor(value)
        def results(x):
            values = x.flip(0), torch.var_mean(x)[1], torch.dist(x, x), F.l1_loss(x, x), x.sum([0])
            return [y.abs().max().item() for y in values]
        real, complex = torch.ones(5000), torch.ones(2, dtype=torch.complex32)
        theirs = torch.library.Library("aten", "IMPL")
        theirs.impl("flip", lambda x, dims: torch.tensor(10 + dims[0]), "CPU")
        theirs.impl("var_mean.correction", lambda *a, **k: (a[0], torch.tensor(20)), "CPU")
        theirs.impl("dist", mark(30), "CompositeExplicitAutograd")
        theirs.impl("l1_loss", mark(40), "CompositeImplicitAutograd")
        theirs.impl("sum.dim_IntList", mark(50), "CPU")
        theirs.impl("amin", lambda *a: 1 / 0, "CPU")
        torch_ext.enable()
        assert results(real) == [1, 1, 0, 0, 50]
        assert results(complex) == [10, 20, 30, 40, 50]
        torch_ext.disable()
        assert results(real) == [10, 20, 30, 40, 50]
        try:
            real.amin()
            raise AssertionError("its error was lost")
        except ZeroDivisionError:
            pass

        theirs._destroy()
        assert results(real) == results(real) == [1, 1, 0, 0, 5000]

        later = torch.library.Library("aten", "IMPL")
        later.impl("flip", mark(60), "CPU")
        later.impl("dist", mark(70), "CompositeExplicitAutograd")
        torch_ext.enable()
        assert results(real) == [60, 1, 70, 0, 5000]
    """)


def test_a_third_librarys_kernel_comes_back_when_the_second_withdraws_its_own():
    run_code("""
        import torch, torch_ext
        libraries = [torch.library.Library("aten", "IMPL") for _ in range(2)]
        for mark, library in enumerate(libraries, 10):
            kernel = lambda *args, mark=mark: torch.tensor(mark)
            library.impl("flip", kernel, "CPU", allow_override=True)
            library.impl("dist", kernel, "CompositeExplicitAutograd", allow_override=True)
        torch_ext.enable()
        x = torch.ones(2, dtype=torch.complex32)
        for expected in (11, 10):
            assert x.flip(0) == torch.dist(x, x) == expected
            libraries.pop()._destroy()
    """)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_a_float32_sum_of_a_half_type_is_rounded_once(dtype):
    x = (torch.randn(50, 4000) * torch.rand(50, 4000) ** 8).to(dtype)
    with without_floors(), torch_ext.override(), takes("sum"):
        got = x.sum(1, dtype=torch.float32), x.sum(0, dtype=torch.float32)
    assert_close(got, (x.double().sum(1).float(), x.double().sum(0).float()), rtol=0, atol=0)


@pytest.mark.parametrize("function", [torch.var_mean, torch.std_mean])
def test_the_mean_beside_a_spread_keeps_stocks_nan(function):
    x = torch.tensor([[1, torch.inf, 2, 3], [1, 2, 3, 4]])
    expected = function(x, 1)
    assert expected[1][0].isnan()
    with torch_ext.override("all"):
        assert_close(function(x, 1), expected, equal_nan=True)
