"""Sorting a graph's branches by the positions of their aligned words."""

from collections import defaultdict
from statistics import median

from hcl_amr_dist.amr.alignment import align_graph
from hcl_amr_dist.amr.graph import Graph, Node


def sort_branches_by_word_position(graph: Graph, sentence: str) -> Graph:
    """Sort each branch by its median word position. An unaligned branch follows its predecessor.

    A name's parts keep their order, since a repeated word such as "the" may be aligned to another occurrence.

    >>> graph = Graph("l", {"l": Node("leave-11", [(":ARG0", "w"), (":time", "t")]),
    ...                     "w": Node("we", []), "t": Node("today", [])})
    >>> sort_branches_by_word_position(graph, "Today we leave.").nodes["l"].branches
    [(':time', 't'), (':ARG0', 'w')]
    """
    starts = {
        (alignment.variable, alignment.role, alignment.label): alignment.start
        for alignment in align_graph(graph, sentence).alignments
    }
    positions_by_edge: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    path: list[tuple[str, str, str]] = []
    for depth, role, target, concept in graph.traverse_depth_first():
        parent = path[depth - 2][2] if depth > 1 else ""
        path[depth - 1 :] = [(parent, role, target)]
        start = starts.get((target, None, concept) if concept else path[-1])
        if start is not None:
            for edge in path:
                positions_by_edge[edge].append(start)
    nodes = {}
    for variable, (concept, branches) in graph.nodes.items():
        positions = [-1.0]
        for branch in branches:
            positions.append(median(positions_by_edge.get((variable, *branch)) or positions[-1:]))
        ordered = sorted(zip(positions[1:], branches, strict=True), key=lambda item: item[0])
        nodes[variable] = Node(concept, branches if concept == "name" else [branch for _, branch in ordered])
    return Graph(graph.top, nodes)
