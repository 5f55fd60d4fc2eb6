"""Linearization of graphs: depth-first, with pointer tokens for variables."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from hcl_amr_dist.amr.graph import Graph, Node

SENSE_SUFFIX = re.compile(r"(?<=.)-\d\d$", re.ASCII)


class TokenKind(Enum):
    OPEN = auto()
    CLOSE = auto()
    POINTER = auto()
    CONCEPT = auto()
    ROLE = auto()
    CONSTANT = auto()

    __hash__ = object.__hash__  # Tokens are dictionary keys in hot loops, and Enum hashes in Python.


Token = tuple[TokenKind, str]

OPEN: Token = (TokenKind.OPEN, "(")
CLOSE: Token = (TokenKind.CLOSE, ")")


class DecodedGraph(NamedTuple):
    """`is_repaired` is set if part of the model's output had to be dropped to obtain `graph`."""

    graph: Graph
    is_repaired: bool = False


def build_pointer_token(number: int) -> Token:
    return TokenKind.POINTER, f"<R{number}>"


def linearize(graph: Graph, max_depth: int | None = None) -> list[Token]:
    """Return the tokens of `graph`, or of its sub-graph down to `max_depth`.

    >>> graph = Graph("s", {"s": Node("soldier", [(":quant", "9")])})
    >>> format_tokens(linearize(graph)), format_tokens(linearize(graph, 1))
    ('( <R0> soldier :quant 9 )', '( <R0> soldier )')
    """
    tokens: list[Token] = []
    pointers: dict[str, Token] = {}
    open_bracket_count = 0
    for depth, role, target, concept in graph.traverse_depth_first(max_depth):
        if depth > 1:
            tokens += [CLOSE] * (open_bracket_count - depth + 1)
            tokens.append((TokenKind.ROLE, role))
        if concept is None:
            tokens.append(pointers.get(target) or (TokenKind.CONSTANT, target))
            open_bracket_count = depth - 1
        else:
            pointers[target] = build_pointer_token(len(pointers))
            tokens += (OPEN, pointers[target], (TokenKind.CONCEPT, concept))
            open_bracket_count = depth
    return tokens + [CLOSE] * open_bracket_count


def delinearize(tokens: Sequence[Token], variable_names: Sequence[str] = ()) -> Graph:
    """Return the graph of a grammatical sequence. By default, variables are named b, b2, ... by concept."""
    constants = {text for kind, text in tokens if kind is TokenKind.CONSTANT}
    letter_counts: Counter[str] = Counter()
    variables: dict[str, str] = {}
    nodes: dict[str, Node] = {}
    open_nodes: list[Node] = []
    role = ""
    for index, (kind, text) in enumerate(tokens):
        if kind is TokenKind.ROLE:
            role = text
        elif kind is TokenKind.CLOSE:
            open_nodes.pop()
        elif kind is TokenKind.CONSTANT:
            open_nodes[-1].branches.append((role, text))
        elif kind is TokenKind.POINTER and text in variables:
            open_nodes[-1].branches.append((role, variables[text]))
        elif kind is TokenKind.CONCEPT:
            variable = (
                variable_names[len(nodes)]
                if variable_names
                else _generate_variable_name(text, letter_counts, constants)
            )
            variables[tokens[index - 1][1]] = variable
            if open_nodes:
                open_nodes[-1].branches.append((role, variable))
            open_nodes.append(nodes.setdefault(variable, Node(text, [])))
    return Graph(next(iter(nodes)), nodes)


def format_tokens(tokens: Sequence[Token]) -> str:
    return " ".join(text for _, text in tokens)


def _generate_variable_name(concept: str, letter_counts: Counter[str], constants: set[str]) -> str:
    """Return a name that differs from every bare constant, since PENMAN cannot distinguish the two."""
    letter = concept[0].lower() if concept[0].isascii() and concept[0].isalpha() else "x"
    while True:
        letter_counts[letter] += 1
        variable = letter if letter_counts[letter] == 1 else f"{letter}{letter_counts[letter]}"
        if variable not in constants:
            return variable
