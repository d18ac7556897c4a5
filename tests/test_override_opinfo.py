"""PyTorch's own samples and error inputs agree with stock under the override."""

import warnings

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import torch_ext
from torch_ext._override import TAKEN, tally

# OpInfo's name, and the takeovers that must see its samples.
TAKEOVERS = {
    **{name: {"flip"} for name in ("flip", "fliplr", "flipud", "rot90")},
    **{name: {name} for name in ("dist", "var", "std", "var_mean", "std_mean", "dot")},
    **{name: {name} for name in ("aminmax", "amin", "amax", "argmin", "argmax", "sum", "mean")},
    **{f"linalg.{name}": {name} for name in ("vector_norm", "vecdot")},
    **{
        f"nn.functional.{name}": {name}
        for name in ("mse_loss", "l1_loss", "cosine_similarity", "pairwise_distance")
    },
    "norm": {"norm", "vector_norm"},
    "nn.functional.normalize": {"vector_norm"},
}
INFOS = [info for info in op_db if info.name in TAKEOVERS and info.variant_test_name != "nuc"]
each_info = pytest.mark.parametrize(
    "info", INFOS, ids=lambda info: info.formatted_name + info.variant_test_name
)


def outcome(info, sample, widen=False):
    """The results and gradients, or the error, and the warnings."""

    def fresh(x):
        wide = x.detach().double() if widen and x.is_floating_point() else x.detach()
        return wide.requires_grad_(x.requires_grad)

    args, kwargs = tree_map_only(torch.Tensor, fresh, ((sample.input, *sample.args), sample.kwargs))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            values = tree_leaves(info.op(*args, **kwargs))
            inputs = [x for x in tree_leaves(args) if torch.is_tensor(x) and x.requires_grad]
            if values[0].requires_grad:
                values += torch.autograd.grad(values, inputs, [torch.ones_like(y) for y in values])
        except Exception as error:
            values = (type(error), str(error))
    return values, [str(w.message) for w in caught]


def assert_agrees(info, sample):
    outcome(info, sample)  # Uses up the warnings that come only once.
    stock, stock_warnings = outcome(info, sample)
    with torch_ext.override("all"):
        ours, our_warnings = outcome(info, sample)
    assert our_warnings == stock_warnings
    if isinstance(stock, tuple):
        assert ours == stock
        return
    exact = outcome(info, sample, widen=True)[0]
    for i, (a, b) in enumerate(zip(ours, stock, strict=True)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert a.stride() == b.stride() or a.numel() <= 1 or i >= 1 + ("mean" in info.name)
        close = torch.isclose(a, b, equal_nan=True) if a.dtype != torch.complex32 else a == b
        if a.is_floating_point() and not close.all():
            # Then we must be as near to the float64 result as stock is, give or take the rounding
            # of a backward formula.
            truth = exact[i].double()
            slack = 8 * torch.finfo(a.dtype).eps * truth.nan_to_num(0, 0, 0).abs().max()
            close |= (a - truth).abs() <= (b - truth).abs().nan_to_num(torch.inf) + slack
        assert close.all(), (sample, a, b)


@each_info
def test_samples_in_every_dtype(info):
    before = tally()
    for dtype in sorted(info.supported_dtypes("cpu") - {torch.complex32}, key=str):
        differentiable = dtype in info.supported_backward_dtypes("cpu") and info.supports_autograd
        for requires_grad in {False, differentiable}:
            for sample in info.sample_inputs("cpu", dtype, requires_grad=requires_grad):
                assert_agrees(info, sample)
    seen = tally() - before
    assert sum(seen[name, TAKEN] for name in TAKEOVERS[info.name]) >= 4


@pytest.mark.parametrize(
    "info", [i for i in INFOS if i.error_inputs_func], ids=lambda i: i.formatted_name
)
def test_error_inputs(info):
    for error in info.error_inputs("cpu"):
        sample = error.sample_input
        with (
            torch_ext.override("all"),
            pytest.raises(error.error_type, match=error.error_regex or None),
        ):
            info.op(sample.input, *sample.args, **sample.kwargs)


@each_info
def test_dtypes_that_stock_refuses_are_still_refused(info):
    for dtype in {torch.bool, torch.int32, torch.uint16} - info.supported_dtypes("cpu"):
        for sample in list(info.sample_inputs("cpu", torch.float32))[:8]:
            assert_agrees(
                info,
                sample.transform(lambda x, d=dtype: x.abs().to(d) if torch.is_tensor(x) else x),
            )
