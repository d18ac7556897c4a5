import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import torch
from torch.testing import assert_close

import torch_ext
from torch_ext._override import TAKEN, tally

ROOT = Path(__file__).resolve().parent.parent
ops = torch.ops.mylib
# The tests name what torch 2.9 lacks. The releases in between may lack it too.
IS_OLD_TORCH = torch.__version__ < "2.13"


def schemas():
    return {str(s) for s in torch._C._jit_get_all_schemas() if s.name.startswith("mylib::")}


def python(*arguments, check=True, cwd=None, **variables):
    """Runs a fresh interpreter, which fails the test if it hangs."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=400,
        cwd=cwd,
        env=os.environ | variables,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_code(code, **options):
    return python("-c", textwrap.dedent(code), **options)


def run_measured(code):
    """As run_code, with status("VmRSS") for the bytes of such a field of /proc/self."""
    reader = r"""
        import re
        def status(key, file="status"):
            return 1024 * int(re.search(key + r":\s+(\d+)", open("/proc/self/" + file).read())[1])
    """
    return run_code(textwrap.dedent(reader) + textwrap.dedent(code))


@contextmanager
def takes(*names):
    """The override takes calls of just these names in the block."""
    before = tally()
    yield
    assert {name for name, outcome in tally() - before if outcome == TAKEN} == set(names)


@contextmanager
def operators_run():
    """Gives a set, which after the block has the operators that ran in it, at any depth."""
    names = set()
    with torch.profiler.profile() as profile:
        yield names
    names.update(event.name for event in profile.events())


def torchrun(*program):
    """Two ranks, on loopback."""
    where = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return python(
        "-m",
        "torch.distributed.run",
        *where,
        "--nproc-per-node=2",
        *program,
        GLOO_SOCKET_IFNAME="lo",
    )


def gloo_threads():
    """How many run. Linux still lists a thread for a moment after it was joined, as exiting."""
    count, exiting = 0, 0x4
    for task in os.listdir("/proc/self/task"):
        with suppress(FileNotFoundError, ProcessLookupError):
            name, _, fields = Path("/proc/self/task", task, "stat").read_text().rpartition(")")
            count += "gloo_runloop" in name and not int(fields.split()[6]) & exiting
    return count


def cmake_build(source, tree):
    found = [
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-DCMAKE_PREFIX_PATH={torch_ext.cmake_prefix_path()}",
    ]
    strict = ["-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
    subprocess.run(["cmake", "-S", source, "-B", tree, "-G", "Ninja", *found, *strict], check=True)
    subprocess.run(["cmake", "--build", tree], check=True)


def random_bits(shape, dtype):
    """Every bit pattern, NaN payloads included."""
    count = torch.Size(shape).numel() * dtype.itemsize
    raw = torch.randint(0, 2 if dtype == torch.bool else 256, (count + 16,), dtype=torch.uint8)
    return raw[:count].view(dtype).view(shape)


def bits(x):
    """The tensor as a NumPy array with one more dimension, of bytes."""
    flat = torch.empty(x.numel(), dtype=x.dtype)
    flat.view(x.shape).copy_(x)
    return flat.view(torch.uint8).view(*x.shape, x.itemsize).numpy()


def assert_identical(got, want):
    assert_close(got, want, rtol=0, atol=0, equal_nan=True, check_stride=True)


def random_view(rng, shape, make, broadcast=True):
    """A tensor of this shape from make(shape): permuted, sliced, and sometimes broadcast."""
    order = rng.sample(range(len(shape)), len(shape)) if rng.random() < 0.5 else range(len(shape))
    steps = [rng.choice([1] * 8 + [2, 3] + [0] * broadcast) for _ in shape]
    margins = [rng.choice([0, 0, 0, 2]) for _ in shape]
    stored = [max(n * s, 1) + m for n, s, m in zip(shape, steps, margins, strict=True)]
    base = make([stored[d] for d in order]).permute(
        [list(order).index(d) for d in range(len(shape))]
    )
    strides = [stride * step for stride, step in zip(base.stride(), steps, strict=True)]
    offset = sum(stride * (m // 2) for stride, m in zip(base.stride(), margins, strict=True))
    return base.as_strided(shape, strides, base.storage_offset() + offset)


def random_shape(rng, most=20_000):
    while True:
        shape = [
            rng.choice([1, 2, 3, 3, 4, 5, 7, 16, 17, 33, 70, 300]) for _ in range(rng.randint(1, 5))
        ]
        if torch.Size(shape).numel() <= most:
            return shape


def random_dims(rng, rank, least=0):
    chosen = rng.sample(range(rank), rng.randint(least, rank))
    return [d - rank * rng.randint(0, 1) for d in chosen]


def assert_little_extra_memory(inputs, call):
    """Beyond its result, `call` on a and b takes under 1 MiB a thread plus 1% of its input."""
    run_measured(f"""
        import torch, torch_ext
        ops = torch.ops.mylib
        torch.set_num_threads(2)
        a, b = {inputs}
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")
        before, code = status("VmRSS"), status("RssFile")
        result = {call}
        extra = status("VmHWM") - before - (status("RssFile") - code) - result.nbytes
        assert extra < 2 * 2**20 + a.nbytes / 100, extra
    """)


def vendor_for_mkl(folder, is_intel):
    """A library to preload, which gives that answer when MKL asks who made the CPU."""
    source, library = folder / "vendor.c", folder / "vendor.so"
    source.write_text(f"int mkl_serv_intel_cpu_true(void) {{ return {int(is_intel)}; }}")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    return str(library)
