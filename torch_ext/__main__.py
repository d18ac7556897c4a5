"""The command line."""

import argparse

from . import _run, available_backends, available_isas, library_path
from ._bench import command as bench
from ._info import describe


def _info(_: argparse.Namespace) -> None:
    facts = describe() | {
        "available backends": ", ".join(available_backends()),
        "available isas": ", ".join(available_isas()),
        "library": library_path(),
    }
    for key, value in facts.items():
        print(f"{key:20}{value}")


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m torch_ext")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("info", help="show the build and its settings").set_defaults(command=_info)
    bench.configure(commands.add_parser("bench", help="time the operators beside stock ATen"))
    _run.configure(commands.add_parser("run", help="run a program with the override on"))
    arguments = parser.parse_args()
    arguments.command(arguments)


if __name__ == "__main__":
    _main()
