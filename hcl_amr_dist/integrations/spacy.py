"""The spaCy component `hcl_amr`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span

from hcl_amr_dist.amr.sentences import split_sentences
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.storage.builtin_models import DEFAULT_MODEL


class AmrComponent:
    """Sets `sentence._.amr` to PENMAN or None, and `sentence._.amr_record` to the whole record."""

    def __init__(self, parser: Parser, beam: int, n_best: int, align: bool, triples: bool) -> None:
        self._parser, self._beam, self._n_best, self._align, self._triples = (
            parser,
            beam,
            n_best,
            align,
            triples,
        )
        for name in ("amr", "amr_record"):
            Span.set_extension(name, default=None, force=True)

    def __call__(self, document: Doc) -> Doc:
        return next(self.pipe([document]))

    def pipe(self, documents: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        """The sentences of `batch_size` documents are parsed together."""
        for batch in batched(documents, batch_size, strict=False):
            sentences = [pair for document in batch for pair in enumerate(_get_sentences(document))]
            results = self._parser.parse(
                [sentence.text for _, sentence in sentences], self._beam, self._n_best
            )
            for (index, sentence), result in zip(sentences, results, strict=True):
                located = replace(result, index=index, span=(sentence.start_char, sentence.end_char))
                sentence._.amr, sentence._.amr_record = (
                    result.penman,
                    located.to_dict(self._align, self._triples),
                )
            yield from batch


def _get_sentences(document: Doc) -> list[Span]:
    """Set the sentence boundaries if no earlier component has."""
    if not document.has_annotation("SENT_START"):
        starts = {start for start, _ in split_sentences(document.text)[1:]}
        for token in document:
            token.is_sent_start = token.i == 0 or token.idx in starts
    return list(document.sents)


@Language.factory(  # type: ignore[untyped-decorator]
    "hcl_amr",
    default_config={
        "model": DEFAULT_MODEL,
        "beam": 5,
        "n_best": 1,
        "align": False,
        "triples": False,
        "device": "auto",
        "precision": "auto",
    },
)
def create_component(
    nlp: Any,
    name: str,
    model: str,
    beam: int,
    n_best: int,
    align: bool,
    triples: bool,
    device: str,
    precision: str,
) -> AmrComponent:
    return AmrComponent(Parser.load(model, device=device, precision=precision), beam, n_best, align, triples)
