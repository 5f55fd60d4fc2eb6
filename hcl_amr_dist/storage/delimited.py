"""Reading CSV and TSV: finding the header, and deciding whether quotes are syntax or text."""

import csv
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.tables import Row, drop_trailing_blank_rows, find_columns

logger = logging.getLogger(__name__)

_DELIMITERS = "\t,;|"
_CODE_FENCE = "```"  # It surrounds a table that was copied from Markdown.
_MAX_HEADER_LINE = 20  # the lines that are searched for a header
_MAX_FIELD_SIZE = 1 << 24  # characters
_SENTENCE_END = re.compile(r"""[.!?]["'”’) ]*$""")
_log_once = cache(logger.info)  # A job reads its input several times.


class Header(NamedTuple):
    start: int
    end: int  # A column name may span lines.
    names: list[str]
    delimiter: str
    has_padding: bool  # A space follows each delimiter.


class _Record(NamedTuple):
    """`cells` is None if the quoting of `lines` is invalid."""

    lines: list[str]
    cells: list[str] | None


def read_delimited_rows(
    lines: Iterable[str], path: str, candidate_names: Sequence[str], option: str
) -> Iterator[Row]:
    """Return the rows after the header. `lines` is from `read_raw_lines`, and `option` selects a column."""
    csv.field_size_limit(_MAX_FIELD_SIZE)
    lines = iter(lines)
    head_lines = list(islice(lines, _MAX_HEADER_LINE))
    if not any(map(str.strip, head_lines)):
        return iter(())
    if (header := find_header(head_lines, candidate_names)) is None:
        index = max(range(len(head_lines[:5])), key=lambda index: min(2, _count_cells(head_lines[index])))
        names = ", ".join(re.split(f"[{_DELIMITERS}]", head_lines[index].strip()[:300]))
        cause = f"no column is named `{candidate_names[0]}`. Name one of these with {option}: {names}"
        raise InputFileError(path, index + 1, cause)
    if len(columns := find_columns(header.names, candidate_names)) > len(set(columns)):
        raise InputFileError(path, header.start + 1, f"two columns are named `{columns[0]}`; rename one")
    if any(line.strip(" \r,;\t") and not line.startswith("sep=") for line in head_lines[: header.start]):
        _log_once(f"{path}: the header is on line {header.start + 1}, so the lines above it are not read")
    if len(header.names) == 1 and StoragePath(path).format_suffix == ".csv":
        header = header._replace(delimiter=",")
    lines = chain(head_lines[header.end :], lines)
    if any(line.startswith(_CODE_FENCE) for line in head_lines[: header.start]):
        lines = ("" if line.strip() == _CODE_FENCE else line for line in lines)
    if header.delimiter == "\t":
        records = _read_tab_separated(lines, path, header, head_lines[header.start])
    else:
        records = _read_quoted(lines, header)
    rows = _build_rows(records, header)
    return rows if len(header.names) == 1 else drop_trailing_blank_rows(rows)


def find_header(lines: list[str], candidate_names: Sequence[str]) -> Header | None:
    """Return the record that names a candidate column, and that only titles precede."""
    headers = []
    for start in range(len(lines)):
        header = _parse_header(lines, start, candidate_names)
        if header and _follows_titles(lines, header):
            headers.append(header)
    # A line with one non-empty cell is a title if a line with more follows.
    full_headers = (
        header for header in headers if len(header.names) == 1 or sum(map(bool, header.names)) > 1
    )
    return next(full_headers, headers[0] if headers else None)


def _count_cells(line: str, delimiters: str = _DELIMITERS) -> int:
    """Count the non-empty cells, taking each quoted span as text."""
    return sum(bool(cell.strip()) for cell in re.split(f"[{delimiters}]", re.sub(r'"[^"]*"', "x", line)))


def _follows_titles(lines: list[str], header: Header) -> bool:
    """A preceding line with as many cells is the real header, and the candidate is a data row."""
    preceding = [line for line in lines[: header.start] if not line.startswith(("sep=", "#"))]
    counts = [_count_cells(line, header.delimiter) for line in preceding]
    is_separated = counts[-1:] == [0] and not any(map(str.isdigit, header.names))
    return max(counts, default=0) < max(sum(map(bool, header.names)), 3 if is_separated else 0)


def _parse_header(lines: list[str], start: int, candidate_names: Sequence[str]) -> Header | None:
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            reader = csv.reader(
                (f"{line}\n" for line in lines[start:]), delimiter=delimiter, skipinitialspace=True
            )
            names = [" ".join(name.split()) for name in next(reader, [])]
            if find_columns(names, candidate_names):
                is_unpadded = re.search(rf"{re.escape(delimiter)}(?! )", lines[start])
                has_padding = len(names) > 1 and not is_unpadded
                return Header(start, start + reader.line_num, names, delimiter, has_padding)
    return None


def _read_quoted(lines: Iterator[str], header: Header) -> Iterator[_Record]:
    """A quoted value may span lines. If its quoting is invalid, each of those lines is a record."""
    consumed: list[str] = []

    def iterate_lines(source: Iterable[str]) -> Iterator[str]:
        for line in source:
            consumed.append(line)
            yield f"{line}\n"

    def parse_record(source: Iterable[str]) -> list[str] | None:
        consumed.clear()
        dialect = {"delimiter": header.delimiter, "skipinitialspace": header.has_padding}
        with suppress(csv.Error):
            return next(csv.reader(iterate_lines(source), strict=True, **dialect), None)  # type: ignore[arg-type]
        return None

    pushback: list[str] = []
    while True:
        cells = parse_record(chain([pushback.pop()] if pushback else [], lines))
        record_lines = consumed[:]
        if not record_lines:
            return
        if len(record_lines) == 1 or (cells is not None and not any(cells[len(header.names) :])):
            yield _Record(record_lines, cells)
            continue
        # Only the last line can open a valid multi-line value, so no line is parsed more than twice.
        pushback.append(record_lines.pop())
        for line in record_lines:
            yield _Record([line], parse_record([line]))


def _read_tab_separated(
    lines: Iterator[str], path: str, header: Header, header_line: str
) -> Iterator[_Record]:
    """Some writers quote TSV and others do not, so a first pass decides for the whole file."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="surrogatepass", newline="\n") as copy:
        copy.writelines(f"{line}\n" for line in lines)

        def read_copy() -> Iterator[str]:
            copy.seek(0)
            return (line[:-1] for line in copy)

        is_quoted = '"' in header_line or _detect_quoting(_read_quoted(read_copy(), header), path, header)
        yield from (
            _read_quoted(read_copy(), header)
            if is_quoted
            else (_Record([line], None) for line in read_copy())
        )


def _detect_quoting(records: Iterable[_Record], path: str, header: Header) -> bool:
    """Return whether a quoting writer wrote the records. Raise if joining cells with tabs is as plausible."""
    is_quoted, ambiguous_line, line_number = False, None, header.end + 1
    column_count = len(header.names)
    for lines, cells in records:
        text = "\n".join(lines).rstrip("\r")
        if cells is None:
            return False
        if '"' in text:
            # Spreadsheets also quote a value with a comma. Python's csv module does not.
            is_minimal = text == _format_record(cells, '["\t\n\r]')
            rows = [line.rstrip("\r").split("\t") for line in lines]
            has_complete_rows = all(len(row) == column_count for row in rows)
            if not (is_minimal or text == _format_record(cells, '["\t\n\r,;]')):
                return False
            if len(lines) > 1 and len(cells) < column_count:
                return False
            has_mixed_line_ends = len({line.endswith("\r") for line in lines}) > 1
            if (
                any('"' in cell for cell in cells)
                or not has_complete_rows
                or has_mixed_line_ends
                or (len(lines) == 1 and is_minimal)
            ):
                is_quoted = True
            elif len(lines) == 1 or not all(any(map(_SENTENCE_END.search, row)) for row in rows):
                ambiguous_line = ambiguous_line or line_number
        line_number += len(lines)
    if ambiguous_line and not is_quoted:
        cause = "the quotes may be text or TSV quoting; save the file as CSV or JSON Lines"
        raise InputFileError(path, ambiguous_line, cause)
    return is_quoted


def _format_record(cells: list[str], quoted_characters: str) -> str:
    if cells == [""]:
        return '""'
    return "\t".join(
        '"' + cell.replace('"', '""') + '"' if re.search(quoted_characters, cell) else cell for cell in cells
    )


def _build_rows(records: Iterable[_Record], header: Header) -> Iterator[Row]:
    names: dict[str, None] = {}
    for column_number, name in enumerate(header.names, 1):
        names[f"{name or 'column'}_{column_number}" if not name or name in names else name] = None
    line_number = header.end + 1
    for lines, cells in records:
        text = "\n".join(lines).rstrip("\r")
        cells = text.split(header.delimiter) if cells is None else cells
        if len(names) == 1 and len(cells) > 1:  # A single-column file needs no quoting.
            cells = [text]
        if not any(cells) or (len(names) > 1 and not text.strip()):
            yield Row(line_number, {})
        elif any(cells[len(names) :]):
            yield Row(line_number, {}, text, f"it has {len(cells)} values, and the header has {len(names)}")
        else:
            columns = zip(names, header.names, chain(cells, [""] * len(names)), strict=False)
            yield Row(line_number, {name: cell for name, heading, cell in columns if heading or cell})
        line_number += len(lines)
