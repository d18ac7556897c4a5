"""The manual's table of overridden names, held to the code."""

import re

import pytest
import torch
from support import ROOT

import torch_ext
from torch_ext._override import TAKEN, tally

SECTION = (ROOT / "docs/override.md").read_text().partition("## What it takes over")[2]
ROWS = re.findall(r"^\| (`.*?) \|.*\| (.*) \|$", SECTION.partition("\n#")[0], re.MULTILINE)
RULES = [(name, rule) for names, rule in ROWS for name in re.findall(r"`(\w+)`", names)]
LARGE = 2**17

# For each name, a call that its rule allows. `x` is a vector of float32, and `rows` has 4 columns.
CALLS = {
    "flip": "x.flip(0)",
    "copy_": "rows.T.contiguous()",
    "roll": "rows.roll(1, 1)",
    "pixel_shuffle": "f(x.view(4, 1, -1), 2)",
    "pixel_unshuffle": "f(x.view(1, 2, -1), 2)",
    "vector_norm": "torch.linalg.vector_norm(rows, dim=1)",
    "norm": "torch.ops.aten.norm(rows, 2, [1])",
    "vecdot": "torch.linalg.vecdot(rows, rows)",
    "mse_loss l1_loss": "getattr(torch.nn.functional, name)(x, x)",
    "dist cosine_similarity pairwise_distance isclose allclose": "f(rows, rows)",
    "var std var_mean std_mean argmin argmax min max any all amin amax": "f(rows, 1)",
    "sum mean nansum nanmean logsumexp": "f(rows, 1)",
    "aminmax count_nonzero": "f(rows, dim=1)",
    "isfinite isinf isnan histc median nanmedian nonzero sort": "f(x)",
    "equal": "f(x, x.clone())",
    "bincount": "f(x.long())",
    "index_add": "f(torch.zeros(1, 4), 0, rows[:, 0].long(), rows)",
    "topk kthvalue": "f(rows, 2)",
    "quantile nanquantile": "f(x, 0.5)",
    "cdist": "f(rows[:99, :3], rows[:99, :3])",
    "pdist": "f(rows[:99, :3].contiguous())",
    "mm": "f(rows.view(-1, 128)[:2], torch.ones(2**16, 128).T)",
    "dot": "f(*[x.bfloat16()] * 2)",
    "eq ne lt le gt ge": "f(x, 0.5)",
    "where": "f(x > 0.5, x, x)",
    "masked_fill": "f(x, x > 0.5, 0)",
    "add sub mul div minimum maximum": "f(rows, rows[0])",
}


def is_taken(name, elements):
    (call,) = (call for names, call in CALLS.items() if name in names.split())
    x = torch.rand(elements)
    known = {"torch": torch, "name": name, "f": getattr(torch, name, None)}
    before = tally()
    with torch_ext.override():
        eval(call, known | {"x": x, "rows": x.view(-1, 4)})
    return (name, TAKEN) in tally() - before


def test_the_table_has_each_name_once():
    with pytest.raises(ValueError, match="kernels, memory, ") as error:
        torch_ext.enable("?")
    known = str(error.value).partition("kernels, memory, ")[2].split(", ")
    assert sorted(name for name, _ in RULES) == sorted(known)


@pytest.mark.parametrize(("name", "rule"), RULES, ids=[name for name, _ in RULES])
def test_a_name_is_taken_from_the_size_that_its_rule_gives(name, rule):
    assert is_taken(name, LARGE)
    if least := re.match(r"From ([\d,]+) elements", rule):
        elements = int(least[1].replace(",", ""))
        assert is_taken(name, elements)
        assert not is_taken(name, elements - 4)
    elif rule.startswith("At any size"):
        assert is_taken(name, 8)
