"""amrlib's `parse_xfm` models: their releases, their checkpoints and their vocabulary."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hcl_amr_dist.amr.concept_linearization import format_concept_text, parse_concept_text
from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.amr.grammar_tables import build_text_grammar
from hcl_amr_dist.amr.linearization import DecodedGraph, Token
from hcl_amr_dist.linearizations.base import PublishedVocabulary, Release


def _describe_release(name: str, sha256: str | None) -> Release:
    url = (
        f"https://github.com/bjascob/amrlib-models/releases/download/{name}-v0_1_0/model_{name}-v0_1_0.tar.gz"
    )
    return Release(
        url, sha256, "amrlib, github.com/bjascob/amrlib-models. Licence: MIT. Trained on AMR 3.0 (LDC2020T02)"
    )


class AmrlibVocabulary(PublishedVocabulary):
    """BART's subwords alone.

    The only structure token is the text class, so the softmax is BART's plain one.
    """

    linearization = "amrlib"
    has_token_graph = False
    source_prefix = ""
    max_length_ratio = 20
    checkpoint_marker = "amrlib's task_specific_params.parse_amr"
    releases = {  # noqa: RUF012
        name: _describe_release(name, sha256)
        for name, sha256 in (
            ("parse_xfm_bart_large", "2fcfe2113527accb752b6c574994022b3375b66d59da5042356c0f853e879849"),
            ("parse_xfm_bart_base", None),
        )
    }

    @classmethod
    def is_checkpoint(cls, directory: Path) -> bool:
        return "model_name_or_path" in _read_settings(directory)

    @classmethod
    def find_tokenizer_name(cls, directory: Path) -> str:
        if any((directory / name).exists() for name in ("tokenizer.json", "vocab.json")):
            return str(directory)
        settings = _read_settings(directory)
        return settings.get("tok_name_or_path") or settings["model_name_or_path"]

    @cached_property
    def grammar(self) -> Grammar:
        return build_text_grammar(self.text_token_count, self._get_special_token_id("</s>"))

    def encode(self, tokens: Iterable[Token]) -> list[int]:
        return [*self._encode_text(format_concept_text(list(tokens))), self._get_special_token_id("</s>")]

    def decode_graph(self, ids: Iterable[int]) -> DecodedGraph:
        return parse_concept_text(
            b"".join(self.subword_bytes[index] for index in ids).decode(errors="replace")
        )


def _read_settings(directory: Path) -> dict[str, str]:
    """Return amrlib's settings in `config.json`, or none for any other file."""
    with suppress(OSError, KeyError, TypeError, ValueError):
        return dict(json.loads((directory / "config.json").read_bytes())["task_specific_params"]["parse_amr"])
    return {}
