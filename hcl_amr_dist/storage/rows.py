"""Reading JSON Lines and Parquet as rows, and selecting columns."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice, starmap
from typing import Any, NamedTuple
from urllib.parse import unquote

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.files import open_seekable
from hcl_amr_dist.storage.paths import StoragePath

SENTENCE_COLUMNS = ("sentence", "snt", "text")
_FORMAT_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".mrp": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
}


class Row(NamedTuple):
    """A row's values by column; empty for a blank line. A malformed row has `text` and a `cause`."""

    line: int
    values: dict[str, Any]
    text: str = ""
    cause: str = ""


def get_table_format(path: str) -> str | None:
    return _FORMAT_BY_SUFFIX.get(StoragePath(path).format_suffix)


def find_columns(columns: Iterable[str], candidate_names: Sequence[str]) -> list[str]:
    """Return the columns that have a candidate name, in any case. A single name prefers its own case."""
    folded_names = {name.casefold() for name in candidate_names}
    matches = [column for column in columns if column.strip().casefold() in folded_names]
    return [column for column in matches if [column] == list(candidate_names)] or matches


def select_column(rows: Sequence[Row], path: str, candidate_names: Sequence[str], option: str) -> str | None:
    """Return the only candidate column of `rows`, or None if they are blank. `option` selects a column."""
    names = dict.fromkeys(name for row in rows for name in row.values)
    matches = find_columns(names, candidate_names)
    if len(matches) == 1 or not names:
        return matches[0] if matches else None
    problem = "several columns qualify" if matches else f"no column is named `{candidate_names[0]}`"
    cause = f"{problem}. Name one of these with {option}: {', '.join(islice(matches or names, 30))}"
    raise InputFileError(path, next(row.line for row in rows if row.values), cause)


def is_jsonl(head_lines: list[str]) -> bool:
    first_line = next((line for line in head_lines if line.strip()), "")
    return first_line.lstrip().startswith("{") and bool(_parse_json_row(1, first_line).values)


def is_json_document(head_lines: list[str]) -> bool:
    """Return whether the lines start an array of objects, or an object that spans lines."""
    return re.match(r"\s*(\[\s*($|{)|{[^\S\r\n]*([\r\n]|$))", "".join(head_lines)) is not None


def read_json_rows(raw_lines: Iterable[str], path: str) -> Iterator[Row]:
    """Read a JSON object or an array of objects. A row's `line` is its position in the array, from 1."""
    try:
        document = json.loads("".join(raw_lines), strict=False)
    except (ValueError, RecursionError) as error:
        cause = f"not valid JSON: {getattr(error, 'msg', error)}"
        raise InputFileError(path, getattr(error, "lineno", None), cause) from None
    for position, item in enumerate(document if isinstance(document, list) else [document], 1):
        yield Row(position, item) if isinstance(item, dict) else Row(position, {}, "", "not a JSON object")


def read_jsonl_rows(lines: Iterable[str], path: str) -> Iterator[Row]:
    lines = iter(lines)
    first_lines = list(islice(lines, 1))
    if is_json_document(first_lines):
        raise InputFileError(
            path, 1, "JSON input needs one whole object on each line, not an array or an indented object"
        )
    return drop_trailing_blank_rows(starmap(_parse_json_row, enumerate(chain(first_lines, lines), 1)))


def _parse_json_row(line_number: int, line: str) -> Row:
    if not line.strip():
        return Row(line_number, {})
    try:
        values = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        return Row(line_number, {}, line, f"not valid JSON: {getattr(error, 'msg', error)}")
    return (
        Row(line_number, values)
        if isinstance(values, dict)
        else Row(line_number, {}, line, "not a JSON object")
    )


def drop_trailing_blank_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Drop the blank lines after the last row."""
    blank_lines = range(0)
    for row in rows:
        if row.values or row.cause:
            yield from (Row(line, {}) for line in blank_lines)
            blank_lines = range(0)
            yield row
        else:
            blank_lines = range(blank_lines.start or row.line, row.line + 1)


@contextmanager
def open_parquet_file(path: str) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        with open_seekable(path) as file:
            yield ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputFileError(path, None, f"cannot read it as Parquet: {error}") from error


def read_parquet_rows(path: str) -> Iterator[Row]:
    """Yield a Parquet file's rows.

    The `NAME=VALUE` directories that contain the file are Hive partitions, and add columns.
    """
    partitions: dict[str, str | None] = {}
    directory = StoragePath(path).parent
    while match := re.fullmatch(r"(\w+)=(.*)", unquote(directory.name)):
        partitions = {match[1]: None if match[2] == "__HIVE_DEFAULT_PARTITION__" else match[2]} | partitions
        directory = directory.parent
    with open_parquet_file(path) as file:
        for name, count in Counter(file.schema_arrow.names).items():
            if count > 1:
                raise InputFileError(path, None, f"{count} columns are named `{name}`; rename all but one")
        partitions = {
            name: value for name, value in partitions.items() if name not in file.schema_arrow.names
        }
        rows = chain.from_iterable(map(_convert_batch, file.iter_batches(1024)))
        yield from (Row(line_number, values | partitions) for line_number, values in enumerate(rows, 1))


def _convert_batch(batch: Any) -> Iterator[dict[str, Any]]:
    columns = map(_convert_column, batch.columns)
    return (dict(zip(batch.schema.names, row, strict=True)) for row in zip(*columns, strict=True))


def _convert_column(column: Any) -> list[Any]:
    """Return Python values, or Arrow scalars for nanosecond times and for dates outside Python's range."""
    import pyarrow as pa

    if column.type != pa.time64("ns"):
        with suppress(OverflowError, ValueError):
            return list(column.to_pylist())
    return [value if value.is_valid else None for value in column]
