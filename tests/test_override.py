import threading
from contextlib import contextmanager

import pytest
import torch
import torch.nn.functional as F
from support import ops, python, run_code
from torch.testing import assert_close

import torch_ext
from torch_ext._override import TAKEN, tally


@pytest.fixture(autouse=True)
def left_off():
    yield
    torch_ext.disable()


@contextmanager
def takes(*names):
    before = tally()
    yield
    assert {name for name, outcome in tally() - before if outcome == TAKEN} == set(names)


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
    x = torch.rand(5)
    with torch_ext.override(), takes():
        x.sum() + x.amax() + x.norm(2.5)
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


@pytest.mark.parametrize("loss", [F.l1_loss, F.pairwise_distance, torch.linalg.vecdot])
def test_an_input_that_stock_does_not_keep_may_change_before_backward(loss):
    def gradient():
        torch.manual_seed(1)
        leaf = torch.rand(3, 4, requires_grad=True)
        x = leaf * 1
        y = loss(x, torch.rand(3, 4)).sum()
        x += 1
        return torch.autograd.grad(y, leaf)

    stock = gradient()
    with torch_ext.override():
        assert_close(gradient(), stock)


def test_pairwise_distance_adds_eps_to_each_difference():
    x = torch.rand(3, 100)
    with torch_ext.override(), takes("pairwise_distance"):
        assert_close(F.pairwise_distance(x, x, eps=0.5), torch.full((3,), 5.0))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "mode", [torch.enable_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_modes_and_torchscript(mode):
    x, y = torch.rand(2, 6, 5)
    traced = torch.jit.trace(model, (x, y))
    for function in (model, traced):
        with mode():
            stock = function(x, y)
            with torch_ext.override(), takes(*MODEL):
                assert_close(function(x, y), stock)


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


PROGRAM = """
import sys, torch

def mirror(x):
    return x.flip(-1)

if __name__ == "__main__":
    data = torch.arange(6).view(3, 2)
    for context in ("fork", "spawn", "forkserver"):
        loader = torch.utils.data.DataLoader(
            data, None, num_workers=1, collate_fn=mirror, multiprocessing_context=context)
        assert torch.stack(list(loader)).tolist() == [[1, 0], [3, 2], [5, 4]]
    data.cfloat().norm()
    print(sys.argv[1:])
    sys.exit(7)
"""


@pytest.mark.parametrize("target", [["program.py"], ["-m", "program"]])
def test_run_covers_workers_and_reports(tmp_path, target):
    (tmp_path / "program.py").write_text(PROGRAM)
    done = python(
        "-m", "torch_ext", "run", "--report", *target, "--report", "-m", cwd=tmp_path, check=False
    )
    assert (done.returncode, done.stdout) == (7, "['--report', '-m']\n"), done.stderr
    rows = [line.split() for line in done.stderr.splitlines()]
    assert ["flip", "9", "0"] in rows
    assert ["vector_norm", "0", "1", "unsupported", "dtype:", "1"] in rows
