"""masked_flip, reverse_sequence, mirror_normalize and the random flips."""

import random
from functools import partial

import numpy as np
import pytest
import torch
from oracles import FLOATS
from support import assert_little_extra_memory, bits, ops, random_bits, random_shape, random_view

import torch_ext


def random_batch(rng):
    dtype = rng.choice([torch.uint8, torch.float16, torch.float32, torch.complex128])
    shape = [rng.choice([1, 2, 9, 40]), *random_shape(rng, rng.choice([500, 500, 30_000]))]
    return random_view(rng, shape, partial(random_bits, dtype=dtype))


def test_masked_flip_matches_numpy(isa, backend):
    rng = random.Random(0)
    for _ in range(100):
        x = random_batch(rng)
        dims = rng.sample(range(1, x.dim()), rng.randrange(x.dim()))
        mask = (torch.rand(2 * len(x)) < 0.5)[::2]
        expected = bits(x)
        expected[mask.numpy()] = np.flip(expected, dims)[mask.numpy()]
        assert np.array_equal(bits(torch_ext.masked_flip(x, mask, dims)), expected)


def test_reverse_sequence_matches_numpy(isa, backend):
    rng = random.Random(0)
    for _ in range(100):
        x = random_batch(rng)
        time, batch = rng.sample(range(x.dim()), 2)
        lengths = torch.randint(0, x.shape[time] + 1, (x.shape[batch],), dtype=torch.int32)
        expected = bits(x)
        for sequence, n in zip(np.moveaxis(expected, (batch, time), (0, 1)), lengths, strict=True):
            sequence[:n] = sequence[:n][::-1].copy()
        assert np.array_equal(bits(torch_ext.reverse_sequence(x, lengths, time, batch)), expected)


def test_mirror_normalize_has_the_bits_of_the_plain_formula(isa, backend):
    rng = random.Random(0)
    formats = [None, torch.contiguous_format, torch.channels_last]
    for _ in range(150):
        shape = [
            rng.choice(sizes) for sizes in ([1, 3], [1, 3, 3, 4, 19], [1, 5, 60], [1, 7, 33, 300])
        ]
        source, dtype = rng.choice([torch.uint8] * 3 + FLOATS), rng.choice([None, None, *FLOATS])
        x = random_view(rng, shape, lambda s, t=source: (torch.rand(s) * 255).to(t))
        x = x.contiguous(memory_format=torch.channels_last) if rng.random() < 0.3 else x
        mask = torch.rand(len(x)) < 0.5 if rng.random() < 0.8 else None
        mean, std = ([rng.uniform(1, 200) for _ in range(rng.choice([1, shape[1]]))] for _ in "ms")
        layout = rng.choice(formats)
        result = torch_ext.mirror_normalize(x, mean, std, mask, dtype=dtype, memory_format=layout)

        working = np.float64 if torch.float64 in (source, dtype) else np.float32
        plain = x.double().numpy().astype(working)
        if mask is not None:
            plain[mask.numpy()] = plain[mask.numpy()][..., ::-1]
        plain = (plain - working(mean).reshape(-1, 1, 1)) / working(std).reshape(-1, 1, 1)
        assert torch.equal(result, torch.tensor(plain).to(dtype or torch.float32))
        assert layout is None or result.is_contiguous(memory_format=layout)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_mirror_normalize_keeps_the_layout_of_a_crop(layout):
    x = torch.zeros(2, 3, 9, 9, dtype=torch.uint8).contiguous(memory_format=layout)[..., 1:, 2:]
    assert ops.mirror_normalize(x, [0.0], [1.0]).is_contiguous(memory_format=layout)


def test_vmap_over_masks_and_lengths():
    x, masks, lengths = torch.rand(3, 4), torch.rand(5, 4) < 0.5, torch.randint(0, 4, (5, 4))
    for call, values in (
        (lambda m: ops.masked_flip(x.T, m, [1]), masks),
        (lambda n: ops.reverse_sequence(x, n, 0, 1), lengths),
    ):
        assert torch.equal(torch.vmap(call)(values), torch.stack([call(v) for v in values]))


ALL = torch.ones(2, dtype=torch.bool)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda x: ops.masked_flip(x, ALL[:1], [1]),
            r"mask has 1 entries, .* \(dimension 0\) has 2",
        ),
        (lambda x: ops.masked_flip(x, ALL, [-4]), "includes the batch"),
        (lambda x: ops.masked_flip(x, ALL.int(), [1]), "mask must have dtype Bool, got Int"),
        (lambda x: ops.masked_flip(x, ALL.to("meta"), [1]), "mask is on meta"),
        (lambda x: ops.reverse_sequence(x, torch.tensor([1, 4])), r"lengths\[1\] is 4"),
        (lambda x: ops.reverse_sequence(x, torch.tensor([-1, 1])), r"lengths\[0\] is -1"),
        (lambda x: ops.reverse_sequence(x, torch.ones(2)), "integer dtype"),
        (lambda x: ops.reverse_sequence(x, ALL.long(), 0, -4), "both dimension 0"),
        (lambda x: ops.mirror_normalize(x[0], [0.0], [1.0]), "N x C x H x W"),
        (lambda x: ops.mirror_normalize(x, [0.0, 0.0], [1.0]), "mean has 2 entries"),
        (lambda x: ops.mirror_normalize(x, [0.0], [1.0, 0.0, 1.0]), r"std\[1\] is 0"),
        (lambda x: ops.mirror_normalize(x, [0.0], [1.0], dtype=torch.uint8), "dtype must be"),
    ],
)
def test_bad_arguments_raise(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(2, 3, 4, 5))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    ("kind", "dim"),
    [(torch_ext.nn.RandomHorizontalFlip, -1), (torch_ext.nn.RandomVerticalFlip, -2)],
)
def test_random_flips_draw_for_each_sample_from_torchs_generator(kind, dim):
    x = torch.rand(50, 3, 4, 5)
    torch.manual_seed(3)
    expected = torch.where(torch.rand(50, 1, 1, 1) < 0.3, x.flip(dim), x)
    for module in (kind(0.3), torch.jit.script(kind(0.3))):
        torch.manual_seed(3)
        assert torch.equal(module(x), expected)
    assert torch.equal(kind(1)(x), x.flip(dim))
    with pytest.raises(ValueError, match="p must be"):
        kind(2)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.uint32, torch.int64], ids=str)
@pytest.mark.parametrize("time_first", [False, True])
def test_many_lengths_of_any_type_and_stride(backend, dtype, time_first):
    x = torch.rand(6, 30_000).T if time_first else torch.rand(30_000, 6)
    lengths, steps = torch.randint(7, (30_000, 2)), torch.arange(6)
    source = torch.where(steps < lengths[:, 1:], lengths[:, 1:] - 1 - steps, steps)
    assert torch.equal(ops.reverse_sequence(x, lengths.to(dtype)[:, 1]), x.gather(1, source))
    lengths[-1] = 7
    with pytest.raises(RuntimeError, match=r"lengths\[29999\] is 7"):
        ops.reverse_sequence(x, lengths.to(dtype)[:, 1])


@pytest.mark.parametrize(
    "call",
    [
        "ops.reverse_sequence(a, b)",
        "ops.reverse_sequence(a.view(2, -1), b, 0, 1)",
        "ops.masked_flip(a, a[:, 0].view(torch.bool), [1])",
        "ops.mirror_normalize(a.view(-1, 1, 1, 2), [0], [1], a[:, 0].view(torch.bool))",
    ],
)
def test_lengths_and_masks_are_not_copied(call):
    inputs = "(torch.ones(n, dtype=torch.uint8) for n in ((8_000_000, 2), 8_000_000))"
    assert_little_extra_memory(inputs, call)
