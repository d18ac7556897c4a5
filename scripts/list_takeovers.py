"""Writes the list in docs/override.md from the override's registry."""

import re
from collections import defaultdict
from pathlib import Path

from torch_ext._takeovers import Dtypes, Promise, Takeover, takeovers

MANUAL = Path(__file__).resolve().parent.parent / "docs/override.md"
HEADING = "| Names | Further forms | Dtypes | Results |"
DTYPES = {
    Dtypes.FLOATING: "Floating",
    Dtypes.NUMBERS: "Floating, integer",
    Dtypes.NUMBERS_AND_BOOL: "Floating, integer, bool",
    Dtypes.AND_COMPLEX: "Floating, integer, bool, complex",
    Dtypes.ANY: "Any",
}
PROMISES = {
    Promise.SAME: "Stock's",
    Promise.SAME_BUT_FOR_TIES: "Stock's values; [ties](#selections) may differ",
    Promise.NO_LESS_ACCURATE: "No less accurate",
}


def forms_of(takeover: Takeover) -> str:
    writers = [op._schema for op in takeover.overloads if op._schema.is_mutable]
    has_out = {schema.arguments[-1].is_out for schema in writers}
    return ", ".join(
        form for out, form in ((False, "In place"), (True, "`out=`")) if out in has_out
    )


def with_the_list(manual: str) -> str:
    rows = defaultdict(list)
    for name, takeover in takeovers().items():
        rows[takeover.promise, takeover.dtypes, forms_of(takeover)].append(f"`{name}`")
    lines = [HEADING, "|---|---|---|---|"] + [
        f"| {', '.join(names)} | {forms} | {DTYPES[dtypes]} | {PROMISES[promise]} |"
        for (promise, dtypes, forms), names in sorted(rows.items())
    ]
    return re.sub(rf"{re.escape(HEADING)}(\n\|.*)*", "\n".join(lines), manual)


if __name__ == "__main__":
    MANUAL.write_text(with_the_list(MANUAL.read_text("utf-8")), "utf-8")
