"""Encoding and searching with sentence-transformers. Downloads a small model."""

import random

import torch
from sentence_transformers import SentenceTransformer, util

from . import Work

WORDS = "a pilot sold the old telescope while every student measured some fishing boat near us"


def sentences_encode() -> Work:
    """Each batch is padded to its longest text, so the sizes of the tensors drift."""
    model, rng = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2"), random.Random(0)
    texts = [" ".join(rng.choices(WORDS.split(), k=rng.randint(5, 80))) for _ in range(160)]
    return lambda: model.encode(texts, convert_to_tensor=True)[:, 0]


def sentences_search() -> Work:
    corpus, queries = torch.randn(100_000, 384), torch.randn(32, 384)

    def work() -> torch.Tensor:
        found = util.semantic_search(queries, corpus)
        return torch.tensor([[hit["score"] for hit in hits] for hits in found])

    return work


PROGRAMS = [sentences_encode, sentences_search]
