"""The candidate matches of a batch of graph pairs, as flat arrays.

A *cell* maps one gold variable to one predicted variable, and scores the number of labels that they share.
A *link* is a gold edge and a predicted edge with the same role. It scores 1 if the cell of their sources
and the cell of their targets are both selected. Smatch is the maximum total score over all selections of
cells in which no variable occurs twice.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from hcl_amr_dist.arrays import IntArray, compute_offsets, concatenate_ranges, count_occurrences
from hcl_amr_dist.scoring.triples import TriplePair, Triples


@dataclass(frozen=True, slots=True)
class Candidates:
    """The cells and links of a batch. Each pair's cells form a row-major (gold, predicted) matrix."""

    shapes: IntArray  # (pairs, 2): the gold and the predicted variable count
    cell_offsets: IntArray  # (pairs + 1,)
    label_match_counts: IntArray  # (cells,)
    link_offsets: IntArray  # (pairs + 1,)
    link_cells: IntArray  # (2, links): the source cell and the target cell
    link_edges: IntArray  # (2, links): the gold edge and the predicted edge
    # (2, 2, links), indexed by graph and endpoint: the number of edges with the link's role at that variable
    role_degrees: IntArray
    upper_bounds: IntArray  # (pairs,): the match count if variables are ignored


@dataclass(frozen=True, slots=True)
class _TripleTable:
    """The labels or the edges of all gold or all predicted graphs, sorted by pair."""

    pair_indices: IntArray
    keys: IntArray  # Equal only for triples that belong to the same pair and can match.
    variables: IntArray  # (1, labels) or (2, edges)


def find_candidates(pairs: Sequence[TriplePair]) -> Candidates:
    shapes = np.array([(gold.variable_count, predicted.variable_count) for gold, predicted in pairs])
    cell_offsets = compute_offsets(shapes.prod(axis=1))
    key_ids: dict[Hashable, int] = defaultdict(count().__next__)
    gold_labels, gold_edges = _build_tables([gold for gold, _ in pairs], key_ids)
    predicted_labels, predicted_edges = _build_tables([predicted for _, predicted in pairs], key_ids)

    def join_tables(gold: _TripleTable, predicted: _TripleTable) -> tuple[IntArray, IntArray, IntArray]:
        """Inner join on `keys`. Return the joined row indices, their cells, and each pair's upper bound."""
        order = np.argsort(predicted.keys, kind="stable")
        sorted_keys = predicted.keys[order]
        starts, stops = (np.searchsorted(sorted_keys, gold.keys, side) for side in ("left", "right"))
        gold_rows = np.repeat(np.arange(len(starts)), stops - starts)
        predicted_rows = order[concatenate_ranges(starts, stops)]
        row_offsets = cell_offsets[gold.pair_indices] + gold.variables * shapes[gold.pair_indices, 1]
        match_fractions = np.minimum((stops - starts) / count_occurrences(gold.keys), 1)
        upper_bounds = np.bincount(gold.pair_indices, match_fractions, len(pairs)).round().astype(np.int64)
        cells = row_offsets.take(gold_rows, axis=1) + predicted.variables.take(predicted_rows, axis=1)
        return np.stack([gold_rows, predicted_rows]), cells, upper_bounds

    def compute_role_degrees(edges: _TripleTable, rows: IntArray) -> list[IntArray]:
        key_offsets = edges.keys * shapes.max()
        return [count_occurrences(key_offsets + endpoints)[rows] for endpoints in edges.variables]

    _, label_cells, label_upper_bounds = join_tables(gold_labels, predicted_labels)
    link_edges, link_cells, edge_upper_bounds = join_tables(gold_edges, predicted_edges)
    gold_degrees = compute_role_degrees(gold_edges, link_edges[0])
    predicted_degrees = compute_role_degrees(predicted_edges, link_edges[1])
    link_counts = np.bincount(gold_edges.pair_indices[link_edges[0]], minlength=len(pairs))
    return Candidates(
        shapes=shapes,
        cell_offsets=cell_offsets,
        label_match_counts=np.bincount(label_cells[0], minlength=cell_offsets[-1]),
        link_offsets=compute_offsets(link_counts),
        link_cells=link_cells,
        link_edges=link_edges,
        role_degrees=np.array([gold_degrees, predicted_degrees]),
        upper_bounds=label_upper_bounds + edge_upper_bounds,
    )


def _build_tables(graphs: list[Triples], key_ids: dict[Hashable, int]) -> tuple[_TripleTable, _TripleTable]:
    """Return the label table and the edge table. A self-loop has one variable, so it counts as a label."""
    label_values: list[int] = []
    edge_values: list[int] = []
    for pair_index, graph in enumerate(graphs):
        for variable, role, value in graph.labels:
            label_values += pair_index, key_ids[role, value], variable
        for source, role, target in graph.edges:
            if source == target:
                label_values += pair_index, key_ids[role], source
            else:
                edge_values += pair_index, key_ids[role], source, target
    return _unflatten_table(label_values, column_count=3), _unflatten_table(edge_values, column_count=4)


def _unflatten_table(values: list[int], column_count: int) -> _TripleTable:
    """Convert row-major values, whose columns are the pair index, the key id and the variables."""
    columns = np.array(values, np.int64).reshape(-1, column_count).T
    return _TripleTable(pair_indices=columns[0], keys=columns[0] << 32 | columns[1], variables=columns[2:])
