"""The nine scores as the amr-evaluation script defines them, with an exact search for its hill climbing.

docs/scoring.md lists how its definitions differ from the default convention.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from hcl_amr_dist.amr.graph import INSTANCE_ROLE, TOP_ROLE, Graph
from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.matching import Match, find_best_matches
from hcl_amr_dist.scoring.triples import Edge, Label, Triples

type _Branch = tuple[str, str, str]  # source, role without its colon, target
type _BranchKind = Literal["attribute", "edge", "forward edge"]

_TOP_ROLE = "TOP"
_ROLE_PATTERN = re.compile(r":[a-zA-Z0-9-]*")
_SENSE_PATTERN = re.compile(r"^([a-zA-Z0-9-]+)-[0-9]+")


class _ScriptGraph(NamedTuple):
    """A graph as the script reads it. Duplicates are kept, and a quoted value ends in an underscore."""

    concepts: dict[str, str]
    attributes: list[_Branch]
    edges: list[_Branch]

    def deinvert_branches(self) -> list[_Branch]:
        return [_deinvert(branch) for branch in (*self.attributes, *self.edges)]


def score_pairs(
    pairs: Sequence[tuple[Graph | None, Graph | None]], fine_grained: bool, timeout_seconds: float
) -> tuple[list[Match], dict[str, list[MatchCounts]]]:
    """Return the Smatch matches of `(gold, predicted)` pairs, and their counts in the other metrics."""
    graphs = [(_read_graph(gold), _read_graph(predicted)) for gold, predicted in pairs]
    variants: dict[str, list[tuple[_ScriptGraph, ...]]] = {}
    counts: dict[str, list[MatchCounts]] = {}
    if fine_grained:
        variants["unlabeled"] = [
            tuple(_read_graph(graph, masks_roles=True) for graph in pair) for pair in pairs
        ]
        variants["no_wsd"] = [
            tuple(_read_graph(graph, masks_senses=True) for graph in pair) for pair in pairs
        ]
        variants["reentrancy"] = [tuple(map(_extract_reentrancies, pair)) for pair in graphs]
        variants["srl"] = [tuple(map(_extract_arguments, pair)) for pair in graphs]
        for metric, extract_items in _MULTISET_EXTRACTORS.items():
            multisets = [[Counter(extract_items(graph)) for graph in pair] for pair in graphs]
            counts[metric] = [
                MatchCounts((gold & predicted).total(), gold.total(), predicted.total())
                for gold, predicted in multisets
            ]
    for metric, variant_pairs in variants.items():
        counts[metric] = [match.counts for match in _match_pairs(variant_pairs, timeout_seconds)]
    return _match_pairs(graphs, timeout_seconds), counts


def _deinvert(branch: _Branch) -> _Branch:
    source, role, target = branch
    return (target, role[:-3], source) if role.endswith("-of") else branch


def _read_graph(graph: Graph | None, masks_roles: bool = False, masks_senses: bool = False) -> _ScriptGraph:
    if graph is None:
        return _ScriptGraph({}, [], [])
    concepts = {
        variable: _convert_atom(node.concept, masks_roles).replace(" ", "")
        for variable, node in graph.nodes.items()
    }
    if masks_senses:
        concepts = {variable: _SENSE_PATTERN.sub(r"\1-01", concept) for variable, concept in concepts.items()}
    branches_by_kind: dict[_BranchKind, list[_Branch]] = {"attribute": [], "edge": [], "forward edge": []}
    for _, kind, branch in _read_branches(graph, masks_roles):
        branches_by_kind[kind].append(branch)
    attributes = [*branches_by_kind["attribute"], (graph.top, _TOP_ROLE, concepts[graph.top])]
    edges = branches_by_kind["edge"] + branches_by_kind["forward edge"]
    order = {variable: index for index, variable in enumerate(concepts)}
    return _ScriptGraph(
        concepts, *(sorted(branches, key=lambda branch: order[branch[0]]) for branches in (attributes, edges))
    )


def _convert_atom(atom: str, masks_roles: bool) -> str:
    atom = _ROLE_PATTERN.sub(":label", atom) if masks_roles else atom
    return f"{atom[1:-1]}_" if atom.startswith('"') else atom


def _read_branches(graph: Graph, masks_roles: bool) -> Iterator[tuple[_Branch, _BranchKind, _Branch]]:
    """Yield each branch that the script reads: as it is written, its kind, and as the script reads it."""
    defined = {graph.top}
    for variable, index, is_definition in _iterate_in_text_order(graph):
        role, target = graph.nodes[variable].branches[index]
        written = (variable, role, target)
        branch = (
            variable,
            "label" if masks_roles else role[1:],
            _convert_atom(target, masks_roles).split()[0],
        )
        is_last = index == len(graph.nodes[variable].branches) - 1
        if is_definition:
            defined.add(target)
        if is_definition or (is_last and branch[1].endswith("-of")):  # Only these are deinverted.
            if target in graph.nodes:
                yield written, "edge", _deinvert(branch)
        elif target in graph.nodes:
            yield written, "edge" if target in defined else "forward edge", branch
        else:
            yield written, "attribute", branch


def _iterate_in_text_order(graph: Graph) -> Iterator[tuple[str, int, bool]]:
    """Yield each branch's variable and index, and whether it defines its target."""
    stack = [(graph.top, 0)]
    defined = {graph.top}
    while stack:
        position = stack.pop()
        variable, index = position
        branches = graph.nodes[variable].branches
        if index < len(branches):
            target = branches[index][1]
            is_new = target in graph.nodes and target not in defined
            is_definition = is_new and graph.definitions.get(target, position) == position
            yield variable, index, is_definition
            stack.append((variable, index + 1))
            if is_definition:
                defined.add(target)
                stack.append((target, 0))


def _extract_reentrancies(graph: _ScriptGraph) -> _ScriptGraph:
    incoming: dict[str, list[_Branch]] = {variable: [] for variable in graph.concepts}
    for branch in graph.deinvert_branches():
        incoming.get(branch[2], []).append(branch)
    return _build_subgraph(
        graph, [branch for group in incoming.values() if len(group) > 1 for branch in group]
    )


def _extract_arguments(graph: _ScriptGraph) -> _ScriptGraph:
    branches = graph.deinvert_branches()
    return _build_subgraph(graph, [_deinvert(branch) for branch in branches if branch[1].startswith("ARG")])


def _build_subgraph(graph: _ScriptGraph, branches: list[_Branch]) -> _ScriptGraph:
    """Return the graph of `branches`, whose top is the variable that is mentioned first."""
    endpoints = (name for source, _, target in branches for name in (source, target))
    concepts = {name: graph.concepts[name] for name in endpoints if name in graph.concepts}
    branches = [branch for branch in branches if branch[0] in concepts]
    top = [(variable, _TOP_ROLE, concept) for variable, concept in list(concepts.items())[:1]]
    attributes = [branch for branch in branches if branch[2] not in concepts]
    return _ScriptGraph(concepts, attributes + top, [branch for branch in branches if branch[2] in concepts])


def _collect_source_concepts(graph: _ScriptGraph, selected_role: str) -> list[str]:
    branches = graph.deinvert_branches()
    return [graph.concepts.get(source, source) for source, role, _ in branches if role == selected_role]


_MULTISET_EXTRACTORS: dict[str, Callable[[_ScriptGraph], list[str]]] = {
    "concepts": lambda graph: list(graph.concepts.values()),
    "named_entities": lambda graph: _collect_source_concepts(graph, "name"),
    "negation": lambda graph: _collect_source_concepts(graph, "polarity"),
    "wiki": lambda graph: [target for _, role, target in graph.deinvert_branches() if role == "wiki"],
}


def _match_pairs(pairs: Sequence[tuple[_ScriptGraph, ...]], timeout_seconds: float) -> list[Match]:
    triple_pairs = [(_convert_to_triples(gold), _convert_to_triples(predicted)) for gold, predicted in pairs]
    expanded = (
        (_expand_duplicates(gold, predicted, False), _expand_duplicates(predicted, gold, True))
        for gold, predicted in triple_pairs
    )
    return [
        Match(replace(counts, gold=gold.triple_count, predicted=predicted.triple_count), mapping)
        for (counts, mapping), (gold, predicted) in zip(
            find_best_matches(expanded, timeout_seconds), triple_pairs, strict=True
        )
    ]


def locate_triples(graph: Graph) -> dict[tuple[str, str, str], Label | Edge]:
    """Like `triples.locate_triples`, with the triples that the script reads."""
    indices = {variable: index for index, variable in enumerate(graph.nodes)}
    concepts = _read_graph(graph).concepts
    located: dict[tuple[str, str, str], Label | Edge] = {
        (variable, INSTANCE_ROLE, ""): (indices[variable], INSTANCE_ROLE, _normalize(concept))
        for variable, concept in concepts.items()
    }
    located[graph.top, TOP_ROLE, ""] = _convert_attribute(
        (graph.top, _TOP_ROLE, concepts[graph.top]), indices
    )
    for written, kind, branch in _read_branches(graph, masks_roles=False):
        located[written] = (
            _convert_attribute(branch, indices) if kind == "attribute" else _convert_edge(branch, indices)
        )
    return located


def _convert_to_triples(graph: _ScriptGraph) -> Triples:
    indices = {variable: index for index, variable in enumerate(graph.concepts)}
    labels = [
        (indices[variable], INSTANCE_ROLE, _normalize(concept))
        for variable, concept in graph.concepts.items()
    ]
    labels += [_convert_attribute(branch, indices) for branch in graph.attributes]
    return Triples(len(indices), labels, [_convert_edge(branch, indices) for branch in graph.edges])


def _normalize(text: str) -> str:
    return text.lower().rstrip("_")


def _convert_attribute(branch: _Branch, indices: dict[str, int]) -> Label:
    source, role, value = branch
    return indices[source], f":{_normalize(role)}", _normalize(value)


def _convert_edge(branch: _Branch, indices: dict[str, int]) -> Edge:
    source, role, target = branch
    return indices[source], f":{_normalize(role)}", indices[target]


def _expand_duplicates(graph: Triples, other: Triples, is_predicted: bool) -> Triples:
    """Return `graph` with a distinct role for each pair of duplicate triples.

    The script matches m gold and n predicted copies of a triple m * n times, so each pair gets a role.
    """

    def expand[Target: (int, str)](
        triples: Sequence[tuple[int, str, Target]], other_triples: Sequence[tuple[int, str, Target]]
    ) -> list[tuple[int, str, Target]]:
        other_counts: Counter[str] = Counter()
        for (_, role, _), count in Counter(other_triples).items():
            other_counts[role] = max(other_counts[role], count)
        return [
            (source, f"{role} {(j, i) if is_predicted else (i, j)}", target)
            for (source, role, target), count in Counter(triples).items()
            for i in range(count)
            for j in range(other_counts[role])
        ]

    return Triples(graph.variable_count, expand(graph.labels, other.labels), expand(graph.edges, other.edges))
