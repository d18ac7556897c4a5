"""python -m torch_ext bench"""

import argparse

from rich.console import Console
from rich.progress import track

from .. import _settings
from .._info import describe
from .cases import STANDARD
from .measure import measure
from .tables import tables


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=_bench)


def _bench(_: argparse.Namespace) -> None:
    console = Console()
    console.print(", ".join(f"{key} {value}" for key, value in describe().items()))
    backends = [name for name in _settings.available_backends() if name != "serial"]
    progress = track(STANDARD, "Timing", console=Console(stderr=True), auto_refresh=False)
    for table in tables([measure(case, backends) for case in progress]):
        console.print(table)
