"""Rivals that each need a process of their own."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes.util import find_library
from pathlib import Path

import torch

from torch_ext._bench.timing import Contender

JEMALLOC = os.environ.get("JEMALLOC") or find_library("jemalloc") or ""
MIMALLOC = os.environ.get("MIMALLOC") or find_library("mimalloc") or ""
# What torch.backends.xeon.run_cpu sets, and that no page ever goes back: jemalloc at its fastest.
TUNING = "oversize_threshold:1,background_thread:true,metadata_thp:auto,dirty_decay_ms:-1"
# Glibc then keeps its pages: the most that a user gets with nothing installed.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 36)}
# Arguments of python, and variables.
SIDES: dict[str, tuple[list[str], dict[str, str]]] = {
    "stock": ([], {}),
    "kernels": (["-m", "torch_ext", "run", "--only", "kernels"], {}),
    "pool": (["-m", "torch_ext", "run", "--only", "memory"], {}),
    "ours": (["-m", "torch_ext", "run"], {}),
    "malloc": ([], KEEP_PAGES),
    "THP": ([], {"THP_MEM_ALLOC_ENABLE": "1"}),
    "jemalloc": ([], {"LD_PRELOAD": JEMALLOC}),
    "jemalloc+": ([], {"LD_PRELOAD": JEMALLOC, "MALLOC_CONF": TUNING}),
    # For replay.py alone.
    "mimalloc": ([], {"PLUG_IN_MIMALLOC": MIMALLOC}),
    "mimalloc+": ([], {"PLUG_IN_MIMALLOC": MIMALLOC, "MIMALLOC_PURGE_DELAY": "-1"}),
}


@contextmanager
def after_a_pause() -> Iterator[None]:
    time.sleep(0.02)  # The threads of the last side spin for a while.
    yield


class Side:
    """A module that prints a line of numbers, and then works once for each line that it reads."""

    def __init__(self, stack: ExitStack, name: str, module_and_arguments: list[str]) -> None:
        launcher, variables = SIDES[name]
        self._process = stack.enter_context(
            subprocess.Popen(
                [sys.executable, *launcher, "-m", *module_and_arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                cwd=Path(__file__).parent,
                env=os.environ | {"TORCH_EXT_ENABLE": "0"} | variables,
            )
        )

    def reply(self) -> torch.Tensor:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise RuntimeError(f"{self._process.args!r} has ended")
        return torch.tensor([float(word) for word in line.split()])

    def run(self) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"\n")
        self.reply()

    def contender(self) -> Contender:
        return Contender(self.run, after_a_pause)

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
