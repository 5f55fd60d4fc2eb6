"""Alignment of a graph's concepts and constants to the words of its sentence.

Labels are matched to words by spelling. Ambiguities are resolved by one linear assignment for the whole
graph, which favours words close to those of a label's neighbours.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import NamedTuple

import lap
import numpy as np

from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.amr.lexicon import MONTHS, STOP_WORDS, get_candidate_labels
from hcl_amr_dist.arrays import Array

_TOKEN = re.compile(r"(?i)\d+(?:[.,]\d+)+|[^\W_]+?(?=n['’]t\b)|n['’]t\b|(?:[^\W_]|[\u0300-\u036f])+|\S")
_ABSTRACT_CONCEPT = re.compile(r"name|multi-sentence|.*-(entity|quantity)|(have|be|rate)-.*-91|thing")
_ITERATION_COUNT = 3
_PROXIMITY_WEIGHT = 0.35  # the weight of proximity to the neighbours' words; an exact match scores 1


@dataclass(frozen=True)
class Alignment:
    """A node's concept, or with a `role` one of its constants, and its span `sentence[start:end]`.

    `tokens` is empty for a node that has no word of its own and spans its children, such as a named entity.
    """

    variable: str
    role: str | None
    label: str
    start: int
    end: int
    tokens: tuple[int, ...]


@dataclass(frozen=True)
class AlignedGraph:
    """A sentence's tokens, the alignments into them, and the graph with `~e.N` markers."""

    tokens: list[str]
    alignments: list[Alignment]
    penman: str


class _LabelSite(NamedTuple):
    variable: str
    branch: int | None  # None for the concept
    role: str | None
    label: str


def align_graph(graph: Graph, sentence: str) -> AlignedGraph:
    """Return the alignment of the concepts and constants of `graph` to `sentence`.

    >>> graph = Graph("g", {"g": Node("go-02", [(":ARG0", "h"), (":polarity", "-")]), "h": Node("he", [])})
    >>> aligned = align_graph(graph, "He didn't go.")
    >>> aligned.tokens, " ".join(aligned.penman.split())
    (['He', 'did', "n't", 'go', '.'], '(g / go-02~e.3 :ARG0 (h / he~e.0) :polarity -~e.2)')
    """
    tokens = list(_TOKEN.finditer(sentence))
    words = [
        (index, word) for index, word in enumerate(_normalize_text(token[0]) for token in tokens) if word
    ]
    sites = list(_iterate_label_sites(graph))
    assignment = _assign_words(graph, sites, [word for _, word in words]) if words else {}
    alignments = []
    annotated_nodes = {
        variable: Node(node.concept, node.branches[:]) for variable, node in graph.nodes.items()
    }
    for row, span in sorted(assignment.items()):
        variable, branch, role, label = sites[row]
        indices = tuple(words[word_index][0] for word_index in span)
        start = tokens[indices[0]].start()
        end = tokens[indices[-1]].end()
        alignments.append(Alignment(variable, role, label, start, end, indices))
        annotated_label = f"{label}~e.{','.join(map(str, indices))}"
        if branch is None:
            annotated_nodes[variable] = annotated_nodes[variable]._replace(concept=annotated_label)
        else:
            annotated_nodes[variable].branches[branch] = (role or "", annotated_label)
    penman = Graph(graph.top, annotated_nodes).to_penman()
    return AlignedGraph(
        [token[0] for token in tokens], alignments + _align_parent_nodes(graph, alignments), penman
    )


def _iterate_label_sites(graph: Graph) -> Iterator[_LabelSite]:
    for variable, node in graph.nodes.items():
        yield _LabelSite(variable, None, None, node.concept)
        for branch, (role, target) in enumerate(node.branches):
            if target not in graph.nodes and role != ":wiki":
                yield _LabelSite(variable, branch, role, target)


def _normalize_text(text: str) -> str:
    """Normalize a label or a word for comparison."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold())) or "%" * (text == "%")


def _assign_words(graph: Graph, sites: Sequence[_LabelSite], words: Sequence[str]) -> dict[int, range]:
    """Return the word indices of each aligned label, by the label's row."""
    match_scores = np.zeros((len(sites), len(words)))
    lengths = np.ones((len(sites), len(words)), int)
    index = _WordIndex(words)
    for row, site in enumerate(sites):
        for word_index, length, score in index.find_matches(site, graph):
            if score > match_scores[row, word_index]:
                match_scores[row, word_index] = score
                lengths[row, word_index] = length
    if not match_scores.any():
        return {}
    affinity = _compute_affinity(graph, sites)
    positions = np.arange(len(words))
    position_kernel = 1 / (1 + np.abs(positions[:, None] - positions) / 3)
    belief = match_scores**4 / np.maximum(match_scores**4, 1e-9).sum(axis=1, keepdims=True)
    for _ in range(_ITERATION_COUNT):
        proximity = (
            affinity @ belief @ position_kernel / np.maximum(affinity @ belief.sum(axis=1), 1e-9)[:, None]
        )
        gain = np.where(
            match_scores > 0, match_scores + _PROXIMITY_WEIGHT * proximity + 0.01 * (lengths - 1), -1
        )
        columns = lap.lapjv(-gain, extend_cost=True, cost_limit=0)[1]
        assignment = {row: word_index for row, word_index in enumerate(columns.tolist()) if word_index >= 0}
        belief *= 0.3
        belief[list(assignment), list(assignment.values())] += 0.7
    spans = {
        row: range(word_index, word_index + lengths[row, word_index])
        for row, word_index in assignment.items()
    }
    # A word inside a multi-word span belongs to that span's label.
    inner_words = {word_index for span in spans.values() for word_index in span[1:]}
    return {row: span for row, span in spans.items() if span[0] not in inner_words}


def _compute_affinity(graph: Graph, sites: Sequence[_LabelSite]) -> Array:
    """Return the [labels, labels] affinity, which halves with each edge between two labels."""
    rows = {site.variable: row for row, site in enumerate(sites) if site.branch is None}
    edges = np.eye(len(sites), dtype=np.float32)
    for row, site in enumerate(sites):
        edges_of_site = graph.nodes[site.variable].branches if site.branch is None else [("", site.variable)]
        for neighbor_row in (rows[target] for _, target in edges_of_site if target in rows):
            edges[row, neighbor_row] = 1
            edges[neighbor_row, row] = 1
    affinity = np.zeros_like(edges)
    reachable = np.eye(len(sites), dtype=np.float32)
    for distance in range(5):
        next_reachable = np.minimum(reachable @ edges, 1)
        affinity = affinity + (next_reachable - reachable) * 0.5**distance
        reachable = next_reachable
    return affinity


class _WordIndex:
    """A sentence's words, indexed by initial and by lexicon label."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._by_initial: dict[str, list[int]] = defaultdict(list)
        self._by_label: dict[str, list[int]] = defaultdict(list)
        for word_index, word in enumerate(words):
            self._by_initial[word[0]].append(word_index)
            for candidate_label in get_candidate_labels(word):
                self._by_label[candidate_label].append(word_index)

    def find_matches(self, site: _LabelSite, graph: Graph) -> Iterator[tuple[int, int, float]]:
        """Yield each candidate's first word index, its word count, and a score of at most 1."""
        label = re.sub(r"-\d\d$", "", site.label) if site.role is None else site.label.strip('"')
        if site.role is None and _ABSTRACT_CONCEPT.fullmatch(site.label):
            yield from ((word_index, 1, 0.3) for word_index, word in enumerate(self._words) if word == label)
            yield from ((word_index, 1, 0.6) for word_index in self._by_label.get(label, ()))
            return
        if site.role == ":month" and label in MONTHS:
            label = MONTHS[label]
        # A named entity's type is usually implicit.
        is_entity_type = site.role is None and any(
            role == ":name" for role, _ in graph.nodes[site.variable].branches
        )
        weight = 0.75 if is_entity_type else 1.0
        normalized_label = _normalize_text(label)
        yield from ((word_index, 1, 0.85 * weight) for word_index in self._by_label.get(label, ()))
        for word_index in self._by_initial.get(normalized_label[:1], ()):
            joined_words = ""
            for length, word in enumerate(self._words[word_index : word_index + len(normalized_label)], 1):
                joined_words += word
                if joined_words == normalized_label or not site.label.startswith('"'):
                    yield (
                        word_index,
                        length,
                        weight * _score_spelling(normalized_label, joined_words, len(word)),
                    )
                if not normalized_label.startswith(joined_words):
                    break
        if site.role is None and "-" in label:  # For example `give-up`, whose words may not be adjacent.
            head = label.partition("-")[0]
            yield from ((word_index, 1, 0.6) for word_index in self._by_label.get(head, ()))
            for word_index in self._by_initial.get(head[:1], ()):
                yield (
                    word_index,
                    1,
                    0.7
                    * weight
                    * _score_spelling(head, self._words[word_index], len(self._words[word_index])),
                )
        elif site.role and len(normalized_label) > 2:  # For example `ERK` in `pERK1`.
            yield from (
                (word_index, 1, 0.55)
                for word_index, word in enumerate(self._words)
                if normalized_label in word
            )


def _score_spelling(label: str, words: str, last_word_length: int) -> float:
    """Return 1 for the same spelling, and less for a shared stem."""
    if label == words:
        return 1.0
    prefix_length = len(commonprefix([label, words]))  # noqa: RUF071
    if words in STOP_WORDS or label.isdigit() or prefix_length <= len(words) - last_word_length:
        return 0.0
    if prefix_length >= max(2, len(label) - 1) and re.fullmatch(
        r"[^aeiou]?(s|es|e?d|ing|ies|ied|er|est|ly)", words[prefix_length:]
    ):
        return 0.95 if prefix_length > 2 or label[prefix_length:] in ("", "e", "y") else 0.0
    if prefix_length >= 4 and prefix_length >= 0.6 * min(len(label), len(words)):
        return 0.4 + 0.5 * prefix_length / max(len(label), len(words))
    return 0.0


def _align_parent_nodes(graph: Graph, alignments: list[Alignment]) -> list[Alignment]:
    """Align names, dates and quantities to the span of their children, and an entity to its name."""
    spans: dict[str, list[int]] = defaultdict(list)
    for alignment in alignments:
        spans[alignment.variable] += [alignment.start, alignment.end]
    aligned_variables = {alignment.variable for alignment in alignments if alignment.role is None}
    parent_alignments = []
    for variable, (concept, branches) in reversed(graph.nodes.items()):
        spans_children = re.fullmatch(r"name|.*-(entity|quantity)", concept)
        child_offsets = [
            end
            for role, target in branches
            if spans_children or role == ":name"
            for end in spans.get(target, ())
        ]
        offsets = spans[variable] + child_offsets if spans_children else child_offsets
        if offsets and variable not in aligned_variables:
            spans[variable] = offsets
            parent_alignments.append(Alignment(variable, None, concept, min(offsets), max(offsets), ()))
    return parent_alignments[::-1]
