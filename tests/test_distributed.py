from support import ROOT, run_code, torchrun


def test_every_operator_on_every_sharding():
    torchrun(ROOT / "tests/distributed_worker.py")


def test_importing_the_package_leaves_dtensor_alone():
    run_code("import sys, torch_ext; assert 'torch.distributed.tensor' not in sys.modules")
