"""No registered operator is missing from a table, the package or the manual."""

import pytest
import table
import torch
from support import ROOT

import torch_ext
from torch_ext import _operators

SCHEMAS = [s for s in torch._C._jit_get_all_schemas() if s.name.startswith("mylib::")]
REGISTERED = {schema.name.removeprefix("mylib::") for schema in SCHEMAS}


def test_the_packages_table_has_every_operator():
    assert set(_operators.TABLE) == REGISTERED


def test_the_tests_table_has_every_operator():
    assert {sample.name for sample in table.SAMPLES} == REGISTERED
    assert {name for name, _ in table.EDGES} == REGISTERED


def test_the_tests_table_has_every_overload():
    assert {sample.op for sample in table.SAMPLES} | {torch.ops.mylib.flip.out} == set(
        _operators.OVERLOADS
    )


def test_no_oracle_hides_another():
    assert len(table.ORACLES) == sum(len(row.oracles) for row in table.TABLE.values())


@pytest.mark.parametrize("name", sorted(REGISTERED))
def test_an_operator_is_exported_and_documented(name):
    assert name in torch_ext.__all__
    assert getattr(torch_ext, name).__name__ == name
    manual = (ROOT / "docs/operators.md").read_text()
    assert f"`{name}(" in manual or f"`{name}`" in manual
