"""The accuracy of sentence splitting on joined pairs of a corpus's sentences, beside other libraries'.

    python benchmarks/splitting.py CORPUS... [--seed N]

A pair counts if it is split into exactly its two sentences. sentencex and pysbd run if they are installed.
"""

import argparse
import random
import re
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from itertools import batched

import nupunkt

from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.amr.sentence_splitting import split_sentences

PAIR_COUNT = 400


def load_splitters() -> dict[str, Callable[[str], Iterable[str]]]:
    splitters = {
        "this package": lambda text: [text[start:end] for start, end in split_sentences(text)],
        "nupunkt": nupunkt.sent_tokenize,
    }
    if find_spec("sentencex"):
        import sentencex

        splitters["sentencex"] = partial(sentencex.segment, "en")
    if find_spec("pysbd"):
        import pysbd

        splitters["pysbd"] = pysbd.Segmenter(clean=False).segment
    return splitters


def sample_pairs(corpus: str, seed: int) -> list[tuple[str, ...]]:
    """Return pairs of capitalized sentences. One that ends in a letter gets a period."""
    sentences = [re.sub(r"(?<=[a-z])$", ".", entry.sentence or "") for entry in read_corpus(corpus)]
    sentences = [sentence for sentence in sentences if re.fullmatch(r'["A-Z].*[.?!]"?', sentence)]
    sample_size = 2 * min(PAIR_COUNT, len(sentences) // 2)
    return list(batched(random.Random(seed).sample(sentences, sample_size), 2, strict=True))


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("corpora", nargs="+")
    argument_parser.add_argument("--seed", type=int, default=0)
    argument_parser.add_argument("--show", action="store_true", help="print this package's errors")
    options = argument_parser.parse_args()
    splitters = load_splitters()
    print(f"| corpus | pairs | {' | '.join(splitters)} |")
    for corpus in options.corpora:
        pairs = sample_pairs(corpus, options.seed)
        correct_counts = []
        for name, split_text in splitters.items():
            outputs = [tuple(map(str.strip, split_text(" ".join(pair)))) for pair in pairs]
            errors = [output for output, pair in zip(outputs, pairs, strict=True) if output != pair]
            correct_counts.append(str(len(pairs) - len(errors)))
            if options.show and name == "this package":
                print(*errors, sep="\n")
        print(f"| {corpus} | {len(pairs)} | {' | '.join(correct_counts)} |")


if __name__ == "__main__":
    main()
