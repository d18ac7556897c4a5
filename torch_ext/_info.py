"""What this build is, and what it runs on."""

import platform
from importlib import metadata

import torch

from . import _settings


def describe() -> dict[str, str]:
    return {
        "torch_ext": metadata.version("torch_ext"),
        "torch": str(torch.__version__),
        "cpu": str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine()),
        "threads": str(torch.get_num_threads()),
        "backend": _settings.get_backend(),
        "isa": _settings.get_isa(),
    }
