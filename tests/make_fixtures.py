"""Saves what a user of this release might, for all later ones to open. Run it once a release."""

from importlib import metadata

import torch
from samples import Model, as_tuple, call_in_torchscript
from support import ROOT, python, schemas
from table import SAMPLES

folder = ROOT / "tests/fixtures" / metadata.version("torch_ext")
folder.mkdir()
(folder / "schemas.txt").write_text("".join(f"{schema}\n" for schema in sorted(schemas())))

torch.manual_seed(0)
inputs, results, expected = [], [], []
for sample in SAMPLES:
    given = sample.inputs()
    call = call_in_torchscript(sample, given, inputs)
    expected += as_tuple(sample.stock(*given))
    count = len(sample.op._schema.returns)
    results += [call] if count == 1 else [f"{call}[{i}]" for i in range(count)]
torch.save((inputs, expected), folder / "case.pt")

names = ", ".join(f"x{i}" for i in range(len(inputs)))
source = f"def forward({names}):\n  return [{', '.join(results)}]\n"
torch.jit.save(torch.jit.CompilationUnit(source).forward, str(folder / "model.pt"))

exec(source, scope := {"torch": torch})
program = torch.export.export(Model(scope["forward"]), (inputs,))
program.example_inputs = None
for node in program.graph.nodes:
    node.meta.pop("stack_trace", None)  # It has the paths of this checkout.
torch.export.save(program, folder / "model.pt2")

cases = ["--operator", "rot90,quantile,knn", "--shape", "64x100"]
python("-m", "torch_ext", "bench", *cases, "--json", folder / "bench_v1.json")
