"""Detecting the format of an input whose name does not determine it."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from hcl_amr_dist.amr.corpus import HEAD_LINE_COUNT
from hcl_amr_dist.batch.formats import InputFormat
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.files import is_stream, remove_line_ends
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.rows import is_jsonl
from hcl_amr_dist.storage.table_header import find_header

_CORPUS_LINE = re.compile(r"\s*(#+ *:: ?\w|\(\w+ / [^\s()]+(\s+:\w|\)*\s*$))")
# The first line of a pipe that may be more than plain text. Otherwise nothing is read ahead.
_STRUCTURED_LINE = re.compile(r"^\s*($|[#(])|\t|[,;|]\S")


def detect_format(
    raw_lines: Iterator[str], path: str, column_names: Sequence[str], has_column: bool, column_option: str
) -> tuple[InputFormat, Iterator[str]]:
    """Return the format and all of `raw_lines`. Corpora are often named `.txt`, and a pipe has no name."""
    head = list(islice(raw_lines, 1))
    if head and (not is_stream(path) or _STRUCTURED_LINE.search(head[0])):
        head += islice(raw_lines, HEAD_LINE_COUNT)
    text_lines = [line for line in remove_line_ends(head) if line.strip()]
    corpus_lines = list(filter(_CORPUS_LINE.match, text_lines))
    if is_jsonl(head):
        input_format = InputFormat.JSONL
    elif StoragePath(path).format_suffix == ".json":
        raise InputFileError(path, 1, "JSON input needs one whole object on each line")
    elif len(corpus_lines) > 1 or corpus_lines[:1] == text_lines[:1] != []:
        input_format = InputFormat.AMR
    elif has_column or _has_tab_separated_header(text_lines, column_names):
        input_format = InputFormat.CSV
    else:
        _reject_table(text_lines, path, column_names, column_option)
        input_format = InputFormat.TEXT
    return input_format, chain(head, raw_lines)


def _has_tab_separated_header(text_lines: list[str], column_names: Sequence[str]) -> bool:
    header = find_header(text_lines[:1], column_names)
    return header is not None and header.delimiter == "\t"


def _reject_table(text_lines: list[str], path: str, column_names: Sequence[str], column_option: str) -> None:
    """Raise if the lines could be a table as well as text."""
    header = find_header(text_lines[:1], column_names)
    has_header = header is not None and len(header.names) > 1 and not re.search(r"[,;|] ", text_lines[0])
    tab_counts = {line.strip().count("\t") for line in text_lines}
    has_equal_rows = len(text_lines) > 1 and len(tab_counts) == 1 and tab_counts != {0}
    if has_header or has_equal_rows:
        raise InputFileError(
            path,
            1,
            f"it looks like a table; name its sentences' column with {column_option}, or add "
            f"--input-format text. The first line is `{text_lines[0].strip()[:200]}`",
        )
