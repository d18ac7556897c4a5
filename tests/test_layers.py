"""What each folder of the C++ sources may include. docs/architecture.md gives the same rules."""

import re

import pytest
from support import ROOT

SOURCE = ROOT / "csrc/mylib"
SHARED = ["base/", "parallel/", "simd/", "loop/", "memory/"]
VECTORS = ["base/", "simd/"]
OF_REDUCTIONS = ["ops/reduce/reduction.h", "ops/reduce/shape.h"]
FAMILIES = ("reduce", "map", "index", "order", "scan", "random", "window", "product", "pairwise")
ENTRIES = [f"{name}/{name}.h" for name in FAMILIES]
# Prefixes of headers. A folder may also include its own files.
MAY_INCLUDE = {
    "base": [],
    "parallel": ["base/"],
    "simd": ["base/"],
    "loop": ["base/"],
    "memory": ["base/"],
    "copy/kernels": VECTORS,
    "copy": [*SHARED, "copy/kernels/"],
    "reduce/kernels": VECTORS,
    "reduce": [*SHARED, "copy/copy.h", "reduce/kernels/boundary.h", "reduce/entries/"],
    "reduce/entries": ["simd/isa.h", "reduce/problem.h"],
    # Not reduce.h, or a new function would recompile them all.
    "reduce/definitions": [*VECTORS, "reduce/kernels/", "reduce/passes.h", "reduce/entries/"],
    "map/kernels": [*VECTORS, "map/map.h", "map/pieces.h", "map/program.h", "map/softmax.h"],
    "map": [
        *SHARED,
        "copy/copy.h",
        *(f"map/kernels/{name}.h" for name in ("piece", "steps", "lines")),
    ],
    "index/kernels": [*VECTORS, "index/index.h", "index/counters.h", "map/kernels/batch.h"],
    "index": [
        *SHARED,
        "copy/copy.h",
        "reduce/reduce.h",
        "map/boxes.h",
        "map/kernels/piece.h",
        "index/kernels/kernels.h",
    ],
    "order/kernels": VECTORS,
    "order": [*SHARED, "copy/copy.h", "order/kernels/kernels.h", "order/kernels/network.h"],
    "scan/kernels": VECTORS,
    "scan": [*SHARED, "copy/copy.h", "scan/kernels/kernels.h"],
    "random/kernels": [*VECTORS, "random/parameters.h", "random/twister.h"],
    "random": [*SHARED, "copy/copy.h", "order/order.h", "random/kernels/kernels.h"],
    "window/kernels": VECTORS,
    "window": [*SHARED, "copy/copy.h", "reduce/reduce.h", "window/kernels/kernels.h"],
    "product/kernels": VECTORS,
    "product": [*SHARED, "copy/matrix.h", "product/kernels/kernels.h"],
    "pairwise/kernels": VECTORS,
    "pairwise": [
        *SHARED,
        "copy/copy.h",
        "copy/matrix.h",
        "reduce/reduce.h",
        "order/order.h",
        "product/product.h",
        "pairwise/kernels/kernels.h",
    ],
    "kernels": [*VECTORS, "reduce/kernels/"],
    # The public map_reduce.h names a struct of the boundary.
    "ops": [*SHARED, "copy/copy.h", "map/map.h", "reduce/kernels/boundary.h"],
    "ops/copy": [*SHARED, "copy/copy.h", "ops/*"],
    "ops/reduce": [*SHARED, "reduce/reduce.h", "ops/*"],
    "ops/order": ["order/order.h", "ops/*", *OF_REDUCTIONS],
    "ops/pairwise": [
        "pairwise/pairwise.h",
        "ops/*",
        "ops/reduce/dtype_rule.h",
        "ops/reduce/point.h",
    ],
    "override": [
        "base/",
        "loop/",
        "memory/pool.h",
        "parallel/runtime.h",
        "simd/isa.h",
        "simd/short_call.h",
        "random/random.h",
        "ops/*",
    ],
    "override/aten": [*ENTRIES, "override/*", "ops/operator.h", "ops/order/problem.h"],
}
KNOW_TENSORS = ("ops", "override")
FILES = [file.relative_to(SOURCE) for file in SOURCE.rglob("*.*")]


def violations(folder, text):
    """`x/` allows all that is under x, and `x/*` only the files in x itself."""
    allowed = [f"{folder}/*", *MAY_INCLUDE[folder]]
    patterns = [re.escape(each).replace(r"\*", "[^/]+$") for each in allowed]
    found = []
    for quote, header in re.findall(r'#\s*include\s*([<"])([^>"]+)', text):
        if quote == '"' or header.startswith("mylib/"):
            good = any(re.match(f"mylib/{pattern}", header) for pattern in patterns)
        elif re.match("ATen/|c10/|torch/", header):
            good = folder.startswith(KNOW_TENSORS)
        else:
            good = not re.match("Python|pybind", header)
        if not good or ".." in header:
            found.append(header)
    return found


def test_every_folder_has_rules():
    assert {str(file.parent) for file in FILES} == set(MAY_INCLUDE)


def test_every_file_keeps_the_rules_of_its_folder():
    found = {file: violations(str(file.parent), (SOURCE / file).read_text()) for file in FILES}
    assert {file: headers for file, headers in found.items() if headers} == {}


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("simd", '"mylib/parallel/parallel.h"'),
        ("copy", '"mylib/reduce/reduce.h"'),
        ("copy/kernels", '"mylib/copy/plan.h"'),
        ("reduce", '"mylib/copy/plan.h"'),
        ("reduce", '"mylib/reduce/definitions/terms.h"'),
        ("reduce", '"../copy/plan.h"'),
        ("reduce", "<c10/util/SmallVector.h>"),
        ("reduce/definitions", "<mylib/reduce/plan.h>"),
        ("order", '"mylib/reduce/reduce.h"'),
        ("ops/order", '"mylib/order/rows.h"'),
        ("ops/reduce", '"mylib/reduce/passes.h"'),
        ("ops/reduce", '"mylib/ops/copy/batch.h"'),
        ("ops", '"mylib/override/attempt.h"'),
        ("ops", "<Python.h>"),
        ("reduce/definitions", '"mylib/reduce/reduce.h"'),
        ("override", '"mylib/reduce/reduce.h"'),
    ],
)
def test_the_rules_refuse(folder, header):
    assert violations(folder, f"#include {header}\n") == [header[1:-1]]
