"""Threads call random operators and use the pool, while settings change and children fork.

Usage: soak.py [SECONDS]
"""

import faulthandler
import os
import random
import resource
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from samples import as_tuple
from table import SAMPLES

import torch_ext
from torch_ext._profile import pool_usage

seconds = float(sys.argv[1]) if sys.argv[1:] else 60
faulthandler.dump_traceback_later(seconds + 120, exit=True)
torch.manual_seed(0)
torch_ext.enable()


def bits(sample, inputs):
    return [y.numpy().tobytes() for y in as_tuple(sample.ours(*inputs))]


CALLS = [
    (s, s.inputs(dtype, grow))
    for s in SAMPLES
    for dtype, grow in ((torch.float32, 5000), (torch.float64, 60))
]
EXPECTED = [bits(*call) for call in CALLS]


def one_call(rng):
    i = rng.randrange(len(CALLS))
    assert bits(*CALLS[i]) == EXPECTED[i], CALLS[i][0].name


def one_temporary(rng):
    """Of any size from just under the pool's least."""
    mark = rng.randrange(256)
    x = torch.full((int(2 ** rng.uniform(15.5, 23.5)),), mark, dtype=torch.uint8)
    assert x.flip(0).aminmax() == (mark, mark)


def work(seed, end):
    rng, calls = random.Random(seed), 0
    while time.monotonic() < end:
        if calls % 20 == 0:
            torch.set_num_threads(rng.choice([1, 2, 3, 5]))
            torch_ext.set_backend(rng.choice(torch_ext.available_backends()))
            torch_ext.set_isa(rng.choice(torch_ext.available_isas()))
        one_call(rng)
        one_temporary(rng)
        calls += 1
    return calls


def fork_a_child(rng):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        status = 1
        try:
            assert pool_usage().idle == 0
            for _ in range(10):
                i = rng.randrange(len(CALLS))
                # The clone for an in-place sample is ATen's, which may hang in a child.
                assert CALLS[i][0].in_place or bits(*CALLS[i]) == EXPECTED[i]
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def memory(field):
    return int(Path("/proc/self/statm").read_text().split()[field]) * resource.getpagesize()


calls = forks = 0
resident, mappings, live = [], [], pool_usage().live
with ThreadPoolExecutor(4) as pool:
    for phase in range(3):
        end = time.monotonic() + seconds / 3
        workers = [pool.submit(work, 4 * phase + i, end) for i in range(4)]
        while time.monotonic() < end:
            fork_a_child(random.Random(forks := forks + 1))
            time.sleep(0.2)
        calls += sum(worker.result() for worker in workers)
        torch_ext.empty_cache()  # How much is idle depends on what ran since the last fork.
        resident.append(memory(1))
        mappings.append(Path("/proc/self/maps").read_text().count("\n"))
# The first phase fills the pools and the allocator's arenas.
assert resident[2] - resident[1] < 8 << 20, resident
assert mappings[2] - mappings[1] < 100, mappings
assert pool_usage().live == live
assert pool_usage().reused > pool_usage().served / 2 > 0

wide = torch.ones(1).expand(1 << 33, 2)
resource.setrlimit(resource.RLIMIT_AS, (memory(0) + (1 << 30), resource.RLIM_INFINITY))
for too_large in (lambda: torch_ext.hflip(wide), lambda: torch_ext.sum(wide, 1)):
    with pytest.raises((RuntimeError, MemoryError), match="alloc"):
        too_large()
    one_call(random.Random(0))
print(
    f"{calls} calls and {forks} forks; resident MiB by phase: {[size >> 20 for size in resident]}"
)
