"""The matches of peers.py for elementwise functions and softmax."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper
from order_peers import Match
from torch import Tensor

COUNTS = (70_000, 900_000, 8_000_000)


def numpy_functions(dtype: torch.dtype) -> Iterator[Match]:
    for count in COUNTS:
        x, y = torch.randn(2, count, dtype=dtype) * 2
        p, keys = x.abs() + 0.01, torch.randint(10**6, [count])
        calls: dict[str, tuple[Callable[..., Tensor], Any, list[Any]]] = {
            **{
                f: (getattr(torch, f), getattr(np, f), [x]) for f in ("exp", "expm1", "sin", "tanh")
            },
            **{f: (getattr(torch, f), getattr(np, f), [p]) for f in ("sqrt", "log", "log1p")},
            "x ** 2.4": (torch.pow, np.power, [p, 2.4]),
            "x ** y": (torch.pow, np.power, [p, y]),
            "atan2": (torch.atan2, np.arctan2, [x, y]),
            "logaddexp": (torch.logaddexp, np.logaddexp, [x, y]),
            "complex abs": (torch.abs, np.abs, [torch.complex(x, y)]),
            "x % 0.75": (torch.remainder, np.remainder, [x, 0.75]),
            "int64 // 7": (torch.floor_divide, np.floor_divide, [keys, 7]),
            "mask * x": (torch.mul, np.multiply, [y > 0, x]),
            "cross": (
                torch.linalg.cross,
                np.cross,
                [v[: count // 3 * 3].view(-1, 3) for v in (x, y)],
            ),
        }
        for name, (ours, theirs, inputs) in calls.items():
            arrays = [v.numpy() if torch.is_tensor(v) else v for v in inputs]
            yield f"{name}, {count}", partial(ours, *inputs), partial(theirs, *arrays)


def session_of(operator: str, shape: tuple[int, ...], dim: int) -> onnxruntime.InferenceSession:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"], axis=dim)], "", [x], [y])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def onnx_softmax() -> Iterator[Match]:
    for shape, dim in [
        *(((1_000_000 // length, length), 1) for length in (3, 10, 24, 77, 197, 1000, 32_000)),
        ((8, 12, 256, 256), 3),
        ((2, 19, 160, 200), 1),
        ((700, 900), 0),
    ]:
        x = torch.randn(shape)
        for ours, operator in ((torch.softmax, "Softmax"), (torch.log_softmax, "LogSoftmax")):
            run = partial(session_of(operator, shape, dim).run, None, {"x": x.numpy()})
            title = f"{ours.__name__} of {'x'.join(map(str, shape))}, dim {dim}"
            yield title, partial(ours, x, dim), partial(lambda run: run()[0], run)
