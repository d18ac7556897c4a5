"""Runs on each of two ranks; see test_distributed.py."""

import itertools

import torch
import torch.distributed as dist
import torch.distributed.nn  # See examples/sharded_statistics.py, also for the last lines here.
from samples import as_tuple
from support import IS_OLD_TORCH, gloo_threads, ops
from table import SAMPLES
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.testing import assert_close

import torch_ext.distributed  # noqa: F401

dist.init_process_group("gloo")
mesh = init_device_mesh("cpu", (2,))
torch.manual_seed(0)


def shard(x, dim):
    """Along `dim` counted from the right, if the tensor has it."""
    placement = Shard(x.dim() + dim) if x.dim() >= -dim and x.shape[dim] > 1 else Replicate()
    return distribute_tensor(x.detach(), mesh, [placement]).requires_grad_(x.requires_grad)


def inputs_of(sample):
    """An old DTensor lacks rules for ATen operators that these two backward passes call."""
    return sample.inputs(requires_grad=not (IS_OLD_TORCH and sample.name in ("cdist", "knn")))


def run(sample, inputs, place, whole):
    inputs = [place(x) for x in inputs]

    def op(*args, **kwargs):  # Masks and lengths must be placed too.
        return sample.op(
            *(
                place(a) if type(a) is torch.Tensor and not a.is_floating_point() else a
                for a in args
            ),
            **kwargs,
        )

    results = [whole(y) for y in as_tuple(sample.ours(*inputs, op=op))]
    if not results[0].requires_grad:
        return results
    return results, [
        whole(g) for g in torch.autograd.grad(sum(y.sin().sum() for y in results), inputs)
    ]


for sample, dim in itertools.product(SAMPLES, range(-4, 0)):
    inputs = inputs_of(sample)
    sharded = run(sample, inputs, lambda x, dim=dim: shard(x, dim), lambda y: y.full_tensor())
    assert_close(
        sharded,
        run(sample, inputs, lambda x: x, lambda y: y),
        msg=f"{sample.name} sharded on {dim}: {{}}".format,
    )

plain = torch.randn(5, 3, 4)
x = shard(plain, -3)
with CommDebugMode() as calls:
    local = [ops.hflip(x), ops.flip(x, [1]), ops.var(x, [1]), ops.cosine_similarity(x, x)]
    partial = [
        ops.sum(x),
        ops.dot(x, x, [0]),
        ops.squared_distance(x, x, []),
        ops.amin(x, [0]),
        ops.amax(x),
    ]
assert calls.get_total_counts() == 0
assert all(y.placements == (Shard(0),) for y in local)
assert all(y.placements[0].is_partial() for y in partial)

# The same tensor with other dims must not reuse the cached choice.
assert_close(ops.flip(x, [0]).full_tensor(), plain.flip(0))
assert_close(ops.var(x, [0]).full_tensor(), plain.var(0))
assert_close(ops.flip(x, [2], out=shard(torch.empty_like(plain), -3)).full_tensor(), plain.flip(2))
# One rank has nothing.
assert_close(ops.amax(distribute_tensor(plain[:1], mesh, [Shard(0)])).full_tensor(), plain[0].max())
one_row = plain[:1].transpose(0, 1)
for op, stock in ((ops.mean, torch.mean), (ops.std, torch.std), (ops.argmax, torch.argmax)):
    result = op(distribute_tensor(one_row, mesh, [Shard(1)]), 0)
    assert result.placements == (Shard(0),)
    assert_close(result.full_tensor(), stock(one_row, 0))

# Only one rank holds the infinity, and only the sum of the parts overflows.
spoilt = plain.clone()
spoilt[-1, -1, -1] = torch.inf
lists = [[x, shard(y, -3)] for y in (plain, spoilt)]
with CommDebugMode() as calls:
    verdicts = [ops.all_finite(tensors) for tensors in lists]
assert calls.get_total_counts() == 2
assert [y.to_local().item() for y in verdicts] == [True, False]
assert not ops.all_finite([DTensor.from_local(torch.tensor([3e38]), mesh, [Partial()])]).to_local()

# Sharded queries need no exchange, and a sharded corpus only sends its best scores and indices.
corpus, queries = torch.randint(3, (41, 3)).float(), torch.randint(3, (7, 3)).float()
corpus[[2, 30]] = torch.nan
for rows, k, metric in itertools.product((41, 3, 1), (0, 1, 3, 41), ("l2", "cosine", "dot")):
    if k > rows or (k == 0 and IS_OLD_TORCH):  # That cannot gather uneven shards with no elements.
        continue
    expected = ops.knn(queries, corpus[:rows], k, metric=metric)
    for places, exchanges in (((Shard(0), Replicate()), 0), ((Replicate(), Shard(0)), 2)):
        sides = [
            distribute_tensor(side, mesh, [place])
            for side, place in zip((queries, corpus[:rows]), places, strict=True)
        ]
        with CommDebugMode() as calls:
            found, distances = ops.knn(*sides, k, metric=metric), ops.cdist(*sides)
        assert calls.get_total_counts() == exchanges
        assert found[1].placements == (places[0],)
        assert distances.placements == (Shard(places.index(Shard(0))),)
        assert_close([y.full_tensor() for y in found], expected, rtol=0, atol=0, equal_nan=True)
        assert_close(distances.full_tensor(), ops.cdist(queries, corpus[:rows]), equal_nan=True)

# Rank 1 is outside this mesh, and gets what torch's operators give it.
lone = DeviceMesh("cpu", [0])
for sample in SAMPLES:
    inputs = inputs_of(sample)
    placed = [
        distribute_tensor(x.detach(), lone, [Replicate()]).requires_grad_(x.requires_grad)
        for x in inputs
    ]
    results, expected = as_tuple(sample.ours(*placed)), as_tuple(sample.stock(*inputs))
    if results[0].requires_grad:
        results += torch.autograd.grad(results[0].sum(), placed)
        expected += torch.autograd.grad(expected[0].sum(), inputs)
    for got, whole in zip(results, expected, strict=True):
        assert (got.shape, got.dtype) == (whole.shape, whole.dtype), sample.name
        nothing = whole.new_zeros([0] if whole.dim() else [])
        assert_close(got.to_local(), whole if dist.get_rank() == 0 else nothing)

assert gloo_threads() > 0 or IS_OLD_TORCH  # There they have no names.
for each in (mesh, lone):
    getattr(each, "_pg_registry", {}).clear()
dist.destroy_process_group()
assert gloo_threads() == 0
