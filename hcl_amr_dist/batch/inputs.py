"""Reading sentences from input files, with their ids and pass-through columns."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

from hcl_amr_dist.amr.corpus import HEAD_LINE_COUNT, Entry, split_lines
from hcl_amr_dist.amr.sentence_splitting import split_sentences
from hcl_amr_dist.batch.detection import detect_format
from hcl_amr_dist.batch.formats import InputFormat
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.inference.records import build_span_fields
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.delimited import Quoting, read_delimited_rows
from hcl_amr_dist.storage.files import (
    describe_invalid_text,
    has_undecodable_byte,
    is_valid_text,
    read_raw_lines,
    remove_line_ends,
)
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from hcl_amr_dist.storage.rows import (
    SENTENCE_COLUMNS,
    Row,
    find_columns,
    get_table_format,
    read_jsonl_rows,
    read_parquet_rows,
    select_column,
)

_BINARY_SUFFIXES = (
    *(".xls", ".xlsx", ".ods", ".doc", ".docx", ".pdf", ".rtf"),
    *(".zip", ".tar", ".bz2", ".xz", ".zst", ".arrow", ".feather", ".orc", ".avro"),
)
_QUOTING_BY_FORMAT: dict[str, Quoting] = {InputFormat.PLAIN_TSV: "plain", InputFormat.QUOTED_TSV: "quoted"}
_MISSING_ID = ""  # The input has ids, but not for this item. An input without ids has None.


class InputItem(NamedTuple):
    """A sentence to parse. A row that could not be read has a `status` and an `error`."""

    sentence: str
    id: Any = None
    passthrough_columns: dict[str, Any] = {}  # noqa: RUF012 (never changed)
    origin: dict[str, Any] = {}  # noqa: RUF012
    status: str = ""
    error: InputFileError | None = None
    has_wrong_encoding: bool = False  # This affects the whole file, so by default it stops the job.


@dataclass(frozen=True)
class InputFiles:
    """The files to read, in order. `copies` maps each non-seekable input to its copy."""

    paths: Sequence[str]
    format: InputFormat | None = None
    column: str | None = None
    split: bool = False
    id_column: str | None = None
    options: ReaderOptions = DEFAULT_READER_OPTIONS
    copies: dict[str, str] = field(default_factory=dict)
    column_option: str = "--column"  # the setting that messages name for `column`

    @property
    def splits_sentences(self) -> bool:
        return self.split or self.format is InputFormat.PARAGRAPHS

    def __iter__(self) -> Iterator[InputItem]:
        has_ids = False
        items = ((path, item) for path in self.paths for item in self._read_file(path))
        for item_number, (path, item) in enumerate(items, 1):
            if item.error and (item.has_wrong_encoding or self.options.on_error == "fail"):
                self.options.raise_unless_skipping(item.error)
            has_ids |= item.id is not None
            if item.id in (None, _MISSING_ID):
                item = item._replace(id=f"row-{item_number}" if has_ids else str(item_number))
            if len(self.paths) > 1:
                item = item._replace(origin={"source_file": redact_credentials(path)})
            yield from self._split_item(item) if self.splits_sentences or self.id_column else [item]

    def get_declared_format(self, path: str) -> str | None:
        """Return the format that the option or the file name specifies."""
        return self.format or get_table_format(path)

    def _read_file(self, path: str) -> Iterator[InputItem]:
        source = self.copies.get(path, path)
        input_format = self.get_declared_format(path)
        if not self.format and StoragePath(path).format_suffix in _BINARY_SUFFIXES:
            raise InputFileError(path, None, "save it as text, CSV, JSON Lines or Parquet, gzipped or not")
        column = self.column or self.options.sentence_key
        column_names = [column] if column else SENTENCE_COLUMNS
        if input_format == InputFormat.PARQUET:
            return self._convert_rows(read_parquet_rows(source), path, column_names)
        raw_lines = read_raw_lines(source, self.options.encoding)
        if input_format is None:
            input_format, raw_lines = detect_format(
                raw_lines, path, column_names, bool(column), self.column_option
            )
        lines = remove_line_ends(raw_lines)
        match input_format:
            case InputFormat.JSONL:
                return self._convert_rows(read_jsonl_rows(lines, path), path, column_names)
            case InputFormat.CSV | InputFormat.PLAIN_TSV | InputFormat.QUOTED_TSV:
                quoting = _QUOTING_BY_FORMAT.get(input_format)
                rows = read_delimited_rows(raw_lines, path, column_names, self.column_option, quoting)
                return self._convert_rows(rows, path, column_names)
            case InputFormat.AMR:
                return self._read_corpus_sentences(lines, path)
        if self.id_column:
            raise InputFileError(path, None, "it is plain text, which has no column for --id-column")
        items = (self._check_text(InputItem(line), path, number) for number, line in enumerate(lines, 1))
        return _join_paragraphs(items) if input_format == InputFormat.PARAGRAPHS else items

    def _check_text(self, item: InputItem, path: str, line: int, is_cell: bool = False) -> InputItem:
        """Return `item`, marked as undecodable if its text is invalid.

        A well-formed row's cell may have a NUL or half of an emoji, whatever the file's encoding.
        """
        values = (item.sentence, item.id, *item.passthrough_columns, *item.passthrough_columns.values())
        text = "".join(value for value in values if isinstance(value, str))
        if is_valid_text(text):
            return item
        has_wrong_encoding = not is_cell or has_undecodable_byte(text)
        cause = (
            describe_invalid_text(self.options.encoding)
            if has_wrong_encoding
            else "it has a NUL or an unpaired surrogate"
        )
        return item._replace(
            status="undecodable",
            error=InputFileError(path, line, cause),
            has_wrong_encoding=has_wrong_encoding,
        )

    def _convert_rows(
        self, rows: Iterator[Row], path: str, column_names: Sequence[str]
    ) -> Iterator[InputItem]:
        head_rows = list(islice(rows, HEAD_LINE_COUNT))
        column = select_column(head_rows, path, column_names, self.column_option)
        id_column = (
            select_column(head_rows, path, [self.id_column], "--id-column") if self.id_column else None
        )
        has_ids = id_column or any(find_columns(row.values, ["id"]) for row in head_rows)
        for row in chain(head_rows, rows):
            line, values, sentence, cause = row
            column = column or select_column([row], path, column_names, self.column_option)
            if id_column:  # It also passes through, so that the results can be joined on it.
                item_id = values.get(id_column)
            else:
                keys = find_columns(values, ["id"])
                item_id = values.pop(keys[0]) if keys else None
            if column in values:
                sentence, cause = _convert_sentence(values.pop(column), column)
            elif values or item_id is not None:
                cause = f"it has no `{column}`"
            item = InputItem(sentence, _MISSING_ID if has_ids and item_id is None else item_id, values)
            if cause:
                item = item._replace(status="malformed", error=InputFileError(path, line, cause))
            yield self._check_text(item, path, line, is_cell=not cause)

    def _read_corpus_sentences(self, lines: Iterable[str], path: str) -> Iterator[InputItem]:
        """Keep only the id, since other metadata describes the existing graph."""
        blocks = split_lines(lines, path, self.options)
        entries = (
            Entry(path, block.metadata_line or block.graph_line, block.metadata, None) for block in blocks
        )
        head_entries = list(islice(entries, HEAD_LINE_COUNT))
        if not any(entry.sentence or "status" in entry.metadata for entry in head_entries):
            cause = f"it is an AMR corpus, and {head_entries[0].describe_missing_sentence()}"
            raise head_entries[0].build_error(f"{cause}. For one sentence per line, add --input-format text")
        id_key = self.id_column or "id"
        default_id = _MISSING_ID if any(entry.metadata.get(id_key) for entry in head_entries) else None
        for entry in chain(head_entries, entries):
            item = InputItem(entry.sentence or "", entry.metadata.get(id_key) or default_id)
            if entry.metadata.keys().isdisjoint(("snt", "tok")):
                item = item._replace(
                    status="malformed", error=entry.build_error(entry.describe_missing_sentence())
                )
            yield self._check_text(item, path, entry.line)

    def _split_item(self, item: InputItem) -> Iterator[InputItem]:
        spans = split_sentences(item.sentence) if self.splits_sentences and not item.status else []
        for index, (start, end) in enumerate(spans or [(0, len(item.sentence))]):
            yield item._replace(
                sentence=item.sentence[start:end],
                id=f"{item.id}.{index + 1}" if self.splits_sentences else item.id,
                origin=item.origin | build_span_fields(str(item.id), index, (start, end)),
            )


def _convert_sentence(value: Any, column: str) -> tuple[str, str]:
    """Return a cell's text, and why it is no sentence, if it is not."""
    if isinstance(value, list | dict):
        return json.dumps(value, default=str), f"`{column}` is not text"
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape"), ""
    return "" if value is None else str(value), ""


def _join_paragraphs(lines: Iterable[InputItem]) -> Iterator[InputItem]:
    for has_text, group in groupby(lines, key=lambda line: bool(line.sentence.strip())):
        if has_text:
            items = list(group)
            first_invalid = next((item for item in items if item.error), items[0])
            yield first_invalid._replace(sentence="\n".join(item.sentence for item in items))
