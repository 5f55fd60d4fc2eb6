"""Checking a graph against its sentence and against PropBank, for any parser's output."""

import calendar
import re
from collections.abc import Iterator
from decimal import Decimal

from hcl_amr_dist.amr.frames import find_unknown_arguments, find_unknown_frames
from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.amr.lexicon import DATE_ROLES
from hcl_amr_dist.amr.names import find_omitted_names, find_unsupported_names, fold_text, is_in_text
from hcl_amr_dist.amr.values import SentenceValue, find_values, format_number

_DECIMAL = re.compile(r"-?(\d{1,40}\.?\d*|\.\d+)", re.ASCII)
_STARTS_AS_NUMBER = re.compile(r"[-+.]?\d")
_IMPLIED_NUMBER = "1"  # as in "a year"
_NEGATION = re.compile(
    r"\b(?:(?<!why )(?<!or )not(?! only| just)|never|cannot|nobody|nothing(?! but))\b|\w*n['’]t\b",
    re.IGNORECASE,
)
_NEGATIVE_CONCEPTS = frozenset({"have-polarity-91", "instead-of-91", "no", "nobody", "nothing"})
_MARKUP_TAG = re.compile(r"</?[a-z][\w-]*(?: [^<>]{0,200})?/?>")


def find_warnings(graph: Graph, sentence: str) -> list[str]:
    """Return a distinct `KIND: VALUE` for each reason to doubt `graph`.

    >>> graph = Graph("c", {"c": Node("cat", [(":quant", "13")])})
    >>> find_warnings(graph, "Not 31 cats.")
    ['unsupported number: 13', 'omitted number: 31', 'omitted negation: Not']
    """
    text = _MARKUP_TAG.sub(" ", sentence)
    values = find_values(text)
    values_by_kind = {
        "unsupported number": _find_unsupported_numbers(graph, values, text),
        "unsupported name": find_unsupported_names(graph, sentence),
        "omitted number": _find_omitted_numbers(graph, values, text),
        "omitted name": find_omitted_names(graph, text),
        "omitted negation": _find_omitted_negation(graph, text),
        "impossible date": map(_format_date, filter(_is_impossible_date, graph.nodes.values())),
        "unknown frame": find_unknown_frames(graph),
        "unknown argument": find_unknown_arguments(graph),
    }
    warnings = (f"{kind}: {value}" for kind, found in values_by_kind.items() for value in found)
    return list(dict.fromkeys(warnings))


def _iterate_constants(graph: Graph) -> Iterator[tuple[str, str, str]]:
    """Yield the concept, the role and the unquoted constant of each attribute but `:wiki`."""
    for concept, branches in graph.nodes.values():
        for role, target in branches:
            if target not in graph.nodes and role != ":wiki":
                yield concept, role, target.strip('"')


def _normalize_number(text: str) -> str:
    return format_number(Decimal(text)) if _DECIMAL.fullmatch(text) else text


def _find_unsupported_numbers(graph: Graph, values: list[SentenceValue], sentence: str) -> Iterator[str]:
    forms = {_IMPLIED_NUMBER, *(form for value in values for form in value.forms)}
    for concept, role, text in _iterate_constants(graph):
        if concept == "name" or role == ":li" or not _STARTS_AS_NUMBER.match(text):
            continue
        if any(map(str.isalpha, text)):
            is_supported = is_in_text(text, fold_text(sentence))
        else:
            is_verbatim = role == ":value" and not _DECIMAL.fullmatch(text) and text in sentence
            is_supported = is_verbatim or _normalize_number(text) in forms
        if not is_supported:
            yield text


def _find_omitted_numbers(graph: Graph, values: list[SentenceValue], sentence: str) -> Iterator[str]:
    constants = list(_iterate_constants(graph))
    numbers = {_normalize_number(text) for _, _, text in constants}
    strings = [text for concept, _, text in constants if concept == "name" or not _DECIMAL.fullmatch(text)]
    folded_strings = fold_text(" ".join(strings))
    for value in values:
        text = sentence[value.start : value.end]
        if value.is_explicit and numbers.isdisjoint(value.forms) and fold_text(text) not in folded_strings:
            yield text


def _find_omitted_negation(graph: Graph, sentence: str) -> list[str]:
    """Return the first negation of a sentence whose graph has none. A question's is often rhetorical."""
    has_polarity = any(text == "-" for _, _, text in _iterate_constants(graph))
    has_concept = any(node.concept in _NEGATIVE_CONCEPTS for node in graph.nodes.values())
    return [] if has_polarity or has_concept or "?" in sentence else _NEGATION.findall(sentence)[:1]


def _is_impossible_date(node: Node) -> bool:
    if node.concept != "date-entity" or any(role == ":calendar" for role, _ in node.branches):
        return False
    fields = [(role, target) for role, target in node.branches if role in DATE_ROLES]
    numbers = {role: int(target) for role, target in fields if re.fullmatch(r"-?\d{1,40}", target)}
    year = numbers.get(":year", 2000)  # a leap year
    month = numbers.get(":month", 1)
    if len(dict(fields)) < len(fields) or not 1 <= month <= 12 or abs(year) > 9999:
        return True
    return not 1 <= numbers.get(":day", 1) <= calendar.monthrange(year, month)[1]


def _format_date(node: Node) -> str:
    return " ".join(f"{role} {target}" for role, target in node.branches if role in DATE_ROLES)
