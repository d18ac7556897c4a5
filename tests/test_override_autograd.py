"""Under the override, training programs keep their graph and their finite gradients."""

import pytest
import torch
import torch.nn.functional as F
from judge import identical
from support import operators_run, takes
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint

import torch_ext
from torch_ext._override import tally
from torch_ext._takeovers import without_floors

COMPOSITES = {
    "cosine_similarity": F.cosine_similarity,
    "l1_loss": F.l1_loss,
    "pairwise_distance": F.pairwise_distance,
    "vecdot": torch.linalg.vecdot,
}
each_composite = pytest.mark.parametrize(("name", "loss"), COMPOSITES.items(), ids=COMPOSITES)


def pair():
    """Large enough for the default override to take the norms and sums inside a composite."""
    return torch.randn(600, 8, requires_grad=True), torch.randn(600, 8, requires_grad=True)


def gradients(loss, *inputs):
    return torch.autograd.grad(loss(*inputs).sum(), [x for x in inputs if x.requires_grad])


@each_composite
def test_by_default_a_composite_is_taken_only_without_a_derivative(name, loss):
    (a, b), before = pair(), tally()
    with torch_ext.override():
        loss(a, b.detach())
        with forward_ad.dual_level(), torch.no_grad():
            loss(a, forward_ad.make_dual(b, a))
        assert (tally() - before)[name, "gradient is recorded"] == 2
        with takes(name):
            loss(a.detach(), b.detach())
        with takes(name), torch.no_grad():
            loss(a, b)


def test_the_parts_of_a_composite_that_is_left_to_stock_are_still_taken():
    a, b = (x.repeat(4, 1) for x in pair())
    with torch_ext.override(), takes("vector_norm", "sum", "div"):
        F.cosine_similarity(a, b)


@each_composite
def test_a_name_gives_our_backward(name, loss):
    inputs = pair()
    with torch_ext.override(name), takes(name):
        result = loss(*inputs)
    assert result.grad_fn.name().startswith("Mylib")
    with operators_run() as names:
        got = torch.autograd.grad(result, inputs, torch.ones_like(result))
    assert "aten::div" not in names
    assert_close(got, gradients(loss, *inputs))


def test_a_memory_bank_may_be_written_before_backward():
    query, bank = torch.randn(4, 8, requires_grad=True), torch.randn(4, 8)
    expected = gradients(F.cosine_similarity, query, bank)
    with torch_ext.override():
        loss = F.cosine_similarity(query, bank).sum()
        bank[0] = query[0].detach()
        assert_close(torch.autograd.grad(loss, query), expected)


@pytest.mark.parametrize("only", [None, "all"])
@pytest.mark.parametrize("loss", [F.l1_loss, F.pairwise_distance, torch.linalg.vecdot])
def test_an_input_that_stock_does_not_keep_may_change_before_backward(loss, only):
    def gradient():
        torch.manual_seed(1)
        leaf = torch.rand(3, 4, requires_grad=True)
        x = leaf * 1
        y = loss(x, torch.rand(3, 4)).sum()
        x += 1
        return torch.autograd.grad(y, leaf)

    stock = gradient()
    with torch_ext.override(only):
        assert_close(gradient(), stock)


def test_a_named_cosine_accepts_an_inference_tensor_as_stock_does():
    with torch.inference_mode():
        bank = torch.randn(4, 8)
    query = torch.randn(4, 8, requires_grad=True)
    expected = gradients(F.cosine_similarity, query, bank)
    with torch_ext.override("all"):
        assert_close(gradients(F.cosine_similarity, query, bank), expected)


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("first_pass_is_ours", [False, True])
@pytest.mark.parametrize(
    ("name", "only"), [*((name, None) for name in COMPOSITES), ("vecdot", "vecdot")]
)
def test_a_checkpoint_may_recompute_across_the_switch(name, only, first_pass_is_ours, reentrant):
    a, b = pair()
    expected = gradients(COMPOSITES[name], a, b)
    first, second = (only, []) if first_pass_is_ours else ([], only)
    with torch_ext.override(first):
        result = checkpoint(COMPOSITES[name], a, b, use_reentrant=reentrant)
    with torch_ext.override(second):
        result.sum().backward()
    assert_close((a.grad, b.grad), expected)


@each_composite
@pytest.mark.parametrize("only", [None, "all"])
def test_compiled_autograd(name, loss, only):
    inputs = pair()
    with torch_ext.override(only):
        total = loss(*inputs).sum()
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend="aot_eager")):
            got = torch.autograd.grad(total, inputs)
    assert_close(got, gradients(loss, *inputs))


def one_to_ten(size, dtype):
    """Those multiples of `size`, 30 times over."""
    return (torch.arange(1.0, 11.0, dtype=torch.float64).repeat(30) * size).to(dtype)


# Calls whose result underflows in stock, and the size of element that makes it.
UNDERFLOWS = {
    "norm": (lambda x: x.norm(16), 1e-4, torch.float32),
    "old norm": (lambda x: torch.ops.aten.norm(x, 5), 1e-12, torch.bfloat16),
    "dist": (lambda x: torch.dist(x, -x.detach(), 3), 1e-200, torch.float64),
    "foreach": (lambda x: torch._foreach_norm([x], 16)[0], 1e-4, torch.float32),
    "pairwise": (lambda x: F.pairwise_distance(x, x.detach(), 16), 1, torch.float32),
    "cdist": (
        lambda x: torch.cdist(x.view(30, 10).T, x.new_zeros(9, 30), 16).sum(),
        1e-4,
        torch.float32,
    ),
    "cdist from products": (
        lambda x: torch.cdist(x[:, None], x[:, None]).sum(),
        1e-42,
        torch.float32,
    ),
    "cdist in float16": (
        lambda x: torch.cdist(x[:, None], x[:, None]).mean() * 9e4,
        1e-6,
        torch.half,
    ),
    "pdist": (lambda x: torch.pdist(x.view(100, 3), 16).sum(), 1e-4, torch.float32),
    "std": (torch.std, 1e-315, torch.float64),
    "std_mean": (lambda x: torch.std_mean(x)[0], 1e-320, torch.float64),
}
WAYS = {
    "backward": lambda f, x: gradients(f, x.requires_grad_())[0],
    "func.grad": lambda f, x: torch.func.grad(f)(x),
    "compiled": lambda f, x: gradients(torch.compile(f, backend="aot_eager"), x.requires_grad_())[
        0
    ],
    "subclass": lambda f, x: gradients(f, TwoTensor(x, x.clone()).requires_grad_())[0].a,
}


@pytest.mark.parametrize("name", UNDERFLOWS)
@pytest.mark.parametrize("only", [None, "all"])
@pytest.mark.parametrize("way", WAYS)
def test_a_finite_gradient_stays_finite(name, way, only):
    function, size, dtype = UNDERFLOWS[name]
    x = one_to_ten(size, dtype)
    assert WAYS[way](function, x.clone()).isfinite().all()
    with torch_ext.override(only):
        assert WAYS[way](function, x.clone()).isfinite().all()


# Calls whose sum of powers overflows in stock, and the size of element that makes it.
OVERFLOWS = {
    "norm": (lambda x: x.repeat(40, 1).norm(16, 1).mean() * 1e-4, 25, torch.float32),
    "2-norm": (lambda x: x.repeat(20).view(-1, 3).norm(dim=1).mean(), 1e33, torch.float32),
    "dist": (lambda x: torch.dist(x, -x.detach(), 3), 1e152, torch.float64),
    "cdist": (lambda x: torch.cdist(x.view(100, 3), x.new_zeros(9, 3), 16).sum(), 40, torch.float),
    "cdist from products": (
        lambda x: torch.cdist(x.view(100, 3), x.new_zeros(30, 3)).sum() * 1e-9,
        1e33,
        torch.float32,
    ),
    "pdist": (lambda x: torch.pdist(x.view(100, 3), 16).sum(), 50, torch.float32),
    "std": (lambda x: x.std() * 1e-6, 1e36, torch.float32),
}


@pytest.mark.parametrize("name", OVERFLOWS)
@pytest.mark.parametrize("only", [None, "all"])
@pytest.mark.parametrize("way", WAYS)
def test_where_stock_overflows_a_gradient_is_right_or_stocks(name, way, only):
    function, size, dtype = OVERFLOWS[name]
    x = one_to_ten(size, dtype)
    assert not function(x).isfinite()
    stock = WAYS[way](function, x.clone())
    with torch_ext.override(only):
        ours = WAYS[way](function, x.clone())
        overflows_too = function(x.requires_grad_()).isinf()
    # Behind an infinite result, torch's formula makes 0 or NaN.
    if not identical(ours, stock).all() and not (overflows_too and (ours == 0).all()):
        assert_close(
            ours,
            gradients(function, x.detach().double().requires_grad_())[0].to(dtype),
            rtol=1e-5,
            atol=0,
        )


def test_only_a_norm_that_stock_might_flush_is_left_to_it():
    small = torch.full((2, 1), 1e-4).expand(2, 2)
    rows = F.pad(torch.tensor([[0.0], [1]]), (0, 200)).requires_grad_()
    with torch_ext.override(), takes("vector_norm"):
        assert rows.norm(16, 1).tolist() == [0, 1]
    with torch_ext.override("norm"), takes("vector_norm"):
        assert small.norm(16).item() == pytest.approx(1e-4 * 4 ** (1 / 16))


@pytest.mark.parametrize("only", [None, "cdist"])
def test_distances_too_near_for_stocks_gradient_are_left_to_it_in_training(only):
    x = torch.rand(40, 3) + 1e6 * torch.tensor([1, 0, 0])
    x[1] = x[0] + torch.tensor([0, 1e-5, 0])
    with torch_ext.override(only), takes("cdist"):
        assert torch.cdist(x, x[:8])[0, 1] == x[1, 1] - x[0, 1]
        torch.cdist(x[:, 1:].requires_grad_(), x[:8, 1:])
    with torch_ext.override(only), takes():
        torch.cdist(x.requires_grad_(), x[:8])


@pytest.mark.parametrize("way", WAYS)
@without_floors()
def test_they_are_left_to_it_wherever_the_gradient_is_taken(way):
    x = torch.rand(40, 3) + 1e6 * torch.tensor([1, 0, 0])
    x[1] = x[0] + torch.tensor([0, 1e-5, 0])
    before = tally()
    with torch_ext.override():
        WAYS[way](lambda x: torch.cdist(x * 1, x * 1).sum(), x)
    assert {why for name, why in tally() - before if name == "cdist"} == {
        "stock's gradient would cancel"
    }
