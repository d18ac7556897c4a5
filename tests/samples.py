"""A call of an operator beside the stock code that it stands for, and ways to run the two."""

from dataclasses import dataclass, field

import torch
from support import ops
from torch.utils._pytree import tree_leaves, tree_map

norm = torch.linalg.vector_norm


def is_shape(value):
    return isinstance(value, tuple)


@dataclass
class Sample:
    """`args` and `kwargs` hold a shape wherever the call takes a floating tensor."""

    args: tuple
    stock: object
    kwargs: dict = field(default_factory=dict)
    fused: bool = False  # Whether it has a fused backward pass.
    overload: str = "default"
    name: str = ""  # Of the operator. Its row in the table sets it.

    @property
    def op(self):
        return getattr(getattr(ops, self.name), self.overload)

    @property
    def in_place(self):
        return self.name.endswith("_")

    def inputs(self, dtype=torch.float64, grow=0, **options):
        """`grow` lengthens the last dimension."""
        shapes = filter(is_shape, tree_leaves([*self.args, self.kwargs], is_shape))
        shapes = [(*s[:-1], s[-1] + grow * (s[-1] > 1)) if s else s for s in shapes]
        tensors = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
        if "weight" in self.kwargs:
            tensors[-1] = tensors[-1].abs() + 0.5
        return tuple(
            x.to(dtype).requires_grad_(options.get("requires_grad", False)) for x in tensors
        )

    def arguments(self, *tensors):
        left = list(tensors)
        given = [list(self.args), self.kwargs]
        return tree_map(lambda v: left.pop(0) if is_shape(v) else v, given, is_leaf=is_shape)

    def ours(self, *tensors, op=None):
        args, kwargs = self.arguments(*tensors)
        if self.in_place:
            args[0] = args[0].clone()
        return (op or self.op)(*args, **kwargs)


def call_in_torchscript(sample, inputs, tensors):
    """Adds each tensor of the call to `tensors`, where the one at index i is named xi."""
    args, kwargs = sample.arguments(*inputs)

    def text(value):
        if isinstance(value, list):
            return f"[{', '.join(map(text, value))}]"
        if not isinstance(value, torch.Tensor):
            return repr(value).replace("inf", "float('inf')")
        tensors.append(value)
        return f"x{len(tensors) - 1}"

    listed = [*map(text, args), *(f"{key}={text(value)}" for key, value in kwargs.items())]
    return f"torch.ops.mylib.{sample.name}({', '.join(listed)})"


class Model(torch.nn.Module):
    """A function as exporters want it. It takes a list of its arguments."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, inputs):
        return self.function(*inputs)


def as_tuple(result):
    return (result,) if isinstance(result, torch.Tensor) else tuple(result)


def loss_of(result):
    """A scalar that tells the elements of the results apart."""
    return sum(
        (y * torch.arange(1.0, y.numel() + 1, device=y.device).view(y.shape).sin()).sum()
        for y in as_tuple(result)
    )


def with_gradients(function, inputs):
    result = as_tuple(function(*inputs))
    loss = loss_of(result)
    return result, torch.autograd.grad(loss, inputs) if loss.requires_grad else ()


def layouts(x):
    yield x
    if x.dim() == 4:
        yield x.detach().to(memory_format=torch.channels_last).requires_grad_(x.requires_grad)
    if x.dim() > 0:
        sliced = x.detach().repeat_interleave(2, -1).transpose(0, -1).contiguous().transpose(0, -1)
        yield sliced[..., ::2].requires_grad_(x.requires_grad)
