"""All that differs between the releases of torch. In C++, that is csrc/mylib/ops/releases.h."""

import platform
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import torch


def cpu_name() -> str:
    capabilities: Mapping[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return str(capabilities.get("cpu_name") or platform.machine())


def also_decomposing(mode: Any, more: Mapping[Any, Any]) -> AbstractContextManager[object]:
    """Adds to the decompositions of a tracer's mode. Older releases keep them in a global."""
    if hasattr(mode, "enable_decompositions"):
        return mode.enable_decompositions({**mode.decomposition_table, **more})
    tracing: Any = torch.fx.experimental.proxy_tensor
    return tracing.decompose({**tracing.CURRENT_DECOMPOSITION_TABLE, **more})


def overloads_of(packet: Any) -> list[Any]:
    """Older releases lack `op_overloads`."""
    return [getattr(packet, name) for name in packet.overloads()]
