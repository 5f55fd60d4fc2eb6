"""The triples of a graph, normalized according to the scoring convention."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from hcl_amr_dist.amr.graph import INSTANCE_ROLE, TOP_ROLE, Graph, GraphElement, deinvert_edge

type Label = tuple[int, str, str]
type Edge = tuple[int, str, int]


class Triples(NamedTuple):
    """Distinct triples. A variable is its index in `Graph.nodes`.

    `labels` are `(variable, role, value)`: the instances in variable order, then the top and attributes.
    `edges` are `(source, role, target)`.
    """

    variable_count: int
    labels: Sequence[Label]
    edges: Sequence[Edge]

    @property
    def triple_count(self) -> int:
        return len(self.labels) + len(self.edges)

    def get_concept(self, variable: int) -> str:
        return self.labels[variable][2]


type TriplePair = tuple[Triples, Triples]  # (gold, predicted)


def extract_triples(graph: Graph | None) -> Triples:
    """Return the triples of `graph`: lowercased, unquoted and deduplicated, with inverse roles deinverted.

    >>> from hcl_amr_dist.amr.notation import parse_graphs
    >>> [(_, graph)] = parse_graphs('(r / Red :domain (b / barn :quant "2" :mod r))')
    >>> extract_triples(graph).labels
    [(0, 'instance', 'red'), (1, 'instance', 'barn'), (0, 'top', ''), (1, ':quant', '2')]
    >>> extract_triples(graph).edges
    [(1, ':mod', 0)]
    """
    if graph is None:
        return Triples(0, [], [])
    triples: dict[Any, None] = dict.fromkeys(locate_triples(graph).values())
    labels = [triple for triple in triples if isinstance(triple[2], str)]
    return Triples(len(graph.nodes), labels, [triple for triple in triples if isinstance(triple[2], int)])


def locate_triples(graph: Graph) -> dict[GraphElement, Label | Edge]:
    """Return the triple of each node, of the top and of each branch, in that order."""
    indices = {variable: index for index, variable in enumerate(graph.nodes)}
    located: dict[GraphElement, Label | Edge] = {
        (variable, INSTANCE_ROLE, ""): (indices[variable], INSTANCE_ROLE, _normalize_atom(node.concept))
        for variable, node in graph.nodes.items()
    }
    located[graph.top, TOP_ROLE, ""] = (indices[graph.top], TOP_ROLE, "")
    for source, (variable, node) in enumerate(graph.nodes.items()):
        for role, target in node.branches:
            located[variable, role, target] = (
                normalize_edge(source, role, indices[target])
                if target in indices
                else (source, role.lower(), _normalize_atom(target))
            )
    return located


def normalize_edge(source: int, role: str, target: int) -> Edge:
    role, is_inverted = _normalize_role(role)
    return (target, role, source) if is_inverted else (source, role, target)


def _normalize_atom(atom: str) -> str:
    """Unquote and lowercase a concept or a constant."""
    return (atom[1:-1] if atom[0] == '"' else atom).lower()


@lru_cache(maxsize=1024)
def _normalize_role(role: str) -> tuple[str, bool]:
    """Return the canonical role, and whether `role` is its inverse."""
    source, role, _ = deinvert_edge("source", role.lower(), "target")
    is_inverted = source == "target"
    return (":mod", not is_inverted) if role == ":domain" else (role, is_inverted)


def intersect_triples(gold: Triples, predicted: Triples, mapping: Sequence[int]) -> Triples:
    """Return the triples of `gold` that occur in `predicted` when variable `i` maps to `mapping[i]`."""
    predicted_labels = set(predicted.labels)
    predicted_edges = set(predicted.edges)
    labels = [
        (variable, role, value)
        for variable, role, value in gold.labels
        if (mapping[variable], role, value) in predicted_labels
    ]
    edges = [
        (source, role, target)
        for source, role, target in gold.edges
        if (mapping[source], role, mapping[target]) in predicted_edges
    ]
    return Triples(gold.variable_count, labels, edges)


def invert_mapping(mapping: Sequence[int], target_count: int) -> list[int]:
    """Return the source of each of `target_count` targets, or -1 for an unmapped target.

    >>> invert_mapping([2, -1, 0], 4)
    [2, -1, 0, -1]
    """
    source_by_target = {target: source for source, target in enumerate(mapping)}
    return [source_by_target.get(target, -1) for target in range(target_count)]
