"""Data augmentation: substituting words, names, numbers and dates, and joining sentences."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hcl_amr_dist.amr.alignment import Alignment, align_graph
from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.amr.lexicon import DATE_ROLES, MONTHS
from hcl_amr_dist.amr.linearization import SENSE_SUFFIX
from hcl_amr_dist.data.augmentation.substitutes import SubstitutionTable

_WORD_PROBABILITY = 0.3
_LITERAL_PROBABILITY = 0.5
_DATE_PROBABILITY = 0.2
_JOIN_PROBABILITY = 0.6
_MAX_JOINABLE_WORDS = 40
_COREFERENT_PRONOUNS = ("i", "you", "he", "we")
_NUMBER = re.compile(r"\d[\d,]*(\.\d+)?")
_DAY_FORMATS = [
    "{name} {day}, {year}",
    "{day} {name} {year}",
    "{name} {day}",
    "{day} {name}",
    "{year}-{month:02}-{day:02}",
]
_MONTH_AND_YEAR_FORMATS = ["{year}", "{year}", "{name} {year}", "{name}"]


class LabelledSentence(NamedTuple):
    sentence: str
    graph: Graph


def augment_examples(
    pairs: Sequence[LabelledSentence], copy_count: int, substitutes: SubstitutionTable
) -> Iterator[list[LabelledSentence]]:
    """Yield `copy_count` randomly modified copies of `pairs`. The result is a function of the input."""
    rng = random.Random("".join(word for pair in pairs for word in pair.sentence.split()))
    alignments = [align_graph(graph, sentence).alignments for sentence, graph in pairs]
    roles = {role for _, graph in pairs for node in graph.nodes.values() for role, _ in node.branches}
    for _ in range(copy_count):
        unjoined: list[LabelledSentence] = []
        to_join: list[LabelledSentence] = []
        for row in rng.sample(range(len(pairs)), len(pairs)):
            pair = _Substituter(pairs[row], alignments[row], substitutes, rng).apply_substitutions()
            if roles.intersection(DATE_ROLES) and _is_joinable(pair) and rng.random() < _DATE_PROBABILITY:
                pair = _prepend_date(pair, rng)
            (to_join if _is_joinable(pair) and rng.random() < _JOIN_PROBABILITY else unjoined).append(pair)
        if len(to_join) % 2:
            unjoined.append(to_join.pop())
        yield unjoined + [
            _join_examples(*examples, rng) for examples in zip(to_join[::2], to_join[1::2], strict=True)
        ]


class _Substituter:
    """Applies the same substitutions to one graph's labels and to its sentence."""

    def __init__(
        self,
        pair: LabelledSentence,
        alignments: list[Alignment],
        substitutes: SubstitutionTable,
        rng: random.Random,
    ) -> None:
        self.sentence = pair.sentence
        self.top = pair.graph.top
        self.nodes = dict(pair.graph.nodes)
        self.substitutes = substitutes
        self.rng = rng
        aligned = {
            (alignment.variable, alignment.role, alignment.label): (alignment.start, alignment.end)
            for alignment in alignments
            if alignment.tokens
        }
        # A label with more occurrences than aligned words, as in "red and green apples", is not replaced.
        unaligned_labels = Counter(
            label
            for concept, branches in self.nodes.values()
            for label in (concept, *(target for role, target in branches if role != ":wiki"))
        ) - Counter(label for _, _, label in aligned)
        self.spans = {key: span for key, span in aligned.items() if key[2] not in unaligned_labels}
        self.starts = [start for start, _ in aligned.values()]
        self.edits: dict[tuple[int, int], str] = {}

    def apply_substitutions(self) -> LabelledSentence:
        for variable, (concept, _) in list(self.nodes.items()):
            if self.rng.random() < _WORD_PROBABILITY:
                self._replace_word(variable)
            if self.rng.random() < _LITERAL_PROBABILITY:
                {"name": self._replace_name, "date-entity": self._replace_date}.get(
                    concept, self._replace_numbers
                )(variable)
        sentence = self.sentence
        for (start, end), text in sorted(self.edits.items(), reverse=True):
            sentence = sentence[:start] + text + sentence[end:]
        return LabelledSentence(sentence, Graph(self.top, self.nodes))

    def _replace_word(self, variable: str) -> None:
        concept, branches = self.nodes[variable]
        span = self.spans.get((variable, None, concept))
        if not span or concept == "name" or self.sentence.lower().count(self._get_text(span)) != 1:
            return
        other = self.substitutes.sample_word(self._get_text(span), concept, self.rng)
        if other:
            self.edits[span] = other[0]
            self.nodes[variable] = Node(other[1], branches)

    def _replace_name(self, variable: str) -> None:
        """Replace a name only if the sentence contains it verbatim and exactly once."""
        parts = {}
        for role, label in self.nodes[variable].branches:
            span = self.spans.get((variable, role, label))
            word = label[1:-1]
            if not (span and label == f'"{self._get_text(span)}"' and self.sentence.count(word) == 1):
                return
            parts[role] = span, word, self.substitutes.generate_name(word, self.rng)
        self.edits |= {span: new for span, _, new in parts.values()}
        self.nodes[variable] = Node("name", [(role, f'"{new}"') for role, (_, _, new) in parts.items()])
        old, new = (f'"{"_".join(parts[role][side] for role in sorted(parts))}"' for side in (1, 2))  # type: ignore[misc]
        for entity, (concept, branches) in self.nodes.items():
            if (":name", variable) in branches and new != old:
                updated_branches = [
                    (role, (new if target == old else "-") if role == ":wiki" else target)
                    for role, target in branches
                ]
                self.nodes[entity] = Node(concept, updated_branches)

    def _replace_date(self, variable: str) -> None:
        branches = self.nodes[variable].branches
        spans = [self.spans[variable, *branch] for branch in branches if (variable, *branch) in self.spans]
        roles = {role for role, _ in branches}
        if not spans or len(spans) < len(branches) or not roles.issubset(DATE_ROLES):
            return
        start = min(spans)[0]
        end = max(spans)[1]
        if sum(start <= other < end for other in self.starts) > len(spans):
            return
        self.edits[start, end], self.nodes[variable] = _sample_date(self.rng, ":day" in roles)

    def _replace_numbers(self, variable: str) -> None:
        concept, branches = self.nodes[variable]
        for index, (role, label) in enumerate(branches):
            span = self.spans.get((variable, role, label))
            original = self._get_text(span) if span else ""
            if span and _NUMBER.fullmatch(original) and original.replace(",", "") == label:
                self.edits[span], value = _sample_number(self.rng, role.startswith((":quant", ":op")))
                branches = [*branches[:index], (role, value), *branches[index + 1 :]]
        self.nodes[variable] = Node(concept, branches)

    def _get_text(self, span: tuple[int, int]) -> str:
        return self.sentence[slice(*span)]


def _sample_date(rng: random.Random, has_day: bool) -> tuple[str, Node]:
    """Return a random date in the sentence's notation and as a node."""
    sample_integer = rng.randint
    date_format = rng.choice(_DAY_FORMATS if has_day else _MONTH_AND_YEAR_FORMATS)
    values = {
        "year": sample_integer(1500, 2060),
        "month": sample_integer(1, 12),
        "day": sample_integer(1, 28),
    }
    field_names = re.findall("year|month|day", date_format.replace("name", "month"))
    text = date_format.format(name=MONTHS[str(values["month"])].title(), **values)
    return text, Node("date-entity", [(f":{part}", str(values[part])) for part in field_names])


def _prepend_date(pair: LabelledSentence, rng: random.Random) -> LabelledSentence:
    """Prepend a date if the root is an event without `:time`. Corpora have too few dates to learn months."""
    top = pair.graph.top
    has_day = rng.random() < 0.7
    concept, branches = pair.graph.nodes[top]
    if not SENSE_SUFFIX.search(concept) or any(role == ":time" for role, _ in branches):
        return pair
    text, date = _sample_date(rng, has_day)
    nodes = pair.graph.nodes | {top: Node(concept, [(":time", "the date"), *branches]), "the date": date}
    return LabelledSentence(
        f"{'On' if has_day else 'In'} {text}, {_lowercase_first_word(pair)}", Graph(top, nodes)
    )


def _lowercase_first_word(pair: LabelledSentence) -> str:
    """Return the sentence with its first word lower-cased, unless that is a name or "I"."""
    sentence, graph = pair
    first_word = re.split(r"\W", sentence)[0]
    is_name = any(
        target.startswith(f'"{first_word}') for node in graph.nodes.values() for _, target in node.branches
    )
    should_lowercase = first_word.istitle() and first_word != "I" and not is_name
    return sentence[0].lower() + sentence[1:] if should_lowercase else sentence


def _sample_number(rng: random.Random, is_amount: bool) -> tuple[str, str]:
    """Return a random number in the sentence's notation and in the graph's."""
    integer = rng.randint(2, 10 ** rng.randint(1, 6 if is_amount else 2))
    format_sample = rng.random()
    if format_sample < 0.15:
        decimal = f"{integer % 1000}.{rng.randint(1, 99)}".rstrip("0")
        return decimal, decimal
    if format_sample < 0.25 and is_amount:
        word, scale = rng.choice([("million", 10**6), ("billion", 10**9)])
        tenths = rng.choice([rng.randint(11, 99), 10 * rng.randint(2, 900)])
        return f"{tenths / 10:g} {word}", str(tenths * scale // 10)
    return f"{integer:,}" if format_sample < 0.7 else str(integer), str(integer)


def _is_joinable(pair: LabelledSentence) -> bool:
    """Return whether the example is a short statement that is not already a conjunction."""
    sentence, graph = pair
    return (
        sentence.endswith(".")
        and not sentence.endswith("..")
        and '"' not in sentence
        and len(sentence.split()) <= _MAX_JOINABLE_WORDS
        and len(graph.nodes) > 2
        and graph.nodes[graph.top].concept not in ("and", "contrast-01", "multi-sentence")
    )


def _join_examples(first: LabelledSentence, second: LabelledSentence, rng: random.Random) -> LabelledSentence:
    """Join both under an `and`. A pronoun that occurs once in each becomes one node."""
    nodes: dict[str, Node] = {}
    operands = []
    for example_index, (_, graph) in enumerate((first, second)):
        concept_counts = Counter(node.concept for node in graph.nodes.values())
        # Unquoted constants contain no space, so these variable names cannot collide with one.
        names = {
            variable: f"the {concept}"
            if concept in _COREFERENT_PRONOUNS
            and concept_counts[concept] == 1
            and not (example_index and branches)
            else f"{example_index} {variable}"
            for variable, (concept, branches) in graph.nodes.items()
        }
        for variable, (concept, branches) in graph.nodes.items():
            renamed = [(role, names.get(target, target)) for role, target in branches]
            nodes.setdefault(names[variable], Node(concept, renamed))
        operands.append((f":op{example_index + 1}", names[graph.top]))
    nodes["the top"] = Node("and", operands)
    conjunction = rng.choice([", and ", "; ", "; and "])
    return LabelledSentence(
        first.sentence[:-1] + conjunction + _lowercase_first_word(second), Graph("the top", nodes)
    )
