"""Checks dimension arguments. The dispatcher would take True for 1 and False for 0."""

from collections.abc import Sequence

Dims = int | Sequence[int] | None


def one_dim(operator: str, dim: int) -> int:
    if isinstance(dim, bool):
        raise TypeError(f"mylib::{operator}: a dim must be an int, got the bool {dim}")
    return dim


def dim_list(operator: str, dims: int | Sequence[int]) -> Sequence[int]:
    listed = dims if isinstance(dims, (list, tuple, range)) else [dims]
    for dim in listed:
        one_dim(operator, dim)  # type: ignore[arg-type]
    return listed  # type: ignore[return-value]
