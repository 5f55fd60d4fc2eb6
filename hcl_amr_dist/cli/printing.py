"""Tables on standard output. Cells are printed as plain text, never interpreted as markup."""

from collections.abc import Iterable, Sequence

_NON_TERMINAL_WIDTH = 1000  # Wide enough that rows do not wrap in a pipe or a log file.


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], text_column_count: int = 1
) -> None:
    """Print a table. The first `text_column_count` columns are left-aligned, and the rest right-aligned."""
    import rich.box
    import rich.console
    import rich.table

    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(header):
        table.add_column(heading, justify="left" if index < text_column_count else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = rich.console.Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _NON_TERMINAL_WIDTH
    console.print(title, style="bold", soft_wrap=True)
    console.print(table)
