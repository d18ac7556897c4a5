"""Programs that know nothing of torch_ext, with the override off and on."""

import runpy
import subprocess
import sys
from pathlib import Path
from statistics import median

import torch

import torch_ext
from torch_ext._bench.timing import Contender, Ratio, format_seconds, race


def answer(*command: str | Path) -> torch.Tensor:
    printed = subprocess.check_output([sys.executable, *command], text=True)
    return torch.tensor([float(word) for word in printed.split()])


def main() -> None:
    for program in sorted((Path(__file__).parent / "programs").glob("*.py")):
        under_run = answer("-m", "torch_ext", "run", "--report", program)
        # The tolerance is for stock's error in the norm of a large gradient.
        torch.testing.assert_close(under_run, answer(program), rtol=1e-3, atol=1e-6)
        work = runpy.run_path(str(program))["work"]
        times = race({"off": Contender(work), "on": Contender(work, torch_ext.override)})
        figures = ", ".join(f"{key} {format_seconds(median(t))}" for key, t in times.items())
        print(f"{program.stem}: {figures}, speed-up {Ratio.of(times['off'], times['on'])}")


if __name__ == "__main__":
    main()
