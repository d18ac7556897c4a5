"""A profile in words: where the time went, what the override did about it, and what to try."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from ._bench.tables import new_table
from ._bench.timing import format_seconds
from ._override import TAKEN, Tally
from ._profile import Profile

MOST_ROWS = 10
LEAST_PART = 0.1  # Of an operator's time, for a verdict to be named.
LEAST_SHARE_FOR_A_HINT = 0.01  # Of all operators' time.

Costs = dict[str, Counter[str]]  # Nanoseconds by operator, and then by verdict.


class Hint(NamedTuple):
    """Applies if all of `operators` ran, and the first took some time and had any verdict given."""

    operators: tuple[str, ...]
    verdict: str | None
    text: str


_TRAINING = "gradient is recorded"
HINTS = [
    Hint(("cosine_similarity",), _TRAINING, "in training, call torch_ext.cosine_similarity"),
    Hint(("l1_loss",), _TRAINING, "in training, call torch_ext.mae"),
    Hint(("pairwise_distance",), _TRAINING, "in training, call torch_ext.distance"),
    Hint(("quantile",), _TRAINING, "in training, call torch_ext.quantile"),
    Hint(("nanquantile",), _TRAINING, "in training, call torch_ext.quantile with ignore_nan"),
    *(
        Hint(("cdist", then), None, f"if its result only goes to {then}, call torch_ext.knn")
        for then in ("topk", "argmin", "min")
    ),
]


def _costs(profile: Profile) -> Costs:
    """The costliest operator first."""
    costs: Costs = defaultdict(Counter)
    for (name, verdict), nanoseconds in profile.nanoseconds.items():
        costs[name.removeprefix("aten::")][verdict] = nanoseconds
    return dict(sorted(costs.items(), key=lambda item: -item[1].total()))


def _verdicts(times: Counter[str]) -> str:
    plain = {"": "not covered", TAKEN: TAKEN, "ours": "called directly"}
    ranked = times.most_common()
    named = [item for item in ranked if item[1] >= LEAST_PART * times.total()] or ranked[:1]
    return ", ".join(
        plain.get(verdict, f"declined ({verdict})")
        + (f" {time / times.total():.0%}" if len(named) > 1 else "")
        for verdict, time in named
    )


def _cost_table(profile: Profile, costs: Costs, seconds: float) -> Table:
    calls: Counter[str] = Counter()
    for (name, _), count in profile.calls.items():
        calls[name.removeprefix("aten::")] += count
    inside = profile.nanoseconds.total()
    whole = max(inside, round(seconds * 1e9))  # Threads and workers run side by side.
    table = new_table("Where the time went", "operator", "share", "time", "calls")
    table.add_column("the override")

    def add(name: str, nanoseconds: int, *others: str) -> None:
        table.add_row(
            name, f"{nanoseconds / whole:.1%}", format_seconds(nanoseconds / 1e9), *others
        )

    for name in list(costs)[:MOST_ROWS]:
        add(name, costs[name].total(), str(calls[name]), _verdicts(costs[name]))
    if others := list(costs)[MOST_ROWS:]:
        add(f"{len(others)} more", sum(costs[name].total() for name in others))
    if whole > inside:
        add("no operator", whole - inside, "", "Python, other libraries, compiled code, waiting")
    return table


def _tally_table(tally: Tally) -> Table:
    table = new_table("Calls seen by the override", "operator", "taken", "declined")
    table.add_column("why")
    for name in sorted({name for name, _ in tally}):
        declined = {why: n for (op, why), n in tally.most_common() if op == name and why != TAKEN}
        reasons = ", ".join(f"{why}: {n}" for why, n in declined.items())
        table.add_row(name, str(tally[name, TAKEN]), str(sum(declined.values())), reasons)
    return table


def _remarks(profile: Profile, costs: Costs) -> Iterator[str]:
    if buffers := profile.pool["buffers"]:
        reused, served = profile.pool["reused"] >> 20, profile.pool["served"] >> 20
        yield (
            f"The pool served {buffers:,} buffer{'s' * (buffers > 1)}, "
            f"and saved the page faults of {reused:,} of the {served:,} MiB."
        )
    elif any(outcome == TAKEN for _, outcome in profile.tally):
        yield (
            "The pool served no buffer. It takes those of 64 KiB and more, "
            "if `memory` is on and no limit on address space is near."
        )
    else:
        yield "The override took no call and the pool served no buffer, so expect no gain."
    least = LEAST_SHARE_FOR_A_HINT * profile.nanoseconds.total()
    for operators, verdict, text in HINTS:
        first = costs.get(operators[0], Counter())
        if set(operators) <= set(costs) and verdict in (None, *first) and first.total() >= least:
            yield f"Hint for {operators[0]}: {text}, which is much faster."


def report(profile: Profile, seconds: float, with_tally: bool) -> str:
    """`seconds` is how long the profiled run took."""
    costs = _costs(profile)
    if not costs and not profile.pool["buffers"]:
        return "No torch operator ran, so there is nothing to speed up."
    tables = io.StringIO()
    console = Console(file=tables, width=100, color_system=None, force_jupyter=False)
    console.print(_cost_table(profile, costs, seconds))
    if with_tally and profile.tally:
        console.print(_tally_table(profile.tally))
    return "\n".join([*map(str.rstrip, tables.getvalue().splitlines()), *_remarks(profile, costs)])
