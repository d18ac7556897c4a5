"""Tests of the pool that need a process of their own."""

import platform
import textwrap

import pytest
from support import run_measured

PREAMBLE = """
import ctypes, mmap, os, resource, struct, threading, time, numpy, torch, torch_ext
from torch_ext._profile import pool_usage
MIB = 1 << 18  # In float32 elements.
libc = ctypes.CDLL(None)

def mib(field, file="status"):
    return status(field, file) / 2**20

def faults(call):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    call()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

def soon(is_true):
    give_up = time.monotonic() + 60
    while not is_true():
        assert time.monotonic() < give_up
        time.sleep(0.02)

def has_thread():
    def name(task):
        try:
            return open(f"/proc/self/task/{task}/comm").read()
        except OSError:  # It has just ended.
            return ""
    return "mylib_pool\\n" in map(name, os.listdir("/proc/self/task"))

def pages_in(tensor):
    page = mmap.PAGESIZE
    return ctypes.c_void_p(-(-tensor.data_ptr() // page) * page), tensor.nbytes - page

def child_sees(ones):
    if (child := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os._exit(0 if ones.numpy().min() == 1 else 1)
    return os.waitpid(child, 0)[1] == 0

MADVISE, MREMAP, MSYNC, MUNLOCK, CLONE, CLONE3 = 28, 25, 26, 150, 56, 435
KILL, EINVAL = 0x80000000, 0x50000 + 22

def forbid(call, outcome, third_argument=None):
    # For this thread, and those that it starts.
    def unless_equal(offset, value, skip):
        return [(0x20, 0, 0, offset), (0x15, 0, skip, value)]
    argument = [] if third_argument is None else unless_equal(32, third_argument, 1)
    steps = unless_equal(0, call, 1 + len(argument)) + argument
    steps += [(0x06, 0, 0, outcome), (0x06, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    assert libc.prctl(38, 1, 0, 0, 0) == 0  # SET_NO_NEW_PRIVS
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0

torch.ones(1 << 16).mul(2).flip(0).sum()  # Starts the threads, and reads in the code.
start = mib("VmRSS")
"""

filters_system_calls = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="The numbers of system calls are those of x86-64"
)


def alone(code):
    run_measured(PREAMBLE + textwrap.dedent(code))
