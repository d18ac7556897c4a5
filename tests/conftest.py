import pytest
import torch

import torch_ext


@pytest.fixture(autouse=True)
def seeded_and_restored():
    before = torch.get_num_threads(), torch_ext.get_backend(), torch_ext.get_isa()
    torch.manual_seed(0)
    yield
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
