"""Every operator, through everything that PyTorch does with an operator."""

import io
import re
import warnings
from functools import partial

import pytest
import torch
from samples import as_tuple, call_in_torchscript, layouts, loss_of, with_gradients
from support import operators_run, ops
from table import SAMPLES, each_sample
from torch import func
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def differentiable(sample):
    return as_tuple(sample.ours(*sample.inputs()))[0].is_floating_point()


@each_sample
@pytest.mark.parametrize("grow", [0, 70])
def test_values_and_gradients_match_stock(sample, grow, isa):
    first, *rest = sample.inputs(grow=grow, requires_grad=True)
    for x in layouts(first):
        assert_close(
            with_gradients(sample.ours, (x, *rest)), with_gradients(sample.stock, (x, *rest))
        )


@each_sample
def test_gradcheck_in_both_modes_and_to_second_order(sample):
    inputs = sample.inputs(requires_grad=True)
    checks = {"fast_mode": True, "check_batched_grad": True}
    if differentiable(sample):
        assert torch.autograd.gradcheck(sample.ours, inputs, check_forward_ad=True, **checks)
        assert torch.autograd.gradgradcheck(sample.ours, inputs, check_fwd_over_rev=True, **checks)
    else:
        assert not sample.ours(*inputs).requires_grad


@each_sample
def test_function_transforms(sample):
    inputs = sample.inputs()
    tangents = sample.inputs()
    every = tuple(range(len(inputs)))
    transforms = [
        lambda f: func.grad(lambda *x: loss_of(f(*x)) + x[0].sum(), every)(*inputs),
        lambda f: func.jvp(f, inputs, tangents),
        lambda f: func.jacrev(lambda *x: as_tuple(f(*x))[0].double())(*inputs),
        lambda f: func.hessian(lambda *x: loss_of(f(*x)) ** 2 + x[0].sum())(*inputs),
    ]
    for transform in transforms:
        assert_close(transform(sample.ours), transform(sample.stock))


@each_sample
def test_vmap_has_a_rule_for_each_mix_of_batched_inputs(sample):
    batches = [sample.inputs() for _ in range(3)]
    count = len(batches[0])
    torch._C._functorch._set_vmap_fallback_enabled(False)
    try:
        for mix in range(1, 2**count):
            dims = tuple(-1 if mix >> k & 1 else None for k in range(count))
            calls = [
                [x if d else y for x, y, d in zip(b, batches[0], dims, strict=True)]
                for b in batches
            ]
            stacked = [
                torch.stack(xs, -1) if d else xs[0] for *xs, d in zip(*calls, dims, strict=True)
            ]
            looped = [
                torch.stack(ys)
                for ys in zip(*(as_tuple(sample.ours(*c)) for c in calls), strict=True)
            ]
            assert_close(as_tuple(func.vmap(sample.ours, dims)(*stacked)), looped)
    finally:
        torch._C._functorch._set_vmap_fallback_enabled(True)


@each_sample
def test_opcheck_and_fake_strides(sample):
    first, *rest = sample.inputs(torch.float32, requires_grad=not sample.in_place)
    for x in layouts(first):
        torch.library.opcheck(sample.op, *sample.arguments(x, *rest))
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:
            fake = as_tuple(sample.ours(*map(mode.from_tensor, (x, *rest))))
        real = as_tuple(sample.ours(x, *rest))
        assert [y.stride() for y in fake] == [y.stride() for y in real]


def test_opcheck_of_out():
    torch.library.opcheck(ops.flip.out, (torch.rand(3, 4), [1]), {"out": torch.empty(3, 4)})


def reloaded(script):
    file = io.BytesIO()
    torch.jit.save(script, file)
    return torch.jit.load(io.BytesIO(file.getvalue()))


@each_sample
def test_script_and_trace_survive_saving(sample):
    tensors = []
    call = call_in_torchscript(sample, sample.inputs(), tensors)
    source = f"def forward({', '.join(f'x{i}' for i in range(len(tensors)))}):\n  return {call}\n"
    scripted = reloaded(torch.jit.CompilationUnit(source).forward)
    expected = sample.stock(*(x for x in tensors if x.is_floating_point()))
    for _ in range(3):  # The executor optimises after its first runs.
        assert_close(scripted(*(x.clone() for x in tensors)), expected)
    traced = reloaded(torch.jit.trace(lambda *x: sample.ours(*x), sample.inputs()))
    assert f"mylib::{sample.name}" in str(traced.graph)
    inputs = sample.inputs(grow=2, requires_grad=True)
    assert_close(with_gradients(traced, inputs), with_gradients(sample.stock, inputs))


class Everything(torch.nn.Module):
    def forward(self, inputs):
        return [y for s, x in zip(SAMPLES, inputs, strict=True) for y in as_tuple(s.ours(*x))]


def test_a_list_that_torchscript_changes_later_is_not_the_saved_one():
    scripted = torch.jit.CompilationUnit("""
def f(x: Tensor, std: List[float]):
    y = torch.ops.mylib.mirror_normalize(x, [0.0], std)
    std[0] = 8.0
    return y
""").f
    x = torch.rand(1, 1, 2, 2, requires_grad=True)
    assert_close(torch.autograd.grad(scripted(x, [2.0]).sum(), x)[0], torch.full_like(x, 0.5))


def test_inductor_compiles_every_operator_once_for_all_sizes():
    compiled = torch.compile(Everything(), fullgraph=True, dynamic=True)
    for grow, stance in ((2, "default"), (6, "fail_on_recompile")):
        inputs = [s.inputs(torch.float32, grow, requires_grad=True) for s in SAMPLES]
        flat = [x for group in inputs for x in group]
        results = []
        with torch.compiler.set_stance(stance):
            for model in (compiled, Everything()):
                ys = model(inputs)
                results.append(
                    (
                        ys,
                        torch.autograd.grad(
                            loss_of(ys), flat, allow_unused=True, materialize_grads=True
                        ),
                    )
                )
        assert_close(*results)


def test_compiled_autograd_runs_every_operator_for_all_sizes():
    graphs = []

    def compile_graph(graph):
        graphs.append(graph)
        return torch.compile(graph, backend="eager", fullgraph=True)

    torch._dynamo.reset()
    for grow in (2, 6):
        inputs = [s.inputs(torch.float32, grow, requires_grad=True) for s in SAMPLES]
        flat = [x for group in inputs for x in group]
        differentiate = partial(torch.autograd.grad, inputs=flat, materialize_grads=True)
        loss, expected = loss_of(Everything()(inputs)), differentiate(loss_of(Everything()(inputs)))
        with torch._dynamo.compiled_autograd._enable(compile_graph):
            assert_close(differentiate(loss), expected)
    assert "MylibCosineSimilarityBackward" in graphs[0].code


def test_compiled_autograd_tells_calls_apart_and_follows_views_and_hooks():
    def in_a_view(x):
        y = x * 1
        ops.hflip_(y[1:])
        return y

    x = torch.randn(4, 4, dtype=torch.float64, requires_grad=True)
    calls = [
        lambda x: ops.var(x, 0),
        lambda x: ops.var(x, 1),
        lambda x: ops.var(x, 1, correction=0),
        lambda x: ops.std(x, 1),
        lambda x: ops.vector_norm(x, 2, 1),
        lambda x: ops.vector_norm(x, 3, 1),
        lambda x: checkpoint(ops.normalize, x, use_reentrant=False),
        in_a_view,
    ]
    torch._dynamo.reset()
    for call in calls:
        loss, expected = loss_of(call(x)), torch.autograd.grad(loss_of(call(x)), x)
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager")):
            assert_close(torch.autograd.grad(loss, x), expected)


def test_export_with_a_dynamic_size_survives_saving():
    inputs = [s.inputs(grow=2) for s in SAMPLES]
    dynamic = [
        tuple(
            {x.dim() - 1: torch.export.Dim.DYNAMIC} if x.shape[-1:] == (7,) else None for x in group
        )
        for group in inputs
    ]
    file = io.BytesIO()
    torch.export.save(torch.export.export(Everything(), (inputs,), dynamic_shapes=(dynamic,)), file)
    loaded = torch.export.load(io.BytesIO(file.getvalue())).run_decompositions().module()
    inputs = [s.inputs(grow=6) for s in SAMPLES]
    assert_close(loaded(inputs), Everything()(inputs))


@each_sample
def test_inference_mode_and_profiler(sample):
    inputs = sample.inputs(requires_grad=True)
    with torch.inference_mode(), operators_run() as names:
        assert_close(sample.ours(*inputs), sample.stock(*inputs))
    assert f"mylib::{sample.name}" in names


@each_sample
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
def test_autocast_follows_the_twin(sample, dtype):
    inputs = sample.inputs(dtype, requires_grad=True)
    with torch.autocast("cpu"):
        ours, gradients = with_gradients(sample.ours, inputs)
        stock = as_tuple(sample.stock(*inputs))
    if sample.name in ("mse", "mae", "cdist"):  # Formulas stand in for these twins.
        stock = [y.to(torch.promote_types(dtype, torch.float32)) for y in stock]
    assert_close(ours, stock, rtol=0.05, atol=0.05)
    assert all(g.dtype == dtype for g in gradients)


# Each decomposition calls one of these or its own namesake, and no kernel of ours does.
ATEN_WORK = "flip|gather|sum|mean|var|std|(a|arg)(min|max)|linalg_vector_norm|isfinite|sort"
ATEN_WORK_OF = {"contiguous": "_to_copy", "mirror_normalize": "div"}


def on_the_kernel_of(device, sample, *tensors):
    """Calls the kernel that the dispatcher has for that device, with CPU tensors."""
    kernel = torch.library.get_kernel(sample.op, device)
    with operators_run() as names:
        keys = torch.DispatchKeySet(torch.DispatchKey.CPU)
        result = sample.ours(*tensors, op=partial(kernel.call_boxed, keys))
    work = re.compile(f"aten::({ATEN_WORK}|{ATEN_WORK_OF.get(sample.name, sample.name)})")
    assert any(map(work.fullmatch, names)) == (device != "CPU"), names
    return result


@each_sample
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.uint8], ids=str)
def test_the_decomposition_for_other_devices_agrees(sample, dtype):
    decomposed = partial(on_the_kernel_of, "CUDA", sample)
    if dtype.is_floating_point:
        inputs = sample.inputs(dtype, requires_grad=True)
        assert_close(with_gradients(decomposed, inputs), with_gradients(sample.ours, inputs))
    elif sample.name != "normalize_":
        inputs = [x.mul(60).abs().to(dtype) for x in sample.inputs()]
        assert_close(decomposed(*inputs), sample.ours(*inputs))


@each_sample
def test_other_devices_reach_the_decomposition(sample):
    inputs = sample.inputs()
    for device in ("CPU", "CUDA", "MPS", "XPU"):
        assert_close(on_the_kernel_of(device, sample, *inputs), sample.stock(*inputs))


@each_sample
def test_meta_tensors_get_their_shapes_in_silence(sample):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        results = as_tuple(sample.ours(*(x.to("meta") for x in sample.inputs())))
    assert [y.shape for y in results] == [y.shape for y in as_tuple(sample.stock(*sample.inputs()))]
