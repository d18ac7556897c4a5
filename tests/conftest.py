import os

import pytest
import torch

import torch_ext
from torch_ext._library import call_private

# A graph from the disk would skip the tracing that is under test.
os.environ.update(TORCHINDUCTOR_AUTOGRAD_CACHE="0", TORCHINDUCTOR_FX_GRAPH_CACHE="0")
# With this, which most CI systems set, Inductor refuses operators that have a global decomposition.
os.environ.update(CI="1")
# The loops that Inductor writes around our operators compile much sooner without vectors.
os.environ.update(TORCHINDUCTOR_VEC_ISA_OK="0")
# So that small inputs are shared out among more threads than this machine may have cores.
call_private("assume_cores", 64)


@pytest.fixture(autouse=True)
def seeded_and_restored():
    before = torch.get_num_threads(), torch_ext.get_backend(), torch_ext.get_isa()
    torch.manual_seed(0)
    yield
    torch_ext.disable()
    torch.set_num_threads(before[0])
    torch_ext.set_backend(before[1])
    torch_ext.set_isa(before[2])


@pytest.fixture(params=torch_ext.available_isas())
def isa(request):
    torch_ext.set_isa(request.param)
    return request.param


@pytest.fixture(params=torch_ext.available_backends())
def backend(request):
    torch_ext.set_backend(request.param)
    torch.set_num_threads(3)
    return request.param
