"""Replacement words and names for data augmentation, from the pretrained model's vocabulary."""

import random
import re
import string
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcl_amr_dist.amr.lexicon import STOP_WORDS, get_candidate_labels
from hcl_amr_dist.amr.linearization import SENSE_SUFFIX, Token, TokenKind
from hcl_amr_dist.arrays import Array
from hcl_amr_dist.linearizations.base import Vocabulary

_NEIGHBOR_COUNT = 40
_RARE_COUNT = 3  # A substitute occurs in the corpus less often than this.
_COMMON_COUNT = 15  # A more frequent word is replaced with proportionally lower probability.
_MIN_LEMMA_COSINE = 0.35  # between a word and its lemma
_ACCENTED_LETTERS = "áäåçčéèëíłñóöøřšúüýž"
# A suffix, its inflection class, and the possible endings of the lemma.
_SUFFIX_RULES = [
    ("ing", "ing", ["", "e"]),
    ("ied", "ed", ["y"]),
    ("ed", "ed", ["", "e"]),
    ("ies", "s", ["y"]),
    ("es", "s", ["", "e"]),
    ("s", "s", [""]),
    ("ily", "ly", ["y"]),
    ("ly", "ly", ["", "le"]),
]
# AMR usually annotates these nominalizations as their verb's frame.
_NOMINALIZATION = re.compile(r".*([st]ion|ment|ness|ity|[ae]nce|[eo]r)")


class SubstitutionCandidates(NamedTuple):
    """A word's lemma, its replacement probability, and the candidate `(word, lemma)` pairs."""

    lemma: str
    probability: float
    candidates: list[tuple[str, str]]


@dataclass(frozen=True)
class SubstitutionTable:
    word_candidates: dict[str, SubstitutionCandidates]
    concepts: dict[str, str]  # a lemma's most frequent concept
    name_prefixes: list[str]  # subwords that can begin a name
    name_suffixes: list[str]

    @staticmethod
    def from_embedding(
        vocabulary: Vocabulary, embedding: Array, token_counts: Counter[Token]
    ) -> SubstitutionTable:
        """Build the table for a corpus.

        A word's substitutes are its nearest neighbours in `embedding` with the same inflection.
        """
        subword_texts = [subword.decode("latin-1") for subword in vocabulary.subword_bytes]
        concepts: dict[str, str] = {}
        lemma_counts: Counter[str] = Counter()
        for (kind, text), count in sorted(token_counts.items(), key=lambda item: (item[1], item[0][1])):
            if kind is TokenKind.CONCEPT:
                lemma = SENSE_SUFFIX.sub("", text)
                concepts[lemma] = text
                lemma_counts[lemma] += count
        rows = {
            subword[1:]: row
            for row, subword in enumerate(subword_texts)
            if re.fullmatch(" [a-z]{3,}", subword)
        }
        name_prefixes = [subword[1:] for subword in subword_texts if re.fullmatch(" [A-Z][a-z]*", subword)]
        name_suffixes = [subword for subword in subword_texts if re.fullmatch("[a-z]{1,4}", subword)]
        word_candidates = (
            dict(_find_candidates(list(rows), embedding[list(rows.values())], lemma_counts)) if rows else {}
        )
        return SubstitutionTable(
            word_candidates, concepts, name_prefixes or list(string.ascii_uppercase), name_suffixes
        )

    def sample_word(self, word: str, concept: str, rng: random.Random) -> tuple[str, str] | None:
        """Sample a replacement word and its concept, which is a frame if `concept` is."""
        word_candidates = self.word_candidates.get(word)
        if (
            not word_candidates
            or word_candidates.lemma != SENSE_SUFFIX.sub("", concept)
            or rng.random() > word_candidates.probability
        ):
            return None
        other, lemma = rng.choice(word_candidates.candidates)
        is_frame = concept != word_candidates.lemma
        new_concept = self.concepts.get(lemma, f"{lemma}-01" if is_frame else lemma)
        return (other, new_concept) if (new_concept != lemma) == is_frame else None

    def generate_name(self, word: str, rng: random.Random) -> str:
        """Generate a name part: a word for a word, and a code of the same pattern for one like `ERK2`."""
        if word.isalpha() and word.istitle():
            parts = [rng.choice(self.name_prefixes), *rng.choices(self.name_suffixes, k=rng.randrange(3))]
            if rng.random() < 0.15:
                parts.insert(rng.randint(1, len(parts)), rng.choice(_ACCENTED_LETTERS))
            return "".join(parts)
        if word.islower():
            return word
        character_classes = (string.ascii_uppercase, string.digits)
        return "".join(
            rng.choice(next((kind for kind in character_classes if character in kind), character))
            for character in word
        )


def _find_candidates(
    words: list[str], vectors: Array, lemma_counts: Counter[str]
) -> Iterator[tuple[str, SubstitutionCandidates]]:
    # Float64 ensures that a run resumed on another machine finds the same neighbours.
    vectors = vectors - vectors.mean(axis=0, dtype=np.float64)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    vector_by_word = dict(zip(words, vectors, strict=True))
    content_words = [word for word in words if word not in STOP_WORDS and not get_candidate_labels(word)]
    lemmatized = {word: _lemmatize_word(word, vector_by_word) for word in content_words}
    forms = {word: form for word, form in lemmatized.items() if form}
    rare_words = {
        word
        for word, (lemma, _) in forms.items()
        if lemma_counts[lemma] < _RARE_COUNT and not _NOMINALIZATION.fullmatch(lemma)
    }
    corpus_words = [word for word, (lemma, _) in forms.items() if lemma_counts[lemma]]
    for start in range(0, len(corpus_words), 256):
        block = corpus_words[start : start + 256]
        for word, cosines in zip(
            block, np.stack([vector_by_word[word] for word in block]) @ vectors.T, strict=True
        ):
            lemma, inflection = forms[word]
            nearest = sorted(
                np.argpartition(-cosines, min(_NEIGHBOR_COUNT, len(words) - 1))[:_NEIGHBOR_COUNT]
            )
            candidates = [words[row] for row in nearest if words[row] in rare_words and words[row] != word]
            same_inflection = [
                (other, forms[other][0]) for other in candidates if forms[other][1] == inflection
            ]
            if same_inflection:
                yield (
                    word,
                    SubstitutionCandidates(
                        lemma, min(1, _COMMON_COUNT / lemma_counts[lemma]), same_inflection
                    ),
                )


def _lemmatize_word(word: str, vectors: dict[str, Array]) -> tuple[str, str] | None:
    """Return a word's lemma and inflection, or None if it has a suffix but no matching lemma."""
    for suffix, inflection, lemma_endings in _SUFFIX_RULES:
        if word.endswith(suffix) and not word.endswith("ss"):
            stem = word.removesuffix(suffix)
            lemmas = [stem + lemma_ending for lemma_ending in lemma_endings] + [
                re.sub(r"(.)\1$", r"\1", stem)
            ]
            scored_lemmas = [(vectors[lemma] @ vectors[word], lemma) for lemma in lemmas if lemma in vectors]
            cosine, lemma = max(scored_lemmas, default=(0, ""))
            return (lemma, inflection) if cosine > _MIN_LEMMA_COSINE else None
    return word, ""
