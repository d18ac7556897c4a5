import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from samples import with_gradients
from support import run_code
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
        x = torch.empty(40_000_000, dtype=torch.uint8)
        start = len(os.listdir("/proc/self/task"))
        torch.set_num_threads(1)
        torch_ext.{call}
        print(len(os.listdir("/proc/self/task")) - start)
        torch.set_num_threads(5)
        start = len(os.listdir("/proc/self/task"))
        for _ in range(20):
            torch_ext.{call}
        print(len(os.listdir("/proc/self/task")) - start)
    """
    assert run_code(code, TORCH_EXT_BACKEND=name).stdout.split() == ["0", "4"]


def test_a_call_too_small_to_repay_the_team_leaves_it_asleep():
    code = """
        import os, time, torch, torch_ext
        def threads_started(call):
            before = len(os.listdir("/proc/self/task"))
            call()
            torch_ext.empty_cache()  # The pool's one thread then ends. A team's would stay.
            deadline = time.monotonic() + 20
            while (started := len(os.listdir("/proc/self/task")) - before) == 1:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            return started
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        x = torch.frombuffer(bytearray(1 << 28), dtype=torch.float32).view(-1, 256)
        small, mask = x[:1024], torch.zeros(4, dtype=torch.bool)
        labels, image = x.view(torch.int64)[:1024, 0], x[None, None, :256]
        torch.set_num_threads(16)
        torch.get_num_threads()
        torch_ext.enable("all")
        for call in (
            "small.norm()", "small.var(0)", "small.var(1)", "small.T.contiguous()", "small.flip(1)",
            "small.roll(1, 1)", "small.view(-1).topk(5)", "small.median(1)", "small.nonzero()",
            "small.isnan()", "small.histc(9, 0, 1)", "small[:4].index_add(0, labels, small)",
            "small[labels]", "small.masked_select(small.isnan())", "small[:, 0].take(labels)",
            "small[:256].sort()", "small[:256].view(-1).sort()", "small[:256].unique()",
            "small[:256].cumsum(0)", "small[:256].view(-1).cumsum(0)", "torch.isin(labels, labels)",
            "torch.bucketize(small[:32], small[0])",
            "torch.rand(200_000)", "torch.randn(50_000)", "torch.randperm(200_000)",
            "torch.multinomial(torch.ones(8, 2000), 100, True)", "torch.ones(9000).multinomial(5)",
            "torch.max_pool2d(small[None, :256], 2)", "torch.conv2d(image, image[..., :2, :2])",
            "torch.nn.functional.interpolate(image, 99, mode='bilinear')",
            "torch.grid_sampler(image, image.view(1, 1, -1, 2)[:, :, :3000], 0, 0, False)",
            "small[:64].tanh()", "small[:256] * small[:256].isnan()", "small[:128].softmax(1)",
            "torch.stack([small[:512], small[512:]], -1)",
            "torch.cdist(small[:, :3], small[:40, :3])", "torch_ext.knn(small[:4], small, 1)",
            "torch_ext.masked_flip(small.view(4, -1), mask, [1])", "torch_ext.hflip_(small)",
        ):
            assert threads_started(lambda: eval(call)) == 0, call
        assert threads_started(x.norm) > 0
    """
    run_code(code)
