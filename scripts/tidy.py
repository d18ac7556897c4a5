"""Runs clang-tidy on each of the project's sources once. Usage: tidy.py CMAKE_BUILD_TREE"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ONLY_FOR_GCC = (
    r"-include \S*cmake_pch\S*|(-fvect-cost-model|-fno-(tree|ipa|sched)|-fsched|--param)\S*"
)


def borrowed(model: dict[str, str], file: str) -> dict[str, str]:
    return {key: text.replace(model["file"], file) for key, text in model.items()}


def commands(tree: Path) -> dict[str, dict[str, str]]:
    """One command a file: the AVX2 one for kernels, and without what only GCC can read."""
    chosen: dict[str, dict[str, str]] = {}
    for entry in json.loads((tree / "compile_commands.json").read_text()):
        entry["command"] = re.sub(ONLY_FOR_GCC, "", entry["command"])
        file = Path(entry["file"])
        if file.parent.name == "Unity":
            for part in re.findall(r'#include "(.*)"', file.read_text()):
                chosen[part] = borrowed(entry, part)
        ours = file.is_relative_to(ROOT) and not file.is_relative_to(tree)
        if ours and (str(file) not in chosen or "MYLIB_ISA_AVX2" in entry["command"]):
            chosen[str(file)] = entry
    return chosen


def main() -> None:
    tree = Path(sys.argv[1]).resolve()
    chosen = commands(tree)
    # The examples and benchmarks have builds of their own, so they borrow the flags of ours.
    for file in [
        *ROOT.glob("examples/*/*.cpp"),
        *ROOT.glob("benchmarks/*/*.cpp"),
        *ROOT.glob("tests/extension/*.cpp"),
    ]:
        like = "copy/kernels/tile.cpp" if "kernel" in file.name else "ops/warn.cpp"
        chosen[str(file)] = borrowed(chosen[str(ROOT / "csrc/mylib" / like)], str(file))
    database = tree / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(chosen.values())))
    # Clang has no omp.h of its own here, so it borrows GCC's.
    gcc_headers = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()

    def tidy(file: str) -> int:
        extra = f"--extra-arg=-idirafter{gcc_headers}"
        return subprocess.run(["clang-tidy", "--quiet", "-p", database, extra, file]).returncode

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(any(list(pool.map(tidy, chosen))))


if __name__ == "__main__":
    main()
