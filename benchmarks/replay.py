"""A side of allocators.py. Arguments: LIBRARY TRACE THREADS"""

import ctypes
import os
import sys

import torch

BYTES_IN_A_TURN = 1 << 30  # Of each thread. Starting it is nothing beside that.

probe = ctypes.CDLL(sys.argv[1])
if path := os.environ.get("PLUG_IN_MIMALLOC"):  # Not every build of it replaces malloc.
    mimalloc = ctypes.CDLL(path)
    probe.plug_in(mimalloc.mi_malloc_aligned, mimalloc.mi_free)
slots, sizes = torch.load(sys.argv[2])
threads, repeats = int(sys.argv[3]), max(1, BYTES_IN_A_TURN // sum(sizes.tolist()))
pointers = [ctypes.c_void_p(column.data_ptr()) for column in (slots, sizes)]
print(flush=True)
for _ in sys.stdin:
    probe.replay(*pointers, len(sizes), threads, repeats)
    print(flush=True)
