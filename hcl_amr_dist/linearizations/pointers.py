"""The linearization of the models that are trained here: pointer tokens for variables. It is lossless."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, Self

from tokenizers import Tokenizer
from tokenizers.models import BPE
from tokenizers.pre_tokenizers import ByteLevel

from hcl_amr_dist.amr.grammar import MAX_NODES, Grammar, PointerLayout
from hcl_amr_dist.amr.grammar_tables import build_pointer_grammar
from hcl_amr_dist.amr.linearization import (
    CLOSE,
    OPEN,
    SENSE_SUFFIX,
    DecodedGraph,
    Token,
    TokenKind,
    build_pointer_token,
    delinearize,
)
from hcl_amr_dist.amr.values import annotate_values
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.linearizations.base import Vocabulary

_AUTHORS_PROMPT = " parse to all layers"
_WIKI_ROLE = (TokenKind.ROLE, ":wiki")
_SWAP_UNDERSCORES = str.maketrans("_ ", " _")


@dataclass(frozen=True)
class PointerVocabulary(Vocabulary):
    """Token ids: BART's subwords, then frequent frames, then the structure tokens."""

    frames: tuple[str, ...] = ()
    senses: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    has_quoted_concepts: bool = False
    splits_wiki_titles: bool = False  # A title is tokenized with spaces for underscores, and vice versa.
    whole_graph_prompt: str = ""  # It is appended to every sentence.
    defines_pointers: bool = True  # See `PointerLayout`.
    normalizes_values: bool = False  # See `annotate_values`.
    frame_penalty: float = 0.0  # See `SensePrior`.

    linearization = "pointers"
    has_token_graph = True
    source_prefix = " "
    max_length_ratio = 8  # No graph of the public corpora approaches this.

    @staticmethod
    def build_byte_level() -> PointerVocabulary:
        """Build a vocabulary that needs no download: BART's special tokens and one subword per byte."""
        special_tokens = ["<s>", "<pad>", "</s>", "<unk>"]
        subwords = [*special_tokens, *sorted(ByteLevel.alphabet())]
        tokenizer = Tokenizer(BPE({subword: index for index, subword in enumerate(subwords)}, []))
        tokenizer.pre_tokenizer = ByteLevel(add_prefix_space=False)
        tokenizer.add_special_tokens(special_tokens)
        return PointerVocabulary(tokenizer.to_str())

    def extend_with_corpus(self, counts: Counter[Token], min_frame_count: int) -> Self:
        """Return this vocabulary plus a corpus's roles, senses and frequent multi-subword concepts."""
        concepts = {text: count for (kind, text), count in counts.items() if kind is TokenKind.CONCEPT}
        frames = {
            text
            for text, count in concepts.items()
            if count >= min_frame_count
            and not text.startswith('"')
            and len(self._encode_text(" " + text)) > 1
        }
        senses = {sense for text in concepts for sense in SENSE_SUFFIX.findall(text)}
        roles = {text for kind, text in counts if kind is TokenKind.ROLE}
        return replace(
            self,
            frames=tuple(sorted(frames.union(self.frames))),
            senses=tuple(sorted(senses.union(self.senses))),
            roles=tuple(sorted(roles.union(self.roles))),
            has_quoted_concepts=self.has_quoted_concepts or any(text.startswith('"') for text in concepts),
        )

    def apply_config(self, config: Config) -> Self:
        return replace(
            self,
            frame_penalty=config.evaluation.frame_penalty,
            normalizes_values=config.model.normalize_values,
            defines_pointers=config.model.define_pointers,
            has_quoted_concepts=self.has_quoted_concepts or config.model.quoted_concepts,
            splits_wiki_titles=config.model.wiki_titles == "words",
            whole_graph_prompt=_AUTHORS_PROMPT
            if config.curriculum.variant == "authors-code"
            else self.whole_graph_prompt,
        )

    def get_config_settings(self) -> dict[str, Any]:
        return {
            "model.define_pointers": self.defines_pointers,
            "evaluation.frame_penalty": self.frame_penalty,
            "model.normalize_values": self.normalizes_values,
            "model.wiki_titles": "words" if self.splits_wiki_titles else "written",
        }

    @property
    def text_token_count(self) -> int:
        return self.layout.text_token_count

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def is_extensible(self) -> bool:
        return not self.roles

    @cached_property
    def layout(self) -> PointerLayout:
        subword_bytes = self.subword_bytes + [f" {frame}".encode() for frame in self.frames]
        text_token_count = len(subword_bytes)
        pointers = range(text_token_count + 6, text_token_count + 6 + MAX_NODES)
        depths = range(pointers.stop, pointers.stop + MAX_NODES + 1)
        senses = range(depths.stop, depths.stop + len(self.senses))
        roles = range(senses.stop, senses.stop + len(self.roles))
        return PointerLayout(
            subword_bytes,
            text_token_count,
            text_token_count + 1,
            text_token_count + 2,
            text_token_count + 3,
            text_token_count + 4,
            text_token_count + 5,
            pointers,
            depths,
            senses,
            roles,
            self.has_quoted_concepts,
            self.defines_pointers,
        )

    @cached_property
    def grammar(self) -> Grammar:
        return build_pointer_grammar(self.layout)

    def get_added_tokens(self) -> dict[str, list[int]]:
        encode_text = self._encode_text
        return {
            **{f"frame {frame}": encode_text(f" {frame}") for frame in self.frames},
            **super().get_added_tokens(),
            "(": encode_text(" ("),
            ")": encode_text(" )"),
            "<string>": encode_text(' "'),
            "</string>": encode_text('"'),
            "<role>": encode_text(" :"),
            **{build_pointer_token(number)[1]: encode_text(f" {number}") for number in range(MAX_NODES)},
            **{
                f"<{depth}>": [self.start_token_id, *encode_text(f" {depth}")]
                for depth in range(1, MAX_NODES + 2)
            },
            **{sense: encode_text(sense) for sense in self.senses},
            **{role: encode_text(f" {role[1:]}") for role in self.roles},
        }

    def _annotate_sentence(self, sentence: str) -> str:
        return annotate_values(sentence) if self.normalizes_values else sentence

    @cached_property
    def _prompt_ids(self) -> list[int]:
        return self._encode_text(self.whole_graph_prompt)

    def _get_depth_token_id(self, depth: int) -> int:
        return self.layout.depths[depth - 1]

    def encode(self, tokens: Iterable[Token]) -> list[int]:
        encode_token = self._cached_encode_token
        if not self.defines_pointers:
            tokens = [token for previous, token in pairwise([CLOSE, *tokens]) if previous != OPEN]
        return [index for token in self._convert_wiki_titles(tokens) for index in encode_token(token)]

    def _convert_wiki_titles(self, tokens: Iterable[Token]) -> Iterable[Token]:
        """Swap spaces and underscores, so that a title has the subwords of its sentence. This is lossless."""
        if not self.splits_wiki_titles:
            return tokens
        return [
            (kind, text.translate(_SWAP_UNDERSCORES) if previous == _WIKI_ROLE and text[0] == '"' else text)
            for previous, (kind, text) in pairwise([OPEN, *tokens])
        ]

    def decode_graph(self, ids: Iterable[int]) -> DecodedGraph:
        return DecodedGraph(delinearize(self.decode(ids)))

    @cached_property
    def _cached_encode_token(self) -> Callable[[Token], list[int]]:
        return lru_cache(maxsize=1 << 18)(self._encode_token)

    def decode(self, ids: Iterable[int]) -> list[Token]:
        """Return the tokens of a grammatical sequence of ids."""
        layout = self.layout
        tokens: list[tuple[TokenKind, bytes]] = []
        in_string = False
        follows_open_quote = False
        node_count = 0
        for index in ids:
            if index in self._token_by_id:
                kind, text = self._token_by_id[index]
                tokens.append((kind, text.encode()))
                if kind is TokenKind.OPEN and not self.defines_pointers:
                    tokens.append((TokenKind.POINTER, build_pointer_token(node_count)[1].encode()))
                    node_count += 1
            elif index == layout.spell_role:
                tokens.append((TokenKind.ROLE, b":"))
            elif index == layout.open_quote:
                tokens.append(
                    (TokenKind.CONSTANT if tokens[-1][0] is TokenKind.ROLE else TokenKind.CONCEPT, b'"')
                )
                in_string = True
            else:
                if index == layout.close_quote:
                    subword = b'"'
                    in_string = False
                elif index in layout.senses:
                    subword = self.senses[index - layout.senses.start].encode()
                else:
                    subword = layout.subword_bytes[index]
                if subword.startswith(b" ") and not in_string:
                    tokens.append(
                        (
                            TokenKind.CONSTANT if tokens[-1][0] is TokenKind.ROLE else TokenKind.CONCEPT,
                            subword[1:],
                        )
                    )
                else:
                    kind, prefix = tokens[-1]
                    tokens[-1] = (
                        kind,
                        prefix + (subword.removeprefix(b" ") if follows_open_quote else subword),
                    )
            follows_open_quote = index == layout.open_quote
        return list(self._convert_wiki_titles((kind, text.decode()) for kind, text in tokens))

    @cached_property
    def _token_by_id(self) -> dict[int, Token]:
        layout = self.layout
        return {
            layout.open: OPEN,
            layout.close: CLOSE,
            **{index: build_pointer_token(number) for number, index in enumerate(layout.pointers)},
            **{index: (TokenKind.ROLE, role) for index, role in zip(layout.roles, self.roles, strict=True)},
        }

    @cached_property
    def _id_by_token(self) -> dict[Token, int]:
        frames = {
            (TokenKind.CONCEPT, frame): index for index, frame in enumerate(self.frames, self.subword_count)
        }
        return frames | {token: index for index, token in self._token_by_id.items()}

    def _encode_token(self, token: Token) -> list[int]:
        kind, text = token
        if token in self._id_by_token:
            return [self._id_by_token[token]]
        if kind is TokenKind.ROLE:
            return [self.layout.spell_role, *self._encode_text(text[1:])]
        if text.startswith('"'):
            content = self._encode_text(" " + text[1:-1]) if text != '""' else []
            return [self.layout.open_quote, *content, self.layout.close_quote]
        sense = SENSE_SUFFIX.search(text)
        if kind is TokenKind.CONCEPT and sense and sense[0] in self.senses:
            return [*self._encode_text(" " + text[:-3]), self.layout.senses[self.senses.index(sense[0])]]
        return self._encode_text(" " + text)
