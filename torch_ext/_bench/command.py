"""python -m torch_ext bench"""

import argparse
import importlib.util
import itertools
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import track

from .. import _settings
from .._info import describe
from .cases import DTYPES, LAYOUTS, STANDARD, Case
from .measure import measure, using
from .operators import NAMES, OPERATORS, OVERRIDDEN
from .report import Report
from .tables import tables


def _names(known: Iterable[str]) -> dict[str, Any]:
    """An option that takes one or more of these, apart by spaces or commas."""

    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"no {name!r}; choose from {', '.join(known)}")
        return text.split(",")

    return {"type": parse, "nargs": "+", "metavar": "NAME", "help": ", ".join(known)}


def _numbers(example: str, least: int | None = None) -> Callable[[str], list[int]]:
    def parse(text: str) -> list[int]:
        if text == "all" and least is None:
            return []
        if re.fullmatch(r"-?\d+([x,]-?\d+)*", text):
            numbers = [int(word) for word in re.split("[x,]", text)]
            if least is None or min(numbers) >= least:
                return numbers
        raise argparse.ArgumentTypeError(f"got {text!r}; write it like {example}")

    return parse


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_argument_group("what to time; without --shape, the standard cases")
    what.add_argument("--operator", "--op", **_names(NAMES))
    what.add_argument("--shape", type=_numbers("8x3x224x224", 1), help="such as 8x3x224x224")
    what.add_argument("--dtype", **_names(DTYPES))
    what.add_argument("--layout", **_names(LAYOUTS))
    what.add_argument(
        "--dims",
        type=_numbers("0,2,3 or all"),
        nargs="+",
        help="such as 0,2,3 or all; needs --shape",
    )
    sweep = parser.add_argument_group("settings to sweep")
    sweep.add_argument("--threads", type=_numbers("1,2,4", 1), nargs="+", metavar="N")
    sweep.add_argument("--backend", **_names(_settings.available_backends()))
    sweep.add_argument("--isa", **_names(_settings.available_isas()))
    files = parser.add_argument_group("files")
    files.add_argument("--json", type=Path, metavar="FILE", help="save the results")
    files.add_argument("--plot", type=Path, metavar="FILE", help="draw them; needs the plot extra")
    files.add_argument(
        "--load", type=Path, metavar="FILE", help="show saved results, and time nothing"
    )
    parser.set_defaults(command=partial(_bench, parser))


def _given(option: list[list[Any]] | None, default: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(itertools.chain(*option) if option is not None else default))


def _cases(options: argparse.Namespace) -> list[Case]:
    if options.shape is None and options.dims is not None:
        raise ValueError("--dims needs --shape")
    cases = []
    for name in _given(options.operator, NAMES if options.shape is None else _COMMON):
        dims = OPERATORS[name].dims if name in OPERATORS else (-1,)
        if options.shape is not None:
            cases.append(Case(name, tuple(options.shape), tuple(_given(options.dims, dims))))
            continue
        standard = [case for case in STANDARD if case.operator == name]
        cases += standard or [Case(name, (2000, 1000), dims)] * (options.operator is not None)
    varied = (
        replace(case, dtype=dtype, layout=layout)
        for case in cases
        for dtype in _given(options.dtype, [case.dtype])
        for layout in _given(options.layout, [case.layout])
    )
    return list(dict.fromkeys(varied))


# For a user who gives a shape and no operator: these take any dims.
_COMMON = ("flip", "sum", "vector_norm", "var", "aminmax", "dot", "mse")


def _measure_all(options: argparse.Namespace) -> Report:
    others = [name for name in _settings.available_backends() if name != "serial"]
    backends = _given(options.backend, [_settings.get_backend(), *others])
    threads = _given(options.threads, [torch.get_num_threads()])
    work = list(
        itertools.product(threads, _given(options.isa, [_settings.get_isa()]), _cases(options))
    )
    rows = []
    # A progress bar that redrew itself would need a thread, and disturb the timing.
    for count, isa, case in track(work, "Timing", console=Console(stderr=True), auto_refresh=False):
        try:
            with using(count, isa):
                rows.append(measure(case, backends))
        except (RuntimeError, IndexError, ValueError) as error:
            if case.operator in OVERRIDDEN and options.operator is None:
                continue  # Stock refuses a dtype that was asked of all the standard cases.
            raise ValueError(f"cannot run {case}: {error}") from error
    return Report(describe(), rows)


def _bench(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if options.plot and importlib.util.find_spec("matplotlib") is None:
        parser.error("--plot needs matplotlib: pip install matplotlib")
    for file in (options.json, options.plot):
        if file and not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent}")
    try:
        report = Report.load(options.load) if options.load else _measure_all(options)
        # A table that is cut short is of no use, so a narrow terminal wraps it instead.
        console = Console(width=max(Console().width, 116), highlight=False)
        console.print(report.header(), markup=False, soft_wrap=True)
        for table in tables(report.rows):
            console.print(table)
        if options.json:
            report.save(options.json)
        if options.plot:
            from .plot import plot

            plot(report, options.plot)
    except (OSError, ValueError) as error:
        parser.error(str(error))
