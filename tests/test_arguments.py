"""The spellings that users of torch and NumPy try, and what a wrong type gets."""

import inspect
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from samples import as_tuple, layouts, with_gradients
from support import operators_run, ops, random_dims, random_shape, random_view, takes
from table import each_sample
from torch.testing import assert_close

import torch_ext as te
from torch_ext._operators import TABLE


def parameters(name):
    return inspect.signature(getattr(te, name)).parameters


@pytest.mark.parametrize("name", [name for name in TABLE if "dim" in parameters(name)])
def test_numpys_names(name):
    x = torch.randn(3, 4, 5)
    second = {"other": x + 1, "k": 2, "q": 0.3}
    rest = {key: value for key, value in second.items() if key in parameters(name)}
    keeps = "keepdim" in parameters(name)
    function = getattr(te, name)
    assert_close(
        function(x.clone(), axis=0, **rest, **{"keepdims": True} if keeps else {}),
        function(x.clone(), dim=0, **rest, **{"keepdim": True} if keeps else {}),
    )
    with pytest.raises(TypeError, match=f"mylib::{name}: got both dim and axis"):
        function(x, dim=0, axis=0, **rest)


@pytest.mark.parametrize("name", ["var", "std", "var_mean", "std_mean"])
@pytest.mark.parametrize(
    "call",
    [
        "f(x, False)",
        "f(x, True)",
        "f(x, unbiased=False)",
        "f(x, 1, False)",
        "f(x, (0, 2), False, True)",
        "f(x, axis=1, unbiased=True, keepdims=True)",
    ],
)
def test_unbiased_as_in_torch(name, call):
    x = torch.randn(3, 4, 5)
    assert_close(*(eval(call, {"f": getattr(module, name), "x": x}) for module in (te, torch)))


@pytest.mark.parametrize("p", [1, 2, 2.5, torch.inf])
def test_normalize_over_several_dims(p, isa):
    rng = random.Random(0)
    for _ in range(60):
        x = random_view(rng, random_shape(rng, 50_000), torch.randn)
        dims = tuple(random_dims(rng, x.dim(), 1)) if rng.random() < 0.9 else None
        x.requires_grad_()
        expected = with_gradients(lambda x, d=dims: F.normalize(x.double(), p, d).float(), [x])
        got = with_gradients(lambda x, d=dims: te.normalize(x, p, d), [x])
        assert_close(got, expected, rtol=1e-4, atol=1e-5)
        assert_close(te.normalize_(x.detach().clone(), p, dims), expected[0][0])


STATISTICS = [
    2,
    np.float32(2),
    [2, 2, 2],
    np.full(3, 2.0),
    torch.tensor(2),
    torch.full((3,), 2.0, dtype=torch.bfloat16),
    torch.full((3, 1, 1), 2.0),
    torch.full((1, 3, 1, 1), 2.0, dtype=torch.float64),
]


@pytest.mark.parametrize("mean", STATISTICS)
def test_statistics_in_any_form_reach_the_kernel(mean):
    x = torch.randint(256, (2, 3, 4, 5), dtype=torch.uint8)
    for std in STATISTICS:
        with operators_run() as names:
            result = te.mirror_normalize(x, mean, std, [True, False])
        assert torch.equal(result, (torch.stack([x[0].flip(-1), x[1]]).float() - 2) / 2)
        assert "aten::sub" not in names


def test_statistics_that_are_buffers_compile_and_stay_live():
    mean, x = torch.rand(3), torch.rand(2, 3, 4, 5)
    compiled = torch.compile(te.mirror_normalize, fullgraph=True, backend="aot_eager")
    for each in layouts(x):
        mean += 1
        assert_close(compiled(each, mean, 0.5), (x - mean.view(3, 1, 1)) / 0.5)


@pytest.mark.parametrize(
    ("std", "message"),
    [
        (torch.ones(2), "std has 2 entries, but self has 3 channels"),
        (torch.ones(1, 1, 3), r"std must have shape C, .* got \[1, 1, 3\]"),
        (torch.tensor([1, 0, 1]), r"std\[1\] is 0"),
        (torch.ones(3, dtype=torch.complex64), "std has dtype ComplexFloat"),
        (torch.ones(3).to_sparse(), "std has layout Sparse"),
    ],
)
def test_bad_statistics(std, message):
    with pytest.raises(RuntimeError, match=message):
        te.mirror_normalize(torch.ones(2, 3, 4, 3), 0, std)


@pytest.mark.parametrize("form", [list, tuple, np.array])
def test_masks_and_lengths_need_not_be_tensors(form):
    x = torch.arange(6).view(2, 3)
    assert te.masked_flip(x, form([False, True]), 1).tolist() == [[0, 1, 2], [5, 4, 3]]
    assert te.reverse_sequence(x, form([2, 3])).tolist() == [[1, 0, 2], [5, 4, 3]]
    assert te.masked_flip(x[:0], form([]), 1).shape == (0, 3)
    assert te.reverse_sequence(x[:0], form([])).shape == (0, 3)


@pytest.mark.parametrize("form", [np.float32, np.int64, torch.tensor])
def test_numbers_need_not_be_pythons(form):
    x, y = torch.rand(2, 3, 4)
    assert torch.equal(te.vector_norm(x, form(3)), te.vector_norm(x, 3))
    assert torch.equal(te.distance(x, y, ord=form(3)), te.distance(x, y, ord=3))
    assert torch.equal(te.var(x, correction=form(2)), te.var(x, correction=2))


def test_names_of_the_override_apart_by_commas():
    x = torch.rand(3, 4)
    with te.override("flip, norm"), takes("flip", "vector_norm"):
        x.flip(0).norm(dim=1).var()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sum([1.0])", "sum: input must be a Tensor, got list of float"),
        ("sum(x.numpy())", "sum: input must be a Tensor, got ndarray"),
        ("sum(x, 1.0)", "sum: dim must be an int, a list of ints or None, got float"),
        ("sum(x, axis=(0, 'a'))", "sum: dim must be .*, got tuple of int and str"),
        ("flip(x, torch.arange(2))", "flip: dims must be an int or a list of ints, got Tensor"),
        ("normalize(x, dim={0})", "normalize: dim must be .*, got set"),
        ("sum(x, dtype='float32')", "sum: dtype must be a torch.dtype or None, got str"),
        ("sum(x, dtype=100)", "sum: dtype must be a torch.dtype, got 100"),
        ("contiguous(x, memory_format=9)", "contiguous: memory_format must be a torch.memory_f.*"),
        ("argmax(x, (0, 1))", "argmax: dim must be an int or None, got tuple of int"),
        ("vector_norm(x, 'fro')", "vector_norm: ord must be a number, got str"),
        ("topk(x, 2.0)", "topk: k must be an int, got float"),
        ("knn(x, x, 1, metric=2)", "knn: metric must be a str, got int"),
        (
            "all_finite(y for y in (x, 1.0))",
            "all_finite: tensors must .*, got list of Tensor and float",
        ),
        (
            "masked_flip(x, None, 1)",
            "masked_flip: mask must be a Tensor or a list of bools, got None",
        ),
        ("var(x, 0, 1)", "var: unbiased must be a bool, got int"),
        ("var(x, unbiased=True, correction=1)", "var: got both unbiased and correction"),
        ("enable([1])", " `only` takes names, got int"),
    ],
)
def test_a_wrong_type_gets_one_line(call, message):
    with pytest.raises(TypeError, match=rf"\Amylib::?{message}\Z"):
        eval(f"te.{call}", {"te": te, "torch": torch, "x": torch.ones(2, 3)})


def test_a_wrong_type_is_caught_as_the_dispatchers_error_is():
    with pytest.raises(RuntimeError, match="input must be a Tensor"):
        te.hflip([1.0])


def by_name(sample):
    args, kwargs = sample.arguments(*sample.inputs())
    return dict(zip(parameters(sample.name), args, strict=False)) | kwargs


@each_sample
def test_each_argument_is_checked(sample):
    for name in parameters(sample.name):
        with pytest.raises(TypeError, match=f"^mylib::{sample.name}: {name} must be .*, got dict$"):
            getattr(te, sample.name)(**by_name(sample) | {name: {"a": 1}})


@each_sample
def test_none_for_a_tensor_is_an_error(sample):
    args, kwargs = sample.arguments(*sample.inputs())
    for i, argument in enumerate(sample.op._schema.arguments):
        if str(argument.type) == "Tensor":
            with pytest.raises(TypeError, match=f"{argument.name} must be a Tensor, got None"):
                sample.op(*args[:i], None, *args[i + 1 :], **kwargs)


def test_another_error_is_not_blamed_on_a_type_that_works():
    with pytest.raises(IndexError, match="out of range"):
        te.vector_norm(torch.ones(2), np.float32(2), np.int64(3), 1)


@each_sample
def test_fx_traces_the_wrapper(sample):
    inputs = sample.inputs()

    def call(a, b, c):
        return sample.ours(*(a, b, c)[: len(inputs)], op=getattr(te, sample.name))

    traced = torch.fx.symbolic_trace(call)
    assert getattr(ops, sample.name) in [
        getattr(node.target, "overloadpacket", None) for node in traced.graph.nodes
    ]
    result = traced(*inputs, *[None] * (3 - len(inputs)))
    assert_close(as_tuple(result), as_tuple(sample.stock(*inputs)))


def test_each_wrapper_compiles_by_itself():
    """There are more of them than one function may have compilations."""
    x = torch.rand(3, 4)
    for name in ("sum", "mean", "amin", "amax", "aminmax", "var", "std", "argmax", "logsumexp"):
        compiled = torch.compile(getattr(te, name), fullgraph=True, backend="eager")
        assert_close(compiled(x, axis=1), getattr(te, name)(x, 1))
