"""Parser results as JSON-serializable predictions, for workers, the chunk store and the writers."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from hcl_amr_dist.batch.inputs import InputItem
from hcl_amr_dist.parse_options import ParseOptions

if TYPE_CHECKING:
    from hcl_amr_dist.inference.parser import Parser

Prediction = dict[str, Any]


def get_parser_input(item: InputItem) -> str:
    """Return the parser's input for `item`, which is empty if the item could not be read."""
    return "" if item.status else item.sentence


def predict_sentences(
    parser: Parser, sentences: Iterable[str], options: ParseOptions
) -> Iterator[Prediction]:
    """Yield each sentence's record, without the fields that come from the input."""
    for result in parser.stream(sentences, options.beam, options.n_best):
        prediction = result.to_dict(options.align, options.triples)
        del prediction["id"], prediction["sentence"]
        yield prediction
