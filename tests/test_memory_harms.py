"""Programs in which a pool could take more memory than stock, or make something fail."""

import ctypes
import mmap
import os
from pathlib import Path

import pytest
from memory_support import alone, filters_system_calls

IO_URING_SETUP, IO_URING_REGISTER = 425, 427
OVERCOMMIT = Path("/proc/sys/vm/overcommit_memory")
THP = Path("/sys/kernel/mm/transparent_hugepage/enabled")
sparse_is_cheap = pytest.mark.skipif(
    THP.exists() and "[always]" in THP.read_text(), reason="Stock gets huge pages too"
)


@sparse_is_cheap
def test_memory_that_is_not_written_is_not_resident_however_often_it_is_reused():
    alone("""
        torch_ext.enable()
        for _ in range(4):
            cache = [torch.empty(1, 8, 4096, 64) for _ in range(24)]
            table = torch.empty(100_000, 512)
            for layer in cache:
                layer[:, :, :32] = 1
            table[::100] = 1
            table.sum()  # To read a page is not to write it.
            time.sleep(0.2)
            del cache, table, layer
        assert mib("VmHWM") - start < 40
    """)


@sparse_is_cheap
def test_unwritten_tensors_do_not_collect_the_pages_of_temporaries():
    alone("""
        torch_ext.enable()
        kept = []
        for _ in range(12):
            torch.ones(40 * MIB)
            kept.append(torch.empty(36 * MIB))
            kept[-1][:1000] = 1
        assert mib("VmHWM") - start < 40 + 2 * 36 + 10
    """)


def test_neither_kept_scalars_nor_drifting_sizes_raise_the_peak():
    alone("""
        torch_ext.enable()
        x = torch.rand(6 * MIB)
        for size in (20_000, 50_000, 130_000, 6 * MIB):
            kept = [(x[:size] * 2).sum() for _ in range(500)]
        assert mib("VmHWM") - start < 12 + 10
        for size in [*range(1, 60), *range(60, 1, -1)]:
            torch.ones(size * MIB)
        assert mib("VmHWM") - start < 66 + 10
    """)


def test_many_kept_tensors_take_little_more_than_their_bytes_and_few_mappings():
    alone("""
        def mappings():
            return len(open("/proc/self/maps").readlines())
        before = mappings()
        torch_ext.enable()
        kept = [torch.ones(20_000) for _ in range(4000)]
        assert mib("VmRSS") - start < 1.06 * 4000 * 20_000 / MIB
        del kept[::2]
        torch_ext.empty_cache()
        assert mib("VmRSS") - start < 1.06 * 2000 * 20_000 / MIB
        assert mappings() - before < 20
    """)


@pytest.mark.parametrize(
    "piece", ["[torch.ones(MIB // 32) for _ in range(32)]", "numpy.ones(1 << 17)"]
)
def test_idle_pages_make_way_for_other_memory(piece):
    alone(f"""
        torch_ext.enable()
        torch.ones(200 * MIB)
        soon(has_thread)
        kept = [({piece}, time.sleep(0.002)) for _ in range(200)]
        assert mib("VmHWM") - start < 200 + 80
    """)


def test_a_quiet_process_offers_its_pages_gives_them_back_and_ends_the_thread():
    alone("""
        torch_ext.enable()
        [torch.ones(MIB // 2) for _ in range(300)]
        soon(lambda: mib("LazyFree", "smaps_rollup") > 140)
        assert has_thread()
        soon(lambda: not has_thread())
        assert mib("VmRSS") - start < 10
    """)


@filters_system_calls
def test_pages_go_back_early_where_the_system_refuses_an_offer():
    """As gVisor does. The small tensor was freed first, and would be the first to go of old age."""
    alone("""
        forbid(MADVISE, EINVAL, mmap.MADV_FREE)
        torch_ext.enable()
        small, kept, large = torch.ones(MIB // 2), torch.ones(MIB // 2), torch.ones(150 * MIB)
        del small, large
        soon(lambda: mib("VmRSS") - start < 10)
        assert pool_usage().idle >= 1 << 19
    """)


@filters_system_calls
def test_it_keeps_nothing_where_the_system_refuses_a_thread():
    alone("""
        for call in (CLONE, CLONE3):
            forbid(call, EINVAL)
        torch_ext.enable()
        for _ in range(2):
            assert torch.ones(50 * MIB).sum() == 50 * MIB
            assert mib("VmRSS") - start < 10
    """)


@pytest.mark.parametrize(("limit", "used"), [("RLIMIT_AS", "VmSize"), ("RLIMIT_DATA", "VmData")])
@pytest.mark.parametrize("first", ["limit", "tensor"])
def test_under_a_limit_the_program_has_all_its_room(limit, used, first):
    alone(f"""
        most = int(mib("{used}") + 200) << 20
        def limit():
            resource.setrlimit(resource.{limit}, (most, -1))
        torch_ext.enable()
        {"limit()" if first == "limit" else ""}
        x = torch.empty(190 * MIB)
        limit()
        del x
        bytearray(190 << 20)
        torch.UntypedStorage(190 << 20)
        [torch.empty(MIB // 2) for _ in range(380)]
    """)


@pytest.mark.skipif(OVERCOMMIT.read_text() == "1\n", reason="The system refuses nothing")
def test_a_request_that_the_system_refuses_leaves_nothing_behind():
    alone("""
        import pytest
        for switch in (torch_ext.disable, torch_ext.enable):
            switch()
            before = mib("VmRSS")
            with pytest.raises(RuntimeError, match="allocate"):
                torch.empty(1 << 44, dtype=torch.uint8)
        assert mib("VmRSS") - before < 5
    """)


def test_it_works_under_a_limit_that_the_machine_cannot_reach():
    alone("""
        resource.setrlimit(resource.RLIMIT_AS, (1 << 46, -1))
        torch_ext.enable()
        for _ in range(2):
            torch.ones(8 * MIB)
        assert pool_usage().reused >= 8 << 20
    """)


@pytest.mark.parametrize("advice", [mmap.MADV_DONTFORK, 18], ids=["DONTFORK", "WIPEONFORK"])
def test_advice_keeps_only_its_own_tensor_from_a_child(advice):
    alone(f"""
        torch_ext.enable()
        for size in (40 * MIB, 3 * MIB, MIB // 8):
            advised = torch.ones(size)
            page = advised.data_ptr() // mmap.PAGESIZE
            assert libc.madvise(*pages_in(advised), {advice}) == 0
            assert size < 40 * MIB or not child_sees(advised)
            del advised
            heir = torch.ones(size)
            assert heir.data_ptr() // mmap.PAGESIZE == page and child_sees(heir)
            del heir
    """)


def has_io_uring():
    ring = ctypes.CDLL(None).syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120))
    if ring >= 0:
        os.close(ring)
    return ring >= 0


@pytest.mark.skipif(not has_io_uring(), reason="It pins the pages, in place of RDMA")
def test_advice_stays_on_reused_pages_that_are_pinned():
    alone(f"""
        torch_ext.enable()
        page = torch.ones(MIB // 8).data_ptr() // mmap.PAGESIZE
        x = torch.ones(MIB // 8)
        place = x.data_ptr()
        assert place // mmap.PAGESIZE == page
        assert libc.madvise(*pages_in(x), mmap.MADV_DONTFORK) == 0
        os.seteuid(os.geteuid() or 65534)  # io_uring does not count the pins of root.
        ring = libc.syscall({IO_URING_SETUP}, 1, ctypes.create_string_buffer(120))
        assert libc.syscall({IO_URING_REGISTER}, ring, 0, struct.pack("PN", place, 4096), 1) == 0
        assert not child_sees(x)

        torch.ones(8 * MIB)
        hidden = torch.ones(8 * MIB)
        assert libc.madvise(*pages_in(hidden), mmap.MADV_DONTFORK) == 0
        if (child := os.fork()) == 0:
            torch.empty(8 * MIB)  # The pool must not look into `hidden`.
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_a_program_may_forbid_access_to_its_tensors():
    alone("""
        torch_ext.enable()
        torch.ones(100 * MIB)
        guarded = []
        for size in [8 * MIB] * 4 + [2 * MIB + more for more in range(40)]:
            guarded.append(torch.empty(size))
            assert libc.mprotect(*pages_in(guarded[-1]), 0) == 0  # PROT_NONE
        assert pool_usage().reused > 90 << 20
    """)


def test_the_protection_of_a_tensor_that_stock_would_unmap_ends_with_it():
    alone("""
        torch_ext.enable()
        for _ in range(3):
            x = torch.ones(32 * MIB)
            assert libc.mprotect(*pages_in(x), mmap.PROT_READ) == 0
            del x
        assert pool_usage().reused >= 64 << 20
    """)


def test_a_lock_does_not_outlive_its_tensor():
    alone("""
        torch_ext.enable()
        kept = torch.ones(MIB // 8)
        def lock_one():
            x = torch.ones(MIB // 8)
            assert libc.mlock(pages_in(x)[0], 8192) == 0 and status("VmLck") > 0
        lock_one()
        assert status("VmLck") == 0
        torch.ones(MIB // 8)
        lock_one()  # On pages that are being reused.
        soon(lambda: torch.ones(MIB // 8) is None or status("VmLck") == 0)
        assert kept.sum() == MIB // 8
    """)


def test_it_leaves_a_process_that_locks_all_new_pages_to_malloc():
    alone("""
        torch_ext.enable()
        assert libc.mlockall(2) == 0  # MCL_FUTURE
        for _ in range(3):
            torch.ones(MIB // 8)
        assert pool_usage().buffers <= 1 and pool_usage().idle == 0
    """)


def test_neither_a_fork_nor_disable_leaves_its_thread():
    """Python warns of a fork in a process that has threads."""
    alone("""
        def fork():
            if (child := os.fork()) == 0:
                torch.empty(MIB)
                soon(has_thread)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        torch_ext.enable()
        for end in (fork, torch_ext.disable):
            torch.ones(4 * MIB)
            soon(has_thread)
            end()
            assert pool_usage().idle == 0
            soon(lambda: not has_thread())
    """)
