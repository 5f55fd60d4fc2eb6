"""The spaCy component `hcl_amr`."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import batched, pairwise
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc, Span

from hcl_amr_dist.amr.sentence_splitting import split_sentences
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

# They are set on import, since a process that unpickles the component does not call its constructor.
Span.set_extension("amr", default=None, force=True)
Span.set_extension("amr_record", default=None, force=True)


class AmrComponent:
    """Sets `sentence._.amr` to PENMAN or None, and `sentence._.amr_record` to the whole record."""

    def __init__(self, parser: Parser, options: ParseOptions) -> None:
        self._parser = parser
        self._options = options

    def __call__(self, document: Doc) -> Doc:
        return next(self.pipe([document]))

    def pipe(self, documents: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        """Annotate `documents`, parsing the sentences of `batch_size` of them together."""
        for batch in batched(documents, batch_size, strict=False):
            sentences = [pair for document in batch for pair in enumerate(_find_sentences(document))]
            results = self._parser.parse(
                [sentence.text for _, sentence in sentences], self._options.beam, self._options.n_best
            )
            for (index, sentence), result in zip(sentences, results, strict=True):
                located = replace(result, index=index, span=sentence.offsets)
                sentence.span._.amr = result.penman
                sentence.span._.amr_record = located.to_dict(self._options.align, self._options.triples)
            yield from batch


class _Sentence(NamedTuple):
    """`span` is one of `Doc.sents`. Unlike `text`, it may include the list marker or tag that follows."""

    span: Span
    text: str
    offsets: tuple[int, int]


def _find_sentences(document: Doc) -> list[_Sentence]:
    """Return the document's sentences. Their boundaries are set here if no earlier component has set them."""
    text = document.text
    offsets = [] if document.has_annotation("SENT_START") else split_sentences(text)
    if not document.has_annotation("SENT_START"):
        _set_sentence_starts(document, {start for start, _ in offsets[1:]})
    spans = list(document.sents)
    offsets = offsets or [(span.start_char, span.end_char) for span in spans]
    return [
        _Sentence(span, text[start:end], (start, end))
        for span, (start, end) in zip(spans, offsets, strict=True)
    ]


def _set_sentence_starts(document: Doc, starts: set[int]) -> None:
    """Start a sentence at each character offset. A token that contains one is split there."""
    with document.retokenize() as retokenizer:
        for token in document:
            inner_starts = [offset for offset in range(1, len(token)) if token.idx + offset in starts]
            if inner_starts:
                parts = [token.text[start:end] for start, end in pairwise([0, *inner_starts, len(token)])]
                retokenizer.split(token, parts, heads=[(token, index) for index in range(len(parts))])
    for token in document:
        token.is_sent_start = token.i == 0 or token.idx in starts


@Language.factory(  # type: ignore[untyped-decorator]
    "hcl_amr",
    default_config={"model": DEFAULT_MODEL, "device": "auto", "precision": "auto", **asdict(ParseOptions())},
)
def create_component(
    nlp: Any,
    name: str,
    model: str,
    device: str,
    precision: str,
    beam: int,
    n_best: int,
    align: bool,
    triples: bool,
) -> AmrComponent:
    """Load the component. spaCy validates its config against this signature."""
    parser = Parser.load(model, device=device, precision=precision)
    return AmrComponent(parser, ParseOptions(beam, n_best, align, triples))
