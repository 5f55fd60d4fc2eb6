"""PropBank's frames and their numbered arguments. `propbank/README.md` has the index's source and licence."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from hcl_amr_dist.amr.graph import Graph, deinvert_edge
from hcl_amr_dist.amr.linearization import SENSE_SUFFIX

_NUMBERED_ROLE = re.compile(r":ARG\d")
_UNLISTED_SENSE = "-00"  # AMR's sense for a predicate that PropBank lacks


@cache
def load_frames() -> dict[str, str]:
    """Return each frame's unparsed arguments, by its name."""
    lines = (Path(__file__).parent / "propbank" / "frames.tsv").read_text(encoding="utf-8").splitlines()
    return {name: arguments for name, _, arguments in (line.partition("\t") for line in lines)}


def find_arguments(concept: str) -> dict[str, str] | None:
    """Return the description of each numbered role of the frame `concept`, or None if it is no known frame.

    >>> find_arguments("abandon-01")[":ARG0"], find_arguments("abandon-77")
    ('abandoner', None)
    """
    arguments = load_frames().get(concept)
    if arguments is None:
        return None
    return {f":ARG{argument[0]}": argument[2:] for argument in arguments.split("\t") if argument}


def describe_branch(graph: Graph, variable: str, role: str, target: str) -> str | None:
    """Return what a numbered role or its inverse means for its frame, or None for any other branch."""
    source, role, _ = deinvert_edge(variable, role, target)
    concept = graph.nodes[source].concept if source in graph.nodes else ""
    description = (find_arguments(concept) or {}).get(role)
    return f"{role} of {concept}: {description}" if description else None


def find_unknown_frames(graph: Graph) -> Iterator[str]:
    """Yield each concept that has a sense number and is no known frame."""
    for concept, _ in graph.nodes.values():
        if (
            SENSE_SUFFIX.search(concept)
            and not concept.endswith(_UNLISTED_SENSE)
            and concept not in load_frames()
        ):
            yield concept


def find_unknown_arguments(graph: Graph) -> Iterator[str]:
    """Yield `FRAME :ARGn` for each numbered role that its known frame lacks."""
    for variable, node in graph.nodes.items():
        for branch in node.branches:
            source, role, _ = deinvert_edge(variable, *branch)
            if source in graph.nodes and _NUMBERED_ROLE.fullmatch(role):
                arguments = find_arguments(graph.nodes[source].concept)
                if arguments is not None and role not in arguments:
                    yield f"{graph.nodes[source].concept} {role}"
