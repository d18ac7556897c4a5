import random
from functools import partial

import numpy as np
import pytest
import torch
from support import (
    assert_little_extra_memory,
    bits,
    ops,
    random_bits,
    random_dims,
    random_shape,
    random_view,
)

import torch_ext


def test_random_layouts_match_numpy_and_spare_their_neighbours(isa, backend):
    rng = random.Random(0)
    for _ in range(250):
        dtype = rng.choice(
            [torch.uint8, torch.uint16, torch.float32, torch.int64, torch.complex128]
        )
        shape = random_shape(rng, 200_000)
        x = random_view(rng, shape, partial(random_bits, dtype=dtype), broadcast=False)
        dims = random_dims(rng, x.dim())
        whole = torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage())
        expected = whole.clone()
        sizes, strides = (*shape, x.itemsize), (*(s * x.itemsize for s in x.stride()), 1)
        part = expected.as_strided(sizes, strides, x.storage_offset() * x.itemsize)
        part.numpy()[...] = np.flip(bits(x), [d % x.dim() for d in dims])
        assert torch_ext.flip_(x, dims) is x
        assert torch.equal(whole, expected), (shape, x.stride(), dtype, dims)


@pytest.mark.parametrize("op", [torch_ext.hflip_, torch_ext.vflip_, torch_ext.normalize_])
def test_elements_that_share_memory_are_refused_untouched(op):
    row = torch.arange(6.0)
    for x in (row.expand(3, 6), row.unfold(0, 3, 1), row.as_strided((2, 3), (2, 1))):
        with pytest.raises(RuntimeError, match="elements of self overlap"):
            op(x)
    assert (row.tolist(), row._version) == (list(range(6)), 0)


@pytest.mark.parametrize("op", [torch_ext.hflip_, torch_ext.normalize_])
def test_autograd_treats_them_as_torchs_in_place_operators(op):
    leaf = torch.rand(4, 3, dtype=torch.float64, requires_grad=True)
    with pytest.raises(RuntimeError, match="leaf Variable"):
        op(leaf)
    saved = leaf.exp()
    assert op(saved)._version == 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()

    def on_a_view(x):
        y = x * 1
        op(y[1:3])
        return y

    assert torch.autograd.gradcheck(on_a_view, (leaf,), check_forward_ad=True)
    with torch.inference_mode():
        frozen = torch.ones(2, 2)
    with pytest.raises(RuntimeError, match="inference tensor"):
        op(frozen)


def test_lazy_conjugation_stays():
    assert ops.hflip_(torch.tensor([1 + 2j, 3j]).conj()).tolist() == [-3j, 1 - 2j]


@pytest.mark.parametrize("call", ["ops.flip_(a, [0, 1])[0]", "ops.normalize_(a)[0]"])
def test_no_full_size_scratch(call):
    assert_little_extra_memory("torch.ones(5000, 5000), None", call)
