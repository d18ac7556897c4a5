"""Builds an index of embeddings, and finds the nearest neighbours of one query and of many."""

import torch
import torch.nn.functional as F
from versus import versus

import torch_ext


def main() -> None:
    torch.manual_seed(0)
    corpus, queries = torch.randn(50_000, 384), torch.randn(32, 384)
    versus("build", lambda: torch_ext.normalize(corpus), lambda: F.normalize(corpus))
    versus(
        "one query, no index",
        lambda: torch_ext.knn(queries[:1], corpus, 5, metric="cosine").indices[0],
        lambda: F.cosine_similarity(queries[:1], corpus).topk(5).indices,
    )
    index = torch_ext.normalize(corpus)
    for count in (1, 4, 32):
        unit = torch_ext.normalize(queries[:count])
        versus(
            f"{count} on the index, knn against a matrix product",
            lambda unit=unit: torch_ext.knn(unit, index, 5, metric="dot"),  # type: ignore[misc]
            lambda unit=unit: (unit @ index.T).topk(5),  # type: ignore[misc]
        )


if __name__ == "__main__":
    main()
