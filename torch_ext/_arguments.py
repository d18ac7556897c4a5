"""What all wrappers do with their arguments: other spellings, dims, and errors for wrong types."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from numbers import Real
from types import NoneType, UnionType
from typing import Any, SupportsFloat, SupportsIndex, TypeVar, cast, get_args, get_origin

import torch
from torch import Tensor

Dims = int | Sequence[int] | None
Function = TypeVar("Function", bound=Callable[..., Any])

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}
# For an annotation: its words, and the types that the dispatcher would take for it.
_KINDS: dict[object, tuple[str, type]] = {
    Tensor: ("a Tensor", Tensor),
    int: ("an int", SupportsIndex),
    float: ("a number", SupportsFloat),
    bool: ("a bool", SupportsIndex),
    str: ("a str", str),
    torch.dtype: ("a torch.dtype", torch.dtype),
    torch.memory_format: ("a torch.memory_format", torch.memory_format),
    NoneType: ("None", NoneType),
}


class WrongTypeError(TypeError, RuntimeError):
    """Programs that catch the dispatcher's error, which is a RuntimeError, catch this too."""


def _fits(value: object, annotation: Any) -> bool:
    if isinstance(annotation, UnionType):
        return any(_fits(value, each) for each in get_args(annotation))
    if get_origin(annotation) is None:
        is_array = annotation is not Tensor and getattr(value, "ndim", 0) > 0
        return isinstance(value, _KINDS[annotation][1]) and not is_array
    is_list = isinstance(value, get_origin(annotation)) and not isinstance(value, (str, dict))
    return is_list and all(_fits(each, *get_args(annotation)) for each in cast(Any, value))


def _expected(annotation: Any) -> str:
    if isinstance(annotation, UnionType):
        *first, last = map(_expected, get_args(annotation))
        return f"{', '.join(first)} or {last}"
    if get_origin(annotation) is None:
        return _KINDS[annotation][0]
    return f"a list of {_expected(*get_args(annotation)).split()[-1]}s"


def _found(value: object) -> str:
    if value is None:
        return "None"
    inside = sorted(set(map(_found, value))) if isinstance(value, (list, tuple)) else []
    return type(value).__name__ + f" of {' and '.join(inside)}" * bool(inside)


def _wrong_type(
    parameters: Mapping[str, inspect.Parameter], args: Any, kwargs: dict[str, Any]
) -> str | None:
    for name, value in (dict(zip(parameters, args, strict=False)) | kwargs).items():
        if name in parameters and not _fits(value, annotation := parameters[name].annotation):
            return f"{name} must be {_expected(annotation)}, got {_found(value)}"
    return None


def wrapper(function: Function) -> Function:
    """Lets it take NumPy's names, and holds a call that has failed against its annotations."""
    prefix = f"mylib::{function.__name__}: "
    parameters = inspect.signature(function).parameters
    aliases = [(alias, name) for alias, name in _NUMPY_NAMES.items() if name in parameters]

    def call(*args: Any, **kwargs: Any) -> Any:
        for alias, name in aliases if kwargs else ():
            if alias in kwargs:
                if name in kwargs:
                    raise TypeError(f"{prefix}got both {name} and {alias}")
                kwargs[name] = kwargs.pop(alias)
        try:
            return function(*args, **kwargs)
        except Exception as error:
            is_ours = str(error).startswith(prefix)
            if not is_ours and (wrong := _wrong_type(parameters, args, kwargs)):
                raise WrongTypeError(prefix + wrong) from None
            raise

    # torch.compile limits its compilations for each code object, so no two wrappers share one.
    call.__code__ = call.__code__.replace(co_name=function.__name__)
    return cast(Function, wraps(function)(call))


def is_tensor(value: object) -> bool:
    """Or what stands for one while torch.fx traces."""
    return isinstance(value, (Tensor, torch.fx.Proxy))


def as_tensor(values: Any, dtype_if_empty: torch.dtype) -> Tensor:
    if is_tensor(values):
        return values
    return torch.tensor(values, dtype=None if len(values) else dtype_if_empty, device="cpu")


def as_number(value: Any) -> Any:
    """For a Scalar, the dispatcher takes neither a NumPy number nor a tensor of one."""
    if value is None or isinstance(value, (int, float)):
        return value
    return float(value) if isinstance(value, (Real, Tensor)) else value


def one_dim(operator: str, dim: int) -> int:
    """The dispatcher would take True for 1 and False for 0."""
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
