"""`hcl-amr self-check`"""

from typing import Annotated

import typer

from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.cli.train import Overrides


def check_cluster(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="jobs/self-check.yaml, or sample:self-check.")
    ] = "sample:self-check",
    overrides: Overrides = None,
) -> None:
    """Test multi-worker training, resuming, storage and the registry before a long job."""
    from hcl_amr_dist.config import load_config

    run_config = load_config(config, overrides or [])

    from hcl_amr_dist.distributed.self_check import run_self_check

    results = list(run_self_check(run_config))
    rows = [(check, "passed" if passed else "FAILED", detail) for check, passed, detail in results]
    print_table("Self-check", ["check", "result", "details"], rows, text_column_count=3)
    raise typer.Exit(0 if all(result.passed for result in results) else 1)
