"""Models that leave Python: for ONNX Runtime, for plain torch, and as AOTInductor packages."""

import os
import shutil
from math import inf, nan
from pathlib import Path

import pytest
import torch
from samples import Model, as_tuple, layouts
from support import IS_OLD_TORCH, operators_run, ops, run_code
from table import SAMPLES
from torch.testing import assert_close

import torch_ext as te

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def flat_model(samples):
    """One that takes the inputs of all, and has all their results."""
    counts = [len(sample.inputs()) for sample in samples]

    def function(*inputs):
        left = iter(inputs)
        calls = [[next(left) for _ in range(count)] for count in counts]
        return [y for s, x in zip(samples, calls, strict=True) for y in as_tuple(s.ours(*x))]

    return Model(function)


def inputs_of(samples, grow, dtype=torch.float32):
    inputs = [x for sample in samples for x in sample.inputs(grow=grow)]
    return [
        x.to(dtype) if dtype.is_floating_point else (x.abs() * 60 + 1).to(dtype) for x in inputs
    ]


def all_dynamic(inputs):
    """But for dimensions of 1, which may broadcast."""
    auto = torch.export.Dim.AUTO
    return ([{d: auto for d, size in enumerate(x.shape) if size > 1} for x in inputs],)


def to_onnx(model, inputs, **options):
    return torch.onnx.export(
        model, (inputs,), dynamic_shapes=all_dynamic(inputs), verbose=False, **options
    )


def mylib_nodes(program):
    return [node for node in program.graph.nodes if "mylib" in str(node.target)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.uint8], ids=str)
def test_onnx_runtime_runs_every_operator_at_other_sizes(dtype):
    samples = [s for s in SAMPLES if dtype.is_floating_point or s.name != "normalize_"]
    model = flat_model(samples)
    program = to_onnx(model, inputs_of(samples, 2, dtype))
    inputs = inputs_of(samples, 6, dtype)
    error = 1e-2 if dtype == torch.float16 else 2e-5
    assert_close(list(program(*inputs)), model(inputs), rtol=error, atol=error)


def test_onnx_keeps_ties_nans_and_near_neighbours_at_any_number_of_rows():
    def function(values, points):
        return [
            *te.topk(values, 4),
            *te.topk(values, 4, largest=False),
            te.quantile(values, [0.25, 1], 1, ignore_nan=True),
            te.quantile(values, [0.25], 1),
            *te.knn(points, points, 3),
            te.all_finite(values),
        ]

    def inputs(rows):
        values = torch.randint(3, (rows, 9)).float()
        values[0, 2], values[0, 5], values[1, 0] = nan, inf, -inf
        return [values, torch.rand(rows + 1, 3) + 1000]

    # From a program that is exported already.
    example = inputs(5)
    exported = torch.export.export(Model(function), (example,), dynamic_shapes=all_dynamic(example))
    other = inputs(300)
    results = torch.onnx.export(exported, verbose=False)(*other)
    assert_close(list(results), function(*other), equal_nan=True)
    assert len(mylib_nodes(exported.run_decompositions())) == 6, "only ONNX decomposes unasked"


@pytest.mark.parametrize("with_core", [False, True])
def test_decompositions_leave_no_operator_of_ours(with_core):
    model, example = flat_model(SAMPLES), inputs_of(SAMPLES, 2)
    table = torch.export.default_decompositions() if with_core else {}
    table.update(te.decompositions())
    program = torch.export.export(model, (example,), dynamic_shapes=all_dynamic(example))
    program = program.run_decompositions(table)
    assert not mylib_nodes(program)
    inputs = inputs_of(SAMPLES, 6)
    assert_close(program.module()(inputs), model(inputs))


@pytest.mark.parametrize("sample", [s for s in SAMPLES if not s.in_place], ids=lambda s: s.name)
def test_a_decomposition_has_the_kernels_strides(sample):
    """A view that follows it in a graph depends on them."""
    first, *rest = sample.inputs()
    for x in layouts(first):
        results = (sample.ours(x, *rest, op=op) for op in (None, te.decompositions()[sample.op]))
        for ours, decomposed in zip(*map(as_tuple, results), strict=True):
            assert ours.squeeze().stride() == decomposed.squeeze().stride()


def test_a_decomposition_rounds_a_list_as_the_kernel_does():
    op, x = ops.mirror_normalize.default, torch.rand(1, 2, 3, 4)
    arguments = x, [0.1, 1e39], [0.3]
    assert torch.equal(te.decompositions()[op](*arguments), op(*arguments))


def test_a_decomposed_model_runs_without_the_library(tmp_path):
    model, x = Model(lambda x: te.knn(te.hflip(x), x, 2).values), torch.rand(5, 4)
    program = torch.export.export(model, ([x],)).run_decompositions(te.decompositions())
    torch.export.save(program, tmp_path / "model.pt2")
    torch.save((x, model([x])), tmp_path / "case.pt")
    code = """
        import sys, torch
        x, expected = torch.load("case.pt")
        torch.testing.assert_close(torch.export.load("model.pt2").module()([x]), expected)
        assert "torch_ext" not in sys.modules
    """
    run_code(code, cwd=tmp_path)


def test_an_aot_package_calls_every_kernel(tmp_path):
    def has_0_dim_constant(sample):
        return any(torch.is_tensor(x) and x.dim() == 0 for x in sample.args)

    # An old AOTInductor cannot pass one to any custom operator.
    samples = [s for s in SAMPLES if not (IS_OLD_TORCH and has_0_dim_constant(s))]
    everything = flat_model(samples)

    def function(x, *inputs):
        infinite = [te.distance(x, x + 1, ord=-inf), te.normalize_(x.clone(), inf, (0, 1))]
        typed = [te.sum(x, 1, dtype=torch.float64), te.contiguous(x.mT, dtype=torch.float16)]
        return everything(inputs) + infinite + typed

    example, inputs = ([torch.rand(3, 4), *inputs_of(samples, grow)] for grow in (2, 6))
    program = torch.export.export(Model(function), (example,), dynamic_shapes=all_dynamic(example))
    path = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "a.pt2"))
    with operators_run() as names:
        assert_close(torch._inductor.aoti_load_package(path)(inputs), function(*inputs))
    decomposed = {"contiguous", "mirror_normalize"} if IS_OLD_TORCH else set()
    assert names >= {f"mylib::{s.name.rstrip('_')}" for s in SAMPLES if s.name not in decomposed}


def test_the_compilers_cache_notices_a_rebuilt_library(tmp_path):
    shutil.copytree(Path(te.__file__).parent, tmp_path / "torch_ext")
    library = Path(te.library_path())
    shutil.copytree(library.parent, tmp_path / "torch_ext/lib", dirs_exist_ok=True)
    code = """
        import torch, torch_ext
        torch.compiler.config.cache_key_tag = "the user's own"
        torch.compile(lambda x: torch_ext.hflip(x))(torch.ones(3))
        seen = torch._dynamo.utils.counters
        print(seen["aot_autograd"]["autograd_cache_hit"], seen["inductor"]["fxgraph_cache_hit"])
    """
    caches = {f"TORCHINDUCTOR_{name}_CACHE": "1" for name in ("AUTOGRAD", "FX_GRAPH")}

    def hits():
        return run_code(code, cwd=tmp_path, TORCHINDUCTOR_CACHE_DIR=str(tmp_path), **caches).stdout

    assert [hits(), hits()] == ["0 0\n", "1 1\n"]
    os.utime(tmp_path / "torch_ext/lib" / library.name)
    assert hits() == "0 0\n"
