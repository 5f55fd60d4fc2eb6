"""A sentence's coverage by a graph. For reranking, this is as accurate as alignment, and faster."""

import re
import unicodedata
from collections import Counter

from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.lexicon import MONTHS, STOP_WORDS, get_candidate_labels

_WORD = re.compile(r"[^\W\d_]+")
_STEM_LENGTH = 4  # characters


def count_uncovered_words(graph: Graph, sentence: str) -> int:
    """Count the sentence's content words that match no label by prefix or through the lexicon.

    >>> from hcl_amr_dist.amr.graph import Node
    >>> count_uncovered_words(Graph("g", {"g": Node("go-02", [])}), "Then the children went.")
    1
    """
    labels = [concept for concept, _ in graph.nodes.values()]
    for node in graph.nodes.values():
        for role, target in node.branches:
            if role == ":month":
                labels.append(MONTHS.get(target, target))
            elif role != ":wiki" and target not in graph.nodes:
                labels.append(target)
    stem_counts = Counter(
        part[:_STEM_LENGTH] for label in labels for part in _WORD.findall(label.lower()) or [label]
    )
    uncovered_count = 0
    for word in _WORD.findall(unicodedata.normalize("NFC", sentence).lower()):
        if len(word) >= _STEM_LENGTH and word not in STOP_WORDS:
            candidate_stems = (
                word[:_STEM_LENGTH],
                *(label[:_STEM_LENGTH] for label in get_candidate_labels(word)),
                word[: _STEM_LENGTH - 1],
            )
            matched_stem = next((stem for stem in candidate_stems if stem_counts[stem] > 0), None)
            if matched_stem:
                stem_counts[matched_stem] -= 1
            else:
                uncovered_count += 1
    return uncovered_count
