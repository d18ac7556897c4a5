import random
from functools import partial

import numpy as np
import pytest
import torch
from support import bits, ops, random_bits, random_dims, random_shape, random_view

import torch_ext

ONE_OF_EACH_SIZE = [torch.uint8, torch.float16, torch.float32, torch.float64, torch.complex128]
RARE = [
    torch.bool,
    torch.uint16,
    torch.uint64,
    torch.float8_e4m3fn,
    torch.complex32,
    torch.bfloat16,
]


def assert_flipped(result, x, dims):
    assert result.dtype == x.dtype
    expected = np.flip(bits(x), [d % x.dim() for d in dims])
    assert np.array_equal(bits(result), expected), (x.shape, x.stride(), x.dtype, dims)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_random_layouts_match_numpy(isa, backend):
    rng = random.Random(0)
    for _ in range(300):
        dtype = rng.choice(ONE_OF_EACH_SIZE + RARE)
        shape = random_shape(rng, 100_000)
        x = random_view(rng, shape, partial(random_bits, dtype=dtype))
        dims = random_dims(rng, x.dim())
        result = ops.flip(x, dims)
        assert_flipped(result, x, dims)
        if dtype in ONE_OF_EACH_SIZE:
            assert result.stride() == x.flip(dims).stride()
        out = random_view(rng, shape, partial(random_bits, dtype=dtype), broadcast=False)
        assert torch_ext.flip(x, dims, out=out) is out
        assert_flipped(out, x, dims)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
def test_every_row_length(isa, backend, dtype):
    for length in range(1, 600 // dtype.itemsize):
        x = random_bits((2, length), dtype)
        assert_flipped(torch_ext.hflip(x), x, [-1])
        assert_flipped(torch_ext.vflip(x), x, [-2])
        pixels = random_bits((2, length, 3), dtype)
        for dims in ([1], [2], [1, 2]):
            assert_flipped(ops.flip(pixels, dims), pixels, dims)


def test_more_than_two_to_the_31_elements():
    period = torch.arange(251, dtype=torch.uint8)
    x = period.repeat(2**31 // 251 + 1000)
    for part in ops.hflip(x).view(-1, 251).split(2**20):
        assert torch.equal(part, period.flip(0).expand_as(part))


def test_empty_and_scalar_tensors():
    assert ops.flip(torch.empty(4, 0, 3), [0, 1]).shape == (4, 0, 3)
    assert ops.hflip(torch.tensor(7.0)).item() == 7


def test_lazy_conjugation_and_negation_are_honoured():
    z = torch.tensor([1 + 2j, 3 + 4j])
    assert ops.hflip(z.conj()).tolist() == [3 - 4j, 1 - 2j]
    assert ops.hflip(z.conj().imag).tolist() == [-4, -2]
    out = torch.empty_like(z).conj()
    assert ops.flip(z, [0], out=out).tolist() == [3 + 4j, 1 + 2j]


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_quantized_tensors_flip_unless_packed():
    x = torch.rand(5, 7)
    whole = torch.quantize_per_tensor(x, 0.1, 3, torch.quint8)
    assert torch.equal(ops.hflip(whole).dequantize(), whole.dequantize().flip(-1))
    with pytest.raises(RuntimeError, match="QUInt4x2"):
        ops.hflip(torch.quantize_per_tensor(x, 0.1, 0, torch.quint4x2))
    with pytest.raises(RuntimeError, match="per channel"):
        ops.hflip(torch.quantize_per_channel(x, torch.ones(5), torch.zeros(5), 0, torch.qint8))


def without_storage():
    x = torch.ones(100)
    x.untyped_storage().resize_(0)
    return x


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.flip(x, [0, -2]), RuntimeError, r"mylib::flip: dimension 0 .* \[0, -2\]"),
        (lambda x: ops.flip(x, [2]), IndexError, "mylib::flip: dims 2 is out of range"),
        (lambda x: ops.vflip(x[0]), IndexError, "mylib::vflip: dimension -2"),
        (lambda x: ops.hflip(x.to_sparse()), NotImplementedError, "mylib::hflip: .*Sparse"),
        (lambda x: ops.hflip(x.view(torch.float4_e2m1fn_x2)), RuntimeError, "packs"),
        (lambda x: ops.hflip(without_storage()), RuntimeError, "storage holds 0"),
        (lambda x: torch_ext.flip(x, True), TypeError, "bool"),
        (lambda x: ops.flip(x.int(), [0], out=x), RuntimeError, "out has dtype"),
        (lambda x: ops.flip(x, [0], out=x), RuntimeError, "out overlaps self"),
        (lambda x: ops.flip(x[:, :3], [0], out=x[:, 1:]), RuntimeError, "out overlaps self"),
        (lambda x: ops.flip(x[1:], [0], out=x[:0]), RuntimeError, "out overlaps self"),
        (lambda x: ops.flip(x + 1, [0], out=x[0].expand(3, 4)), RuntimeError, "elements of out"),
    ],
)
def test_bad_arguments_raise_and_change_nothing(call, error, message):
    x = torch.arange(12.0).view(3, 4)
    with pytest.raises(error, match=message):
        call(x)
    assert x.flatten().tolist() == list(range(12))


def test_out_may_interleave_with_the_input():
    x = torch.arange(8).view(2, 4)
    ops.flip(x[:, :2], [1], out=x[:, 2:])
    assert x.tolist() == [[0, 1, 1, 0], [4, 5, 5, 4]]


def test_out_is_resized_as_in_torch():
    x = torch.arange(3)
    assert ops.flip(x, [0], out=x.new_empty(0)).tolist() == [2, 1, 0]
    with pytest.warns(UserWarning, match="resized"):
        assert ops.flip(x, [0], out=x.new_empty(5)).tolist() == [2, 1, 0]
