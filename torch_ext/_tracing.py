"""What our operators do while torch.compile or an exporter traces them.

Each is a rule for one of torch's dispatch modes, which runs for our operators alone, and never in
eager code.
"""

import math
import sys
import threading
from functools import cache
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from ._export import decompositions, onnx_decompositions
from ._library import BUILD_STAMP, ops
from ._operators import OVERLOADS
from ._releases import also_decomposing, would_package_wrongly

_CACHE_TAG = f"[torch_ext {BUILD_STAMP}]"
_ONE_THREAD = threading.Lock()  # A second registration would raise.
_decompositions = cache(decompositions)


def _finite(name: str, value: object) -> object:
    """AOTInductor cannot read back an infinite argument. Our operators take this one for it."""
    if name in ("ord", "p") and isinstance(value, float) and math.isinf(value):
        return math.copysign(sys.float_info.max, value)
    return value


def _record_in_graph(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    if mode.pre_dispatch:  # The graph that torch.export saves has the call as it was written.
        return mode.__torch_dispatch__(op, types, args, kwargs)
    if torch.onnx.is_in_onnx_export():
        # The exporter would also find these in torch's global table, but so would Inductor, which
        # then refuses to call our kernels if the variable CI is set.
        with also_decomposing(mode, onnx_decompositions()):
            return mode.__torch_dispatch__(op, types, args, kwargs)
    if op is ops.contiguous.default:  # AOTInductor would fill in this default as an int.
        kwargs = {"memory_format": torch.contiguous_format} | kwargs
    if would_package_wrongly((*args, *kwargs.values())):
        with also_decomposing(mode, _decompositions()):
            return mode.__torch_dispatch__(op, types, args, kwargs)
    args = tuple(map(_finite, (argument.name for argument in op._schema.arguments), args))
    kwargs = {name: _finite(name, value) for name, value in kwargs.items()}
    return mode.__torch_dispatch__(op, types, args, kwargs)


@cache
def _watch_graphs() -> None:
    # Not at the top, since it takes half a second. A tracer has imported it by now.
    from torch.fx.experimental.proxy_tensor import ProxyTorchDispatchMode

    for op in OVERLOADS:
        torch.library.register_torch_dispatch(op, ProxyTorchDispatchMode, _record_in_graph)


def _run_on_fake_tensors(mode: Any, op: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """Compilers and exporters do so before they look in a cache or build their final graph."""
    with _ONE_THREAD:
        _watch_graphs()
    # A cached graph holds our strides and derivatives, but its key has only our names.
    if _CACHE_TAG not in torch.compiler.config.cache_key_tag:
        torch.compiler.config.cache_key_tag += _CACHE_TAG
    return mode.__torch_dispatch__(op, types, args, kwargs)


for _op in OVERLOADS:
    torch.library.register_torch_dispatch(_op, FakeTensorMode, _run_on_fake_tensors)
