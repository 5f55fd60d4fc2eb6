"""Reading corpora from files of any supported format, for training, scoring, drawing and `inspect`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from hcl_amr_dist.amr.corpus import HEAD_LINE_COUNT, NO_GRAPHS_MESSAGE, Block, Entry, split_lines
from hcl_amr_dist.amr.dialects import convert_mrp_record, convert_pointers, is_mrp, is_pointer_text
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.delimited import read_delimited_rows
from hcl_amr_dist.storage.files import (
    Sources,
    describe_invalid_text,
    find_files,
    is_valid_text,
    read_raw_lines,
    remove_line_ends,
)
from hcl_amr_dist.storage.reading import DEFAULT_READER_OPTIONS, ErrorSummary, ReaderOptions, describe_option
from hcl_amr_dist.storage.rows import (
    SENTENCE_COLUMNS,
    Row,
    find_columns,
    get_table_format,
    is_json_document,
    is_jsonl,
    read_json_rows,
    read_jsonl_rows,
    read_parquet_rows,
    select_column,
)

_GRAPH_COLUMNS = ("penman", "amr", "graph", "raw_amr")
# Beside a graph column, the names of published corpora are unambiguous too.
_SENTENCE_COLUMNS = (*SENTENCE_COLUMNS, "sent", "utt", "utterance", "input")
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")


def read_corpus(sources: Sources, options: ReaderOptions = DEFAULT_READER_OPTIONS) -> Iterator[Entry]:
    """Yield the valid entries of files, directories or globs, in order."""
    return (entry for entry in check_entries(scan_corpus(sources, options), options) if not entry.error)


def check_entries(entries: Iterable[Entry], options: ReaderOptions) -> Iterator[Entry]:
    """Raise the first entry's error, or with `on_error="skip"` yield every entry and log the errors."""
    summary = ErrorSummary()
    for entry in entries:
        if entry.error:
            options.raise_unless_skipping(entry.error)
            summary.add_error(entry.error)
        yield entry
    summary.log_skipped()


def scan_corpus(sources: Sources, options: ReaderOptions = DEFAULT_READER_OPTIONS) -> Iterator[Entry]:
    """Yield every entry, invalid ones included."""
    return parse_blocks(split_corpus(sources, options))


def parse_blocks(blocks: Iterable[Block]) -> Iterator[Entry]:
    return chain.from_iterable(map(Block.parse_entries, blocks))


def split_corpus(sources: Sources, options: ReaderOptions = DEFAULT_READER_OPTIONS) -> Iterator[Block]:
    for path in find_files(sources):
        yield from split_file(path, options)


def split_file(path: str, options: ReaderOptions) -> Iterator[Block]:
    table_format = get_table_format(path)
    if table_format == "parquet":
        return _convert_rows(read_parquet_rows(path), path, options)
    lines = read_raw_lines(path, options.encoding)
    head_lines = list(islice(lines, HEAD_LINE_COUNT))
    lines = chain(head_lines, lines)
    if is_json_document(head_lines):
        return _convert_rows(read_json_rows(lines, path), path, options)
    if table_format == "jsonl" or is_jsonl(head_lines):
        return _convert_rows(read_jsonl_rows(lines, path), path, options)
    if table_format == "csv" and not "".join(head_lines).lstrip().startswith(("# ::", "(")):
        names = [options.graph_column] if options.graph_column else _GRAPH_COLUMNS
        return _convert_rows(
            read_delimited_rows(lines, path, names, describe_option("graph_column")), path, options
        )
    if is_pointer_text(next((line for line in head_lines if line.strip()), "")):
        rows = (Row(number, {"penman": line}) for number, line in enumerate(lines, 1) if line.strip())
        return _convert_rows(rows, path, options)
    return split_lines(remove_line_ends(lines), path, options)


def _convert_rows(rows: Iterable[Row], path: str, options: ReaderOptions) -> Iterator[Block]:
    rows = (_convert_mrp_row(row) if is_mrp(row.values) else row for row in rows if row.values or row.cause)
    head_rows = list(islice(rows, HEAD_LINE_COUNT))
    if not head_rows:
        if get_table_format(path) == "parquet":  # A dataset may have empty parts.
            return
        raise InputFileError(path, None, NO_GRAPHS_MESSAGE)
    columns = {name for row in head_rows for name in row.values}
    # The records of `hcl-amr parse` may have pass-through columns with other candidate names.
    is_parser_output = columns >= {"penman", "sentence"}
    graph_names, sentence_names = (
        [selected] if selected else names[:1] if is_parser_output else names
        for selected, names in (
            (options.graph_column, _GRAPH_COLUMNS),
            (options.sentence_key, _SENTENCE_COLUMNS),
        )
    )
    graph_column = select_column(head_rows, path, graph_names, describe_option("graph_column"))
    column_by_key = {
        key: next(iter(find_columns(columns, [key])), key) for key in ("id", "status", "confidence")
    }
    if options.sentence_key or find_columns(columns, sentence_names):
        column_by_key["snt"] = (
            select_column(head_rows, path, sentence_names, describe_option("sentence_key")) or ""
        )
    else:  # The error for a missing sentence lists these.
        column_by_key |= {name: name for name in sorted(columns) if name != graph_column}
    for line, values, _, cause in chain(head_rows, rows):
        metadata = {
            key: str(values[name]).strip()
            for key, name in column_by_key.items()
            if values.get(name) is not None
        }
        text = values.get(graph_column or "", 0)
        if not cause and not isinstance(text, str | None):
            cause = f"expected a graph in the column `{graph_column}`"
        text = "" if cause else convert_pointers(" ".join(_COMMENT_LINE.sub("", text or "").split("\n")))
        if not all(map(is_valid_text, [text, *metadata.values()])):
            cause = describe_invalid_text(options.encoding)
        error = InputFileError(path, line, cause) if cause else None
        yield Block(path, line, {"id": ""} | metadata, graph_line=line, lines=[text], error=error)


def _convert_mrp_row(row: Row) -> Row:
    values = {"id": row.values.get("id"), "sentence": row.values.get("input")}
    try:
        return Row(row.line, values | {"penman": convert_mrp_record(row.values)})
    except ValueError as error:
        return Row(row.line, values | {"penman": None}, cause=str(error))
