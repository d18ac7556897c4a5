"""The manual's list of overridden names, held to the code."""

import re
import runpy

import pytest
from support import ROOT

import torch_ext

MANUAL = (ROOT / "docs/override.md").read_text()


def test_the_list_is_that_of_the_registry():
    script = runpy.run_path(ROOT / "scripts/list_takeovers.py")
    assert script["with_the_list"](MANUAL) == MANUAL, "Run scripts/list_takeovers.py"


def test_the_table_has_each_name_once():
    section = MANUAL.partition("## What it takes over")[2].partition("\n#")[0]
    rows = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    with pytest.raises(ValueError, match="kernels, memory, ") as error:
        torch_ext.enable("?")
    known = str(error.value).partition("kernels, memory, ")[2].split(", ")
    assert sorted(re.findall(r"`(\w+)`", " ".join(rows))) == sorted(known)
