"""Validating, hashing and tokenizing corpora for a training run, in two passes."""

import hashlib
import os
import random
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, product

from hcl_amr_dist.amr.corpus import Block
from hcl_amr_dist.amr.grammar import MAX_NODES, MAX_TOKENS
from hcl_amr_dist.amr.linearization import Token, format_tokens, linearize
from hcl_amr_dist.amr.ordering import sort_branches_by_word_position
from hcl_amr_dist.amr.reader import split_corpus
from hcl_amr_dist.amr.sentences import normalize_sentence
from hcl_amr_dist.config.schema import DataConfig
from hcl_amr_dist.data.augmentation.informal import sample_informal_copies
from hcl_amr_dist.data.augmentation.substitutes import SubstitutionTable
from hcl_amr_dist.data.augmentation.values import replace_values
from hcl_amr_dist.data.augmentation.variants import LabelledSentence, augment_examples
from hcl_amr_dist.data.examples import TokenizedCorpus, tokenize_corpus
from hcl_amr_dist.data.selection import (
    CorpusSelection,
    Exclusions,
    LabelledEntry,
    build_empty_corpus_error,
    collect_labelled_entries,
    iterate_training_blocks,
)
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.files import find_files

# It precedes a sentence whose corpus leaves names unlinked, so that the model learns both conventions.
NO_WIKI_PROMPT = "[unlinked]"
_CHUNK_SIZE = 10_000  # entries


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
    digest = hashlib.sha256()
    exclusions = Exclusions()
    for counts, digests, chunk_exclusions in _map_chunks(
        partial(_count_chunk_tokens, selection), selection, "Reading"
    ):
        token_counts.update(counts)
        digest.update(digests)
        exclusions.merge(chunk_exclusions)
    if not token_counts:
        raise build_empty_corpus_error(selection, exclusions)
    return CorpusStatistics(token_counts, digest.hexdigest(), exclusions.format_messages())


def read_held_out(selection: CorpusSelection, entry_count: int | None = None) -> HeldOutSet:
    """Read a whole corpus, or the first `entry_count` of its last `held_out_count` entries."""
    last_blocks = deque(split_corpus(selection.source, selection.options), selection.held_out_count or None)
    blocks = islice(last_blocks, entry_count)
    pairs, exclusions = collect_labelled_entries(selection, blocks)
    if not pairs:
        raise build_empty_corpus_error(selection, exclusions)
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
        parts = []
        exclusions = Exclusions()
        for examples, locations in _map_chunks(self._tokenize_chunk, self.selection, "Tokenizing"):
            parts.append(examples)
            exclusions.add_locations(f"longer than {self.data.max_tokens:,} tokens", locations)
        return TokenizedCorpus.concatenate(parts), exclusions.format_messages()

    def _tokenize_chunk(self, blocks: list[Block]) -> tuple[TokenizedCorpus, list[str]]:
        pairs, _ = collect_labelled_entries(self.selection, blocks)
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
            rng = random.Random(len(examples))
            for variants in augment_examples(examples, self.data.variants, self.substitutes):
                if self.vocabulary.get_config_settings()["model.normalize_values"]:
                    variants = [replace_values(variant, rng) for variant in variants]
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


def _hash_example(sentence: str, tokens: Sequence[Token]) -> bytes:
    return hashlib.sha256(f"{' '.join(sentence.split())}\n{format_tokens(tokens)}".encode()).digest()


def _count_chunk_tokens(
    selection: CorpusSelection, blocks: list[Block]
) -> tuple[Counter[Token], bytes, Exclusions]:
    pairs, exclusions = collect_labelled_entries(selection, blocks)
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
    blocks = iterate_training_blocks(selection)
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
