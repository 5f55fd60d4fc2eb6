"""`hcl-amr draw`."""

from typing import Annotated

from typer import Argument, Option

from hcl_amr_dist.cli.options import add_reader_options
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.reading import ReaderOptions


@add_reader_options
def draw_graphs(
    reader_options: ReaderOptions,
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[GRAPHS]...", help="Corpus files or parser output. Default: standard input."),
    ] = None,
    output_path: Annotated[
        str | None,
        Option("--output", "-o", help="An .svg file (one graph) or an .html file. Default: standard output."),
    ] = None,
    graph_ids: Annotated[
        list[str] | None, Option("--id", help="Draw only the graph with this id. Repeatable.")
    ] = None,
) -> None:
    """Draw one graph as SVG, or several as an HTML page."""
    from hcl_amr_dist.storage.files import STDIN, find_files
    from hcl_amr_dist.storage.outputs import open_text_output
    from hcl_amr_dist.visualization.export import render_entries, select_entries

    input_paths = find_files(sources or STDIN)
    file_suffix = StoragePath(output_path).format_suffix if output_path else None
    with open_text_output(output_path, input_paths) as output_file:
        entries = select_entries(input_paths, graph_ids or [], reader_options)
        output_file.write(render_entries(entries, file_suffix))
