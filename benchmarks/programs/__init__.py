"""Whole programs that know nothing of torch_ext.

Each function in a module's PROGRAMS makes its data and returns the work, and the work returns its
answer. A library has a module to itself, so that no other program's memory counts its import.

The programs here were chosen for the operators that we cover. Those in everyday/ were not.
"""

from collections.abc import Callable

import torch

Work = Callable[[], torch.Tensor]
