"""Runs a call with the override off and on, and holds what a program could see to the contract."""

import warnings
from dataclasses import dataclass, field

import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.utils._pytree import tree_leaves, tree_map_only

import torch_ext
from torch_ext._override import tally


@dataclass
class Outcome:
    error: tuple = ()
    warnings: list = field(default_factory=list)
    values: list = field(default_factory=list)
    types: list = field(default_factory=list)
    gradients: list = field(default_factory=list)
    graph: list = field(default_factory=list)
    saved: list = field(default_factory=list)


def graph_of(node, leaves):
    """The names of the nodes, as a tree whose ends say which input they stand for."""
    if node is None:
        return None
    if hasattr(node, "variable"):
        return [x is node.variable for x in leaves]
    return node.name(), [(graph_of(parent, leaves), k) for parent, k in node.next_functions]


def layout_of(x):
    return x.shape, x.stride(), x.dtype, x.requires_grad


def observe(function, args, kwargs, widen=False):
    def fresh(x):
        wide = x.detach().double() if widen and x.is_floating_point() else x.detach()
        return wide.requires_grad_(x.requires_grad)

    def pack(x):
        # Which inputs it shares memory with says which ones the program may not write to.
        seen.saved.append((layout_of(x), [torch._C._is_alias_of(x, y) for y in tensors]))
        return x.detach()

    args, kwargs = tree_map_only(torch.Tensor, fresh, (args, kwargs))
    tensors = [x for x in tree_leaves(args) if torch.is_tensor(x)]
    inputs, seen = [x for x in tensors if x.requires_grad], Outcome()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            with saved_tensors_hooks(pack, lambda x: x):
                results = tree_leaves(function(*args, **kwargs))
            values = seen.values = [torch.as_tensor(y) for y in results]
            seen.types = [type(y) for y in results]
            seen.graph = [graph_of(y.grad_fn, inputs) for y in values]
            if values := [y for y in values if y.requires_grad]:
                ones = [torch.ones_like(y) for y in values]
                seen.gradients = torch.autograd.grad(values, inputs, ones, materialize_grads=True)
        except Exception as error:
            seen.error = type(error), str(error)
    seen.warnings = [str(w.message) for w in caught]
    return seen


def assert_no_less_accurate(ours, stock, exact, roundings, terms=0):
    """As near to float64 as stock is, give or take some roundings of the largest entry or term."""
    assert (ours.shape, ours.dtype) == (stock.shape, stock.dtype)
    # Float64 has no judge, so what should be 0 is the noise of either side.
    noise = 1e-8 if ours.dtype == torch.float64 else 0
    close = torch.isclose(
        ours, stock, 1e-5 * (ours.is_floating_point() or ours.is_complex()), noise, equal_nan=True
    )
    if ours.is_floating_point() and not close.all():
        truth, info = exact.double(), torch.finfo(ours.dtype)
        largest = max(truth.nan_to_num(0, 0, 0).abs().max(), terms, info.tiny)
        stocks_error = (stock - truth).abs().nan_to_num(torch.inf, torch.inf)
        close |= (ours - truth).abs() <= stocks_error + roundings * info.eps * largest
        close |= stocks_error.isinf()
    assert close.all(), (ours[~close], stock[~close], exact[~close])


def forget_choice(outcome):
    """Among equal values, any index will do, and so any place for its gradient."""
    outcome.values = [y * 0 if i == 1 else y for i, y in enumerate(outcome.values)]
    outcome.gradients = [g.flatten().sort().values for g in outcome.gradients]


def assert_same_program(
    function, args, kwargs, only, judge_values=True, power=0, terms=0, chooses=False
):
    """Returns stock's outcome, and the calls that the override saw.

    Float64 is the judge of values, so `judge_values` must be false where it leaves its range. A
    backward formula magnifies roundings by its `power`, and may have `terms` of a size that cancel.
    A function that `chooses` gives values, and then indices that torch leaves open.
    """
    observe(function, args, kwargs)  # Uses up the warnings that come only once.
    stock, before = observe(function, args, kwargs), tally()
    with torch_ext.override(only):
        ours = observe(function, args, kwargs)
    calls = tally() - before
    assert (ours.error, ours.warnings, ours.types) == (stock.error, stock.warnings, stock.types)
    assert [*map(layout_of, ours.values)] == [*map(layout_of, stock.values)]
    if only is None:
        assert ours.graph == stock.graph
        assert ours.saved == stock.saved
        assert [*map(layout_of, ours.gradients)] == [*map(layout_of, stock.gradients)]
    for a, b in zip(ours.gradients, stock.gradients, strict=True):
        assert a.isfinite().all() or not b.isfinite().all()
    if judge_values and not stock.error:
        exact = observe(function, args, kwargs, widen=True)
        for outcome in (ours, stock, exact) if chooses else ():
            forget_choice(outcome)
        with torch.no_grad():
            for values in zip(ours.values, stock.values, exact.values, strict=True):
                assert_no_less_accurate(*values, roundings=1)
            for gradients in zip(ours.gradients, stock.gradients, exact.gradients, strict=True):
                assert_no_less_accurate(*gradients, roundings=8 + 2 * power, terms=terms)
    return stock, calls
