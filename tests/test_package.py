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


@pytest.mark.parametrize(
    ("capability", "ours", "expected"),
    [("default", "", "baseline"), ("avx2", "", "avx2"), ("default", "avx2", "avx2")],
)
@pytest.mark.skipif("avx2" not in torch_ext.available_isas(), reason="Needs AVX2")
def test_the_instruction_set_follows_atens_unless_it_is_named(capability, ours, expected):
    code = """
        import torch, torch_ext
        from torch_ext._override import tally
        with torch_ext.override():
            torch.ones(3).flip(0)
        print(torch_ext.get_isa(), tally()["flip", "taken"], *torch_ext.available_isas())
    """
    shown = run_code(code, ATEN_CPU_CAPABILITY=capability, TORCH_EXT_ISA=ours).stdout
    assert shown.split() == [expected, "1", *torch_ext.available_isas()]


@pytest.mark.skipif("avx2" not in torch_ext.available_isas(), reason="Needs AVX2")
def test_baseline_kernels_stand_in_for_vectors_only_on_request():
    code = """
        import os, torch, torch_ext
        from torch_ext._override import tally
        del os.environ["ATEN_CPU_CAPABILITY"]  # We have read it, and ATen has not.
        for switch in ("enable()", "enable('flip')", "enable(), torch_ext.set_isa('baseline')"):
            eval("torch_ext." + switch)
            torch.ones(3).flip(0)
            print(tally()["flip", "taken"])
    """
    assert run_code(code, ATEN_CPU_CAPABILITY="default").stdout.split() == ["0", "1", "2"]


@pytest.mark.parametrize("order", [1, -1], ids=["ours first", "theirs first"])
def test_a_program_may_define_its_own_library_mylib(order):
    steps = ["import torch_ext", "library = torch.library.Library('mylib', 'DEF')"][::order]
    run_code(f"""
        import torch
        {"; ".join(steps)}
        from torch_ext._profile import Profile, profiling
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: 2 * x, "CPU")
        with profiling(True):
            assert torch.ops.mylib.hflip(torch.ops.mylib.twice(torch.arange(2))).tolist() == [2, 0]
        assert {{("mylib::twice", ""), ("mylib::hflip", "ours")}} <= set(Profile.so_far().calls)
        library._destroy()
        assert torch.ops.mylib.hflip(torch.arange(2)).tolist() == [1, 0]
    """)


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
