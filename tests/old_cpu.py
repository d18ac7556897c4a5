"""Runs every operator, forward and backward, on an emulated CPU without AVX."""

import torch
from samples import with_gradients
from table import SAMPLES

import torch_ext

assert torch_ext.available_isas() == ["baseline"]
torch.manual_seed(0)
for sample in SAMPLES:
    for dtype, near in ((torch.float32, 1e-3), (torch.bfloat16, 0.1), (torch.float16, 0.1)):
        inputs = sample.inputs(dtype, grow=70, requires_grad=True)
        ours = with_gradients(sample.ours, inputs)
        exact = with_gradients(sample.stock, [x.double() for x in inputs])
        if sample.name in ("knn", "cdist") and dtype != torch.float32:
            # Half types have ties, which decide the rows chosen and the slopes of a maximum.
            ours, exact = ours[0][0], exact[0][0]
        torch.testing.assert_close(ours, exact, rtol=near, atol=near, check_dtype=False)
print(f"{len(SAMPLES)} calls ran on the baseline kernels")
