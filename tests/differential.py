"""Runs a call with the override off and on, and holds what a program could see to the contract."""

import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from judge import assert_names_its_values, assert_no_less_accurate, by_rank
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
    generator: bytes = b""  # The state of the default one, afterwards.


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
    with warnings.catch_warnings(record=True) as caught, torch.random.fork_rng([]):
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
        seen.generator = torch.get_rng_state().numpy().tobytes()
    seen.warnings = [str(w.message) for w in caught]
    return seen


def forget_choice(outcome, x, dim):
    """Any of equal elements may be chosen, and so get the gradient."""
    if len(outcome.values) == 2:
        assert_names_its_values(x, dim, *outcome.values)
        del outcome.values[1]
    if x.requires_grad and outcome.gradients:
        outcome.gradients = [by_rank(x, dim, outcome.gradients[0]), *outcome.gradients[1:]]


@dataclass
class Formula:
    """What the judge of values has to know of a function."""

    power: float = 0  # By which its backward pass magnifies roundings.
    gradient_terms: float = 0  # The size of those that may cancel there.
    # If it rounds between its own steps, the size of the terms that they combine.
    value_terms: float | None = None
    roundings: int = 1  # Otherwise, those of its result. A transcendental function has two.
    # If torch leaves open which of equal elements it picks from its first argument: a list of the
    # one dim along which it does, or of None for the whole tensor.
    chooses: list | None = None
    exact: object = None  # The same function by another way, if stock's is inexact in float64.


@contextmanager
def default_of_float64():
    """For the floating results of integers."""
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def assert_as_accurate(ours, stock, exact, x, formula):
    for outcome in (ours, stock, exact) if formula.chooses else ():
        forget_choice(outcome, x, *formula.chooses)
    has_steps = formula.value_terms is not None
    for values in zip(ours.values, stock.values, exact.values, strict=True):
        roundings = 4 if has_steps else formula.roundings
        assert_no_less_accurate(*values, roundings, formula.value_terms or 0, has_steps)
    for gradients in zip(ours.gradients, stock.gradients, exact.gradients, strict=True):
        assert_no_less_accurate(*gradients, 8 + 2 * formula.power, formula.gradient_terms, True)


def assert_same_program(function, args, kwargs, only, judge_values=True, formula=None):
    """Returns stock's outcome, and the calls that the override saw.

    Float64 is the judge of values, so `judge_values` must be false where it leaves its range.
    """
    observe(function, args, kwargs)  # Uses up the warnings that come only once.
    stock, before = observe(function, args, kwargs), tally()
    with torch_ext.override(only):
        ours = observe(function, args, kwargs)
    calls = tally() - before
    assert (ours.error, ours.warnings, ours.types) == (stock.error, stock.warnings, stock.types)
    assert [*map(layout_of, ours.values)] == [*map(layout_of, stock.values)]
    assert ours.generator == stock.generator
    if only is None:
        assert ours.graph == stock.graph
        assert ours.saved == stock.saved
        assert [*map(layout_of, ours.gradients)] == [*map(layout_of, stock.gradients)]
    for a, b in zip(ours.gradients, stock.gradients, strict=True):
        assert a.isfinite().all() or not b.isfinite().all()
    if judge_values and not stock.error:
        formula = formula or Formula()
        with default_of_float64():
            exact = observe(formula.exact or function, args, kwargs, widen=True)
        with torch.no_grad():
            assert_as_accurate(ours, stock, exact, args[0], formula)
    return stock, calls
