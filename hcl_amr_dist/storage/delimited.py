"""Reading the rows of a CSV or TSV file."""

import csv
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Literal, NamedTuple

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.rows import Row, drop_trailing_blank_rows
from hcl_amr_dist.storage.table_header import MAX_HEADER_LINE, Header, require_header

logger = logging.getLogger(__name__)

type Quoting = Literal["quoted", "plain"]
"""Whether the quotes of a TSV file are syntax, as in CSV, or text."""

_MAX_FIELD_SIZE = 1 << 24  # characters
_TSV_FIELD = r'(?:"(?:[^"]++|"")*+"|[^"\t]*+)'
_QUOTED_TSV_RECORD = re.compile(rf"{_TSV_FIELD}(?:\t{_TSV_FIELD})*+")
_log_once = cache(logger.info)  # A job reads its input several times.


class _Record(NamedTuple):
    """`lines` have their line ends. `cells` is None if their quoting is invalid."""

    lines: list[str]
    cells: list[str] | None

    @property
    def text(self) -> str:
        return "".join(self.lines).rstrip("\r\n")


def read_delimited_rows(
    lines: Iterable[str],
    path: str,
    candidate_names: Sequence[str],
    option: str,
    tsv_quoting: Quoting | None = None,
) -> Iterator[Row]:
    """Return the rows after the header, which must name a candidate column.

    `lines` is from `read_raw_lines`, and `option` is the setting that selects a column. Without
    `tsv_quoting`, a TSV file is read in the only way that fits all its rows, or is rejected.
    """
    csv.field_size_limit(_MAX_FIELD_SIZE)
    lines = iter(lines)
    head_lines = list(islice(lines, MAX_HEADER_LINE))
    if not any(map(str.strip, head_lines)):
        if any(map(str.strip, lines)):
            raise InputFileError(path, None, f"the header must be within the first {MAX_HEADER_LINE} lines")
        return iter(())
    is_tsv = tsv_quoting or StoragePath(path).format_suffix == ".tsv"
    header = require_header(head_lines, path, candidate_names, "\t" if is_tsv else ",", option)
    if any(line.strip(" \r\n,;\t") and not line.startswith("sep=") for line in head_lines[: header.start]):
        _log_once(f"{path}: the header is on line {header.start + 1}, so the lines above it are not read")
    lines = chain(head_lines[header.end :], lines)
    if tsv_quoting == "plain":
        records = _read_plain_records(lines, header)
    elif tsv_quoting or header.delimiter != "\t" or head_lines[header.start].lstrip("\t").startswith('"'):
        records = _read_quoted_records(lines, header)
    else:
        records = _read_tsv_records(lines, path, header)
    rows = _build_rows(records, header)
    return rows if len(header.names) == 1 else drop_trailing_blank_rows(rows)


def _read_plain_records(lines: Iterable[str], header: Header) -> Iterator[_Record]:
    return (_Record([line], line.rstrip("\r\n").split(header.delimiter)) for line in lines)


def _read_quoted_records(lines: Iterator[str], header: Header) -> Iterator[_Record]:
    """Yield records whose quotes are syntax.

    A quoted value may span lines. If its quoting is invalid, each of those lines is a record.
    """

    def parse_record(source: Iterable[str]) -> _Record:
        consumed: list[str] = []

        def consume_lines() -> Iterator[str]:
            for line in source:
                consumed.append(line)
                yield line

        reader = csv.reader(
            consume_lines(), delimiter=header.delimiter, skipinitialspace=header.has_padding, strict=True
        )
        with suppress(csv.Error):
            return _Record(consumed, next(reader, None))
        return _Record(consumed, None)

    pushback: list[str] = []
    while True:
        record = parse_record(chain([pushback.pop()] if pushback else [], lines))
        if not record.lines:
            return
        if len(record.lines) == 1 or (record.cells is not None and len(record.cells) <= len(header.names)):
            yield record
            continue
        # Only the last line can open a valid multi-line value, so no line is parsed more than twice.
        pushback.append(record.lines.pop())
        yield from (parse_record([line]) for line in record.lines)


def _read_tsv_records(lines: Iterator[str], path: str, header: Header) -> Iterator[_Record]:
    """Yield the records under the quoting that a first pass finds, since only some writers quote TSV."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogatepass", newline="") as copy:
        copy.writelines(lines)
        copy.seek(0)
        quoting = _detect_quoting(_read_quoted_records(copy, header), path, header)
        copy.seek(0)
        yield from (_read_quoted_records if quoting == "quoted" else _read_plain_records)(copy, header)


def _detect_quoting(records: Iterable[_Record], path: str, header: Header) -> Quoting:
    """Return the quoting that the records prove. Raise if they prove both, or neither while it matters."""
    first_line_by_quoting: dict[Quoting | None, int] = {}
    line_number = header.end + 1
    for record in records:
        if '"' in record.text:
            first_line_by_quoting.setdefault(_find_only_quoting(record, len(header.names)), line_number)
        line_number += len(record.lines)
    proven = [quoting for quoting in first_line_by_quoting if quoting]
    if len(proven) == 1 or not first_line_by_quoting:
        return proven[0] if proven else "plain"
    raise InputFileError(
        path,
        first_line_by_quoting[proven[-1] if proven else None],
        "the quotes may be text or TSV quoting. Save the file as CSV or JSON Lines, or for `parse` add "
        "--input-format plain-tsv or quoted-tsv",
    )


def _find_only_quoting(record: _Record, column_count: int) -> Quoting | None:
    """Return the only quoting with which a writer would produce `record`, or None if both would."""
    if (
        record.cells is None
        or len(record.cells) > column_count
        or not _QUOTED_TSV_RECORD.fullmatch(record.text)
    ):
        return "plain"
    if len(record.cells) < column_count:  # A value with a tab has absorbed the cells of later rows.
        return "plain" if any("\t" in cell for cell in record.cells) else None
    has_escaped_quote = any('"' in cell for cell in record.cells)
    has_complete_lines = all(line.count("\t") == column_count - 1 for line in record.lines)
    return "quoted" if has_escaped_quote or not has_complete_lines else None


def _build_rows(records: Iterable[_Record], header: Header) -> Iterator[Row]:
    """Yield one row for each record.

    A missing last cell is empty. A column without a name appears only in the rows that have a value.
    """
    names: dict[str, None] = {}
    for column_number, name in enumerate(header.names, 1):
        names[f"{name or 'column'}_{column_number}" if not name or name in names else name] = None
    line_number = header.end + 1
    for record in records:
        cells = record.cells
        if len(names) == 1 and (cells is None or len(cells) > 1):  # One column needs no quoting.
            cells = [record.text]
        if cells is None:
            cause = (
                "its quoting is invalid; a quoted value must end at a delimiter, and double its own quotes"
            )
            yield Row(line_number, {}, record.text, cause)
        elif not any(cells) or (len(names) > 1 and not record.text.strip()):
            yield Row(line_number, {})
        elif len(cells) > len(names):
            cause = f"it has {len(cells)} values, and the header has {len(names)}"
            yield Row(line_number, {}, record.text, cause)
        else:
            columns = zip(names, header.names, chain(cells, [""] * len(names)), strict=False)
            yield Row(line_number, {name: cell for name, heading, cell in columns if heading or cell})
        line_number += len(record.lines)
