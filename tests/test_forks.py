"""A forked child never waits for threads that it does not have, and gets threads of its own."""

import ctypes.util
import re
import shutil
import textwrap
from pathlib import Path

import pytest
import torch
from support import ops, run_code

import torch_ext

needs_openmp = pytest.mark.skipif(
    "openmp" not in torch_ext.available_backends(), reason="Needs OpenMP"
)

TOOLS = """
import os, signal, threading, time, torch
torch.set_num_threads(3)
x = torch.frombuffer(bytearray(40_000_000), dtype=torch.uint8)

def expect_workers(expected):
    import torch_ext
    torch.get_num_threads()  # A first call may start threads for another pool of torch's.
    before = set(os.listdir("/proc/self/task"))
    torch_ext.hflip(x)
    # The threads that look for an inherited pool take a moment to leave this list.
    deadline = time.monotonic() + 20
    while (workers := len(set(os.listdir("/proc/self/task")) - before)) > expected:
        assert time.monotonic() < deadline, workers
        time.sleep(0.01)
    print(workers, flush=True)

threaded, serial = lambda: expect_workers(2), lambda: expect_workers(0)

def on_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

def in_a_child(*steps):
    if os.fork() == 0:
        signal.alarm(60)
        for step in steps:
            step()
        os._exit(0)  # As multiprocessing does. torch's own exit handlers crash in a child.
    assert os.wait()[1] == 0
"""


def workers_in(code, before="", **variables):
    done = run_code(before + TOOLS + textwrap.dedent(code), **variables)
    return [int(word) for word in done.stdout.split()]


@pytest.mark.parametrize("name", torch_ext.available_backends())
def test_stocks_operators_work_in_a_pool_forked_after_calls_that_stock_runs_alone(name):
    code = """
        import multiprocessing, torch, torch_ext
        def work(_): return int((torch.ones(512, 512) * 2).sum())
        x = torch.frombuffer(bytearray(1 << 26), dtype=torch.float32).view(4096, -1)
        torch.set_num_threads(2)
        torch_ext.enable()
        for call in (x.norm, x.t().contiguous, lambda: x.view(-1).topk(5)):
            call()
            with multiprocessing.get_context("fork").Pool(2) as pool:
                assert pool.map_async(work, range(4)).get(60) == [2**19] * 4
            assert torch.get_num_threads() == 2
    """
    run_code(code, TORCH_EXT_BACKEND=name)


@pytest.mark.parametrize("early", ["import torch_ext; torch_ext.hflip(x)", "x + 1"])
def test_a_child_may_use_any_backend_and_fork_again(early):
    workers_in(f"""
        {early}
        def flip():
            import torch_ext
            x[0] = 7
            for name in torch_ext.available_backends():
                torch_ext.set_backend(name)
                assert torch_ext.hflip(x)[-1] == 7
        in_a_child(flip, lambda: in_a_child(flip), flip)
    """)


@needs_openmp
@pytest.mark.parametrize("name", ["openmp", "tbb"])
def test_parent_and_child_both_have_threads_after_a_fork(name):
    code = """
        import torch_ext
        torch_ext.hflip(x), x + 1
        in_a_child(threaded, lambda: in_a_child(threaded), threaded)
        on_a_thread(lambda: (x + 1, in_a_child(threaded)))
        torch_ext.set_backend("openmp")
        threaded()
    """
    assert workers_in(code, TORCH_EXT_BACKEND=name) == [2] * 5


def own_libgomp():
    return re.search(r"/\S*/libgomp\S*", Path("/proc/self/maps").read_text())[0]


@needs_openmp
@pytest.mark.parametrize("kind", ["plain", "bound", "beside another libgomp"])
def test_a_child_that_imports_us_itself_has_threads_unless_it_has_inherited_their_pool(
    kind, tmp_path
):
    code = """
        in_a_child(threaded, lambda: in_a_child(threaded))
        in_a_child(lambda: in_a_child(threaded))
        x + 1  # Starts this thread's pool.
        in_a_child(serial, lambda: on_a_thread(threaded), lambda: in_a_child(serial))
        in_a_child(lambda: on_a_thread(threaded), serial)
        in_a_child(lambda: on_a_thread(lambda: (threaded(), in_a_child(threaded))))
        on_a_thread(lambda: in_a_child(threaded))
    """
    before, variables = "", {"OMP_PROC_BIND": "true"} if kind == "bound" else {}
    if kind == "beside another libgomp":  # As in scikit-learn's wheel, under a name of its own.
        copy = Path(shutil.copy(own_libgomp(), tmp_path / "libgomp.so.9"))
        copy.write_bytes(copy.read_bytes().replace(b"libgomp.so.1\0", b"libgomp.so.9\0"))
        before = f"import ctypes; ctypes.CDLL({str(copy)!r})"
    assert workers_in(code, before, **variables) == [2, 2, 2, 0, 2, 0, 2, 0, 2, 2, 2]


@needs_openmp
@pytest.mark.skipif(not ctypes.util.find_library("omp"), reason="Needs LLVM's OpenMP runtime")
@pytest.mark.parametrize("early", ["import torch_ext; torch_ext.hflip(x)", "x + 1"])
def test_llvms_runtime_is_left_to_look_after_itself(early):
    code = f"""
        {early}
        def flip():
            import torch_ext
            before = len(os.listdir("/proc/self/task"))
            torch_ext.hflip(x)
            print(int(len(os.listdir("/proc/self/task")) > before), flush=True)
        in_a_child(flip)
        print(torch.get_num_threads())
    """
    assert workers_in(code, LD_PRELOAD=ctypes.util.find_library("omp")) == [1, 3]


def test_dataloader_workers_flip(backend):
    images = torch.rand(4, 3, 200, 200)
    expected = ops.hflip(images)
    loader = torch.utils.data.DataLoader(
        images, batch_size=None, num_workers=2, collate_fn=torch_ext.hflip, timeout=60
    )
    assert torch.equal(torch.stack(list(loader)), expected)
