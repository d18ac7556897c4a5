"""A benchmark's results, and their JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from .measure import Row

# Users keep these files. A change of format needs a new number, and `load` must still read the old.
FORMAT_VERSION = 1


@dataclass(frozen=True)
class _Header:
    format_version: int


@dataclass(frozen=True)
class Report:
    machine: dict[str, str]
    rows: Annotated[list[Row], msgspec.Meta(min_length=1)]

    def header(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.machine.items())

    def save(self, file: Path) -> None:
        file.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}), "utf-8")

    @classmethod
    def load(cls, file: Path) -> "Report":
        """Keys that it does not know are left out."""
        try:
            saved = json.loads(file.read_bytes())  # msgspec would refuse an error of Infinity.
            if (version := msgspec.convert(saved, _Header).format_version) != FORMAT_VERSION:
                raise ValueError(
                    f"its format_version is {version}, but we know only {FORMAT_VERSION}"
                )
            return msgspec.convert(saved, cls)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise ValueError(f"cannot read {file} as benchmark results: {error}") from error
