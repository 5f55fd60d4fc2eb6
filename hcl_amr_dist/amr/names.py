"""Comparing a graph's names with the words of its sentence."""

import re
import unicodedata
from collections.abc import Iterator

from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.lexicon import DEMONYM_COUNTRIES, MONTHS, STOP_WORDS, WEEKDAYS, get_candidate_labels

_DEMONYM = re.compile(r"\w{2,}(an|ese|ish|i|ic|ch|ern)s?")
_PLACE_TYPES = frozenset(
    {"city", "continent", "country", "country-region", "province", "state", "world-region"}
)
_TERM_TYPES = frozenset({"amino-acid", "disease"})  # AMR names them canonically: "tumor" is "cancer".
_CAPITALIZED_WORD = re.compile(r"[^\W_](?: ?,)? +(?=([^\W\d_a-z][^\W_]+))")
_COORDINATION = re.compile(r"\b(and|or)\b|[/&]")
_CALENDAR_NAMES = (*MONTHS.values(), *WEEKDAYS)
_UNNAMED_WORDS = frozenset(
    {*STOP_WORDS, *_CALENDAR_NAMES, *(name[:3] for name in _CALENDAR_NAMES), "sept", "am", "pm"}
)
_STEM_LENGTH = 4
_SHORT_STEM_LENGTH = 3  # of an inflected or a derived word
_MAX_ACRONYM_LENGTH = 4


def fold_text(text: str) -> str:
    """Return the case-folded runs of letters and of digits, each between spaces.

    >>> fold_text("pERK1/2, U.S.")
    ' p erk 1 2 u s '
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    runs = re.findall(r"\d+|[^\W\d_]+", spaced.casefold())
    return f" {' '.join(runs)} "


def is_in_text(part: str, folded_sentence: str) -> bool:
    """Return whether the sentence has each run of `part`, or all with other spacing or in the plural."""
    has_each_run = all(f" {run} " in folded_sentence for run in fold_text(part).split())
    return has_each_run or _is_span(part, folded_sentence)


def _is_span(text: str, folded_sentence: str) -> bool:
    """Return whether `text` is a span of the sentence, apart from spacing, punctuation and a plural."""
    pattern = " ?".join(fold_text(text).replace(" ", ""))
    return re.search(f" {pattern}s? ", folded_sentence) is not None


def find_unsupported_names(graph: Graph, sentence: str) -> Iterator[str]:
    """Yield each name that is no span of the sentence, and each other non-numeric string that it lacks."""
    folded = fold_text(sentence)
    type_by_name = {
        target: concept
        for concept, branches in graph.nodes.values()
        for role, target in branches
        if role == ":name"
    }
    for variable, (concept, branches) in graph.nodes.items():
        attributes = [
            (role, target) for role, target in branches if role != ":wiki" and target not in graph.nodes
        ]
        if concept == "name":
            attributes.sort(key=lambda attribute: (len(attribute[0]), attribute[0]))
            parts = [target.strip('"') for _, target in attributes]
            name = " ".join(parts)
            may_have_gap = len(parts) == 1 or _COORDINATION.search(sentence)  # "John and Mary Smith"
            is_verbatim = (
                all(is_in_text(part, folded) for part in parts) if may_have_gap else _is_span(name, folded)
            )
            if not is_verbatim and not _is_derived_name(name, type_by_name.get(variable, ""), folded):
                yield name
        else:
            strings = (target[1:-1] for _, target in attributes if re.match(r'"(?![-+.]?\d)', target))
            yield from (string for string in strings if not is_in_text(string, folded))


def find_omitted_names(graph: Graph, sentence: str) -> Iterator[str]:
    """Yield each capitalized word inside the sentence that no concept or constant expresses."""
    labels = [concept for concept, _ in graph.nodes.values()]
    for _, branches in graph.nodes.values():
        labels += [target for role, target in branches if target not in graph.nodes and role != ":wiki"]
    folded_labels = fold_text(" ".join(labels))
    for word in _CAPITALIZED_WORD.findall(sentence):
        if word[0].isupper() and not _is_expressed(word, folded_labels):
            yield word


def _is_derived_name(name: str, entity_type: str, folded_sentence: str) -> bool:
    """Return whether `name` is a canonical term, or the sentence has its initials or an adjective for it."""
    if entity_type in _TERM_TYPES and name.islower():
        return True
    parts = fold_text(name).split()
    words = folded_sentence.split()
    if len(parts) > 1 and is_in_text("".join(part[0] for part in parts), folded_sentence):
        return True
    if any(DEMONYM_COUNTRIES.get(word) == " ".join(parts) for word in words):
        return True
    stems = {word[:_SHORT_STEM_LENGTH] for word in words if _DEMONYM.fullmatch(word)}
    return entity_type in _PLACE_TYPES and all(
        part in words or part[:_SHORT_STEM_LENGTH] in stems for part in parts
    )


def _is_expressed(word: str, folded_labels: str) -> bool:
    folded = fold_text(word).split()[0]
    if folded in _UNNAMED_WORDS or is_in_text(word, folded_labels):
        return True
    if word.removesuffix("s").isupper() and len(folded) <= _MAX_ACRONYM_LENGTH:  # "CEO" or "TV"
        letters = folded.removesuffix("s") if word.endswith("s") else folded
        is_abbreviation = re.search(" " + "[^ ]*?".join(letters), folded_labels) is not None
        if is_abbreviation or all(f" {letter}" in folded_labels for letter in letters):
            return True
    is_derived = _DEMONYM.fullmatch(folded) or folded.endswith(("s", "ed", "ing"))
    stem_length = _SHORT_STEM_LENGTH if is_derived else _STEM_LENGTH
    forms = [folded, DEMONYM_COUNTRIES.get(folded, folded), *get_candidate_labels(folded)]
    return any(f" {form[:stem_length]}" in folded_labels for form in forms)
