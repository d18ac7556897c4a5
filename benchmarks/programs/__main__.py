"""Prints a program's answer, then runs it again for each line of input. Arguments: MODULE NAME"""

import importlib
import sys

import torch

torch.manual_seed(0)
work = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])()
print(*work().flatten().tolist(), flush=True)
for _ in sys.stdin:
    work()
    print(flush=True)
