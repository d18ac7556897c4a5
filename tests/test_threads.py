from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support import ops, run_code

import torch_ext


def test_many_python_threads_may_call_at_once(backend):
    def work(seed):
        torch.set_num_threads(1 + seed % 3)
        x = torch.arange(seed, seed + 200_000)
        return all(torch.equal(ops.hflip(x), 2 * seed + 199_999 - x) for _ in range(10))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(12)))


@pytest.mark.parametrize("name", sorted(set(torch_ext.available_backends()) - {"serial"}))
def test_the_thread_count_is_torchs(name):
    code = """
        import os, time, torch, torch_ext
        x = torch.empty(20_000_000, dtype=torch.uint8)
        start = len(os.listdir("/proc/self/task"))
        torch.set_num_threads(1)
        torch_ext.hflip(x)
        print(len(os.listdir("/proc/self/task")) - start)
        torch.set_num_threads(5)
        start = len(os.listdir("/proc/self/task"))
        for _ in range(100):
            torch_ext.hflip(x)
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


def test_dataloader_workers_flip(backend):
    images = torch.rand(4, 3, 200, 200)
    expected = ops.hflip(images)
    loader = torch.utils.data.DataLoader(
        images, batch_size=None, num_workers=2, collate_fn=torch_ext.hflip, timeout=60
    )
    assert torch.equal(torch.stack(list(loader)), expected)
