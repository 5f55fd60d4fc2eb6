"""The peers of `gpu.py`: a tuned transformers loop, `generate`, and CTranslate2 if it is installed."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import Any

import peer
import torch

from hcl_amr_dist.training.inputs import TrainingInputs

BATCH_SIZES = (128, 512)  # sentences; each peer is measured with both
MAX_OUTPUT_TOKENS = 256
SAMPLE_SIZE = 1024
WARMUP_UPDATES = 20

type Sources = list[list[int]]


def measure_peers(
    inputs: TrainingInputs,
    sentences_per_update: float,
    sentences: list[str],
    device: torch.device,
    record: Callable[..., None],
) -> None:
    recipe = peer.Recipe(True, torch.bfloat16, sentences_per_update)
    model, tokenizer = build_model(inputs, recipe)
    corpus = inputs.examples
    end_token_id = model.config.eos_token_id
    pairs = [
        (corpus.sources[row].tolist(), [*corpus.targets[row].tolist(), end_token_id])
        for row in range(len(corpus))
    ]
    epochs = range(inputs.config.curriculum.epochs)
    batches = [batch for seed in epochs for batch in peer.build_epoch_batches(pairs, recipe, seed)]
    durations = list(peer.time_updates(model.to(device), batches, recipe))
    sentence_count = sum(map(len, batches[WARMUP_UPDATES:]))
    record("transformers training", sentences_per_second=sentence_count / sum(durations[WARMUP_UPDATES:]))

    sources = sorted(inputs.vocabulary.encode_sentences(sentences[:SAMPLE_SIZE]), key=len)
    model.to(torch.bfloat16).eval()
    measure_decoder("transformers generate", partial(run_generate, model), sources, record)
    if find_spec("ctranslate2"):
        import ctranslate2

        with tempfile.TemporaryDirectory() as directory:
            dtype_name = "float16" if device.type == "cuda" else "float32"
            peer.save_peer(model.float().cpu(), tokenizer, Path(directory), dtype_name)
            torch.cuda.empty_cache()
            translator = ctranslate2.Translator(
                f"{directory}/ctranslate2", device.type, compute_type=dtype_name
            )
        measure_decoder("CTranslate2", partial(run_translator, translator, tokenizer), sources, record)


def build_model(inputs: TrainingInputs, recipe: peer.Recipe) -> tuple[Any, Any]:
    """Load BART with this package's added tokens, and pad its vocabulary for the tensor cores."""
    model, tokenizer = peer.load_bart(inputs.config.model.pretrained, recipe)
    embedding = inputs.build_initial_model().weights["embedding"]
    model.resize_token_embeddings(len(embedding), pad_to_multiple_of=64, mean_resizing=False)
    model.get_input_embeddings().weight.data[: len(embedding)] = embedding
    tokenizer.add_tokens([f"<added{index}>" for index in range(len(tokenizer), model.config.vocab_size)])
    return model, tokenizer


def measure_decoder(
    name: str, decode: Callable[[Sources, int], list[int]], sources: Sources, record: Callable[..., None]
) -> None:
    """`decode` takes the sources and a batch size, and returns each output's length."""
    decode(sources[:16], 16)
    for batch_size in BATCH_SIZES:
        start_time = time.perf_counter()
        lengths = decode(sources, batch_size)
        throughput = len(sources) / (time.perf_counter() - start_time)
        record(
            name,
            batch_size=batch_size,
            sentences_per_second=throughput,
            mean_output_tokens=statistics.fmean(lengths),
        )


def run_generate(model: Any, sources: Sources, batch_size: int) -> list[int]:
    lengths = []
    padding_id = model.config.pad_token_id
    for batch in batched(sources, batch_size):  # noqa: B911
        tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), True, padding_id).to(
            model.device
        )
        outputs = model.generate(
            tokens,
            attention_mask=tokens != padding_id,
            num_beams=5,
            max_length=MAX_OUTPUT_TOKENS,
            early_stopping=True,
        )
        lengths += (outputs > model.config.eos_token_id).sum(1).tolist()
    return lengths


def run_translator(translator: Any, tokenizer: Any, sources: Sources, batch_size: int) -> list[int]:
    tokens = [tokenizer.convert_ids_to_tokens(source) for source in sources]
    outputs = translator.translate_batch(
        tokens, beam_size=5, max_batch_size=batch_size, max_decoding_length=MAX_OUTPUT_TOKENS
    )
    return [len(output.hypotheses[0]) for output in outputs]
