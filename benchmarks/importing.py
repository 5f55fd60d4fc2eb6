"""An imported model against amrlib and CTranslate2, on the same weights, sentences and threads.

    python benchmarks/importing.py PEER CORPUS [--sentences N]

PEER is the directory that benchmarks/peer.py writes. All three use amrlib's beam size of 4.
"""

import argparse
import logging
from collections import Counter
from itertools import islice
from pathlib import Path

from amrlib.models.parse_xfm.inference import Inference
from parsing import WARMUP_SENTENCES, Translators, time_call, tokenize_sentences

from hcl_amr_dist import Parser, score
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.inference.model_import import import_model

import transformers  # isort: skip
from collections.abc import Callable
from typing import Any

BEAM_SIZE = 4


def load_amrlib(directory: Path) -> Inference:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(directory)
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    return Inference(model=model, tokenizer=tokenizer, config=model.config.task_specific_params["parse_amr"])


def time_parsing(parse: Callable[[list[str]], Any], sentences: list[str]) -> tuple[float, Any]:
    """Return sentences per second after a warm-up, and the output."""
    parse(WARMUP_SENTENCES)
    seconds, output = time_call(parse, sentences)
    return len(sentences) / seconds, output


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("peer", type=Path)
    argument_parser.add_argument("corpus")
    argument_parser.add_argument("--sentences", type=int, default=145)
    options = argument_parser.parse_args()
    logging.getLogger("amrlib").setLevel(logging.CRITICAL)
    logging.getLogger("penman").setLevel(logging.CRITICAL)
    gold = list(islice(read_corpus(options.corpus), options.sentences))
    sentences = [entry.sentence or "" for entry in gold]
    parser = Parser(import_model(str(options.peer)), "cpu")
    throughput, results = time_parsing(lambda texts: parser.parse(texts, BEAM_SIZE), sentences)
    smatch = score(gold, results, ignore_wiki=True, fine_grained=False).smatch.f1
    statuses = dict(Counter(result.status for result in results))
    print(f"imported: {throughput:.2f} sentences/s, Smatch {100 * smatch:.1f}, {statuses}")
    translator = Translators(options.peer).corpus
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.peer)
    peer_throughput, _ = time_parsing(
        lambda texts: translator.translate_batch(
            tokenize_sentences(tokenizer, texts),
            beam_size=BEAM_SIZE,
            max_batch_size=8,
            max_decoding_length=512,
        ),
        sentences,
    )
    print(
        f"CTranslate2 int8: {peer_throughput:.2f} sentences/s, ratio {throughput / peer_throughput:.1f}",
        flush=True,
    )
    amrlib = load_amrlib(options.peer)
    peer_throughput, graphs = time_parsing(amrlib.parse_sents, sentences)
    smatch = score(gold, graphs, ignore_wiki=True, fine_grained=False, on_error="skip").smatch.f1
    print(
        f"amrlib: {peer_throughput:.2f} sentences/s, ratio {throughput / peer_throughput:.1f}, "
        f"Smatch {100 * smatch:.1f}, {graphs.count(None)} without a graph"
    )


if __name__ == "__main__":
    main()
