"""Parsing speed against CTranslate2 int8 and transformers, on the same sentences and threads.

    python benchmarks/parsing.py CORPUS... [--model MODEL]

A peer runs the pretrained BART of the same size, forced to write as many tokens as this package's graphs have
in amrlib's serialization. This package is timed from sentences to graphs, and a peer only to token ids.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import ctranslate2

from hcl_amr_dist import Parser, Result
from hcl_amr_dist.amr.concept_linearization import format_concept_text
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.model.hardware import select_compute_dtype
from hcl_amr_dist.model.quantization import Int8Linear
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

import torch  # isort: skip (after the package, which sets how its threads wait)
import peer  # isort: skip
from peak import measure_peak_throughput  # isort: skip

WARMUP_SENTENCES = ["The boy wants to go.", "It did not rain."]
GENERATE_BATCH_SIZE = 4
GENERATE_BATCH_STRIDE = 5  # `generate` is slow, so it runs every fifth batch.
LATENCY_STRIDE = 12


class PeerBatch(NamedTuple):
    """Sentences whose graphs have similar lengths, and their mean length."""

    sentences: list[str]
    target_length: int


class Translators:
    """CTranslate2 is fastest with one thread per batch on a corpus, and with all threads on one sentence."""

    def __init__(self, directory: Path) -> None:
        load = partial(ctranslate2.Translator, str(directory / "ctranslate2"), compute_type="int8")
        thread_count = torch.get_num_threads()
        self.corpus = load(inter_threads=thread_count, intra_threads=1)
        self.latency = load(intra_threads=thread_count)
        # If torch was imported first, CTranslate2 shares its OpenMP runtime and sets its thread count.
        assert torch.get_num_threads() == thread_count


def tokenize_sentences(tokenizer: Any, sentences: Sequence[str]) -> list[list[str]]:
    return list(map(tokenizer.convert_ids_to_tokens, tokenizer(list(sentences)).input_ids))


def time_call(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the call's seconds and its result."""
    start_time = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start_time, result


class Peers:
    def __init__(self, pretrained: str, directory: Path) -> None:
        self._model, self._tokenizer = peer.load_bart(pretrained, peer.Recipe(True, torch.float32, 1))
        peer.save_peer(self._model, self._tokenizer, directory, "int8")
        self._model.to(select_compute_dtype("auto", torch.device("cpu"))).eval()
        self.translators = Translators(directory)
        for translator in (self.translators.corpus, self.translators.latency):
            self.translate_batches(translator, [PeerBatch(WARMUP_SENTENCES, 8)] * 2, 5)

    def build_batches(self, results: Sequence[Result], batch_size: int) -> list[PeerBatch]:
        """Return the batches with the longest first, which balances the threads."""
        texts = [format_concept_text(linearize(result.amr)) for result in results]
        lengths = [len(ids) - 1 for ids in self._tokenizer(texts).input_ids]  # A label has no start token.
        ordered = sorted(zip(lengths, (result.sentence for result in results), strict=True), reverse=True)
        return [
            PeerBatch([sentence for _, sentence in batch], round(fmean(length for length, _ in batch)))
            for batch in batched(ordered, batch_size, strict=False)
        ]

    def translate_batches(self, translator: Any, batches: Sequence[PeerBatch], beam: int) -> None:
        pending = [
            (future, length)
            for sentences, length in batches
            for future in translator.translate_batch(
                tokenize_sentences(self._tokenizer, sentences),
                beam_size=beam,
                min_decoding_length=length,
                max_decoding_length=length,
                asynchronous=True,
            )
        ]
        assert all(len(future.result().hypotheses[0]) == length for future, length in pending)

    def generate_batches(self, batches: Sequence[PeerBatch]) -> None:
        for sentences, length in batches:
            inputs = self._tokenizer(sentences, padding=True, return_tensors="pt")
            self._model.generate(**inputs, num_beams=5, min_new_tokens=length, max_new_tokens=length)


def compare_with_peers(
    parser: Parser, peers: Peers, sentences: list[str]
) -> Iterator[tuple[str, float, float]]:
    """Yield each task with this package's sentences per second and the peer's."""
    for task, beam, batch_size in (("greedy", 1, 32), ("beam 5", 5, 8)):
        seconds, results = time_call(parser.parse, sentences, beam)
        batches = peers.build_batches(results, min(batch_size, max(1, len(sentences) // 4)))
        peer_seconds, _ = time_call(peers.translate_batches, peers.translators.corpus, batches, beam)
        yield f"{task}, CTranslate2", len(sentences) / seconds, len(sentences) / peer_seconds

    batches = peers.build_batches(results, GENERATE_BATCH_SIZE)[
        GENERATE_BATCH_STRIDE // 2 :: GENERATE_BATCH_STRIDE
    ]
    peer_seconds, _ = time_call(peers.generate_batches, batches)
    yield (
        "beam 5, generate",
        len(sentences) / seconds,
        sum(len(batch.sentences) for batch in batches) / peer_seconds,
    )

    batches = peers.build_batches(results, 1)[LATENCY_STRIDE // 2 :: LATENCY_STRIDE]
    seconds, _ = time_call(lambda: [parser.parse(batch.sentences) for batch in batches])
    peer_seconds, _ = time_call(peers.translate_batches, peers.translators.latency, batches, 5)
    yield "one at a time, beam 5, CTranslate2", len(batches) / seconds, len(batches) / peer_seconds


def measure_int8_rate(parser: Parser, sentences: list[str]) -> float:
    """Return the int8 operations per second at beam 5."""
    operation_counts: list[int] = []

    def count_operations(layer: torch.nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(layer, Int8Linear):
            operation_counts.append(2 * inputs[0].numel() * output.shape[1])

    with torch.nn.modules.module.register_module_forward_hook(count_operations):
        seconds, _ = time_call(parser.parse, sentences)
    return sum(operation_counts) / seconds


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("corpora", nargs="+")
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("--pretrained", default="facebook/bart-base", help="the peers' BART")
    argument_parser.add_argument(
        "--sentences", type=int, default=140, help="a seeded sample; best a multiple of 20"
    )
    argument_parser.add_argument("--peak", action="store_true", help="also compare with the int8 peak")
    options = argument_parser.parse_args()
    parser = Parser.load(options.model, device="cpu")
    parser.parse(WARMUP_SENTENCES)
    with tempfile.TemporaryDirectory() as directory:
        peers = Peers(options.pretrained, Path(directory))
        for corpus in options.corpora:
            distinct = list(dict.fromkeys(entry.sentence for entry in read_corpus(corpus) if entry.sentence))
            sentences = random.Random(0).sample(distinct, min(options.sentences, len(distinct)))
            print(f"{corpus}, {len(sentences)} sentences\n| task | sentences/s | peer | speedup |")
            for task, throughput, peer_throughput in compare_with_peers(parser, peers, sentences):
                speedup = throughput / peer_throughput
                print(f"| {task} | {throughput:.1f} | {peer_throughput:.2f} | {speedup:.1f} |", flush=True)
            if options.peak:
                rate = measure_int8_rate(parser, sentences)
                fraction = rate / measure_peak_throughput(torch.int8)
                print(f"{rate / 1e9:.0f} GOP/s, {fraction:.0%} of the int8 peak")


if __name__ == "__main__":
    main()
