import re
import subprocess
import sys

import pytest
import torch
from PIL import Image, ImageChops, ImageOps, ImageStat
from support import ROOT, cmake_build, python, torchrun
from test_compatibility import saved_model_in_stock_terms

EXAMPLES = ROOT / "examples"


def test_flip_photo_writes_the_mirror_image(tmp_path):
    photo = EXAMPLES / "photos/chelsea.jpg"
    assert "stock" in python(EXAMPLES / "flip_photo.py", photo, tmp_path / "out.png").stdout
    with Image.open(tmp_path / "out.png") as result, Image.open(photo) as original:
        assert result.tobytes() == ImageOps.mirror(original).tobytes()


def test_palette_has_no_wrong_neighbours_and_writes_a_likeness(tmp_path):
    photo, result = EXAMPLES / "photos/chelsea.jpg", tmp_path / "out.png"
    shown = python(EXAMPLES / "palette.py", photo, result, "--colours", 16).stdout
    assert re.search(r"stock: \d+ ms, [\d,]+ wrong.*\nours: \d+ ms, 0 wrong", shown)
    with Image.open(result) as reduced, Image.open(photo) as original:
        assert len(reduced.getcolors()) == 16
        assert max(ImageStat.Stat(ImageChops.difference(reduced, original)).rms) < 10


def test_training_follows_stocks_loss_curve():
    _, *lines = python(EXAMPLES / "train.py").stdout.splitlines()
    _, ours, stock = zip(*(map(float, line.split()) for line in lines), strict=True)
    assert ours == pytest.approx(stock, abs=1e-5)
    assert ours[-1] < ours[0] / 10


def test_sharded_statistics_are_those_of_all_rows_and_no_thread_is_left():
    """A thread of Gloo's that outlives the program aborts it, though only now and then."""
    code = f"""
import runpy, sys
sys.path.append({str(ROOT / "tests")!r})
from support import gloo_threads
runpy.run_path({str(EXAMPLES / "sharded_statistics.py")!r}, run_name="__main__")
assert gloo_threads() == 0
"""
    lines = torchrun("--no-python", sys.executable, "-c", code).stdout.splitlines()
    shown = {name: values for name, *values in map(str.split, lines)}
    rows = torch.cat(
        [torch.randn(100_000, 3, generator=torch.Generator().manual_seed(r)) for r in (0, 1)]
    )
    rows = (rows * torch.tensor([1.0, 2.0, 3.0]) + 10).double()
    for name, expected in {
        "mean": rows.mean(0),
        "std": rows.std(0),
        "min": rows.amin(0),
        "max": rows.amax(0),
    }.items():
        assert list(map(float, shown[name])) == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_cpp_host_runs_a_saved_model_without_python(tmp_path):
    cmake_build(EXAMPLES / "cpp_host", tmp_path)
    program = tmp_path / "run_model"
    assert "libpython" not in subprocess.check_output(["ldd", program], text=True)
    shown = subprocess.check_output([program, ROOT / "tests/fixtures/model.pt"], text=True).split()
    x = torch.arange(12.0).view(3, 4).requires_grad_()
    output = saved_model_in_stock_terms(x).sum()
    output.backward()
    assert [float(shown[1]), float(shown[3])] == pytest.approx(
        [output.item(), x.grad.sum().item()], rel=1e-5
    )


@pytest.mark.parametrize(
    ("name", "races"), [("augment", 2), ("segmentation", 1), ("embedding_index", 5)]
)
def test_programs_agree_with_their_stock_versions(name, races):
    """`versus` raises if they do not."""
    assert python(EXAMPLES / f"{name}.py").stdout.count("speed-up") == races
