"""What every linearization provides: the conversion between sentences, graphs and token ids."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from tokenizers import Tokenizer

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.amr.linearization import DecodedGraph, Token, linearize
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.errors import UserError

# Byte-level BPE represents a printable byte as itself, and maps the others to code points from 256.
_PRINTABLE_BYTES = {*range(0x21, 0x7F), *range(0xA1, 0x100)} - {0xAD}
_TO_LATIN_1 = {256 + index: byte for index, byte in enumerate(sorted(set(range(256)) - _PRINTABLE_BYTES))}


@dataclass(frozen=True)
class Vocabulary(ABC):
    """A linearization over a BART's subwords. A model directory stores a subclass's further fields.

    The ids are the text tokens, which start with the subwords, and then the structure tokens. The first
    structure token is the class of all text tokens.
    """

    tokenizer_json: str = field(repr=False)

    linearization: ClassVar[str]
    """The name under which a model directory stores the class."""
    has_token_graph: ClassVar[bool]
    """Whether the grammar annotates tokens, which history, future, attachment and pointer attention need."""
    source_prefix: ClassVar[str]
    """The text before every sentence."""
    max_length_ratio: ClassVar[int]
    """A bound on the target tokens for each source token."""

    @property
    @abstractmethod
    def grammar(self) -> Grammar:
        """The language of the targets."""

    @abstractmethod
    def encode(self, tokens: Iterable[Token]) -> list[int]:
        """Return the ids of a linearized graph with at most `MAX_NODES` variables."""

    @abstractmethod
    def decode_graph(self, ids: Iterable[int]) -> DecodedGraph:
        """Return a valid graph for any `ids` that `grammar` accepts."""

    def decode(self, ids: Iterable[int]) -> list[Token]:
        """Return the linearized graph of `ids`."""
        return linearize(self.decode_graph(ids).graph)

    @property
    def text_token_count(self) -> int:
        return self.subword_count

    @property
    def size(self) -> int:
        """The number of ids."""
        return self.text_token_count + 1

    @property
    def is_extensible(self) -> bool:
        """Whether this is a pretrained tokenizer that still lacks a corpus's tokens."""
        return False

    def get_added_tokens(self) -> dict[str, list[int]]:
        """Return each added token's unique name, in id order, with the subwords that initialize it."""
        return {"<text>": self._encode_text(" word")}

    def extend_with_corpus(self, counts: Counter[Token], min_frame_count: int) -> Self:
        """Return this vocabulary with the tokens that a corpus needs."""
        return self

    def apply_config(self, config: Config) -> Self:
        """Return this vocabulary with the settings of `config`."""
        return self

    def get_config_settings(self) -> dict[str, Any]:
        """Return the settings, by dotted key, that a run inherits from a model with this vocabulary."""
        return {
            "model.define_pointers": True,
            "model.wiki_titles": "written",
            "model.normalize_values": False,
        }

    def to_record(self) -> dict[str, Any]:
        """Return the fields that a model directory stores beside the tokenizer."""
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @classmethod
    def from_record(cls, tokenizer_json: str, record: Mapping[str, Any]) -> Self:
        """Invert `to_record` after a trip through JSON. A missing field gets its default."""
        values = {field.name: record[field.name] for field in fields(cls) if field.name in record}
        tuples = {name: tuple(value) for name, value in values.items() if isinstance(value, list)}
        return cls(tokenizer_json, **values | tuples)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            tokenizer: Tokenizer = Tokenizer.from_str(self.tokenizer_json)
        except Exception as error:  # The library raises no narrower type.
            raise ValueError(f"tokenizer.json is invalid: {error}") from error
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True  # A `</s>` in user text is tokenized as plain text.
        return tokenizer

    @cached_property
    def subword_count(self) -> int:
        """The number of ids in BART's own vocabulary."""
        return int(self.tokenizer.get_vocab_size())

    @cached_property
    def start_token_id(self) -> int:
        """The decoder's start token for a whole graph."""
        return self._get_special_token_id("</s>")

    @cached_property
    def subword_bytes(self) -> list[bytes]:
        """Each subword's bytes, which are empty for a special token."""
        subword_bytes = [b""] * self.subword_count
        special_tokens = self.tokenizer.get_added_tokens_decoder()
        for subword, index in self.tokenizer.get_vocab().items():
            if index not in special_tokens:
                subword_bytes[index] = subword.translate(_TO_LATIN_1).encode("latin-1")
        return subword_bytes

    def encode_sentences(self, sentences: Sequence[str]) -> list[list[int]]:
        """Return the encoder's inputs, with whitespace and Unicode form normalized."""
        texts = [
            self.source_prefix
            + self._annotate_sentence(" ".join(unicodedata.normalize("NFC", sentence).split()))
            for sentence in sentences
        ]
        begin_token_id = self._get_special_token_id("<s>")
        end_token_id = self._get_special_token_id("</s>")
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [[begin_token_id, *encoding.ids, *self._prompt_ids, end_token_id] for encoding in encodings]

    def _annotate_sentence(self, sentence: str) -> str:
        return sentence

    @cached_property
    def _prompt_ids(self) -> list[int]:
        """The ids that follow every sentence."""
        return []

    def request_subgraph(self, source: Sequence[int], depth: int) -> tuple[list[int], int]:
        """Return `source` with the prompt for `depth` layers, and the decoder's start token for them."""
        sentence = source[: -1 - len(self._prompt_ids)]
        return [*sentence, *self.encode_depth_prompt(depth), source[-1]], self._get_depth_token_id(depth)

    def _get_depth_token_id(self, depth: int) -> int:
        return self.start_token_id

    def encode_depth_prompt(self, depth: int) -> list[int]:
        """Return the ids that are appended to the source to request a sub-graph."""
        return self._encode_text(f" parse to {depth} layers")

    def _encode_text(self, text: str) -> list[int]:
        ids: list[int] = self.tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    def _get_special_token_id(self, token: str) -> int:
        index = self.tokenizer.token_to_id(token)
        if index is None:
            raise UserError(f"the tokenizer has no {token} token")
        return index


class Release(NamedTuple):
    """A published archive. `sha256` is None if no hash of it is known."""

    url: str
    sha256: str | None
    notice: str


class PublishedVocabulary(Vocabulary):
    """The linearization of another project's checkpoints, with the facts that importing them needs."""

    checkpoint_marker: ClassVar[str]
    """What `is_checkpoint` looks for, as a phrase for messages."""
    releases: ClassVar[Mapping[str, Release]] = {}
    """The archives that `hcl-amr models import` knows by name."""

    @classmethod
    @abstractmethod
    def is_checkpoint(cls, directory: Path) -> bool:
        """Return whether `directory` has a transformers BART in this format."""

    @classmethod
    def find_tokenizer_name(cls, directory: Path) -> str:
        """Return the directory or repository with the tokenizer of the checkpoint in `directory`."""
        return str(directory)
