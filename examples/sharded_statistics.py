"""Statistics of a data set whose rows are spread over several processes.

torchrun --nproc-per-node=2 examples/sharded_statistics.py
"""

import torch
import torch.distributed as dist
import torch.distributed.nn  # Early, or its default arguments would hold on to the process group.
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate, Shard

import torch_ext
import torch_ext.distributed  # Registers the sharding rules.


def main() -> None:
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    generator = torch.Generator().manual_seed(dist.get_rank())
    rows = torch.randn(100_000, 3, generator=generator) * torch.tensor([1.0, 2.0, 3.0]) + 10
    data = DTensor.from_local(rows, mesh, [Shard(0)])

    def gathered(partial: torch.Tensor) -> torch.Tensor:
        assert isinstance(partial, DTensor)
        return partial.redistribute(placements=[Replicate()])

    # Each of these sends three numbers a rank. mean and var would gather the rows instead.
    mean = gathered(torch_ext.sum(data, 0, dtype=torch.float64)) / len(data)
    scatter = gathered(torch_ext.squared_distance(data, mean, 0, dtype=torch.float64))
    statistics = {
        "mean": mean,
        "std": (scatter / (len(data) - 1)).sqrt(),
        "min": gathered(torch_ext.amin(data, 0)),
        "max": gathered(torch_ext.amax(data, 0)),
    }
    for name, values in statistics.items():
        assert isinstance(values, DTensor)
        if dist.get_rank() == 0:
            print(name, *(f"{value:.4f}" for value in values.to_local().tolist()))
    # Gloo's threads end only with the last reference to their group, and DTensor caches the mesh.
    # A thread that still has a tensor to free when Python shuts down aborts the process.
    getattr(mesh, "_pg_registry", {}).clear()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
