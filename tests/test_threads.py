import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from samples import with_gradients
from support import ops, run_code
from table import SAMPLES
from torch.testing import assert_close

import torch_ext


def test_many_python_threads_may_call_at_once(backend):
    """Each operator, forward and backward, on enough elements to be shared out."""
    calls = [(sample, sample.inputs(grow=3000, requires_grad=True)) for sample in SAMPLES]
    torch.set_num_threads(1)
    expected = [with_gradients(sample.stock, inputs) for sample, inputs in calls]
    together = threading.Barrier(4, timeout=300)

    def work(thread):
        torch.set_num_threads(1 + thread)
        results = []
        for sample, inputs in calls:
            together.wait()
            results.append(with_gradients(sample.ours, inputs))
        return results

    with ThreadPoolExecutor(together.parties) as pool:
        for results in pool.map(work, range(together.parties)):
            assert_close(results, expected)


@pytest.mark.parametrize("name", sorted(set(torch_ext.available_backends()) - {"serial"}))
@pytest.mark.parametrize(
    "call",
    ["hflip(x)", "sum(x)", "var(x.view(-1, 100), 1)", "normalize(x.view(2, -1))"],
    ids=["flip", "leaves", "results", "map"],
)
def test_the_thread_count_is_torchs(name, call):
    code = f"""
        import os, time, torch, torch_ext
        x = torch.empty(8_000_000, dtype=torch.uint8)
        start = len(os.listdir("/proc/self/task"))
        torch.set_num_threads(1)
        torch_ext.{call}
        print(len(os.listdir("/proc/self/task")) - start)
        torch.set_num_threads(5)
        start = len(os.listdir("/proc/self/task"))
        for _ in range(100):
            torch_ext.{call}
        print(len(os.listdir("/proc/self/task")) - start)
    """
    assert run_code(code, TORCH_EXT_BACKEND=name).stdout.split() == ["0", "4"]


@pytest.mark.parametrize("early", ["import torch_ext; torch_ext.hflip(x)", "pass"])
def test_a_forked_child_does_not_hang(early):
    run_code(f"""
        import os, signal, torch
        torch.set_num_threads(3)
        x = torch.arange(1_000_000) + 1
        {early}
        if os.fork() == 0:
            signal.alarm(60)
            import torch_ext
            for name in torch_ext.available_backends():
                torch_ext.set_backend(name)
                assert torch_ext.hflip(x)[0] == 1_000_000
            os._exit(0)  # As multiprocessing does. torch's own exit handlers crash in a child.
        assert os.wait()[1] == 0
    """)


@pytest.mark.skipif("openmp" not in torch_ext.available_backends(), reason="Needs OpenMP")
@pytest.mark.parametrize(
    ("early", "variables"),
    [("import torch_ext", {}), ("pass", {}), ("pass", {"OMP_PROC_BIND": "true"})],
    ids=["loaded before", "loaded after", "bound"],
)
def test_a_forked_child_uses_threads_unless_it_has_inherited_their_pool(early, variables):
    code = f"""
        import os, signal, threading, time, torch
        {early}
        torch.set_num_threads(3)
        x = torch.frombuffer(bytearray(1_000_000), dtype=torch.uint8)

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
                os._exit(0)
            assert os.wait()[1] == 0

        in_a_child(threaded, lambda: in_a_child(serial))
        in_a_child(lambda: in_a_child(threaded))
        x + 1  # Starts this thread's pool.
        in_a_child(serial, lambda: on_a_thread(threaded))
        in_a_child(lambda: on_a_thread(threaded), serial)
        on_a_thread(lambda: in_a_child(threaded))
    """
    counts = run_code(code, TORCH_EXT_BACKEND="openmp", **variables).stdout.split()
    assert counts == ["2", "0", "2", "0", "2", "2", "0", "2"]


def test_dataloader_workers_flip(backend):
    images = torch.rand(4, 3, 200, 200)
    expected = ops.hflip(images)
    loader = torch.utils.data.DataLoader(
        images, batch_size=None, num_workers=2, collate_fn=torch_ext.hflip, timeout=60
    )
    assert torch.equal(torch.stack(list(loader)), expected)
