"""Sharding rules for DTensor. Importing this module registers them; torch_ext alone does not."""

import math
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from ._library import ops
from ._operators import OVERLOADS, Arguments, Operator
from ._releases import redistributed

__all__: list[str] = []

# A way to run on local tensors: the placement of every result, and that of each tensor argument.
_Way = tuple[Placement, dict[str, Placement]]
_PER_SAMPLE = ("mask", "lengths")
_PER_CHANNEL = ("mean", "std")


def _tensors(arguments: Arguments) -> dict[str, DTensor]:
    return {name: tensor for name, tensor in arguments.items() if isinstance(tensor, DTensor)}


def _named_dims(dims: int | list[int] | None, rank: int) -> set[int]:
    listed = [dims] if isinstance(dims, int) else dims or []
    return {dim % max(rank, 1) for dim in listed}


def _ways_that_keep_the_shape(arguments: Arguments, mixed: int | list[int]) -> Iterator[_Way]:
    rank = arguments["self"].ndim
    for dim in set(range(rank)) - _named_dims(mixed, rank):
        per_sample = Shard(0) if dim == arguments.get("batch_dim", 0) % rank else Replicate()
        others = dict.fromkeys(_PER_SAMPLE, per_sample) | dict.fromkeys(_PER_CHANNEL, Replicate())
        yield Shard(dim), {name: others.get(name, Shard(dim)) for name in _tensors(arguments)}


def _every_shard_has_elements(size: int, mesh_shape: tuple[int, ...]) -> bool:
    """Whichever mesh dimensions split it. DTensor cuts as torch.chunk does."""
    if not mesh_shape:
        return size > 0
    chunk = -(-size // mesh_shape[0])
    last = size - chunk * (mesh_shape[0] - 1)
    return all(_every_shard_has_elements(n, mesh_shape[1:]) for n in (size, chunk, last))


def _sharded_if_not_broadcast(
    tensors: dict[str, DTensor], dim: int, size: int
) -> dict[str, Placement]:
    """`dim` is negative."""
    return {
        name: Shard(x.ndim + dim) if x.ndim >= -dim and x.shape[dim] == size else Replicate()
        for name, x in tensors.items()
    }


def _ways_to_reduce(arguments: Arguments, row: Operator) -> Iterator[_Way]:
    tensors = _tensors(arguments)
    shape = torch.broadcast_shapes(*(tensor.shape for tensor in tensors.values()))
    reduced = _named_dims(arguments["dim"], len(shape)) or set(range(len(shape)))
    for dim, size in enumerate(shape):
        inputs = _sharded_if_not_broadcast(tensors, dim - len(shape), size)
        if dim not in reduced:
            dropped = (
                0 if arguments.get("keepdim", row.keeps_dim) else sum(d < dim for d in reduced)
            )
            yield Shard(row.leading_dims + dim - dropped), inputs
        elif row.combine == "sum" or (
            row.combine and _every_shard_has_elements(size, tensors["self"].device_mesh.shape)
        ):
            yield Partial(row.combine), inputs


def _ways_to_pair_rows(arguments: Arguments) -> Iterator[_Way]:
    tensors = _tensors(arguments)
    first, second = tensors
    batch = torch.broadcast_shapes(*(tensor.shape[:-2] for tensor in tensors.values()))
    for dim, size in enumerate(batch):
        yield Shard(dim), _sharded_if_not_broadcast(tensors, dim - len(batch) - 2, size)
    yield Shard(len(batch)), {first: Shard(tensors[first].ndim - 2), second: Replicate()}
    # For knn, the result is at first each rank's own best.
    yield Shard(len(batch) + 1), {first: Replicate(), second: Shard(tensors[second].ndim - 2)}


def _as_dtensor(op: Any, name: str, tensor: Tensor, mesh: DeviceMesh) -> DTensor:
    if isinstance(tensor, DTensor) and tensor.device_mesh == mesh:
        return tensor
    if isinstance(tensor, DTensor) or (tensor.ndim > 0 and name not in _PER_SAMPLE + _PER_CHANNEL):
        raise RuntimeError(f"{op.name()}: {name} must be a DTensor on the same mesh as the others")
    return DTensor.from_local(tensor, mesh, [Replicate()] * mesh.ndim)


def _choose(row: Operator, arguments: Arguments, mesh: DeviceMesh) -> list[_Way]:
    """For each mesh dimension, a way that leaves the largest sharded tensor where it is."""
    tensors = _tensors(arguments)
    if row.pairs_rows:
        ways = list(_ways_to_pair_rows(arguments))
    elif row.mixes is None:
        ways = list(_ways_to_reduce(arguments, row))
    else:
        ways = list(_ways_that_keep_the_shape(arguments, row.mixes(arguments)))
    replicated: _Way = Replicate(), dict.fromkeys(tensors, Replicate())

    def along(axis: int) -> Iterator[_Way]:
        for name in sorted(tensors, key=lambda name: -tensors[name].numel()):
            now = tensors[name].placements[axis]
            yield from (way for way in ways if now.is_shard() and way[1][name] == now)

    return [next(along(axis), replicated) for axis in range(mesh.ndim)]


def _from_part(
    part: Tensor, whole: Tensor, mesh: DeviceMesh, placements: list[Placement]
) -> DTensor:
    result = DTensor.from_local(part, mesh, placements, shape=whole.shape, stride=whole.stride())
    if mesh.get_coordinate() is None:
        result._local_tensor = part  # There, from_local empties even a scalar.
    return result


def _best_of_all_shards(
    placed: dict[str, DTensor], whole: Tensor, placements: list[Placement], metric: str
) -> tuple[Tensor, ...]:
    """The local results of knn. A mesh dimension that shards the corpus exchanges its k best."""
    queries, corpus = placed["queries"]._local_tensor, placed["corpus"]._local_tensor
    mesh, rows, k = placed["corpus"].device_mesh, placed["corpus"].size(-2), whole.size(-1)
    splits = [placement.is_shard(whole.ndim - 1) for placement in placements]
    numbers = DTensor.from_local(torch.arange(rows, device=corpus.device), mesh)
    numbers = numbers.redistribute(mesh, [Shard(0) if split else Replicate() for split in splits])
    values, indices = ops.knn(queries, corpus, min(k, corpus.size(-2)), metric=metric)

    def gathered(own: Tensor, filler: float) -> Tensor:
        shards = math.prod(size for size, split in zip(mesh.shape, splits, strict=True) if split)
        part = F.pad(own, (0, k - own.size(-1)), value=filler)
        spread = _from_part(part, whole.new_empty(*whole.shape[:-1], k * shards), mesh, placements)
        return spread.redistribute(mesh, _without_shards_of(-1, whole, placements)).to_local()

    # By index and then by score, so that what a small shard was filled up with is behind any NaN.
    indices, by_index = gathered(numbers.to_local()[indices], rows).sort()
    values = gathered(values, math.nan).gather(-1, by_index)
    best = (values if metric == "l2" else -values).argsort(stable=True)[..., :k]
    return values.gather(-1, best), indices.gather(-1, best)


def _without_shards_of(dim: int, tensor: Tensor, placements: list[Placement]) -> list[Placement]:
    return [Replicate() if each.is_shard(tensor.ndim + dim) else each for each in placements]


@torch.no_grad()  # Autograd has already seen the call.
def _run(row: Operator, op: Any, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    schema = op._schema
    given = dict(zip((a.name for a in schema.arguments), args, strict=False)) | kwargs
    mesh = next(x.device_mesh for x in given.values() if isinstance(x, DTensor))
    tensors = {k: _as_dtensor(op, k, x, mesh) for k, x in given.items() if isinstance(x, Tensor)}

    def call(inputs: dict[str, Tensor]) -> tuple[Tensor, ...]:
        merged = list((given | inputs).items())
        result = op(*(value for _, value in merged[: len(args)]), **dict(merged[len(args) :]))
        return (result,) if isinstance(result, Tensor) else result

    # A dry run checks the call as a whole, so that all ranks raise alike, and gives the sizes.
    wholes = call(
        {
            k: torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
            for k, x in tensors.items()
        }
    )
    defaults = {a.name: a.default_value for a in schema.arguments}
    arguments: Arguments = defaults | given | tensors
    ways = _choose(row, arguments, mesh)
    found = [way[0] for way in ways]
    placements = _without_shards_of(-1, wholes[0], found) if row.name == "knn" else found
    if mesh.get_coordinate() is None:
        # As in torch's operators, a rank outside the mesh holds nothing, or a 0 for a scalar.
        device = mesh.device_type
        parts = tuple(y.new_zeros([0] if y.ndim else [], device=device) for y in wholes)
    else:
        placed = {k: redistributed(x, [way[1][k] for way in ways]) for k, x in tensors.items()}
        if placements == found:
            parts = call({name: x._local_tensor for name, x in placed.items()})
        else:
            parts = _best_of_all_shards(placed, wholes[0], found, arguments["metric"])
    results = [
        _from_part(part, whole, mesh, placements) for part, whole in zip(parts, wholes, strict=True)
    ]
    for argument in schema.arguments:
        if argument.is_write:
            target = tensors[argument.name]
            return (
                target if target.placements == results[0].placements else target.copy_(results[0])
            )
    return results[0] if len(results) == 1 else tuple(results)


@torch.no_grad()
def _all_finite(op: Any, args: tuple[Any, ...], kwargs: Arguments) -> DTensor:
    """Each rank checks its own shards, and all exchange one number."""
    given = args[0] if args else kwargs["tensors"]
    mesh = next(x.device_mesh for x in given if isinstance(x, DTensor))
    tensors = [_as_dtensor(op, f"tensors[{i}]", x, mesh) for i, x in enumerate(given)]
    whole = torch.zeros((), dtype=torch.bool, device=mesh.device_type)
    replicated: list[Placement] = [Replicate()] * mesh.ndim
    if mesh.get_coordinate() is None:
        return _from_part(whole, whole, mesh, replicated)
    # Finite parts may have a sum that is not.
    summed = [
        redistributed(x, [Replicate() if p.is_partial() else p for p in x.placements])
        for x in tensors
    ]
    own = op([x._local_tensor for x in summed]).to(torch.uint8)
    votes = DTensor.from_local(own, mesh, [Partial("min")] * mesh.ndim).full_tensor()
    return _from_part(votes.bool(), whole, mesh, replicated)


def _dispatch(_cls: object, op: Any, _types: object, args: Any, kwargs: Arguments) -> Any:
    row = OVERLOADS[op]
    return (
        _all_finite(op, args, kwargs) if row.name == "all_finite" else _run(row, op, args, kwargs)
    )


# Not register_sharding, which never redistributes a keyword argument such as `weight`, leaves lists
# of dims out of its cache key, and cannot write in place along a sharded dim.
for _op in OVERLOADS:
    torch.library.register_torch_dispatch(_op, DTensor, _dispatch)
