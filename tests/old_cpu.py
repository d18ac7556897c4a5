"""Runs every operator, forward and backward, on an emulated CPU without AVX."""

import torch
import torch.nn.functional as F
from samples import with_gradients
from table import SAMPLES

import torch_ext
from torch_ext._override import TAKEN, tally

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


def draws():
    torch.manual_seed(0)
    x = torch.rand(40, 99)
    return (
        *(x, torch.randn_like(x), torch.randn_like(x.double()), torch.randn_like(x.T)),
        *(x.bernoulli(), x.multinomial(9), x.multinomial(200, True)),
        *(torch.randint(99, [999]), torch.randperm(999)),
    )


stock = draws()
with torch_ext.override("uniform,normal,bernoulli,multinomial,random,randperm"):
    torch.testing.assert_close(draws(), stock, rtol=0, atol=0)


def windows():
    x = torch.linspace(0, 255, 6000).view(1, 3, 40, 50)
    return (
        *(
            F.max_pool2d(x, 3, 2),
            F.avg_pool2d(x, 3, 1),
            F.conv2d(x, x[0, :, None, :3, :3] / 999, groups=3),
        ),
        *(F.interpolate(y, 33, mode="bicubic", antialias=True) for y in (x, x.byte())),
        F.grid_sample(x, x[..., :2] / 255, align_corners=False),
    )


stock = windows()
with torch_ext.override("max_pool,avg_pool,convolution,interpolate,grid_sample"):
    torch.testing.assert_close(windows(), stock)


def functions():
    x = torch.linspace(-9, 9, 900).view(-1, 3)
    return (
        *(x.tanh(), x.abs() ** 2.5, F.gelu(x), x % 0.7, x.long() // 3, x.cross(x.flip(0), 1)),
        *(x.softmax(0), x.log_softmax(1), F.batch_norm(x, None, None, training=True)),
    )


stock = functions()
with torch_ext.override(
    "tanh,pow,gelu,remainder,floor_divide,cross,softmax,log_softmax,batch_norm"
):
    torch.testing.assert_close(functions(), stock)
assert {outcome for _, outcome in tally()} == {TAKEN}
print(f"{len(SAMPLES)} calls ran on the baseline kernels")
