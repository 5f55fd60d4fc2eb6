"""Parsing a table's column of text. The pandas and Ray Data integrations share this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hcl_amr_dist.amr.sentence_splitting import split_sentences
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.inference.records import build_arrow_types
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.storage.rows import SENTENCE_COLUMNS, find_columns


@dataclass(frozen=True)
class ColumnOptions(ParseOptions):
    """`split` gives a row for each sentence of a cell."""

    split: bool = False


def select_text_column(columns: Sequence[Any], column: Any = None) -> Any:
    """Return `column`, or the only column, or the one that `hcl-amr parse` would choose."""
    if column in columns or (column is None and len(columns) == 1):
        return columns[0] if column is None else column
    names = [name for name in columns if isinstance(name, str)]
    matches = find_columns(names, SENTENCE_COLUMNS if column is None else [str(column)])
    if len(matches) != 1:
        raise UserError(
            f"set `column` to the column with the text, one of: {', '.join(map(str, columns[:30]))}"
        )
    return matches[0]


def parse_cells(parser: Parser, cells: Iterable[Any], options: ColumnOptions) -> tuple[list[int], pa.Table]:
    """Return each result's row position, and the results. None is an empty cell."""
    sentences = []
    positions = []
    locations = []
    for position, cell in enumerate(cells):
        if not isinstance(cell, str | int | float | None):
            raise TypeError(f"row {position}: expected text, got {type(cell).__name__}")
        text = "" if cell is None else str(cell)
        for index, (start, end) in enumerate((options.split and split_sentences(text)) or [(0, len(text))]):
            sentences.append(text[start:end])
            positions.append(position)
            locations.append({"sentence_index": index, "start": start, "end": end})
    results = parser.parse(sentences, options.beam, options.n_best)
    records = [
        result.to_dict(options.align, options.triples) | location
        for result, location in zip(results, locations, strict=True)
    ]
    types = build_arrow_types(options)
    types |= dict.fromkeys(("sentence_index", "start", "end") if options.split else (), pa.int64())
    return positions, pa.Table.from_pylist(records, pa.schema(types))
