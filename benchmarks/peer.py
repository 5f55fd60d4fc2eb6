"""The peer: plain BART on amrlib's serialization, trained by a transformers loop.

    python benchmarks/peer.py TRAIN... OUTPUT [--epochs 4]

The model is saved as amrlib saves it in OUTPUT, and for CTranslate2 in OUTPUT/ctranslate2.
"""

import argparse
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.model.hardware import select_compute_dtype
from hcl_amr_dist.storage.files import Sources

type Pair = tuple[list[int], list[int]]


@dataclass(frozen=True)
class Recipe:
    """A tuned recipe sorts batches by length, and applies dropout only where this package does."""

    is_tuned: bool
    dtype: torch.dtype
    sentences_per_update: float


def load_bart(pretrained: str, recipe: Recipe) -> tuple[Any, Any]:
    """Return the model and its tokenizer."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    dropouts = {"attention_dropout": 0.0, "activation_dropout": 0.0} if recipe.is_tuned else {}
    directory = resolve_model_directory(pretrained)
    model = transformers.BartForConditionalGeneration.from_pretrained(
        directory, dtype=torch.float32, dropout=0.1, **dropouts
    )
    # BART's generation settings are for summarization, and forbid repeated trigrams.
    names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
    model.generation_config = transformers.GenerationConfig(
        **{name: getattr(model.config, name) for name in names}
    )
    return model, transformers.AutoTokenizer.from_pretrained(directory)


def load_peer(pretrained: str, corpus: Sources, recipe: Recipe) -> tuple[Any, Any, list[Pair]]:
    """Return the model, its tokenizer, and the tokenized corpus."""
    from amrlib.models.parse_xfm.penman_serializer import PenmanSerializer

    model, tokenizer = load_bart(pretrained, recipe)
    texts = [
        [entry.sentence, PenmanSerializer(entry.graph.remove_wiki().to_penman()).get_graph_string()]
        for entry in read_corpus(corpus)
        if entry.graph
    ]
    encoded = (tokenizer(pair, truncation=True, max_length=1024).input_ids for pair in texts)
    pairs = [(source, target[1:]) for source, target in encoded]  # amrlib's labels have no start token.
    return model, tokenizer, pairs


def build_epoch_batches(pairs: Sequence[Pair], recipe: Recipe, seed: int) -> list[list[Pair]]:
    rng = random.Random(seed)
    ordered = rng.sample(pairs, len(pairs))
    if recipe.is_tuned:
        ordered.sort(key=lambda pair: len(pair[1]))
    batch_count = max(1, round(len(ordered) / recipe.sentences_per_update))
    bounds = [len(ordered) * index // batch_count for index in range(batch_count + 1)]
    return rng.sample([ordered[start:stop] for start, stop in pairwise(bounds)], batch_count)


def time_updates(model: Any, batches: Sequence[Sequence[Pair]], recipe: Recipe) -> Iterator[float]:
    """Train, and yield each update's seconds."""
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=0.004, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, len(batches) // 20, len(batches))
    padding_id = model.config.pad_token_id
    model.train()
    for batch in batches:
        start_time = time.perf_counter()
        sources = pad_sequence([torch.tensor(source) for source, _ in batch], True, padding_id).to(
            model.device
        )
        labels = pad_sequence([torch.tensor(target) for _, target in batch], True, -100).to(model.device)
        with torch.autocast(model.device.type, recipe.dtype, enabled=recipe.dtype != torch.float32):
            loss = model(sources, sources != padding_id, labels=labels, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 2.5)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        loss.item()  # Synchronizes a GPU.
        yield time.perf_counter() - start_time


def save_peer(model: Any, tokenizer: Any, output_directory: Path, quantization: str) -> None:
    import ctranslate2

    settings = {"model_name_or_path": tokenizer.name_or_path, "max_in_len": 1024, "max_out_len": 1024}
    model.config.task_specific_params = {"parse_amr": settings}
    model.save_pretrained(output_directory)
    tokenizer.save_pretrained(output_directory)
    converter = ctranslate2.converters.TransformersConverter(str(output_directory))
    converter.convert(str(output_directory / "ctranslate2"), quantization=quantization, force=True)


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("train", nargs="+")
    argument_parser.add_argument("output", type=Path)
    argument_parser.add_argument("--pretrained", default="facebook/bart-base")
    argument_parser.add_argument("--epochs", type=int, default=4)
    argument_parser.add_argument("--sentences", type=int, default=8, help="per update")
    options = argument_parser.parse_args()
    recipe = Recipe(True, select_compute_dtype("auto", torch.device("cpu")), options.sentences)
    model, tokenizer, pairs = load_peer(options.pretrained, options.train, recipe)
    batches = [batch for seed in range(options.epochs) for batch in build_epoch_batches(pairs, recipe, seed)]
    for number, seconds in enumerate(time_updates(model, batches, recipe), 1):
        if number % 20 == 0:
            print(f"update {number} of {len(batches)}: {seconds:.1f} s", flush=True)
    save_peer(model, tokenizer, options.output, "int8")


if __name__ == "__main__":
    main()
