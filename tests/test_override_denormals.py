"""After torch.set_flush_denormal(True), the override sees zeros where stock does."""

import pytest
import torch
from support import takes
from torch.testing import assert_close

import torch_ext

CALLS = [
    "x.nonzero()",
    "x.any(1), x.all(1), x.count_nonzero(1), x.any()",
    "x.sort(stable=True).indices",
    "x.median(1).indices",
    "x.argmax(1), x.argmin(1), x.max(1).indices",
    "x > 0, x == 0, x != x.flip(0), x.T.contiguous().bool(), x.T.to(torch.bool, copy=True)",
    "x.equal(torch.zeros_like(x)), x.isclose(torch.zeros_like(x), 0, 0)",
    "x.norm(0, 1)",
    "torch.max_pool2d(x[None], 3).view(torch.uint8)",
    "x.float().histc(2, -1, 1)",
    "torch.cdist(x.double()[:70], x.double()[:70], 0)",
]


@pytest.fixture
def flush():
    def start():
        if not torch.set_flush_denormal(True):
            pytest.skip("This CPU cannot flush denormals")

    torch.set_num_threads(1)  # Stock's other threads would not flush.
    yield start
    torch.set_flush_denormal(False)


def denormals(dtype, rows=600):
    return (torch.randn(rows, 12, dtype=torch.float64) * torch.finfo(dtype).tiny / 8).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("call", CALLS)
def test_results_are_stocks(flush, call, dtype):
    x = denormals(dtype)
    flush()
    expected = eval(call)
    with torch_ext.override("all"):
        assert_close(eval(call, globals(), {"x": x}), expected, rtol=0, atol=0)


def test_only_the_kernels_that_could_tell_are_left_out(flush):
    x = denormals(torch.float32)
    flush()
    with torch_ext.override("all"), takes("var", "nonzero", "gt"):
        x.var(), x.any(), x.topk(2), (x.expand(9, -1, -1) > 0).nonzero()


def test_our_other_threads_flush_as_the_caller_does(flush, backend):
    x = denormals(torch.float32, 100_000)
    assert torch_ext.vector_norm(x, 0) > 1e6  # Starts the threads, which do not flush yet.
    flush()
    with torch_ext.override():
        assert x.norm(0) == 0
    torch.set_flush_denormal(False)
    assert (x != 0).sum() > 1e6
