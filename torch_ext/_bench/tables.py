"""Rows as tables for a terminal."""

from collections.abc import Iterator, Sequence
from statistics import median

from rich import box
from rich.table import Table
from rich.text import Text

from .accuracy import format_ulps
from .measure import Row, mean_ratios
from .operators import OPERATORS, OVERRIDDEN
from .timing import format_seconds


def new_table(title: str | None, first: str, *others: str) -> Table:
    table = Table(title=title, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for heading in others:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _table(heading: str, limit: str, rows: Sequence[Row]) -> Table:
    first = rows[0]
    title = f"{heading} a {limit}: {first.threads} thread{'s' * (first.threads > 1)}, {first.isa}"
    rounds = any(
        row.case.operator in OVERRIDDEN or OPERATORS[row.case.operator].rounds for row in rows
    )
    headings = [*first.ours, "stock", limit, "speed-up\n(spread)", "of\nlimit"]
    table = new_table(title, "case [dims]", *headings, *["our\nULP", "stock\nULP"] * rounds)
    for row in rows:
        cells = [format_seconds(median(t)) for t in (*row.ours.values(), row.stock, row.limit)]
        cells += [str(row.speed_up), f"{row.of_limit:.2f}x"]
        cells += [format_ulps(row.our_ulps), format_ulps(row.stock_ulps)] * rounds
        table.add_row(Text(str(row.case)), *cells)
    speed_up, of_limit = mean_ratios(rows)
    table.caption = (
        f"On {next(iter(first.ours))}, by geometric mean: {speed_up:.1f} times as fast as stock, "
        f"in {of_limit:.2f} times the time of a {limit}"
    )
    return table


def tables(rows: Sequence[Row]) -> Iterator[Table]:
    """One table for each kind of limit and setting."""
    groups: dict[tuple[str, str, int, str], list[Row]] = {}
    for row in rows:
        if row.case.operator in OVERRIDDEN:
            kind = ("Plain torch under the override, against", "read")
        else:
            kind = ("Against", OPERATORS[row.case.operator].limit)
        groups.setdefault((*kind, row.threads, row.isa), []).append(row)
    for (heading, limit, _, _), members in groups.items():
        yield _table(heading, limit, members)
