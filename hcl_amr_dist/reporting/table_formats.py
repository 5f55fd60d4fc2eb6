"""Tables as Markdown, CSV and LaTeX, with user text escaped."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from tabulate import tabulate

from hcl_amr_dist.storage.outputs import open_text_output


def escape_markdown(text: object) -> str:
    r"""Return `text` on one line, with Markdown's syntax escaped.

    >>> print(escape_markdown("gold/*.txt | <b> max_tokens"))
    gold/\*.txt \| \<b\> max_tokens
    """
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split()))


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return _format_table(header, rows, escape_markdown, "github")


def _format_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    escape: Callable[[object], str],
    table_format: str,
) -> str:
    cells = [list(map(escape, row)) for row in rows]
    return tabulate(cells, list(map(escape, header)), table_format, disable_numparse=True) + "\n"


def format_csv_table(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    """Return the table as CSV.

    Text that a spreadsheet would evaluate as a formula gets a leading apostrophe.

    >>> format_csv_table(["a", "b"], [["=1+1", "-0.5"]]).split()
    ['a,b', "'=1+1,-0.5"]
    """

    def escape_formula(cell: object) -> object:
        is_formula = isinstance(cell, str) and re.match(r"\s*[-+=@](?![\d.]+$)", cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerows(map(escape_formula, row) for row in (header, *rows))
    return text.getvalue()


_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$", "–": "--"}
)


def format_latex_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a `tabular` environment that needs no package.

    tabulate's own escaping omits `|`, `[` and `±`.
    """
    return _format_table(
        header, rows, lambda cell: " ".join(str(cell).split()).translate(_LATEX_ESCAPES), "latex_raw"
    )


def write_table_files(stem: Path, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Write the table to `stem` with the suffixes .md, .csv and .tex."""
    for suffix, format_table in (
        (".md", format_markdown_table),
        (".csv", format_csv_table),
        (".tex", format_latex_table),
    ):
        with open_text_output(f"{stem}{suffix}", []) as file:
            file.write(format_table(header, rows))
