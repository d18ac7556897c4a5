"""Separate extensions, built against the installed headers and CMake package."""

import hashlib
import itertools
import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from oracles import FLOATS
from support import ROOT, cmake_build

import torch_ext

BOUNDARY = ["reduce/kernels/boundary.h", "base/type.h"]
# The digest of those headers, by kBoundaryVersion. Add an entry for each version; never change one.
BOUNDARY_DIGESTS = {4: "c3e96d13b7dd166c", 5: "0b699d76f05a5641", 6: "b96bf79c4200cb5f"}
LAYOUTS = [
    ((50_001,), [0]),
    ((70, 300), [0]),
    ((3000, 3), [0]),
    ((3000, 3), [1]),
    ((9, 20, 40), [0, 2]),
]


@pytest.fixture(scope="module", autouse=True)
def extensions(tmp_path_factory):
    tree = tmp_path_factory.mktemp("extension")
    cmake_build(ROOT / "tests/extension", tree)
    torch.ops.load_library(tree / "huber/libhuber.so")
    torch.ops.load_library(tree / "libextension.so")


def test_the_example_is_short_and_the_headers_are_where_we_say():
    assert sum(len(f.read_text().splitlines()) for f in ROOT.glob("examples/huber/*.cpp")) < 60
    assert Path(torch_ext.include_paths()[0], "mylib/ops/map_reduce.h").is_file()


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int8], ids=str)
def test_huber_matches_float64_with_the_same_bits_everywhere(dtype):
    for shape, dims in LAYOUTS:
        a, b = (torch.randn(2, *shape) * 2).to(dtype)
        b = b[..., :1] if len(shape) == 3 else b
        exact = F.huber_loss(a.double(), b.double().expand(shape), "none", 1.5).mean(dims)
        results = []
        for isa, backend, threads in itertools.product(
            torch_ext.available_isas(), torch_ext.available_backends(), (1, 3)
        ):
            torch_ext.set_isa(isa)
            torch_ext.set_backend(backend)
            torch.set_num_threads(threads)
            results.append(torch.ops.huber.loss(a, b, 1.5, dims))
        assert all(torch.equal(result, results[0]) for result in results)
        near = max(0.51 * torch.finfo(results[0].dtype).eps, 1e-14)
        torch.testing.assert_close(
            results[0].double(), exact, rtol=near, atol=1e-7 * (dtype == torch.float16)
        )


@pytest.mark.parametrize("dim", [0, 1])
def test_one_and_three_inputs_with_other_identities(isa, dim):
    for length in (0, 3, 37, 500):
        a, b, c = torch.rand(3, 21, length, dtype=torch.float64) / 4 - 1
        torch.testing.assert_close(torch.ops.extension.product([a], dim), a.prod(dim))
        if length:
            assert torch.equal(
                torch.ops.extension.greatest_sum([a, b, c], dim), (a + b + c).amax(dim)
            )


def test_bad_inputs_raise():
    x = torch.ones(3)
    for inputs, message in (
        ([x, x], "takes 1 inputs, got 2"),
        ([x.cfloat()], "complex"),
        ([x.to("meta")], "CPU"),
    ):
        with pytest.raises(RuntimeError, match=message):
            torch.ops.extension.product(inputs, 0)


def boundary():
    """Its version, and the digest of its code without comments or spaces."""
    headers = [Path(torch_ext.include_paths()[0], "mylib", name).read_text() for name in BOUNDARY]
    code = re.sub(r"//.*|\s", "", "".join(headers))
    version = int(re.search(r"kBoundaryVersion=(\d+)", code)[1])
    return version, hashlib.sha256(code.encode()).hexdigest()[:16]


def test_the_boundary_changes_only_with_its_version():
    version, digest = boundary()
    assert BOUNDARY_DIGESTS.get(version) == digest


def test_a_reduction_from_other_headers_is_told_to_rebuild():
    x, (version, _) = torch.tensor([2.0, 3.0]), boundary()
    assert torch.ops.extension.product_of_version(x, version) == 6
    # Release 0.1 had its number of inputs in that place.
    for other in (1, 2, 3, version - 1, version + 1):
        with pytest.raises(RuntimeError, match=r"headers of another release.* Rebuild"):
            torch.ops.extension.product_of_version(x, other)


def test_a_missing_kernel_raises(backend):
    x = torch.ones(500_000)
    assert torch.ops.extension.product_without_float64(x) == 1
    with pytest.raises(RuntimeError, match="no kernel for float64"):
        torch.ops.extension.product_without_float64(x.double())
    with pytest.raises(RuntimeError, match="has no kernels"):
        torch.ops.extension.product_without_a_table(x)


def test_calls_inside_atens_parallel_regions_run_inline(backend):
    assert torch.ops.extension.workers() == (1 if backend == "serial" else 3)
    assert torch.ops.extension.workers_inside_aten() == 1
