"""`hcl-amr tune`"""

import logging
from typing import Annotated

import typer

from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.cli.train import Overrides
from hcl_amr_dist.storage.outputs import reserve_standard_output

logger = logging.getLogger(__name__)


def run_sweep(
    config_path: Annotated[
        str,
        typer.Argument(
            metavar="CONFIG", help="A YAML file with a `sweep` section, such as jobs/sweep-quick.yaml."
        ),
    ],
    overrides: Overrides = None,
) -> None:
    """Run a sweep, rank its points and register the best model. Rerun the command to resume."""
    from hcl_amr_dist.sweep import load_sweep
    from hcl_amr_dist.sweep.results import build_results_table, collect_trials

    sweep = load_sweep(config_path, overrides or [])

    from hcl_amr_dist.distributed.tuning import tune  # A config error is reported before this slow import.

    with reserve_standard_output():
        result = tune(sweep)
    for trial in collect_trials(result.point_results):
        if trial.error_message:
            logger.warning("Trial %s %s: %s", trial.name, trial.status, trial.error_message)
    header, rows = build_results_table(result.point_results)
    short_header = [column.rpartition(".")[2] if column in sweep.axes else column for column in header]
    if len(set(short_header)) == len(short_header):
        header = short_header
    print_table("Smatch, best first", header, rows, text_column_count=len(sweep.axes) + 2)
    print(f"\nmodel: {result.uri}\nresults: {result.results_directory}")
