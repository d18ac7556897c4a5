"""A benchmark's results, and their JSON file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from .cases import Case
from .measure import Row

# Users keep these files. A change of format needs a new number, and `load` must still read the old.
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Report:
    machine: dict[str, str]
    rows: list[Row]

    def header(self) -> str:
        return ", ".join(f"{key} {value}" for key, value in self.machine.items())

    def save(self, file: Path) -> None:
        file.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}), "utf-8")

    @classmethod
    def load(cls, file: Path) -> "Report":
        try:
            saved = json.loads(file.read_bytes())
            if saved["format_version"] != FORMAT_VERSION:
                raise ValueError(f"its format is {saved['format_version']}, from a later release")
            rows = []
            for row in saved["rows"]:
                case = {k: tuple(v) if isinstance(v, list) else v for k, v in row["case"].items()}
                rows.append(Row(**row | {"case": Case(**case)}))  # type: ignore[arg-type]
            return cls(saved["machine"], rows)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"cannot read {file} as benchmark results: {error}") from error
