"""`hcl-amr score`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hcl_amr_dist.cli.options import (
    ConventionOption,
    IgnoreWikiOption,
    JsonOption,
    add_reader_options,
)
from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.scoring.options import DEFAULT_OPTIONS, PairBy
from hcl_amr_dist.storage.reading import ReaderOptions

if TYPE_CHECKING:
    from hcl_amr_dist.scoring.results import Comparison

logger = logging.getLogger(__name__)


@add_reader_options
def score_predictions(
    reader_options: ReaderOptions,
    gold: Annotated[str, Argument(help="Gold graphs: a file, a directory or a quoted glob.")],
    predicted: Annotated[
        list[str], Argument(help="One system's predicted graphs. Pass several to run significance tests.")
    ],
    as_json: JsonOption = False,
    report_path: Annotated[
        str | None,
        Option(
            "--report",
            metavar="FILE.html",
            help="Write an HTML report with plots and the lowest-scoring graphs.",
        ),
    ] = None,
    show_breakdowns: Annotated[
        bool, Option("--breakdowns", help="Also print Smatch by depth, concept count and re-entrancy count.")
    ] = False,
    smatch_only: Annotated[
        bool, Option("--smatch-only", help="Skip the fine-grained metrics.")
    ] = not DEFAULT_OPTIONS.fine_grained,
    smatch_package: Annotated[
        bool, Option("--smatch-package", help="Add the smatch package's score, for comparison with papers.")
    ] = DEFAULT_OPTIONS.smatch_package,
    ignore_wiki: IgnoreWikiOption = DEFAULT_OPTIONS.ignore_wiki,
    convention: ConventionOption = DEFAULT_OPTIONS.convention,
    pair_by: Annotated[
        PairBy, Option("--pair-by", help="How predictions are paired with gold graphs.")
    ] = DEFAULT_OPTIONS.pair_by,
    per_graph_path: Annotated[
        str | None,
        Option("--per-graph", metavar="FILE", help="Write each pair's scores: .csv, .tsv or .jsonl."),
    ] = None,
    timeout_seconds: Annotated[
        float,
        Option(
            "--time-limit", help="Timeout in seconds per metric and pair, after which bounds are reported."
        ),
    ] = DEFAULT_OPTIONS.time_limit,
    resample_count: Annotated[
        int,
        Option("--resamples", help="Number of resamples for the confidence interval and the paired test."),
    ] = DEFAULT_OPTIONS.resamples,
    seed: Annotated[int, Option("--seed", help="Random seed for resampling.")] = DEFAULT_OPTIONS.seed,
) -> None:
    """Score predicted graphs against gold graphs: exact Smatch and the eight fine-grained metrics."""
    from hcl_amr_dist.scoring import compare
    from hcl_amr_dist.scoring.per_graph import PER_GRAPH_SUFFIXES, write_per_graph_scores
    from hcl_amr_dist.storage.files import find_files
    from hcl_amr_dist.storage.outputs import validate_output_path, validate_output_suffix

    if report_path and Path(report_path).suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--report must be a path that ends in .html, got {report_path}")
    if per_graph_path:
        validate_output_suffix(per_graph_path, PER_GRAPH_SUFFIXES, "use .csv, .tsv or .jsonl")
    for output in (report_path, per_graph_path):
        validate_output_path(output, find_files([gold, *predicted]))
    with StatusLine() as status_line:

        def show_progress(scored_count: int, total_count: int) -> None:
            status_line.show(f"Scored {scored_count:,} of {total_count:,} pairs")

        comparison = compare(
            gold,
            predicted,
            fine_grained=not smatch_only,
            ignore_wiki=ignore_wiki,
            smatch_package=smatch_package,
            time_limit=timeout_seconds,
            resamples=resample_count,
            seed=seed,
            progress=show_progress,
            convention=convention,
            pair_by=pair_by,
            **asdict(reader_options),
        )
    if as_json:
        results = comparison if comparison.differences else comparison.systems[0]
        print(json.dumps(results.to_dict(), indent=2))
    else:
        print_comparison(comparison, show_breakdowns)
    if per_graph_path:
        write_per_graph_scores(comparison, per_graph_path)
    if report_path:
        from hcl_amr_dist.scoring.report import write_report

        write_report(comparison, report_path)
        logger.info("Wrote %s", report_path)


def print_comparison(comparison: Comparison, show_breakdowns: bool) -> None:
    from hcl_amr_dist.scoring.results import BREAKDOWN_DIMENSIONS
    from hcl_amr_dist.scoring.summaries import build_breakdown_table, build_score_tables

    tables = build_score_tables(comparison)
    if show_breakdowns:
        tables += [build_breakdown_table(comparison, name) for name in BREAKDOWN_DIMENSIONS]
    for index, table in enumerate(tables):
        if index > 0:
            print()
        print_table(table.title, table.header, table.rows, table.text_column_count)
        for note in table.notes:
            print(note)
