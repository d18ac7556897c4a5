import re
import subprocess

import pytest
from support import python, run_code

import torch_ext


def test_backend_is_restored_after_an_exception():
    before = torch_ext.get_backend()
    with pytest.raises(KeyError), torch_ext.backend("serial"):
        raise KeyError(torch_ext.get_backend())
    assert torch_ext.get_backend() == before


def test_unknown_settings_list_the_known_ones():
    with pytest.raises(ValueError, match=r"'fibers'.*tbb, serial"):
        torch_ext.set_backend("fibers")
    with pytest.raises(ValueError, match=f"'mmx'.*{torch_ext.available_isas()[-1]}"):
        torch_ext.set_isa("mmx")


def test_info_shows_the_settings_from_the_environment(tmp_path):
    isa = torch_ext.available_isas()[-1]
    shown = python(
        "-m", "torch_ext", "info", cwd=tmp_path, TORCH_EXT_BACKEND="tbb", TORCH_EXT_ISA=isa
    )
    assert re.search(f"backend +tbb\nisa +{isa}\n", shown.stdout)


def test_a_bad_environment_variable_is_named_at_import():
    failure = run_code("import torch_ext", check=False, TORCH_EXT_ISA="mmx")
    assert failure.returncode == 1
    assert "'mmx' in TORCH_EXT_ISA" in failure.stderr


def test_another_torch_is_refused_with_advice():
    failure = run_code("import torch; torch.__version__ = '1.0'; import torch_ext", check=False)
    assert re.search("built against torch .* this is torch 1.0.*pip install", failure.stderr)


def test_the_library_needs_no_python_and_no_build_folder():
    dynamic = subprocess.check_output(["readelf", "-d", torch_ext.library_path()], text=True)
    assert "libtorch_cpu" in dynamic
    assert not re.search(r"NEEDED.*python", dynamic)
    (path,) = re.findall(r"PATH\).*\[(.*)\]", dynamic)
    assert all(entry.startswith("$ORIGIN") for entry in path.split(":"))


def test_the_process_has_one_openmp_runtime():
    maps = run_code("import torch_ext; print(open('/proc/self/maps').read())").stdout
    assert len(set(re.findall(r"\S*/lib[gi]?omp\S*", maps))) == 1
