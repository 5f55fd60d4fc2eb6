"""Parsing speed against CTranslate2 int8 and transformers, on the same sentences and threads.

    python benchmarks/parsing.py PEER CORPUS... [--model MODEL]

PEER is the directory that benchmarks/peer.py writes. This package is timed from sentences to finished
graphs, and the peers only up to their token ids.
"""

import argparse
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ctranslate2
import transformers
from amrlib.models.parse_xfm.penman_serializer import PenmanSerializer

from hcl_amr_dist import Parser
from hcl_amr_dist.amr.corpus import Entry
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.model.hardware import select_compute_dtype
from hcl_amr_dist.model.quantization import Int8Linear
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

import torch  # isort: skip (after the package, which sets how its threads wait)
from peak import measure_peak_throughput  # isort: skip

ParseFunction = Callable[[Sequence[str], int], Any]
GENERATE_BATCH_SIZE = 4


class Peers:
    def __init__(self, directory: Path, max_length: int) -> None:
        self.max_length = max_length
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.directory = directory
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
        load = partial(ctranslate2.Translator, str(directory / "ctranslate2"), compute_type="int8")
        # CTranslate2 is fastest with one thread per batch on a corpus, and with all threads on one sentence.
        thread_count = torch.get_num_threads()
        self.batch_translator = load(inter_threads=thread_count, intra_threads=1)
        self.latency_translator = load(intra_threads=thread_count)
        # If torch was imported first, CTranslate2 shares its OpenMP runtime and sets its thread count.
        assert torch.get_num_threads() == thread_count

    def translate_sentences(self, sentences: Sequence[str], beam: int) -> Any:
        tokens = list(map(self.tokenizer.convert_ids_to_tokens, self.tokenizer(list(sentences)).input_ids))
        translator = self.batch_translator if len(sentences) > 1 else self.latency_translator
        size = min(32 if beam == 1 else 8, max(1, len(sentences) // 4))
        return translator.translate_batch(
            tokens, beam_size=beam, max_batch_size=size, max_decoding_length=self.max_length
        )

    def build_generator(self, dtype: torch.dtype) -> ParseFunction:
        """The returned function expects sentences sorted by length."""
        model = transformers.BartForConditionalGeneration.from_pretrained(self.directory, dtype=dtype)

        def parse(sentences: Sequence[str], beam: int) -> None:
            for index in range(0, len(sentences), GENERATE_BATCH_SIZE):
                batch = self.tokenizer(
                    sentences[index : index + GENERATE_BATCH_SIZE], padding=True, return_tensors="pt"
                )
                model.generate(**batch, num_beams=beam, max_length=self.max_length, early_stopping=True)

        return parse


def build_unbatched_parser(parse: ParseFunction) -> ParseFunction:
    return lambda sentences, beam: [parse([sentence], beam) for sentence in sentences]


def time_parsing(parse: ParseFunction, sentences: Sequence[str], beam: int) -> tuple[float, Any]:
    """Return sentences per second, and the output."""
    parse(["The boy wants to go.", "It did not rain."], beam)
    start_time = time.perf_counter()
    output = parse(sentences, beam)
    return len(sentences) / (time.perf_counter() - start_time), output


def time_and_count_operations(parse: ParseFunction, sentences: Sequence[str]) -> tuple[float, Any, float]:
    """Like `time_parsing` at beam 5, and also return int8 operations per second."""
    operations: list[int] = []

    def count_operations(layer: torch.nn.Module, inputs: Any, output: Any) -> None:
        if isinstance(layer, Int8Linear):
            operations.append(2 * inputs[0].numel() * output.shape[1])

    throughput, output = time_parsing(parse, sentences, 5)
    with torch.nn.modules.module.register_module_forward_hook(count_operations):
        parse(sentences[::4], 5)
    return throughput, output, sum(operations) / len(sentences[::4]) * throughput


def compare_with_peers(
    parse: ParseFunction, peers: Peers, entries: list[Entry], dtypes: list[torch.dtype]
) -> None:
    def print_row(task: str, own_throughput: float, peer_throughput: float) -> None:
        print(
            f"| {task} | {own_throughput:.1f} | {peer_throughput:.2f} "
            f"| {own_throughput / peer_throughput:.1f} |",
            flush=True,
        )

    sentences = sorted((entry.sentence or "" for entry in entries), key=len)
    own_throughput, results, rate = time_and_count_operations(parse, sentences)
    peer_throughput, translated = time_parsing(peers.translate_sentences, sentences, 5)
    print_row("beam 5, against CTranslate2", own_throughput, peer_throughput)
    print_row(
        "greedy, against CTranslate2",
        time_parsing(parse, sentences, 1)[0],
        time_parsing(peers.translate_sentences, sentences, 1)[0],
    )
    # `generate` is slow, so it parses every fifth batch.
    generate_sentences = [
        sentence for index, sentence in enumerate(sentences) if index // GENERATE_BATCH_SIZE % 5 == 2
    ]
    for dtype in dtypes:
        print_row(
            f"beam 5, against generate, {dtype}",
            own_throughput,
            time_parsing(peers.build_generator(dtype), generate_sentences, 5)[0],
        )
    latency_sentences = sentences[6::12]
    print_row(
        "one at a time, beam 5",
        time_parsing(build_unbatched_parser(parse), latency_sentences, 5)[0],
        time_parsing(build_unbatched_parser(peers.translate_sentences), latency_sentences, 5)[0],
    )
    gold = [entry.graph for entry in entries if entry.graph]
    own_length_ratio = sum(len(linearize(result.amr)) for result in results) / sum(
        len(linearize(graph)) for graph in gold
    )
    serialized = peers.tokenizer([PenmanSerializer(graph.to_penman()).get_graph_string() for graph in gold])
    peer_length_ratio = sum(len(translation.hypotheses[0]) for translation in translated) / sum(
        map(len, serialized.input_ids)
    )
    print(f"output length relative to gold at beam 5: {own_length_ratio:.0%}; peer {peer_length_ratio:.0%}")
    peak_rate = measure_peak_throughput(torch.int8)
    print(
        f"int8 products at beam 5: {rate / 1e9:.0f} GOP/s, "
        f"{rate / peak_rate:.0%} of the peak of {peak_rate / 1e9:.0f}"
    )


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("peer", type=Path)
    argument_parser.add_argument("corpora", nargs="+")
    argument_parser.add_argument(
        "--sentences", type=int, default=140, help="a seeded sample; best a multiple of 20"
    )
    argument_parser.add_argument("--float32", action="store_true", help="also time `generate` in float32")
    argument_parser.add_argument(
        "--max-length", type=int, default=512, help="of the peer's output; 512 is amrlib's"
    )
    options = argument_parser.parse_args()
    parse = Parser.load(options.model, device="cpu").parse
    peers = Peers(options.peer, options.max_length)
    dtypes = [
        select_compute_dtype("auto", torch.device("cpu")),
        *([torch.float32] if options.float32 else []),
    ]
    for corpus in options.corpora:
        distinct = list({entry.sentence: entry for entry in read_corpus(corpus) if entry.sentence}.values())
        entries = random.Random(0).sample(distinct, min(options.sentences, len(distinct)))
        print(f"{corpus}, {len(entries)} sentences\n| task | sentences/s | peer | speedup |")
        compare_with_peers(parse, peers, entries, list(dict.fromkeys(dtypes)))


if __name__ == "__main__":
    main()
