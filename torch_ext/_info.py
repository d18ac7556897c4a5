"""What this build is, and what it runs on."""

from importlib import metadata

import torch

from . import _settings
from ._releases import cpu_name


def describe() -> dict[str, str]:
    return {
        "torch_ext": metadata.version("torch_ext"),
        "torch": str(torch.__version__),
        "cpu": cpu_name(),
        "threads": str(torch.get_num_threads()),
        "backend": _settings.get_backend(),
        "isa": _settings.get_isa(),
    }
