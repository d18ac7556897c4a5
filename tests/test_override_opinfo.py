"""PyTorch's own samples and error inputs agree with stock under the override."""

import random

import pytest
import torch
from differential import Formula, assert_same_program, observe
from oracles import FLOATS
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import SampleInput
from torch.utils._pytree import tree_leaves

import torch_ext
from torch_ext._override import TAKEN
from torch_ext._takeovers import takeovers

EXACT = ["max", "min", "any", "all", "count_nonzero", "nansum", "bincount", "equal"]
EXACT += ["allclose", "isclose", "isfinite", "isinf", "isnan"]
CHOOSE = [
    "topk",
    "kthvalue",
    "nanmedian",
    "sort",
]  # Among equal values. Stock's median is a stable sort's.
EXACT += [*CHOOSE, "median", "nonzero"]
ELEMENTWISE = ["eq", "ne", "lt", "le", "gt", "ge", "add", "sub", "mul", "div"]
ELEMENTWISE += ["minimum", "maximum", "where", "masked_fill"]
QUANTILES = ["quantile", "nanquantile"]
MOVE = {"roll": "roll", **{f"nn.functional.{n}": n for n in ("pixel_shuffle", "pixel_unshuffle")}}
COPY = ["contiguous", "clone", "to", "reshape", "flatten", "repeat", "t_copy", "permute_copy"]
BY_INDEXING = {
    "__getitem__": "index",
    "cat": "cat",
    "stack": "cat",
    "scatter": "scatter",
    "nn.functional.one_hot": "scatter",
    "nn.functional.embedding": "embedding_dense_backward",
}
DRAW = {
    **{name: name for name in ("uniform", "normal", "exponential", "bernoulli", "multinomial")},
    **{"randn": "normal", "randn_like": "normal"},
    **{"randint": "random", "randint_like": "random"},
    **{f"nn.functional.{name}": "bernoulli" for name in ("dropout", "dropout2d", "alpha_dropout")},
}
SUM_WINDOWS = {
    **{f"nn.functional.avg_pool{rank}d": "avg_pool" for rank in (1, 2, 3)},
    **{f"nn.functional.conv{rank}d": "convolution" for rank in (1, 2)},
    **{f"nn.functional.{name}": name for name in ("interpolate", "grid_sample")},
    **{f"nn.functional.upsample_{mode}": "interpolate" for mode in ("nearest", "bilinear")},
    "_upsample_bilinear2d_aa": "interpolate",
    "grid_sampler_3d": "grid_sample",
}
WINDOWS = SUM_WINDOWS | {f"nn.functional.max_pool{rank}d": "max_pool" for rank in (1, 2, 3)}
TRANSCENDENTAL = "exp expm1 log log2 log10 log1p sin cos atan atan2 tanh erf pow xlogy"
# Their results may have two roundings.
FUNCTIONS = {name: name for name in TRANSCENDENTAL.split()}
FUNCTIONS |= {
    f"nn.functional.{name}": name for name in ("gelu", "mish", "softplus", "elu", "logsigmoid")
}
FUNCTIONS |= {"nn.functional.selu": "elu", "nn.functional.celu": "elu"}
# These round between steps.
FORMULAS = {name: name for name in ("softmax", "log_softmax", "logaddexp")}
FORMULAS |= {
    f"nn.functional.{name}": name
    for name in ("binary_cross_entropy", "binary_cross_entropy_with_logits", "batch_norm")
}
FORMULAS |= {"nn.functional.instance_norm": "batch_norm", "native_batch_norm": "batch_norm"}
MAPS = FUNCTIONS | FORMULAS
# OpInfo's name, and the takeovers that must see its samples.
TAKEOVERS = {
    **{name: {"flip"} for name in ("flip", "fliplr", "flipud", "rot90")},
    **{name: {takeover} for name, takeover in MOVE.items()},
    **{name: {"copy_"} for name in COPY},
    **{name: {name} for name in ("dist", "var", "std", "var_mean", "std_mean", "dot")},
    **{name: {name} for name in ("aminmax", "amin", "amax", "argmin", "argmax", "sum", "mean")},
    **{name: {name} for name in (*EXACT, *QUANTILES, "nanmean", "logsumexp", "histc")},
    **{name: {takeover} for name, takeover in (BY_INDEXING | DRAW | WINDOWS | MAPS).items()},
    **{name: {name} for name in ("cdist", *ELEMENTWISE)},
    "nn.functional.pdist": {"pdist"},
    "linalg.vector_norm": {"vector_norm"},
    "linalg.vecdot": {"vecdot", "dot"},
    **{
        f"nn.functional.{name}": {name}
        for name in ("mse_loss", "l1_loss", "cosine_similarity", "pairwise_distance")
    },
    "norm": {"norm", "vector_norm"},
    "nn.functional.normalize": {"vector_norm"},
}
# Any other takeover gets the samples of its namesake.
NAMESAKES = {
    f"{prefix}{name}": {name}
    for name in set(takeovers()) - set().union(*TAKEOVERS.values())
    for prefix in ("", "linalg.", "nn.functional.")
}
TAKEOVERS |= NAMESAKES
TAKE_INTEGERS = {"sum", "aminmax", "amin", "amax", "argmin", "argmax", *EXACT}
TAKE_INTEGERS -= {"isfinite", "isinf", "isnan"}
INTEGERS = {torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
OTHER_OPERATORS = ("nuc", "binary", "trunc_rounding", "prod", "area", "without_cudnn")
INFOS = [i for i in op_db if i.name in TAKEOVERS and i.variant_test_name not in OTHER_OPERATORS]
each_info = pytest.mark.parametrize(
    "info", INFOS, ids=lambda info: info.formatted_name + info.variant_test_name
)


def chosen_dim(info, sample):
    others = sample.args[1:] if info.name in ("topk", "kthvalue") else sample.args
    default = None if info.name == "nanmedian" else -1
    return others[0] if others else sample.kwargs.get("dim", default)


def assert_same_draws(function, args, kwargs):
    stock, calls = assert_same_program(function, args, kwargs, "all", judge_values=False)
    values = [y.clone() for y in stock.values]  # Some functions write to their input.
    with torch_ext.override("all"):
        assert_close(observe(function, args, kwargs).values, values, rtol=0, atol=0, equal_nan=True)
    return stock, calls


def assert_agrees(info, sample):
    args = (sample.input, *sample.args)
    if info.name in DRAW:
        return assert_same_draws(info.op, args, sample.kwargs)
    # The samples are near 1. Where the terms of a gradient cancel, their float64 roundings remain.
    chooses = [chosen_dim(info, sample)] if info.name in CHOOSE else None
    formula = Formula(gradient_terms=2**-24, chooses=chooses)
    if info.name == "nn.functional.cosine_similarity":
        formula.value_terms = 1
        formula.gradient_terms = 1 if sample.input.dtype == torch.float64 else 2**-24
    if info.name == "nn.functional.normalize" and sample.input.dtype == torch.float64:
        formula.gradient_terms = 1
    if info.name in FUNCTIONS:
        formula.roundings = 2
    if info.name in SUM_WINDOWS or info.name in FORMULAS:
        formula.value_terms = formula.gradient_terms = 1
    if info.name == "logcumsumexp" and sample.input.numel() > 0:
        formula.power = (
            sample.input.double().abs().max().item()
        )  # The gradient has exp(input - result).
    return assert_same_program(info.op, args, sample.kwargs, "all", formula=formula)


def is_promised(info, sample, stock):
    """Whether docs/override.md has the call taken."""
    tensors = [x for x in tree_leaves((sample.input, sample.args)) if torch.is_tensor(x)]
    dtype, names = tensors[0].dtype, TAKEOVERS[info.name]
    if names == {"flip"}:
        turns = (*sample.args, 1)[0] if info.name == "rot90" else 1
        return tensors[0].numel() > 0 and turns % 4 != 0
    if stock.error or stock.warnings or any(x.numel() == 0 for x in tensors):
        return False
    if info.name in MOVE:
        return True
    if info.name == "sort" and sample.input.dim() == 0:
        return False
    if info.name == "nn.functional.pdist":
        return len(sample.input) > 1
    if any(x.dtype != dtype for x in tensors) or sample.kwargs.get("weights") is not None:
        return False
    if info.name in ("isclose", "isfinite", "nanmean", *QUANTILES) and tensors[0].requires_grad:
        return False
    if info.name in ("any", "all", "logsumexp") and () in (*sample.args, sample.kwargs.get("dim")):
        return False
    if info.name == "equal" and tensors[0].shape != tensors[1].shape:
        return False
    if dtype not in FLOATS:
        return dtype in INTEGERS and names <= TAKE_INTEGERS and "dtype" not in sample.kwargs
    if info.name.endswith("_loss"):
        return (
            tensors[0].shape == tensors[1].shape and stock.values[0].dim() == 0 < tensors[0].dim()
        )
    return sample.kwargs.get("dtype") in (None, dtype)


def samples_of(info, dtype, requires_grad):
    """Dense tensors need no rearranging, so those of a copy also come reversed, and with gaps."""
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=requires_grad))
    if info.name in WINDOWS:  # Some have thousands, and others a few that take stock seconds.
        samples = [
            s
            for s in samples
            if max(x.numel() for x in tree_leaves((s.input, s.args)) if torch.is_tensor(x)) < 50_000
        ]
        samples = random.Random(str(dtype)).sample(samples, min(len(samples), 40))
    for sample in samples:
        yield sample
        if info.name in [*COPY, *MOVE, "abs"]:
            x, order = sample.input.detach(), [*reversed(range(sample.input.dim()))]
            turned = x.permute(order).contiguous().permute(order).requires_grad_(requires_grad)
            yield SampleInput(turned, args=sample.args, kwargs=sample.kwargs)
            yield sample.noncontiguous()


@each_info
def test_samples_in_every_dtype(info):
    promised = 0
    for dtype in sorted(info.supported_dtypes("cpu") - {torch.complex32}, key=str):
        differentiable = dtype in info.supported_backward_dtypes("cpu") and info.supports_autograd
        for requires_grad in {False, differentiable}:
            for sample in samples_of(info, dtype, requires_grad):
                stock, calls = assert_agrees(info, sample)
                # Of these, only the tally can tell which concern us.
                if info.name in [
                    *COPY,
                    *ELEMENTWISE,
                    *BY_INDEXING,
                    *DRAW,
                    *WINDOWS,
                    *MAPS,
                    *NAMESAKES,
                ]:
                    promised += any(calls[name, TAKEN] for name in TAKEOVERS[info.name])
                elif is_promised(info, sample, stock):
                    promised += 1
                    assert any(calls[name, TAKEN] for name in TAKEOVERS[info.name]), (sample, calls)
    has_few = info.name in ("isinf", "isnan", "abs", "nn.functional.one_hot")
    assert promised >= len(FLOATS) * (1 if has_few else 2)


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
                sample.transform(
                    lambda x, d=dtype: x.float().abs().to(d) if torch.is_tensor(x) else x
                ),
            )
