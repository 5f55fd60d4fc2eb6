"""Validating, hashing and tokenizing corpora for a training run, in two passes."""

import hashlib
import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, product
from typing import NamedTuple

from hcl_amr_dist.amr.byte_automaton import find_forbidden_character
from hcl_amr_dist.amr.corpus import NO_GRAPHS_MESSAGE, Block, Entry
from hcl_amr_dist.amr.grammar import MAX_NODES, MAX_TOKENS
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.linearization import Token, format_tokens, linearize
from hcl_amr_dist.amr.ordering import sort_branches_by_word_position
from hcl_amr_dist.amr.reader import parse_blocks, split_corpus
from hcl_amr_dist.amr.sentences import normalize_sentence
from hcl_amr_dist.config.schema import DataConfig
from hcl_amr_dist.data.augmentation.informal import sample_informal_copies
from hcl_amr_dist.data.augmentation.substitutes import SubstitutionTable
from hcl_amr_dist.data.augmentation.variants import LabelledSentence, augment_examples
from hcl_amr_dist.data.examples import TokenizedCorpus, tokenize_corpus
from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.files import find_files
from hcl_amr_dist.storage.reading import DEFAULT_READER_OPTIONS, ErrorSummary, ReaderOptions

# It precedes a sentence whose corpus leaves names unlinked, so that the model learns both conventions.
NO_WIKI_PROMPT = "[unlinked]"
_CHUNK_SIZE = 10_000  # entries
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
    removes_wiki: bool = False


@dataclass(frozen=True)
class CorpusStatistics:
    """The first pass's result. The hash covers sentences and graphs, but not their formatting."""

    token_counts: Counter[Token]
    sha256: str
    messages: list[str]


@dataclass(frozen=True)
class HeldOutSet:
    """A dev or test set."""

    pairs: list[LabelledEntry]
    sha256: str
    messages: list[str]
    has_wiki: bool


@dataclass
class _Exclusions:
    """The errors of skipped entries, and the locations of other reported entries by reason."""

    errors: list[InputFileError] = field(default_factory=list)
    locations: dict[str, list[str]] = field(default_factory=dict)

    def add_locations(self, reason: str, locations: Iterable[str]) -> None:
        self.locations.setdefault(reason, []).extend(locations)

    def merge(self, other: _Exclusions) -> None:
        self.errors += other.errors
        for reason, locations in other.locations.items():
            self.add_locations(reason, locations)

    def format_messages(self) -> list[str]:
        messages = [ErrorSummary(self.errors).format_skipped()] if self.errors else []
        for reason, locations in self.locations.items():
            if count := len(locations):
                action = "Training on" if reason == _KEPT_OVERLAP_REASON else "Excluded"
                heading = f"{action} {count:,} {'entry' if count == 1 else 'entries'} {reason}:"
                footer = [f"and {count - _MAX_LISTED_ENTRIES:,} more"] if count > _MAX_LISTED_ENTRIES else []
                messages.append("\n  ".join([heading, *locations[:_MAX_LISTED_ENTRIES], *footer]))
        return messages


def validate_set_aside(data: DataConfig) -> None:
    """Reject a file that is in `train` and in a held-out set under different names, if `set_aside` is set."""
    if not data.set_aside:
        return
    files = {
        source: set(map(os.path.realpath, find_files(source)))
        for source in [*data.train, *data.held_out_sources]
    }
    for training_source, held_out in product(data.train, data.held_out_sources):
        if training_source != held_out and files[training_source] & files[held_out]:
            raise UserError(
                f"`{held_out}` is also trained on, as `{training_source}`; "
                "data.set_aside needs one name for both"
            )


def compute_corpus_statistics(selection: CorpusSelection) -> CorpusStatistics:
    """Validate a training corpus and count its tokens."""
    token_counts: Counter[Token] = Counter()
    digest, exclusions = hashlib.sha256(), _Exclusions()
    for counts, digests, chunk_exclusions in _map_chunks(
        partial(_count_chunk_tokens, selection), selection, "Reading"
    ):
        token_counts.update(counts)
        digest.update(digests)
        exclusions.merge(chunk_exclusions)
    if not token_counts:
        raise _build_empty_corpus_error(selection, exclusions)
    return CorpusStatistics(token_counts, digest.hexdigest(), exclusions.format_messages())


def read_held_out(selection: CorpusSelection, entry_count: int | None = None) -> HeldOutSet:
    """Read a whole corpus, or the first `entry_count` of its last `held_out_count` entries."""
    last_blocks = deque(split_corpus(selection.source, selection.options), selection.held_out_count or None)
    blocks = islice(last_blocks, entry_count)
    pairs, exclusions = _collect_labelled_entries(selection, blocks)
    if not pairs:
        raise _build_empty_corpus_error(selection, exclusions)
    digests = b"".join(_hash_example(pair.sentence, linearize(pair.graph)) for pair in pairs)
    has_wiki = any(pair.graph.has_role(":wiki") for pair in pairs)
    return HeldOutSet(pairs, hashlib.sha256(digests).hexdigest(), exclusions.format_messages(), has_wiki)


def collect_sentences(held_out_sets: Iterable[HeldOutSet]) -> frozenset[str]:
    """Return the sets' normalized sentences. One without a letter or a digit identifies nothing."""
    sentences = (normalize_sentence(pair.sentence) for held_out in held_out_sets for pair in held_out.pairs)
    return frozenset(filter(None, sentences))


@dataclass(frozen=True)
class CorpusTokenizer:
    """The second pass over one corpus. With `substitutes`, each graph also gets `data.variants` variants."""

    selection: CorpusSelection
    data: DataConfig
    vocabulary: Vocabulary
    substitutes: SubstitutionTable | None = None
    marks_unlinked_names: bool = False

    def tokenize_corpus(self) -> tuple[TokenizedCorpus, list[str]]:
        """Return the examples, and the messages about those that are too long."""
        parts, exclusions = [], _Exclusions()
        for examples, locations in _map_chunks(self._tokenize_chunk, self.selection, "Tokenizing"):
            parts.append(examples)
            exclusions.add_locations(f"longer than {self.data.max_tokens:,} tokens", locations)
        return TokenizedCorpus.concatenate(parts), exclusions.format_messages()

    def _tokenize_chunk(self, blocks: list[Block]) -> tuple[TokenizedCorpus, list[str]]:
        pairs, _ = _collect_labelled_entries(self.selection, blocks)
        labelled = [LabelledSentence(sentence, graph) for _, sentence, graph in pairs]
        if self.data.branch_order == "sentence":
            labelled = list(map(_sort_branches, labelled))
        examples, too_long_indices = self._tokenize_examples(labelled)
        excluded_indices = set(too_long_indices)
        kept = [example for index, example in enumerate(labelled) if index not in excluded_indices]
        parts = [examples, *(self._tokenize_examples(copies)[0] for copies in self._augment_examples(kept))]
        return TokenizedCorpus.concatenate(parts), [pairs[index].entry.location for index in too_long_indices]

    def _augment_examples(self, examples: list[LabelledSentence]) -> Iterator[list[LabelledSentence]]:
        """Yield the variants of `examples`, and the informal copies of both, in groups."""
        yield sample_informal_copies(examples, self.data.informal_fraction)
        if self.substitutes:
            for variants in augment_examples(examples, self.data.variants, self.substitutes):
                yield variants + sample_informal_copies(variants, self.data.informal_fraction)

    def _tokenize_examples(self, examples: Sequence[LabelledSentence]) -> tuple[TokenizedCorpus, list[int]]:
        sentences = [
            f"{NO_WIKI_PROMPT} {sentence}"
            if self.marks_unlinked_names and graph.has_role(":name")
            else sentence
            for sentence, graph in examples
        ]
        return tokenize_corpus(
            self.vocabulary, sentences, [graph for _, graph in examples], self.data.max_tokens
        )


def find_training_error(entry: Entry) -> InputFileError | None:
    """Return why an entry cannot be used for training, if it cannot."""
    if entry.graph is None:
        return entry.error
    if entry.sentence is None:
        return entry.build_error(entry.describe_missing_sentence())
    labels = (chain([node.concept], *node.branches) for node in entry.graph.nodes.values())
    if character := find_forbidden_character("".join(chain.from_iterable(labels))):
        return entry.build_error(f"{entry.name} contains the control character U+{ord(character):04X}")
    if any(node.concept == '""' for node in entry.graph.nodes.values()):
        return entry.build_error(f"{entry.name} has an empty concept")
    return None


def _collect_labelled_entries(
    selection: CorpusSelection, blocks: Iterable[Block]
) -> tuple[list[LabelledEntry], _Exclusions]:
    pairs, exclusions = [], _Exclusions()
    held_out = selection.held_out_sentences
    for entry in parse_blocks(blocks):
        is_overlap = held_out and normalize_sentence(entry.sentence or "") in held_out
        if error := find_training_error(entry):
            selection.options.raise_unless_skipping(error)
            exclusions.errors.append(error)
        elif not (entry.graph and entry.sentence):
            exclusions.add_locations("with no graph", [entry.location])
        elif is_overlap and not selection.keeps_overlap:
            exclusions.add_locations(_OVERLAP_REASON, [entry.location])
        elif selection.min_confidence and _read_confidence(entry) < selection.min_confidence:
            exclusions.add_locations("below data.min_confidence", [entry.location])
        else:
            graph = entry.graph.remove_wiki() if selection.removes_wiki else entry.graph
            pairs.append(LabelledEntry(entry, entry.sentence, graph))
            exclusions.add_locations(_KEPT_OVERLAP_REASON, [entry.location] if is_overlap else [])
    return pairs, exclusions


def _read_confidence(entry: Entry) -> float:
    """An entry without a confidence is kept."""
    try:
        return float(entry.metadata.get("confidence", 1))
    except ValueError:
        raise entry.build_error(f"the confidence `{entry.metadata['confidence']}` is not a number") from None


def _build_empty_corpus_error(selection: CorpusSelection, exclusions: _Exclusions) -> InputFileError:
    cause = NO_GRAPHS_MESSAGE
    if exclusions.locations.get(_OVERLAP_REASON):
        cause += " outside the dev and test sets; use data.set_aside, or set data.remove_overlap=false"
    return InputFileError(selection.source, None, "\n".join([cause, *exclusions.format_messages()]))


def _hash_example(sentence: str, tokens: Sequence[Token]) -> bytes:
    return hashlib.sha256(f"{' '.join(sentence.split())}\n{format_tokens(tokens)}".encode()).digest()


def _count_chunk_tokens(
    selection: CorpusSelection, blocks: list[Block]
) -> tuple[Counter[Token], bytes, _Exclusions]:
    pairs, exclusions = _collect_labelled_entries(selection, blocks)
    sequences = [linearize(pair.graph) for pair in pairs]
    digests = b"".join(
        _hash_example(pair.sentence, tokens) for pair, tokens in zip(pairs, sequences, strict=True)
    )
    return Counter(chain.from_iterable(sequences)), digests, exclusions


def _sort_branches(example: LabelledSentence) -> LabelledSentence:
    """Skip an example that is too long for training, since aligning it would be slow."""
    sentence, graph = example
    is_within_limits = len(graph.nodes) <= MAX_NODES and len(sentence.split()) <= MAX_TOKENS
    return (
        LabelledSentence(sentence, sort_branches_by_word_position(graph, sentence))
        if is_within_limits
        else example
    )


def _map_chunks[ChunkResult](
    function: Callable[[list[Block]], ChunkResult],
    selection: CorpusSelection,
    progress_label: str,
) -> Iterator[ChunkResult]:
    """Apply `function` to a corpus's chunks in order, on all cores if the corpus is large."""
    blocks = _iterate_training_blocks(selection)
    chunks = iter(lambda: list(islice(blocks, _CHUNK_SIZE)), [])
    first_chunks = list(islice(chunks, 3))
    if len(first_chunks) < 3:
        yield from map(function, first_chunks)
        return
    from joblib import Parallel, delayed
    from joblib.externals.loky import get_reusable_executor

    try:
        with StatusLine() as status:
            results = Parallel(n_jobs=-1, batch_size=1, return_as="generator")(
                map(delayed(function), chain(first_chunks, chunks))
            )
            for chunk_count, result in enumerate(results, 1):
                status.show(f"{progress_label} {selection.source}: {chunk_count * _CHUNK_SIZE:,} graphs")
                yield result
    finally:
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def _iterate_training_blocks(selection: CorpusSelection) -> Iterator[Block]:
    source, last_count = selection.source, selection.held_out_count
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
