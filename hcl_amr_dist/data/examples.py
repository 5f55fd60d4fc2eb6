"""A tokenized training corpus as flat arrays. Sub-graphs are extracted on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import NamedTuple

import numpy as np

from hcl_amr_dist.amr.grammar import MAX_NODES
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.arrays import Array
from hcl_amr_dist.linearizations.base import Vocabulary

WHOLE_GRAPH = 0
"""The depth value that selects a whole graph, without a prompt."""


class Example(NamedTuple):
    """The encoder's input, the decoder's start token, and the target ids."""

    source: Array
    start_token_id: int
    target: Array


@dataclass(frozen=True)
class RaggedArray:
    """Variable-length rows, concatenated."""

    values: Array
    ends: Array

    @staticmethod
    def from_rows(rows: Sequence[Sequence[int]]) -> RaggedArray:
        lengths = np.fromiter(map(len, rows), np.int64)
        return RaggedArray(np.fromiter(chain.from_iterable(rows), np.int32), np.cumsum(lengths))

    @staticmethod
    def concatenate(parts: Sequence[RaggedArray]) -> RaggedArray:
        lengths = np.concatenate([part.lengths for part in parts])
        return RaggedArray(np.concatenate([part.values for part in parts]), np.cumsum(lengths))

    @property
    def lengths(self) -> Array:
        return np.diff(self.ends, prepend=0)

    def __getitem__(self, row: int) -> Array:
        return self.values[self.ends[row - 1] if row else 0 : self.ends[row]]


@dataclass(frozen=True)
class TokenizedCorpus:
    """One row per graph. A row of `subgraph_lengths` has the target's length at each depth from 1."""

    sources: RaggedArray
    targets: RaggedArray
    subgraph_lengths: RaggedArray

    def __len__(self) -> int:
        return len(self.targets.ends)

    @staticmethod
    def concatenate(parts: Sequence[TokenizedCorpus]) -> TokenizedCorpus:
        return TokenizedCorpus(
            *(
                RaggedArray.concatenate([getattr(part, field.name) for part in parts])
                for field in fields(TokenizedCorpus)
            )
        )

    def collect_target_ids(self) -> Array:
        """Return the sorted distinct ids of the targets."""
        return np.unique(self.targets.values).astype(np.int64)

    def get_example(self, vocabulary: Vocabulary, row: int, depth: int = WHOLE_GRAPH) -> Example:
        """Return a whole graph, or its sub-graph of `depth` layers with the corresponding prompt."""
        source = self.sources[row]
        target = self.targets[row]
        if depth == WHOLE_GRAPH:
            return Example(source, vocabulary.start_token_id, target)
        graph = vocabulary.decode_graph(target.tolist()).graph
        prompted_source, start_token_id = vocabulary.request_subgraph(source.tolist(), depth)
        return Example(
            np.array(prompted_source), start_token_id, np.array(vocabulary.encode(linearize(graph, depth)))
        )


def tokenize_corpus(
    vocabulary: Vocabulary, sentences: Sequence[str], graphs: Sequence[Graph], max_tokens: int
) -> tuple[TokenizedCorpus, list[int]]:
    """Return the corpus, and the indices of the examples excluded as too long. None is truncated."""
    sources = []
    targets = []
    subgraph_lengths = []
    too_long_indices = []
    for index, (source, graph) in enumerate(zip(vocabulary.encode_sentences(sentences), graphs, strict=True)):
        target = vocabulary.encode(linearize(graph)) if len(graph.nodes) <= MAX_NODES else None
        depth = graph.depth
        prompted_length = len(source) + len(vocabulary.encode_depth_prompt(depth))
        if not target or max(len(target), prompted_length) > max_tokens:
            too_long_indices.append(index)
            continue
        sources.append(source)
        targets.append(target)
        lengths = [len(vocabulary.encode(linearize(graph, limit))) for limit in range(1, depth)]
        subgraph_lengths.append([*lengths, len(target)])
    return TokenizedCorpus(
        *map(RaggedArray.from_rows, (sources, targets, subgraph_lengths))
    ), too_long_indices
