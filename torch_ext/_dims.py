"""Checks dimension arguments. The dispatcher would take True for 1 and False for 0."""

from collections.abc import Sequence

Dims = int | Sequence[int] | None


def one_dim(operator: str, dim: int) -> int:
    if isinstance(dim, bool):
        raise TypeError(f"mylib::{operator}: a dim must be an int, got the bool {dim}")
    return dim


def dim_list(operator: str, dims: Dims) -> list[int]:
    """None becomes the empty list, which a reduction takes for all dimensions."""
    if dims is None:
        return []
    if isinstance(dims, int) or not isinstance(dims, Sequence):
        return [one_dim(operator, dims)]
    return [one_dim(operator, dim) for dim in dims]
