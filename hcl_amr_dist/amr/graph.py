"""The AMR graph type, and the depth-first traversal that measures, truncates and serializes it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# The roles of penman's AMR model that end in -of without being inverses.
_NON_INVERSE_ROLES = frozenset({":consist-of", ":prep-on-behalf-of", ":prep-out-of"})

# Roles in a graph start with a colon, so they cannot collide with these two.
INSTANCE_ROLE = "instance"
TOP_ROLE = "top"

type GraphElement = tuple[str, str, str]
"""A branch as written, a node as `(variable, INSTANCE_ROLE, "")`, or the top with `TOP_ROLE`."""


class Node(NamedTuple):
    """A concept and its `(role, target)` branches, in their original spelling and order."""

    concept: str
    branches: list[tuple[str, str]]


class TraversalStep(NamedTuple):
    """One step of the traversal. `concept` is None for a constant or an already visited variable."""

    depth: int
    role: str
    target: str
    concept: str | None


@dataclass(frozen=True, slots=True)
class Graph:
    """A rooted, connected graph.

    A branch's target is a variable if it is a key of `nodes`, and otherwise a constant. A quoted
    constant keeps its quotes.
    """

    top: str
    nodes: dict[str, Node]
    # For a graph read from text: the parent and the branch index at which each variable was defined.
    definitions: dict[str, tuple[str, int]] = field(default_factory=dict, compare=False, repr=False)

    def traverse_depth_first(self, max_depth: int | None = None) -> Iterator[TraversalStep]:
        """Traverse depth-first down to `max_depth`, defining each variable at its first mention.

        The root has depth 1 and no role.
        """
        seen: set[str] = set()
        stack = [(1, "", self.top)]
        while stack:
            depth, role, target = stack.pop()
            node = self.nodes.get(target)
            if node is None or target in seen:
                yield TraversalStep(depth, role, target, None)
                continue
            seen.add(target)
            yield TraversalStep(depth, role, target, node.concept)
            if depth != max_depth:
                stack += [(depth + 1, *branch) for branch in reversed(node.branches)]

    @property
    def depth(self) -> int:
        """The number of layers. A constant or a repeated variable is a layer like any node."""
        return max(step.depth for step in self.traverse_depth_first())

    @property
    def reentrancy_count(self) -> int:
        """The number of variable mentions after each variable's first."""
        mention_count = sum(
            target in self.nodes for node in self.nodes.values() for _, target in node.branches
        )
        return mention_count - (len(self.nodes) - 1)

    def remove_duplicate_edges(self) -> Graph:
        """Return the graph with each duplicate edge, in either direction, kept once."""
        seen_edges: set[tuple[str, str, str]] = set()
        nodes = {variable: Node(node.concept, []) for variable, node in self.nodes.items()}
        path: list[str] = []
        for depth, role, target, _ in self.traverse_depth_first():
            path[depth - 1 :] = [target]
            edge = deinvert_edge(path[-2], role, target) if depth > 1 else None
            if edge and edge not in seen_edges:
                seen_edges.add(edge)
                nodes[path[-2]].branches.append((role, target))
        return Graph(self.top, nodes)

    def has_role(self, role: str) -> bool:
        return any(branch[0] == role for node in self.nodes.values() for branch in node.branches)

    def remove_wiki(self) -> Graph:
        """Return the graph without `:wiki` attributes. A `:wiki` edge to a variable is kept."""
        nodes = {
            variable: Node(
                concept,
                [
                    (role, target)
                    for role, target in branches
                    if role.lower() != ":wiki" or target in self.nodes
                ],
            )
            for variable, (concept, branches) in self.nodes.items()
        }
        return self if nodes == self.nodes else Graph(self.top, nodes)

    def to_penman(self) -> str:
        """Return PENMAN notation, indented as in the AMR releases."""
        parts: list[str] = []
        open_bracket_count = 0
        for depth, role, target, concept in self.traverse_depth_first():
            if depth > 1:
                parts.append(f"{')' * (open_bracket_count - depth + 1)}\n{' ' * 6 * (depth - 1)}{role} ")
            parts.append(target if concept is None else f"({target} / {concept}")
            open_bracket_count = depth - (concept is None)
        return "".join(parts) + ")" * open_bracket_count


def deinvert_edge(source: str, role: str, target: str) -> tuple[str, str, str]:
    """Return the edge with its role de-inverted, as under penman's AMR model.

    >>> deinvert_edge("b", ":ARG0-of", "w"), deinvert_edge("j", ":consist-of", "c")
    (('w', ':ARG0', 'b'), ('j', ':consist-of', 'c'))
    """
    while role.endswith("-of") and role not in _NON_INVERSE_ROLES:
        role = role.removesuffix("-of")
        source, target = target, source
    return source, role, target
