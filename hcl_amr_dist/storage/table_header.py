"""Finding the header of a CSV or TSV file."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.rows import find_columns

MAX_HEADER_LINE = 20

_DELIMITERS = "\t,;|"


class Header(NamedTuple):
    """`start` and `end` are line indices. They differ by more than 1 if a column name spans lines."""

    start: int
    end: int
    names: list[str]
    delimiter: str
    has_padding: bool  # A space follows each delimiter.


def find_header(
    lines: list[str], candidate_names: Sequence[str], default_delimiter: str = ","
) -> Header | None:
    """Return the header of the table that starts with `lines`, if it names a candidate column.

    It is the first record with a value after its first cell, since a title has none, or else the first
    record. A first line that is only the column's name is the header of a table with one column.
    """
    records_by_delimiter = {
        delimiter: _parse_records(lines, delimiter) for delimiter in (default_delimiter, *_DELIMITERS)
    }
    first_records = [record for records in records_by_delimiter.values() for record in records[:1]]
    candidates = [record for record in first_records if len(record.names) == 1]
    for records in records_by_delimiter.values():
        candidates += [record for record in records if any(record.names[1:])][:1]
    candidates += first_records
    return next((record for record in candidates if find_columns(record.names, candidate_names)), None)


def require_header(
    lines: list[str], path: str, candidate_names: Sequence[str], default_delimiter: str, option: str
) -> Header:
    """Like `find_header`, but raise if there is none. `option` is the setting that selects a column."""
    header = find_header(lines, candidate_names, default_delimiter)
    if header is None:
        cell_lists = [re.split(f"[{_DELIMITERS}]", line.strip()[:300]) for line in lines]
        index = max(range(len(lines[:5])), key=lambda index: min(2, sum(map(bool, cell_lists[index]))))
        raise InputFileError(
            path,
            index + 1,
            f"no column is named `{candidate_names[0]}`. Delete any lines above the header, or name one "
            f"of these with {option}: {', '.join(cell_lists[index])}",
        )
    columns = find_columns(header.names, candidate_names)
    if len(columns) > len(set(columns)):
        raise InputFileError(path, header.start + 1, f"two columns are named `{columns[0]}`; rename one")
    for line_number, line in enumerate(lines[: header.start], 1):
        if line.startswith("```"):
            raise InputFileError(path, line_number, "the table is in a Markdown code fence; delete the fence")
    return header


def _parse_records(lines: list[str], delimiter: str) -> list[Header]:
    """Return each record of `lines` that is neither blank nor Excel's `sep=` line, as a header."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    records = []
    start = 0
    with suppress(csv.Error):
        for cells in reader:
            names = [" ".join(cell.split()) for cell in cells]
            if any(names) and not lines[start].startswith("sep="):
                has_padding = len(names) > 1 and not re.search(rf"{re.escape(delimiter)}(?! )", lines[start])
                records.append(Header(start, reader.line_num, names, delimiter, has_padding))
            start = reader.line_num
    return records
