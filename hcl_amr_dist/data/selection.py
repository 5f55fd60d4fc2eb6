"""Selecting the entries of a corpus that a run uses, and reporting the others."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from hcl_amr_dist.amr.byte_automaton import find_forbidden_character
from hcl_amr_dist.amr.corpus import NO_GRAPHS_MESSAGE, Block, Entry
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.graph_warnings import find_warnings
from hcl_amr_dist.amr.reader import parse_blocks, split_corpus
from hcl_amr_dist.amr.sentences import normalize_sentence
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.reading import DEFAULT_READER_OPTIONS, ErrorSummary, ReaderOptions

_MAX_LISTED_ENTRIES = 20
_OVERLAP_REASON = "whose sentence is in a dev or test set"
_KEPT_OVERLAP_REASON = f"{_OVERLAP_REASON}, since data.remove_overlap is false"


class LabelledEntry(NamedTuple):
    """An entry that has both a sentence and a graph."""

    entry: Entry
    sentence: str
    graph: Graph


@dataclass(frozen=True)
class CorpusSelection:
    """A corpus, and which of its entries are used."""

    source: str
    options: ReaderOptions = DEFAULT_READER_OPTIONS
    held_out_count: int = 0  # entries at its end
    held_out_sentences: frozenset[str] = frozenset()  # normalized
    keeps_overlap: bool = False  # Entries with those sentences are then reported, and not excluded.
    min_confidence: float = 0.0
    drops_doubtful: bool = False
    removes_wiki: bool = False


@dataclass
class Exclusions:
    """The errors of skipped entries, and the locations of other reported entries by reason."""

    errors: list[InputFileError] = field(default_factory=list)
    locations: dict[str, list[str]] = field(default_factory=dict)

    def add_locations(self, reason: str, locations: Iterable[str]) -> None:
        self.locations.setdefault(reason, []).extend(locations)

    def merge(self, other: Exclusions) -> None:
        self.errors += other.errors
        for reason, locations in other.locations.items():
            self.add_locations(reason, locations)

    def format_messages(self) -> list[str]:
        messages = [ErrorSummary(self.errors).format_skipped()] if self.errors else []
        for reason, locations in self.locations.items():
            count = len(locations)
            if count:
                action = "Training on" if reason == _KEPT_OVERLAP_REASON else "Excluded"
                heading = f"{action} {count:,} {'entry' if count == 1 else 'entries'} {reason}:"
                footer = [f"and {count - _MAX_LISTED_ENTRIES:,} more"] if count > _MAX_LISTED_ENTRIES else []
                messages.append("\n  ".join([heading, *locations[:_MAX_LISTED_ENTRIES], *footer]))
        return messages


def find_training_error(entry: Entry) -> InputFileError | None:
    """Return why an entry cannot be used for training, if it cannot."""
    if entry.graph is None:
        return entry.error
    if entry.sentence is None:
        return entry.build_error(entry.describe_missing_sentence())
    labels = (chain([node.concept], *node.branches) for node in entry.graph.nodes.values())
    character = find_forbidden_character("".join(chain.from_iterable(labels)))
    if character:
        return entry.build_error(f"{entry.name} contains the control character U+{ord(character):04X}")
    if any(node.concept == '""' for node in entry.graph.nodes.values()):
        return entry.build_error(f"{entry.name} has an empty concept")
    return None


def collect_labelled_entries(
    selection: CorpusSelection, blocks: Iterable[Block]
) -> tuple[list[LabelledEntry], Exclusions]:
    pairs = []
    exclusions = Exclusions()
    held_out = selection.held_out_sentences
    for entry in parse_blocks(blocks):
        is_overlap = held_out and normalize_sentence(entry.sentence or "") in held_out
        error = find_training_error(entry)
        if error:
            selection.options.raise_unless_skipping(error)
            exclusions.errors.append(error)
        elif not (entry.graph and entry.sentence):
            exclusions.add_locations("with no graph", [entry.location])
        elif is_overlap and not selection.keeps_overlap:
            exclusions.add_locations(_OVERLAP_REASON, [entry.location])
        elif selection.min_confidence and _read_confidence(entry) < selection.min_confidence:
            exclusions.add_locations("below data.min_confidence", [entry.location])
        elif selection.drops_doubtful and find_warnings(entry.graph, entry.sentence):
            exclusions.add_locations("with warnings, by data.drop_doubtful", [entry.location])
        else:
            graph = entry.graph.remove_wiki() if selection.removes_wiki else entry.graph
            pairs.append(LabelledEntry(entry, entry.sentence, graph))
            exclusions.add_locations(_KEPT_OVERLAP_REASON, [entry.location] if is_overlap else [])
    return pairs, exclusions


def _read_confidence(entry: Entry) -> float:
    """Return the entry's confidence, which is 1 if it has none."""
    try:
        return float(entry.metadata.get("confidence", 1))
    except ValueError:
        raise entry.build_error(f"the confidence `{entry.metadata['confidence']}` is not a number") from None


def build_empty_corpus_error(selection: CorpusSelection, exclusions: Exclusions) -> InputFileError:
    cause = NO_GRAPHS_MESSAGE
    if exclusions.locations.get(_OVERLAP_REASON):
        cause += " outside the dev and test sets; use data.set_aside, or set data.remove_overlap=false"
    return InputFileError(selection.source, None, "\n".join([cause, *exclusions.format_messages()]))


def iterate_training_blocks(selection: CorpusSelection) -> Iterator[Block]:
    source = selection.source
    last_count = selection.held_out_count
    blocks = split_corpus(source, selection.options)
    buffer = deque(islice(blocks, last_count + 1))
    if last_count and len(buffer) <= last_count:
        raise InputFileError(
            source,
            None,
            f"data.set_aside holds out {last_count:,} entries, which leaves none of it to train on",
        )
    for block in blocks:
        yield buffer.popleft()
        buffer.append(block)
    yield from islice(buffer, 1)
