"""Export of one graph as an SVG image, or of several as an HTML page."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from hcl_amr_dist.amr.corpus import Entry
from hcl_amr_dist.amr.graph_inputs import GraphInput, read_entries
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.reading import ReaderOptions
from hcl_amr_dist.visualization.rendering import describe_size_limit, draw_graph
from hcl_amr_dist.visualization.templating import render_template

MAX_GRAPHS_PER_PAGE = 2000


class SvgImage(str):
    """SVG source, which a notebook displays as an image."""

    def _repr_svg_(self) -> str:
        return str(self)


def draw(graph: GraphInput) -> SvgImage:
    """Draw a PENMAN string, a `penman.Graph`, a parser result, or a file that contains one graph."""
    return SvgImage(render_entries(read_entries(graph, "graph"), ".svg"))


def select_entries(paths: Sequence[str], graph_ids: Sequence[str], options: ReaderOptions) -> list[Entry]:
    """Read the entries of `paths` whose id is in `graph_ids`, or all entries if `graph_ids` is empty.

    An entry without an id gets its position in the input, from 1.
    """
    numbered_entries = (
        entry if entry.id else replace(entry, metadata=entry.metadata | {"id": str(position)})
        for position, entry in enumerate(read_corpus(paths, options), 1)
    )
    matching_entries = (entry for entry in numbered_entries if not graph_ids or entry.id in graph_ids)
    entries = list(islice(matching_entries, MAX_GRAPHS_PER_PAGE + 1))
    missing_ids = set(graph_ids) - {entry.id for entry in entries}
    if missing_ids:
        raise UserError(f"no graph has the id `{min(missing_ids)}`")
    if len(entries) > MAX_GRAPHS_PER_PAGE:
        raise UserError(f"a page is limited to {MAX_GRAPHS_PER_PAGE:,} graphs; select a subset with --id")
    return entries


def render_entries(entries: Sequence[Entry], file_suffix: str | None) -> str:
    """Render in the format of `file_suffix`. None selects SVG for one entry and HTML otherwise."""
    if file_suffix is None:
        file_suffix = ".svg" if len(entries) == 1 else ".html"
    if file_suffix not in (".svg", ".html", ".htm"):
        raise UserError(f"the suffix of --output must be .svg or .html, got {file_suffix!r}")
    for entry in entries:
        cause = entry.graph and describe_size_limit(entry.graph)
        if cause:
            raise entry.build_error(f"cannot draw {entry.name}: {cause}")
    return _render_svg(entries) if file_suffix == ".svg" else _render_page(entries)


def _render_svg(entries: Sequence[Entry]) -> str:
    if len(entries) != 1:
        raise UserError(
            f"SVG output requires exactly one graph, got {len(entries):,}; "
            "select one with --id, or write an .html file"
        )
    [entry] = entries
    if entry.graph is None:
        raise entry.build_error("the entry has no graph")
    return draw_graph(entry.graph)


def _render_page(entries: Sequence[Entry]) -> str:
    figures = []
    with StatusLine() as status_line:
        for entry in entries:
            figures.append((entry, draw_graph(entry.graph) if entry.graph else None))
            status_line.show(f"Drew {len(figures):,} of {len(entries):,} graphs")
    return render_template("hcl_amr_dist.visualization", "graphs.html", figures=figures)
