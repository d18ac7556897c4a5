"""Tokens a second of a small language model, with and without the override."""

import argparse
from functools import partial
from statistics import median
from typing import Any

import torch
from rich.console import Console
from transformers import AutoModelForCausalLM

import torch_ext
from torch_ext._bench.tables import new_table
from torch_ext._bench.timing import Contender, Ratio, race

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
PROMPT, NEW = 32, 16  # Tokens.


def jobs_of(model: Any) -> dict[str, tuple[int, Any]]:
    """Each has its number of tokens, and its call."""
    prompts = torch.randint(1000, (4, PROMPT))

    def generate(rows: int) -> Any:
        start = prompts[:rows, :1]
        lengths = {"min_new_tokens": NEW, "max_new_tokens": NEW}
        mask = torch.ones_like(start)
        return model.generate(start, attention_mask=mask, pad_token_id=0, **lengths)

    return {
        "generating": (NEW, partial(generate, 1)),
        "generating 4 texts": (4 * NEW, partial(generate, 4)),
        "reading a prompt": (PROMPT, partial(model, prompts[:1], logits_to_keep=1)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="names on Hugging Face")
    torch.set_grad_enabled(False)
    for name in parser.parse_args().models:
        table = new_table(f"{name}, tokens a second", "job", "stock", "override", "speed-up")
        for dtype in (torch.float32, torch.bfloat16):
            model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
            for job, (tokens, call) in jobs_of(model).items():
                times = race(
                    {"stock": Contender(call), "ours": Contender(call, torch_ext.override)}
                )
                rates = [f"{tokens / median(each):.1f}" for each in times.values()]
                ratio = Ratio.of(times["stock"], times["ours"])
                table.add_row(f"{job}, {dtype}", *rates, str(ratio))
        Console(width=110).print(table)


if __name__ == "__main__":
    main()
