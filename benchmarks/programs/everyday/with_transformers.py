"""Language models with Hugging Face's transformers."""

import torch
import transformers

from .. import Work
from . import digest, training


def beam_search() -> Work:
    config = transformers.GPT2Config(n_layer=4, n_embd=512, n_head=8, pad_token_id=0)
    model, prompts = transformers.GPT2LMHeadModel(config).eval(), torch.randint(1, 50_000, (2, 24))
    options = {"num_beams": 4, "max_new_tokens": 8, "no_repeat_ngram_size": 2}
    options |= {"return_dict_in_generate": True, "output_scores": True}
    return lambda: digest(model.generate(prompts, **options).sequences_scores)


def bert_fine_tuning() -> Work:
    config = transformers.BertConfig(
        hidden_size=256, num_hidden_layers=4, num_attention_heads=4, intermediate_size=1024
    )
    model = transformers.BertForSequenceClassification(config)
    tokens, labels = torch.randint(30_000, (8, 128)), torch.randint(2, (8,))
    return training(model, lambda: model(tokens, labels=labels).loss)


PROGRAMS = [beam_search, bert_fine_tuning]
