"""Detecting the format of an input whose name does not determine it."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from hcl_amr_dist.amr.corpus import HEAD_LINE_COUNT
from hcl_amr_dist.batch.options import InputFormat
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.delimited import find_header
from hcl_amr_dist.storage.files import is_stream
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.tables import is_jsonl

_CORPUS_LINE = re.compile(r"\s*(#+ *:: ?\w|\(\w+ / [^\s()]+(\s+:\w|\)*\s*$))")
# The first line of a pipe that may be more than plain text. Otherwise nothing is read ahead.
_STRUCTURED_LINE = re.compile(r"^\s*($|[#(])|\t|[,;|]\S")


def detect_format(
    lines: Iterator[str], path: str, column_names: Sequence[str], has_column: bool
) -> tuple[InputFormat, Iterator[str]]:
    """Return the format and all of `lines`. Corpora are often named `.txt`, and a pipe has no name."""
    head = list(islice(lines, 1))
    if head and (not is_stream(path) or _STRUCTURED_LINE.search(head[0])):
        head += islice(lines, HEAD_LINE_COUNT)
    return _classify_head(head, path, column_names, has_column), chain(head, lines)


def _classify_head(head: list[str], path: str, column_names: Sequence[str], has_column: bool) -> InputFormat:
    text_lines = [line for line in head if line.strip()]
    if is_jsonl(head):
        return InputFormat.JSONL
    if StoragePath(path).format_suffix == ".json":
        raise InputFileError(path, 1, "JSON input needs one whole object on each line")
    corpus_lines = list(filter(_CORPUS_LINE.match, text_lines))
    if len(corpus_lines) > 1 or corpus_lines[:1] == text_lines[:1] != []:
        return InputFormat.AMR
    if has_column:
        return InputFormat.CSV
    if (header := find_header(head[:5], column_names)) and len(header.names) > 1:
        rows = [line for line in head[header.end :] if line.strip()]
        if not header.has_padding and all(header.delimiter in line for line in rows[:1]):
            return InputFormat.CSV
    tab_counts = {line.strip().count("\t") for line in text_lines}
    if len(text_lines) > 1 and len(tab_counts) == 1 and tab_counts != {0}:
        cause = "it looks like a table; name its sentences' column with --column, or add --input-format text"
        raise InputFileError(path, 1, f"{cause}. The first line is `{text_lines[0].strip()[:200]}`")
    return InputFormat.TEXT
