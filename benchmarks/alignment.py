"""How well alignments agree with those of an aligned corpus, beside amrlib's rule-based aligner.

    python benchmarks/alignment.py "$AMR_CORPORA/bio/dev-aligned.txt"

Both get the gold graph and the `::tok` line. A link is a concept or a constant with one token; roles are left
out. amrlib takes its lemmas from spaCy's `en_core_web_sm`.
"""

import argparse
import re
import time
from bisect import bisect_right
from collections.abc import Callable

import penman
import spacy
from amrlib.alignments.rbw_aligner import RBWAligner
from penman import surface
from penman.models.noop import model as noop_model

from hcl_amr_dist.amr.alignment import align_graph
from hcl_amr_dist.amr.notation import parse_graphs

Links = set[tuple[tuple[str, str, str], int]]


def extract_links(graph: penman.Graph) -> Links:
    markers = surface.alignments(graph).items()
    variables = graph.variables()
    return {
        (triple, token)
        for triple, marker in markers
        if triple[1] == ":instance" or triple[2] not in variables
        for token in marker.indices
    }


def strip_alignments(graph: penman.Graph) -> str:
    text = penman.encode(penman.Graph(graph.triples, graph.top, graph.epidata), model=noop_model)
    return re.sub(r"~e\.[\d,]+", "", text)


def align_with_package(graph: penman.Graph) -> Links:
    sentence = graph.metadata["tok"]
    [(_, parsed)] = parse_graphs(strip_alignments(graph))
    aligned = align_graph(parsed, sentence)
    # Map this package's tokens to the corpus's space-separated ones.
    starts = [token.start() for token in re.finditer(r"\S+", sentence)]
    offset = 0
    corpus_indices = []
    for token in aligned.tokens:
        offset = sentence.index(token, offset)
        corpus_indices.append(bisect_right(starts, offset) - 1)
        offset += len(token)
    return {
        ((alignment.variable, alignment.role or ":instance", alignment.label), corpus_indices[token])
        for alignment in aligned.alignments
        for token in alignment.tokens
    }


def build_amrlib_aligner() -> Callable[[penman.Graph], Links]:
    english = spacy.load("en_core_web_sm")

    def align_with_amrlib(graph: penman.Graph) -> Links:
        tokens = graph.metadata["tok"].split()
        words = english(spacy.tokens.Doc(english.vocab, tokens))
        # As in amrlib's annotator, names are not lemmatized.
        lemmas = [
            word.text if word.tag_.startswith("NNP") or word.ent_type_ else word.lemma_.lower()
            for word in words
        ]
        return extract_links(
            RBWAligner(
                penman.decode(strip_alignments(graph), model=noop_model), tokens, lemmas
            ).get_penman_graph()
        )

    return align_with_amrlib


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("corpus")
    graphs = penman.load(argument_parser.parse_args().corpus, model=noop_model)
    half = len(graphs) // 2
    print("| aligner | graphs | precision | recall | F1 | graphs/s |")
    for name, aligner in (("hcl-amr-dist", align_with_package), ("amrlib", build_amrlib_aligner())):
        for part, subset in (("first half", graphs[:half]), ("second half", graphs[half:])):
            start_time = time.perf_counter()
            pairs = [(extract_links(graph), aligner(graph)) for graph in subset]
            throughput = len(subset) / (time.perf_counter() - start_time)
            matched = sum(len(gold & predicted) for gold, predicted in pairs)
            gold, predicted = (sum(map(len, side)) for side in zip(*pairs, strict=True))
            scores = (100 * matched / predicted, 100 * matched / gold, 200 * matched / (gold + predicted))
            print(
                f"| {name} | {part} | {' | '.join(f'{score:.1f}' for score in scores)} | {throughput:.0f} |"
            )


if __name__ == "__main__":
    main()
