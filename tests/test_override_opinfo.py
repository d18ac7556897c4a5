"""PyTorch's own samples and error inputs agree with stock under the override."""

import pytest
import torch
from differential import assert_same_program
from oracles import FLOATS
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

import torch_ext
from torch_ext._override import TAKEN

# OpInfo's name, and the takeovers that must see its samples.
TAKEOVERS = {
    **{name: {"flip"} for name in ("flip", "fliplr", "flipud", "rot90")},
    **{name: {name} for name in ("dist", "var", "std", "var_mean", "std_mean", "dot")},
    **{name: {name} for name in ("aminmax", "amin", "amax", "argmin", "argmax", "sum", "mean")},
    "linalg.vector_norm": {"vector_norm"},
    "linalg.vecdot": {"vecdot", "dot"},
    **{
        f"nn.functional.{name}": {name}
        for name in ("mse_loss", "l1_loss", "cosine_similarity", "pairwise_distance")
    },
    "norm": {"norm", "vector_norm"},
    "nn.functional.normalize": {"vector_norm"},
}
TAKE_INTEGERS = {"sum", "aminmax", "amin", "amax", "argmin", "argmax"}
INFOS = [info for info in op_db if info.name in TAKEOVERS and info.variant_test_name != "nuc"]
each_info = pytest.mark.parametrize(
    "info", INFOS, ids=lambda info: info.formatted_name + info.variant_test_name
)


def assert_agrees(info, sample):
    # The samples are near 1. Where the terms of a gradient cancel, their float64 roundings remain.
    args = (sample.input, *sample.args)
    return assert_same_program(info.op, args, sample.kwargs, "all", terms=2**-24)


def is_promised(info, sample, stock):
    """Whether docs/override.md has the call taken."""
    tensors = [x for x in tree_leaves((sample.input, sample.args)) if torch.is_tensor(x)]
    dtype, names = tensors[0].dtype, TAKEOVERS[info.name]
    if names == {"flip"}:
        turns = (*sample.args, 1)[0] if info.name == "rot90" else 1
        return tensors[0].numel() > 0 and turns % 4 != 0
    if stock.error or stock.warnings or any(x.numel() == 0 or x.dtype != dtype for x in tensors):
        return False
    if not dtype.is_floating_point:
        return not dtype.is_complex and names <= TAKE_INTEGERS and "dtype" not in sample.kwargs
    if info.name.endswith("_loss"):
        return (
            tensors[0].shape == tensors[1].shape and stock.values[0].dim() == 0 < tensors[0].dim()
        )
    return sample.kwargs.get("dtype") in (None, dtype)


@each_info
def test_samples_in_every_dtype(info):
    promised = 0
    for dtype in sorted(info.supported_dtypes("cpu") - {torch.complex32}, key=str):
        differentiable = dtype in info.supported_backward_dtypes("cpu") and info.supports_autograd
        for requires_grad in {False, differentiable}:
            for sample in info.sample_inputs("cpu", dtype, requires_grad=requires_grad):
                stock, calls = assert_agrees(info, sample)
                if is_promised(info, sample, stock):
                    promised += 1
                    assert any(calls[name, TAKEN] for name in TAKEOVERS[info.name]), (sample, calls)
    assert promised >= 2 * len(FLOATS)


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
