"""Each layer includes only those below it."""

import re

import pytest
from support import ROOT

LAYERS = ["parallel", "simd", "loop", "kernels", "drivers", "ops", "override"]
SOURCE = ROOT / "csrc/mylib"


def test_every_folder_is_a_known_layer():
    assert {entry.name for entry in SOURCE.iterdir()} == {*LAYERS, "export.h"}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_those_below_it(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "export.h"}
    for file in (SOURCE / layer).rglob("*.*"):
        text = file.read_text()
        ours = re.findall(r'#include [<"](?:mylib/)?(?<=["/])([^/"]+)', text)
        assert set(ours) <= allowed, file
        assert not re.search(r"#include <(Python|pybind)", text), file
        assert "ops" in allowed or not re.search(r"#include <(ATen|c10|torch)/", text), file
