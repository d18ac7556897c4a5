"""All that differs between the releases of torch. In C++, that is csrc/mylib/ops/releases.h."""

import math
import platform
import sys
from collections.abc import Iterable, Mapping, Sequence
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


def redistributed(x: Any, placements: Sequence[Any]) -> Any:
    """Under `no_grad`, older releases cannot move a DTensor that requires a gradient."""
    return (x.detach() if x.requires_grad else x).redistribute(placements=placements)


def is_finite_for_onnx(x: torch.Tensor) -> torch.Tensor:
    """Older exporters fail on `isfinite` of a half type."""
    return x.abs() < math.inf


def would_package_wrongly(arguments: Iterable[object]) -> bool:
    """An older AOTInductor hands a custom operator another dtype or memory format than it got."""
    inductor = sys.modules.get("torch._inductor.virtualized")
    return (
        torch.__version__ < "2.13"
        and inductor is not None
        and inductor.V.aot_compilation is True
        and any(isinstance(x, torch.dtype | torch.memory_format) for x in arguments)
    )
