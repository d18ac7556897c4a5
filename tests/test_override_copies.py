"""copy_, roll and pixel_shuffle keep their meaning under the override."""

import copy
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from differential import assert_same_program
from support import bits, random_bits, random_shape, random_view, takes
from torch import nn

import torch_ext
from torch_ext._override import TAKEN, tally

NAMES = ["copy_", "roll", "pixel_shuffle", "pixel_unshuffle"]
DTYPES = [torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128]


@pytest.mark.parametrize("dtype", [*DTYPES, torch.uint16, torch.float8_e5m2], ids=str)
def test_copy_writes_stocks_bits_and_no_others(dtype):
    rng, before = random.Random(str(dtype)), tally()
    for _ in range(100):
        shape = random_shape(rng)
        kept = [n if rng.random() < 0.9 else 1 for n in shape][rng.random() < 0.1 :]
        source = random_view(rng, kept, lambda s: random_bits(s, dtype))
        stock = random_view(rng, shape, lambda s: random_bits(s, dtype), broadcast=False)
        ours = copy.deepcopy(stock)
        stock.copy_(source)
        with torch_ext.override("copy_"):
            assert ours.copy_(source) is ours
        assert np.array_equal(
            *(torch.tensor([], dtype=torch.uint8).set_(x.untyped_storage()) for x in (ours, stock))
        )
    assert (tally() - before)["copy_", TAKEN] > 60


def outcome(write):
    """What becomes of a fresh 80 x 80 tensor, and the error if there is one."""
    x = torch.arange(6400.0).view(80, 80)
    try:
        write(x)
    except RuntimeError as error:
        return x.tolist(), str(error)
    return x.tolist(), x._version


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.copy_(x.T),
        lambda x: x[1:].copy_(x.T[:-1]),
        lambda x: x.copy_(torch.from_numpy(x.numpy()).T),
        lambda x: x[:1].expand(80, 80).copy_(torch.ones(80, 80).T),
        lambda x: x.as_strided((80, 80), (40, 1)).copy_(x.clone().T),
        lambda x: x.copy_(torch.ones(81, 80).T),
        lambda x: x.copy_(torch.ones(80, 80, 1).permute(2, 1, 0)),
        lambda x: x.copy_(torch.ones(80, 80, device="meta").T),
        lambda x: x.requires_grad_().copy_(torch.ones(80, 80).T),
    ],
)
def test_overlaps_and_bad_calls_are_stocks(write):
    torch.set_num_threads(1)
    expected = outcome(write)
    with torch_ext.override("copy_"), takes():
        assert outcome(write) == expected


def test_parts_of_one_tensor_that_do_not_overlap_are_taken():
    def write(x):
        x[:40, :40].copy_(x[:40, 40:].T)

    expected = outcome(write)
    with torch_ext.override("copy_"), takes("copy_"):
        assert outcome(write) == expected


def test_lazy_signs_are_applied():
    z = torch.randn(70, 90, dtype=torch.cfloat)
    target = torch.empty(90, 70, dtype=torch.cfloat)
    with torch_ext.override("copy_"):
        assert np.array_equal(z.mH.contiguous(), z.numpy().conj().T)
        assert np.array_equal(z.conj().imag.T.contiguous(), -z.numpy().imag.T)
        target.conj().copy_(z.T)
    assert np.array_equal(target, z.numpy().conj().T)


def test_only_the_destination_leaves_its_copy_on_write_storage():
    source, original = torch.rand(70, 90), torch.zeros(90, 70)
    lazy_source, target = source._lazy_clone(), original._lazy_clone()
    with torch_ext.override("copy_"), takes("copy_"):
        target.copy_(lazy_source.T)
    assert torch._C._is_cow_tensor(lazy_source)
    assert not original.any()
    assert torch.equal(target, source.T)


def test_a_saved_tensor_that_is_overwritten_is_noticed():
    weight, saved = torch.rand(400, 300, requires_grad=True), torch.rand(400, 300)
    loss = (weight * saved).sum()
    source = torch.rand(300, 400).T
    with torch_ext.override(), takes("copy_"):
        saved.copy_(source)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_storage_that_is_too_small_raises():
    source, target = torch.rand(300, 400).T, torch.zeros(400, 300)
    source.untyped_storage().resize_(8)
    with torch_ext.override(), pytest.raises(RuntimeError, match="storage holds 8"):
        target.copy_(source)
    assert not target.any()


def test_small_and_dense_copies_are_not_even_counted():
    small, large, before = torch.rand(8, 8), torch.rand(200, 200), tally()
    with torch_ext.override():
        small.T.contiguous(), large.clone(), large.T.half(), large.copy_(torch.tensor(2.0))
        large.to("meta").T.contiguous()
    assert not tally() - before


def test_a_true_bool_becomes_1_as_in_stock():
    mask = torch.full((4, 90, 80), 255, dtype=torch.uint8).view(torch.bool)
    for name, call in [
        ("copy_", lambda x: x.permute(1, 2, 0).contiguous()),
        ("pixel_shuffle", lambda x: F.pixel_shuffle(x, 2)),
    ]:
        with torch_ext.override(), takes(name):
            ours = call(mask)
        assert torch.equal(ours.view(torch.uint8), call(mask).view(torch.uint8))


def random_input(rng, shape):
    """Some are channels-last, since stock's result may then be so too."""
    dtype = rng.choice(DTYPES)

    def make(sizes):
        return torch.randint(100, sizes).to(dtype)

    if len(shape) in (4, 5) and rng.random() < 0.5:
        x = make([shape[0], *shape[2:], shape[1]]).movedim(-1, 1)
    else:
        x = random_view(rng, shape, make)
    return x.requires_grad_(dtype == torch.float32)


def test_roll_has_stocks_values_strides_and_errors():
    rng, taken = random.Random(0), 0
    for _ in range(500):
        shape = [
            rng.choice([1, 1, 2, 3, 5, 9]) for _ in range(rng.choice([0, 1, 2, 3, 4, 4, 4, 5]))
        ]
        wrong = rng.random() < 0.1
        reach = max(len(shape), 1) + wrong
        dims = [rng.randrange(-reach, reach) for _ in range(rng.randint(0, 4))]
        shifts = [
            rng.randint(-11, 11) for _ in range(max(len(dims), 1) + wrong * rng.randint(-1, 1))
        ]
        arguments = random_input(rng, shape), shifts, dims
        taken += assert_same_program(torch.roll, arguments, {}, "roll")[1]["roll", TAKEN] > 0
    assert taken > 350


def test_a_large_roll_on_several_threads(backend):
    x, shifts = torch.rand(7, 61, 50, 33), (3, -20, 1, 32)
    with torch_ext.override(), takes("roll"):
        rolled = x.roll(shifts, (0, 1, 2, 3))
    assert np.array_equal(rolled, np.roll(x.numpy(), shifts, (0, 1, 2, 3)))


@pytest.mark.parametrize("name", ["pixel_shuffle", "pixel_unshuffle"])
def test_pixel_shuffles_have_stocks_values_strides_and_errors(name):
    rng, taken = random.Random(name), 0
    for _ in range(300):
        factor = rng.choice([1, 2, 2, 3, 4])
        c, h, w = (rng.choice([1, 2, 3, 17]) for _ in range(3))
        image = [c * factor**2, h, w] if name == "pixel_shuffle" else [c, h * factor, w * factor]
        shape = [rng.choice([1, 2]) for _ in range(rng.choice([0, 1, 1, 1, 2]))] + image
        if rng.random() < 0.1:
            shape, factor = rng.choice([(shape, 0), (shape, -2), (shape, 5), (shape[-2:], factor)])
        arguments = random_input(rng, shape), factor
        taken += assert_same_program(getattr(F, name), arguments, {}, name)[1][name, TAKEN] > 0
    assert taken > 200


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()),
            *(nn.Conv2d(outputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs)),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x):
        return F.relu(self.body(x) + self.shortcut(x))


def resnet():
    """With a stem of unshuffled pixels, and a head that scales up again."""
    blocks = [Residual(12, 32, 1), Residual(32, 32, 1), Residual(32, 64, 2), Residual(64, 64, 1)]
    model = nn.Sequential(nn.PixelUnshuffle(2), *blocks, nn.PixelShuffle(4), nn.Flatten())
    images = torch.rand(4, 3, 64, 64).contiguous(memory_format=torch.channels_last)
    return model.to(memory_format=torch.channels_last)(images), model


def transformer():
    """On tokens that are shifted, as a Swin's windows are."""
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    model = nn.TransformerEncoder(layer, 2)
    return model(torch.rand(4, 50, 64, requires_grad=True).roll(3, 1)), model


@pytest.mark.parametrize(
    ("network", "names"),
    [(resnet, ["copy_", "pixel_shuffle", "pixel_unshuffle"]), (transformer, ["copy_", "roll"])],
)
def test_a_training_step_has_the_same_bits(network, names):
    def step():
        torch.manual_seed(0)
        output, model = network()
        output.square().mean().backward()
        return [output.detach(), *(p.grad for p in model.parameters()), *model.buffers()]

    expected = step()
    with torch_ext.override(NAMES), takes(*names):
        results = step()
    for ours, stock in zip(results, expected, strict=True):
        assert ours.stride() == stock.stride()
        assert np.array_equal(bits(ours), bits(stock))
