"""The pool behind torch's allocator. tests/cpp/pool_test.cpp has its rules."""

import io
import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from memory_support import alone, filters_system_calls
from support import takes
from torch.testing import assert_close

import torch_ext
from torch_ext._profile import pool_usage

MIB = 1 << 18  # In float32 elements.


def is_pooled(make):
    before = pool_usage().buffers
    make()
    return pool_usage().buffers > before


@pytest.mark.parametrize(
    ("only", "pooled", "taken"),
    [
        (None, True, ["flip"]),
        ("default", True, ["flip"]),
        ("all", True, ["flip", "sum"]),
        ("memory", True, []),
        (["sum", "memory"], True, ["sum"]),
        ("kernels", False, ["flip"]),
        ("flip", False, ["flip"]),
    ],
    ids=str,
)
def test_the_names_that_have_it(only, pooled, taken):
    with torch_ext.override(only), takes(*taken):
        assert torch_ext.is_enabled()
        assert is_pooled(lambda: torch.empty(MIB // 16)) == pooled
        assert not is_pooled(lambda: torch.empty(MIB // 16 - 1))
        torch.ones(5000).flip(0).sum()
    assert not is_pooled(lambda: torch.empty(MIB))


@pytest.mark.parametrize("huge_pages", [True, False])
def test_a_loop_takes_no_new_pages_whatever_its_sizes(huge_pages):
    alone(f"""
        assert libc.prctl(41, {int(not huge_pages)}, 0, 0, 0) == 0  # SET_THP_DISABLE
        x = torch.rand(40 * MIB)
        def loop():
            for count, size in ((1, 40), (3, 13), (11, 3.3), (2, 19), (200, 0.07)):
                assert all([x[: int(size * MIB)] * 2 for _ in range(count)][-1][:9] == 2 * x[:9])
        assert faults(loop) > 5000
        torch_ext.enable()
        for _ in range(5):
            loop()
        assert faults(loop) < 1000
    """)


def test_glibc_adapts_to_the_pools_blocks_as_it_would_to_stocks():
    """It keeps the pages of smaller blocks only once it has seen a larger one come and go."""
    alone("""
        malloc = libc.malloc
        malloc.restype = ctypes.POINTER(ctypes.c_size_t)
        def has_its_own_mapping(size):
            return malloc(size)[-1] & 2
        torch_ext.enable()
        assert has_its_own_mapping(15 << 20)
        torch.empty(8 * MIB)
        assert not has_its_own_mapping(15 << 20) and has_its_own_mapping(30 << 20)
        torch.empty(20 * MIB)
        assert not has_its_own_mapping(30 << 20)
    """)


@filters_system_calls
def test_a_loop_makes_no_system_call_for_its_memory():
    alone("""
        x = torch.rand(9 * MIB)
        torch_ext.enable()
        def loop():
            for size in (0.07, 0.6, 3, 9):
                [x[: int(size * MIB)].flip(0) + 1 for _ in range(4)]
        for _ in range(5):
            loop()
        for call in (MADVISE, MREMAP, MSYNC, MUNLOCK):
            forbid(call, KILL)
        assert faults(lambda: [loop() for _ in range(10)]) < 200
        os._exit(0)
    """)


def test_the_pages_of_a_loop_become_huge():
    enabled = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if release < (6, 1) or not enabled.exists() or "[never]" in enabled.read_text():
        pytest.skip("This kernel merges no pages")
    alone("""
        torch_ext.enable()
        def step():
            torch.stack([torch.ones(3, 224, 224) for _ in range(32)])
            return mib("AnonHugePages", "smaps_rollup") >= 30
        soon(step)
    """)


def test_our_kernels_temporaries_come_from_it():
    x = torch.rand(4 * MIB)
    with torch_ext.override("memory"):
        assert is_pooled(lambda: torch_ext.quantile(x, torch.linspace(0, 1, 50)))


def test_idle_pages_go_back_on_request_and_on_disable():
    alone("""
        torch_ext.empty_cache()
        torch_ext.enable()
        kept = torch.ones(8 * MIB)
        for release in (torch_ext.empty_cache, torch_ext.disable):
            torch.ones(50 * MIB)
            assert mib("VmRSS") - start > 50
            release()
            assert mib("VmRSS") - start < 8 + 5
        assert kept.sum() == 8 * MIB
        del kept
        assert mib("VmRSS") - start < 5
    """)


def test_a_block_in_a_loop_keeps_a_few_pages_and_no_more():
    def step(size):
        with torch_ext.override():
            return torch.ones(size * MIB)

    step(3)
    before = pool_usage().reused
    step(3)
    assert pool_usage().reused - before >= 3 << 20
    step(50)
    assert pool_usage().idle <= 16 << 20


@pytest.mark.parametrize("size", [1 << 58, (1 << 63) - 1])
def test_an_impossible_request_raises_torchs_error(size):
    def message():
        with pytest.raises(RuntimeError, match="allocate") as error:
            torch.empty(size, dtype=torch.uint8)
        return str(error.value)

    stock = message()
    with torch_ext.override():
        assert message() == stock


@pytest.mark.parametrize(("flag", "word"), [("zero", 0), ("junk", 0x7FEDBEEF)])
def test_torchs_flags_fill_new_memory(flag, word):
    alone(f"""
        c10 = ctypes.CDLL(torch.__path__[0] + "/lib/libc10.so")
        torch_ext.enable()
        torch.ones(9 * MIB)
        ctypes.c_bool.in_dll(c10, "FLAGS_caffe2_cpu_allocator_do_{flag}_fill").value = True
        for size in (MIB // 8, 8 * MIB):
            assert torch.empty(size, dtype=torch.int32).eq({word}).all()
    """)


def test_buffers_outlive_the_switch_in_both_directions():
    alone("""
        x = torch.rand(4, 8, 128, 128)
        def make():
            return x.clone(), x.clone().numpy(), x.to_mkldnn(), torch._lazy_clone(x.clone())
        def check(dense, array, opaque, lazy):
            assert dense.resize_(2 * x.numel())[: x.numel()].equal(x.flatten())
            assert all(map(x.equal, [torch.from_numpy(array), opaque.to_dense(), lazy.add_(0)]))
        early = make()
        torch_ext.enable()
        late = make()
        assert pool_usage().live > 4 * x.nbytes
        check(*early)
        del early
        torch_ext.disable()
        check(*late)
        del late
        assert pool_usage()[:2] == (0, 0)
    """)


def test_a_pooled_tensor_is_saved_shared_and_copied_on_write():
    torch_ext.enable()
    x, file = torch.rand(2 * MIB), io.BytesIO()
    torch.save(x, file)
    lazy = torch._lazy_clone(x)
    assert is_pooled(lambda: lazy.add_(0))
    for copy in (torch.load(io.BytesIO(file.getvalue())), x.clone().share_memory_(), lazy):
        assert torch.equal(copy, x)


def test_the_profiler_sees_the_same_memory_events():
    x, weight = torch.rand(4, 16, 96, 96), torch.rand(16, 16, 3, 3)

    def events():
        with torch.profiler.profile(profile_memory=True) as profile:
            torch.conv2d(x, weight).relu()[0].neg()
        found = profile.profiler.kineto_results.events()
        return [event.nbytes() for event in found if event.name() == "[memory]"]

    events()  # oneDNN keeps something from its first call.
    stock = events()
    assert max(stock) > 1 << 20
    with torch_ext.override("memory"):
        assert is_pooled(events)
        assert events() == stock


def test_a_hosts_allocator_keeps_every_request():
    alone("""
        c10 = ctypes.CDLL(torch.__path__[0] + "/lib/libc10.so")
        theirs = c10._ZN3c1028GetDefaultMobileCPUAllocatorEv
        current = c10._ZN3c1015GetCPUAllocatorEv
        theirs.restype = current.restype = ctypes.c_void_p
        c10._ZN3c1015SetCPUAllocatorEPNS_9AllocatorEh(ctypes.c_void_p(theirs()), 0)
        torch_ext.enable()
        assert torch.ones(4 * MIB).flip(0).sum() == 4 * MIB
        assert (current(), pool_usage().buffers) == (theirs(), 0)
    """)


def test_the_import_leaves_the_allocator_alone():
    alone("""
        c10 = ctypes.CDLL(torch.__path__[0] + "/lib/libc10.so")
        stock, current = c10._ZN3c1022GetDefaultCPUAllocatorEv, c10._ZN3c1015GetCPUAllocatorEv
        torch_ext.enable("kernels")
        assert current() == stock()
        torch_ext.enable()
        assert current() != stock()
    """)


def idle_bytes(_):
    return pool_usage().idle, torch.ones(2 * MIB).sum()


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_threads_allocate_while_the_switch_turns_and_workers_fork():
    torch_ext.enable()
    running = True

    def churn(seed):
        sizes = torch.Generator().manual_seed(seed)
        while running:
            x = torch.full((torch.randint(MIB, 5 * MIB, (), generator=sizes),), float(seed))
            with torch_ext.override(None if seed else []):
                assert_close(x.flip(0)[::1000], x[::1000], rtol=0, atol=0)

    workers = torch.utils.data.DataLoader(
        [0], None, num_workers=1, collate_fn=idle_bytes, timeout=120, multiprocessing_context="fork"
    )
    with ThreadPoolExecutor(3) as threads:
        churning = [threads.submit(churn, seed) for seed in range(3)]
        try:
            for _ in range(8):
                torch.ones(8 * MIB)
                assert list(workers) == [(0, 2 * MIB)]
        finally:
            running = False
    for thread in churning:
        thread.result()
