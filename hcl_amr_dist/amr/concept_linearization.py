"""PENMAN without variables, in which a repeated concept has a numeric suffix, as amrlib's models write it.

A model writes it as unconstrained text, so reading it repairs whatever is invalid.
"""

import re
from collections import Counter
from collections.abc import Sequence

from hcl_amr_dist.amr.byte_automaton import find_forbidden_character
from hcl_amr_dist.amr.dialects import quote_string
from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.amr.linearization import DecodedGraph, Token, TokenKind, delinearize, linearize
from hcl_amr_dist.amr.notation import ATOM_PATTERN, SYMBOL_PATTERN

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"(?=[\s)]|$)|[()]|[^\s()]+')
_ROLE = re.compile(f":{SYMBOL_PATTERN}")
_ATOM = re.compile(ATOM_PATTERN)
_CONSTANT = re.compile(r'[-+]|imperative|interrogative|expressive|[-+.]?\d.*|".*|.*"', re.DOTALL)
_CONSTANT_ROLES = (":mode", ":polarity", ":polite")  # Their constant may also be a concept of the graph.
_SUFFIX = re.compile(r"(?<=.)_\d+$")
_UNINTELLIGIBLE = "amr-unintelligible"  # AMR's concept for content that cannot be recovered


def format_concept_text(tokens: Sequence[Token]) -> str:
    """Return a linearized graph as the models write it.

    >>> graph = Graph("a", {"a": Node("cat", [(":poss", "b")]), "b": Node("cat", [(":mod", "a")])})
    >>> format_concept_text(linearize(graph))
    '( cat_0 :poss ( cat_1 :mod cat_0 ) )'
    """
    totals = Counter(text for kind, text in tokens if kind is TokenKind.CONCEPT)
    seen = Counter[str]()
    name_by_pointer: dict[str, str] = {}
    words = []
    for index, (kind, text) in enumerate(tokens):
        if kind is TokenKind.CONCEPT:
            name = f"{text}_{seen[text]}" if totals[text] > 1 else text
            name_by_pointer[tokens[index - 1][1]] = name
            seen[text] += 1
            words.append(name)
        elif kind is not TokenKind.POINTER or text in name_by_pointer:
            words.append(name_by_pointer[text] if kind is TokenKind.POINTER else text)
    return " ".join(words)


def parse_concept_text(text: str) -> DecodedGraph:
    """Return a valid graph for any text.

    It is repaired if text was dropped, or if its structure is a guess.

    >>> graph, is_repaired = parse_concept_text("( go-02 :ARG0 :ARG4 ( town :poss go-02")
    >>> " ".join(graph.to_penman().split()), is_repaired
    ('(g / go-02 :ARG4 (t / town :poss g))', True)
    """
    builder = _GraphBuilder()
    for word in _TOKEN.findall(text):
        builder.consume_word(word)
    if not builder.nodes:
        return DecodedGraph(Graph("a", {"a": Node(_UNINTELLIGIBLE, [])}), True)
    graph = Graph(next(iter(builder.nodes)), builder.nodes)
    is_repaired = builder.is_repaired or bool(builder.role) or builder.bracket_depth != 0
    return DecodedGraph(delinearize(linearize(graph)), is_repaired)


class _GraphBuilder:
    """Variables contain a space, so that they differ from every bare constant."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.role = ""
        self.is_repaired = False
        self.bracket_depth = 0
        self._variable_by_name: dict[str, str] = {}
        self._opened_names: set[str] = set()
        self._open_variables: list[str] = []
        self._follows_bracket = False

    def consume_word(self, word: str) -> None:
        follows_bracket = self._follows_bracket
        self._follows_bracket = word == "("
        self.is_repaired |= (word != "(" or bool(self.nodes)) and self.bracket_depth <= 0  # outside the root
        self.bracket_depth += {"(": 1, ")": -1}.get(word, 0)
        if word == "(":
            self.is_repaired |= follows_bracket
            return
        if word == ")" or word.startswith(":"):
            self.is_repaired |= bool(self.role)
            self.role = word if self.nodes and _is_valid(_ROLE, word) else ""
            self.is_repaired |= word not in (")", self.role)
            if word == ")" and len(self._open_variables) > 1:  # Text after the root's `)` continues the root.
                self._open_variables.pop()
            elif word != ")" and follows_bracket:  # A node without a concept: its branches go to its parent.
                self._open_variables += self._open_variables[-1:]
        elif self.nodes and not self.role:
            self.is_repaired = True
            self._open_variables += self._open_variables[-1:] if follows_bracket else []
        elif (
            self.nodes
            and not follows_bracket
            and (word not in self._variable_by_name or self.role in _CONSTANT_ROLES)
            and _CONSTANT.fullmatch(word)
        ):
            self._add_branch(self._convert_atom(word))
        else:
            self._add_node(word, is_opened=follows_bracket or not self.nodes)

    def _add_node(self, name: str, is_opened: bool) -> None:
        variable = self._variable_by_name.get(name)
        if variable is None:
            concept = self._convert_atom(_SUFFIX.sub("", name))
            variable = f"node {len(self.nodes)}"
            self._variable_by_name[name] = variable
            self.nodes[variable] = Node(_UNINTELLIGIBLE if concept == '""' else concept, [])
        if self._open_variables:
            self._add_branch(variable)
        if is_opened:
            self.is_repaired |= name in self._opened_names  # It may be one node or two.
            self._opened_names.add(name)
            self._open_variables.append(variable)

    def _add_branch(self, target: str) -> None:
        self.nodes[self._open_variables[-1]].branches.append((self.role, target))
        self.role = ""

    def _convert_atom(self, word: str) -> str:
        """Quote a word that PENMAN could not read."""
        if _is_valid(_ATOM, word):
            return word
        text = "".join(filter(str.isprintable, word.strip('"')))
        self.is_repaired |= text != word.strip('"')
        return quote_string(text)


def _is_valid(pattern: re.Pattern[str], word: str) -> bool:
    return bool(pattern.fullmatch(word)) and not find_forbidden_character(word)
