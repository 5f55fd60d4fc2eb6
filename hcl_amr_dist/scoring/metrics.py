"""The eight fine-grained metrics of Damonte et al. (2017), as functions of a graph's triples."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from hcl_amr_dist.amr.graph import INSTANCE_ROLE, TOP_ROLE, Graph
from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.matching import Match, find_best_matches
from hcl_amr_dist.scoring.triples import Edge, Triples, extract_triples

# The keys are those of the JSON output, in output order.
METRIC_TITLES = {
    "smatch": "Smatch",
    "unlabeled": "Unlabeled",
    "no_wsd": "No WSD",
    "concepts": "Concepts",
    "named_entities": "Named entities",
    "negation": "Negation",
    "wiki": "Wiki",
    "reentrancy": "Re-entrancy",
    "srl": "SRL",
    "smatch_package": "smatch package",
}

_SENSE_SUFFIX_PATTERN = re.compile(r"(?<=.)-\d+$")


def _remove_roles(graph: Triples) -> Triples:
    node_labels = [label for label in graph.labels if label[1] in (INSTANCE_ROLE, TOP_ROLE)]
    attributes = [label for label in graph.labels if label[1] not in (INSTANCE_ROLE, TOP_ROLE)]
    return Triples(graph.variable_count, node_labels + _mask_roles(attributes), _mask_roles(graph.edges))


def _mask_roles[Target: (int, str)](
    triples: Iterable[tuple[int, str, Target]],
) -> list[tuple[int, str, Target]]:
    """Replace each role with a placeholder. Triples that differ only in their roles remain distinct.

    >>> _mask_roles([(0, ":arg0", 1), (0, ":arg1", 1), (0, ":time", 2)])
    [(0, ':', 1), (0, '::', 1), (0, ':', 2)]
    """
    masked_triples: dict[tuple[int, str, Target], None] = {}
    for source, _, target in triples:
        placeholder = ":"
        while (source, placeholder, target) in masked_triples:
            placeholder += ":"
        masked_triples[source, placeholder, target] = None
    return list(masked_triples)


def _normalize_senses(graph: Triples) -> Triples:
    labels = [
        (variable, role, _normalize_sense(value) if role == INSTANCE_ROLE else value)
        for variable, role, value in graph.labels
    ]
    return Triples(graph.variable_count, labels, graph.edges)


@lru_cache(maxsize=1 << 14)
def _normalize_sense(concept: str) -> str:
    return _SENSE_SUFFIX_PATTERN.sub("-01", concept)


def _extract_reentrancy_subgraph(graph: Triples) -> Triples:
    in_degrees = Counter(target for _, _, target in graph.edges)
    return _build_subgraph(graph, [edge for edge in graph.edges if in_degrees[edge[2]] > 1])


def _extract_srl_subgraph(graph: Triples) -> Triples:
    return _build_subgraph(graph, [edge for edge in graph.edges if edge[1].startswith(":arg")])


def _build_subgraph(graph: Triples, edges: list[Edge]) -> Triples:
    """Return `edges`, their endpoints' instances, and per edge a label with its target's concept."""
    endpoints = sorted({variable for source, _, target in edges for variable in (source, target)})
    indices = {variable: index for index, variable in enumerate(endpoints)}
    labels = [(indices[variable], INSTANCE_ROLE, graph.get_concept(variable)) for variable in endpoints]
    edge_labels = [(indices[source], role, graph.get_concept(target)) for source, role, target in edges]
    labels += dict.fromkeys(edge_labels)
    reindexed_edges = [(indices[source], role, indices[target]) for source, role, target in edges]
    return Triples(len(endpoints), labels, reindexed_edges)


def _collect_values(graph: Triples, selected_role: str) -> set[str]:
    return {value for _, role, value in graph.labels if role == selected_role}


def _collect_source_concepts(graph: Triples, selected_role: str) -> set[str]:
    triples = (*graph.labels, *graph.edges)
    return {graph.get_concept(source) for source, role, _ in triples if role == selected_role}


# Metrics that are the Smatch of transformed graphs, each under its own optimal mapping.
GRAPH_TRANSFORMS: dict[str, Callable[[Triples], Triples]] = {
    "unlabeled": _remove_roles,
    "no_wsd": _normalize_senses,
    "reentrancy": _extract_reentrancy_subgraph,
    "srl": _extract_srl_subgraph,
}
# Metrics that are the overlap of two sets.
SET_EXTRACTORS: dict[str, Callable[[Triples], set[str]]] = {
    "concepts": lambda graph: _collect_values(graph, INSTANCE_ROLE),
    "named_entities": lambda graph: _collect_source_concepts(graph, ":name"),
    "negation": lambda graph: _collect_source_concepts(graph, ":polarity"),
    "wiki": lambda graph: _collect_values(graph, ":wiki"),
}


def count_set_matches(metric: str, gold: Triples, predicted: Triples) -> MatchCounts:
    extract_set = SET_EXTRACTORS[metric]
    gold_set = extract_set(gold)
    predicted_set = extract_set(predicted)
    return MatchCounts(len(gold_set & predicted_set), len(gold_set), len(predicted_set))


def score_pairs(
    pairs: Sequence[tuple[Graph | None, Graph | None]], fine_grained: bool, timeout_seconds: float
) -> tuple[list[Match], dict[str, list[MatchCounts]]]:
    """Return the Smatch matches of `(gold, predicted)` pairs, and their counts in the other metrics."""
    triple_pairs = [(extract_triples(gold), extract_triples(predicted)) for gold, predicted in pairs]
    counts = {}
    if fine_grained:
        for metric, transform in GRAPH_TRANSFORMS.items():
            transformed_pairs = ((transform(gold), transform(predicted)) for gold, predicted in triple_pairs)
            counts[metric] = [match.counts for match in find_best_matches(transformed_pairs, timeout_seconds)]
        for metric in SET_EXTRACTORS:
            counts[metric] = [count_set_matches(metric, *pair) for pair in triple_pairs]
    return list(find_best_matches(triple_pairs, timeout_seconds)), counts
