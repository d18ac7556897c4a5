"""contiguous and rot90, against NumPy and stock."""

import itertools
import random

import numpy as np
import pytest
import torch
from oracles import FLOATS
from support import assert_little_extra_memory, bits, random_bits, random_shape, random_view

import torch_ext as te

ONE_OF_EACH_SIZE = [torch.uint8, torch.bfloat16, torch.float32, torch.int64, torch.complex128]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.uint16, torch.int32, torch.uint32]
INTEGERS += [torch.int64, torch.uint64, torch.bool]


@pytest.mark.parametrize("dtype", [*ONE_OF_EACH_SIZE, torch.float8_e4m3fn], ids=str)
def test_any_view_keeps_its_bits(dtype, isa):
    rng = random.Random(str(dtype))
    for _ in range(60):
        x = random_view(rng, random_shape(rng), lambda shape: random_bits(shape, dtype))
        dense = te.contiguous(x)
        assert dense.is_contiguous()
        assert np.array_equal(bits(dense), bits(x))
        if x.dim() >= 2:
            k, dims = rng.randint(-5, 5), rng.sample(range(x.dim()), 2)
            assert np.array_equal(bits(te.rot90(x, k, dims)), np.rot90(bits(x), k, dims))


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("size", [(531, 777), (512, 1024)])
def test_large_images_on_several_threads(size, channels, backend):
    image = torch.randint(256, (*size, channels), dtype=torch.uint8)
    for k in range(4):
        assert np.array_equal(te.rot90(image, k, (0, 1)), np.rot90(image.numpy(), k))
    planes = te.contiguous(image.permute(2, 0, 1), dtype=torch.float32)
    assert np.array_equal(planes, image.numpy().transpose(2, 0, 1))
    assert np.array_equal(te.contiguous(planes.permute(2, 1, 0)), image.numpy().swapaxes(0, 1))


def same_numbers(a, b):
    """Bit for bit, but any NaN is as good as another."""
    if a.is_floating_point():
        a, b = (x.masked_fill(x.isnan(), 1) for x in (a, b))
    return a.dtype == b.dtype and np.array_equal(bits(a), bits(b))


@pytest.mark.parametrize("source", [*FLOATS, *INTEGERS], ids=str)
def test_conversion_has_stocks_bits(source, isa):
    x = random_bits((256, 256), source)
    if source.itemsize == 2:
        x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(source).view(256, 256)
    elif source.is_floating_point:  # Ties of the half types, and their neighbours.
        ties = (torch.arange(2**12, 2**13) / 2**12).to(source).view(16, 256)
        x[:48] = torch.cat([ties, ties.nextafter(ties * 2), ties.nextafter(ties * 0) * 2**-16])
    for dtype in FLOATS if source.is_floating_point else [*FLOATS, *INTEGERS]:
        for view in (x, x.T, x.view(-1, 4).T, x.view(2, -1).T):
            ours = te.contiguous(view, dtype=dtype)
            assert ours.is_contiguous()
            assert same_numbers(ours, view.to(dtype)), dtype


@pytest.mark.parametrize("dtype", [torch.uint8, torch.cfloat, torch.float8_e5m2], ids=str)
def test_conversions_without_a_kernel_are_stocks(dtype):
    x = torch.rand(30, 40).mul(200).T
    ours = te.contiguous(x, dtype=dtype)
    assert ours.is_contiguous()
    assert np.array_equal(bits(ours), bits(x.to(dtype)))


def test_a_true_bool_becomes_1_whatever_its_byte():
    mask = torch.randint(2, (40, 50, 3), dtype=torch.uint8).mul(255).view(torch.bool)
    ones = te.contiguous(mask.permute(2, 0, 1)).view(torch.uint8)
    assert np.array_equal(ones, mask.view(torch.uint8).numpy().transpose(2, 0, 1) // 255)


def test_contiguous_is_always_new_and_has_the_format_asked_for():
    x = torch.rand(2, 3, 4, 5)
    assert te.contiguous(x).data_ptr() != x.data_ptr()
    for y, layout in [
        (x, torch.channels_last),
        (x[None], torch.channels_last_3d),
        (x.permute(3, 1, 0, 2), torch.preserve_format),
    ]:
        ours = te.contiguous(y, memory_format=layout)
        torch.testing.assert_close(ours, y.clone(memory_format=layout), check_stride=True)


def test_the_gradient_of_a_conversion_has_the_inputs_dtype():
    x = torch.rand(3, 4, requires_grad=True)
    weights = torch.rand(4, 3, dtype=torch.float64)
    (gradient,) = torch.autograd.grad(te.contiguous(x.T, dtype=torch.float64), x, weights)
    assert torch.equal(gradient, weights.T.float())


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_rot90_is_dense_in_the_inputs_order(order):
    x = torch.empty_permuted((4, 10, 6), order).normal_()[:, ::2]
    for k, dims in itertools.product(range(4), itertools.permutations(range(3), 2)):
        for y in (x, x.to("meta")):
            assert te.rot90(y, k, dims).permute(order).is_contiguous()


def test_more_dimensions_than_a_flip_takes():
    x = torch.rand(3, 5, *[1] * 70).transpose(0, -1)
    assert te.contiguous(x).view(5, 3).tolist() == x.squeeze().tolist()


def test_rot90_leaves_an_expanded_batch_in_front():
    images = torch.rand(5, 6, 3).permute(2, 0, 1).expand(4, -1, -1, -1)
    assert te.rot90(images).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_lazy_signs_and_quantized_tensors():
    z = torch.randn(5, 7, dtype=torch.cfloat)
    quantized = torch.quantize_per_tensor(torch.rand(5, 7), 0.01, 3, torch.quint8)
    for x in (z.conj(), z.conj().imag, quantized):
        assert torch.equal(te.contiguous(x.T), x.T)
        assert torch.equal(te.rot90(x), x.rot90())


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: te.rot90(x, 1, (0, 1, 2)), RuntimeError, r"2 dimensions, got \[0, 1, 2\]"),
        (lambda x: te.rot90(x, 1, (1, -2)), RuntimeError, "dimension 1 appears multiple times"),
        (lambda x: te.rot90(x, 1, (0, 3)), IndexError, "dims 3 is out of range"),
        (lambda x: te.rot90(x[0, 0]), RuntimeError, r"at least 2 dimensions, got shape \[4\]"),
        (lambda x: te.rot90(x, 1, (True, 0)), TypeError, "bool"),
        (lambda x: te.rot90(x.to_sparse()), NotImplementedError, "to_dense"),
        (lambda x: te.contiguous(x.to_sparse()), NotImplementedError, "to_dense"),
        (lambda x: te.contiguous(x, dtype=torch.qint8), RuntimeError, "cannot convert Float"),
        (
            lambda x: te.contiguous(x, memory_format=torch.channels_last),
            RuntimeError,
            r"needs 4 dimensions, got shape \[2, 3, 4\]",
        ),
    ],
)
def test_a_bad_call_says_what_is_wrong(call, error, words):
    with pytest.raises(error, match=words):
        call(torch.rand(2, 3, 4))


def test_a_conversion_makes_no_temporary():
    inputs = "torch.ones(2000, 3000, 3, dtype=torch.uint8).permute(2, 1, 0), None"
    assert_little_extra_memory(inputs, "ops.contiguous(a, dtype=torch.bfloat16)")
