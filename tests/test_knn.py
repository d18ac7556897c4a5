"""knn gives the head of a stable sort of accurate scores, whatever its screen makes of them."""

import random

import pytest
import stock
import torch
from clouds import describe, two_clouds
from samples import with_gradients
from support import run_measured
from torch.testing import assert_close

import torch_ext
from torch_ext import knn

each_metric = pytest.mark.parametrize("metric", ["l2", "cosine", "dot"])


def by_sorting(queries, corpus, k, metric):
    """From the reductions, whose accuracy has tests of its own."""
    dtype = torch.result_type(queries, corpus)
    dtype = dtype if dtype.is_floating_point else torch.float32
    wide = {queries.dtype, corpus.dtype} & {torch.float64, torch.int32}
    read_as = torch.float64 if wide else torch.float32
    sides = queries.to(read_as).unsqueeze(-2), corpus.to(read_as).unsqueeze(-3)
    a, b = (x.contiguous() for x in torch.broadcast_tensors(*sides))
    if metric == "cosine":
        scores = torch_ext.cosine_similarity(a, b, -1, 5e-324 if wide else 1e-60, dtype=dtype)
    else:
        scores = (torch_ext.distance if metric == "l2" else torch_ext.dot)(a, b, dtype=dtype)
    indices = (scores if metric == "l2" else -scores).argsort(stable=True)[..., :k]
    return scores.gather(-1, indices), indices


def assert_exact(queries, corpus, k, metric):
    assert_close(
        tuple(knn(queries, corpus, k, metric=metric)),
        by_sorting(queries, corpus, k, metric),
        rtol=0,
        atol=0,
        equal_nan=True,
        msg=f"{describe(queries, corpus)}, k={k}: {{}}".format,
    )


@each_metric
def test_random_clouds(isa, metric):
    rng = random.Random(metric)
    for _ in range(300):
        queries, corpus = two_clouds(rng, 1_000_000)
        torch_ext.set_backend(rng.choice(torch_ext.available_backends()))
        torch.set_num_threads(rng.randint(1, 4))
        k = min(rng.choice([1, 1, 2, 3, 10, 40, 140, 2000]), corpus.size(-2))
        assert_exact(queries, corpus, k, metric)


@each_metric
@pytest.mark.parametrize(("count", "width"), [(1, 60), (5, 60), (20, 3), (20, 12)])
def test_a_corpus_of_many_blocks_in_the_worst_orders(backend, metric, count, width):
    queries, corpus = torch.randn(count, width), torch.randn(20_000, width)
    best_last = corpus[by_sorting(queries[:1], corpus, len(corpus), metric)[1][0].flip(0)]
    barely_apart = queries[:1] + 1 + corpus * 1e-7
    for rows in (corpus, best_last, barely_apart, corpus[:7].repeat(3000, 1), corpus * 0):
        for k in (1, 10, 300):
            assert_exact(queries, rows, k, metric)


@each_metric
def test_it_agrees_with_plain_torch_in_float64(metric):
    queries, corpus = torch.rand(50, 24) + 100, torch.rand(900, 24) + 100
    values, indices = knn(queries, corpus, 5, metric=metric)
    scores, places = stock.knn(queries.double(), corpus.double(), 900, metric)
    assert_close(values, scores[:, :5].float(), rtol=0, atol=0)
    in_place = scores.gather(1, places.argsort()).float()
    assert torch.equal(in_place.gather(1, indices), values)


def test_equal_scores_go_by_index_and_nan_is_last():
    corpus = torch.tensor([[torch.nan, 0], [0, 2], [0, 0], [2, 0], [0, 2], [-torch.inf, 0]])
    query = torch.tensor([[1.0, 2.0]])
    assert knn(query, corpus, 6).indices.tolist() == [[1, 4, 2, 3, 5, 0]]
    assert knn(query, corpus, 6, metric="dot").indices.tolist() == [[1, 4, 3, 2, 5, 0]]
    values, indices = knn(query, corpus, 6, metric="cosine")
    assert indices.tolist() == [[1, 4, 3, 2, 0, 5]]
    assert values[0, 3] == 0


def test_nothing_to_do_gives_empty_results():
    corpus = torch.rand(5, 3)
    for queries, k, shape in ((corpus[:0], 2, (0, 2)), (corpus, 0, (5, 0))):
        values, indices = knn(queries, corpus, k)
        assert (values.shape, indices.shape, indices.dtype) == (shape, shape, torch.int64)


@each_metric
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_query_that_is_in_the_corpus_or_zero_has_a_finite_gradient(metric, dtype):
    x = torch.randn(9, 4).index_fill(0, torch.tensor(3), 0).to(dtype).requires_grad_()
    _, (gradient,) = with_gradients(lambda x: knn(x, x, 9, metric=metric).values, (x,))
    assert gradient.isfinite().all()
    assert gradient.any()


@pytest.mark.parametrize(
    "corpus",
    [
        "torch.randn(100_000, 64)",
        "torch.randn(100_000, 64, dtype=torch.bfloat16)",
        "torch.randint(100, (100_000, 64), dtype=torch.int8)",
        "torch.ones(20_000, 64)",
    ],
)
def test_neither_the_scores_nor_a_wider_corpus_are_ever_made(corpus):
    run_measured(f"""
        import torch, torch_ext
        torch.set_num_threads(2)
        corpus = {corpus}
        queries = corpus[:200] + 1
        torch_ext.knn(queries[:20], corpus[:500], 10)
        before = status("VmHWM")
        torch_ext.knn(queries, corpus, 10)
        assert status("VmHWM") - before < 4 * 2**20
    """)


@pytest.mark.parametrize(
    ("corpus", "k", "metric", "message"),
    [
        ((5, 3), 6, "l2", "k is 6, but must be from 0 to 5"),
        ((5, 3), -1, "l2", "k is -1"),
        ((0, 3), 1, "l2", "k is 1, but must be from 0 to 0"),
        ((5, 4), 1, "l2", "queries has 3 columns, but corpus has 4"),
        ((3,), 1, "l2", "corpus must have at least 2 dimensions"),
        ((5, 3), 1, "L1", "metric must be 'l2', 'cosine' or 'dot', got 'L1'"),
    ],
)
def test_errors_name_the_values(corpus, k, metric, message):
    with pytest.raises(RuntimeError, match=message):
        knn(torch.ones(2, 3), torch.ones(corpus), k, metric=metric)
