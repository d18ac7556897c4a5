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

Command = dict[str, str]


def borrowed(model: Command, file: str) -> Command:
    return {key: text.replace(model["file"], file) for key, text in model.items()}


def commands(tree: Path) -> tuple[dict[str, Command], list[list[str]]]:
    """One command a file: the AVX2 one for kernels, and without what only GCC can read.

    Also the batches of files that the build compiles together.
    """
    chosen: dict[str, Command] = {}
    batches: list[list[str]] = []
    for entry in json.loads((tree / "compile_commands.json").read_text()):
        entry["command"] = re.sub(ONLY_FOR_GCC, "", entry["command"])
        file = Path(entry["file"])
        if file.parent.name == "Unity":
            batches.append(re.findall(r'#include "(.*)"', file.read_text()))
            chosen |= {part: borrowed(entry, part) for part in batches[-1]}
        ours = file.is_relative_to(ROOT) and not file.is_relative_to(tree)
        if ours and (str(file) not in chosen or "MYLIB_ISA_AVX2" in entry["command"]):
            chosen[str(file)] = entry
    return chosen, batches


def join(parts: list[str], file: Path) -> None:
    """Parsing LibTorch's headers is most of a source's time, so a batch is checked as one text.

    Some checks skip included files, which rules out the build's own batch. After an #undef, a
    repeated #include does not count as a duplicate.
    """
    file.write_text("#undef MYLIB_NEXT_PART\n".join(Path(part).read_text() for part in parts))


def main() -> None:
    tree = Path(sys.argv[1]).resolve()
    chosen, batches = commands(tree)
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
    joined = {str(database / f"batch_{i}.cpp"): parts for i, parts in enumerate(batches)}
    for name, parts in joined.items():
        join(parts, Path(name))
        chosen[name] = borrowed(chosen[parts[0]], name)
    (database / "compile_commands.json").write_text(json.dumps(list(chosen.values())))
    # Clang has no omp.h of its own here, so it borrows GCC's.
    gcc_headers = subprocess.check_output(["g++", "-print-file-name=include"], text=True).strip()
    command = ["clang-tidy", "--quiet", f"-p={database}", f"--config-file={ROOT}/.clang-tidy"]
    command.append(f"--extra-arg=-idirafter{gcc_headers}")

    def fails(file: str) -> bool:
        failed = subprocess.run([*command, file], capture_output=file in joined).returncode != 0
        if failed and file in joined:  # Again part by part, for messages with the true lines.
            return sum(map(fails, joined[file])) > 0
        return failed

    batched = {part for parts in batches for part in parts}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(any(list(pool.map(fails, [file for file in chosen if file not in batched]))))


if __name__ == "__main__":
    main()
