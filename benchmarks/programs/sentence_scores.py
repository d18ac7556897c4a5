"""Encodes a corpus with a small sentence encoder, and scores queries against it by cosine."""

import itertools

import torch
import torch.nn.functional as F
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME)
CORPUS = [
    " ".join(words)
    for words in itertools.product(
        ["The cat", "A pilot", "My neighbour", "The committee", "An old robot", "Every student"],
        ["painted", "sold", "repaired", "photographed", "ignored", "measured"],
        ["the bridge", "a violin", "some apples", "the telescope", "a fishing boat", "the map"],
    )
]


def encode(sentences: list[str]) -> torch.Tensor:
    tokens = tokenizer(sentences, padding=True, return_tensors="pt")
    mask = tokens["attention_mask"].unsqueeze(-1)
    return F.normalize((model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1))


@torch.inference_mode()
def work() -> torch.Tensor:
    corpus = encode(CORPUS)
    return F.cosine_similarity(corpus[:32, None], corpus[None], dim=2).mean(1)


if __name__ == "__main__":
    print(*work().tolist())
