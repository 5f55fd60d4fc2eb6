"""`hcl-amr train`"""

from collections import Counter
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.reporting.scores import format_smatch

if TYPE_CHECKING:
    from hcl_amr_dist.config import Config

Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Overrides by dotted key: cluster.workers=2."),
]


def train_parser(
    config_path: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A YAML file, such as jobs/quickstart.yaml.")
    ],
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the schedule, and estimates of memory and time.")
    ] = False,
) -> None:
    """Train a parser and register it. The same command resumes an interrupted run."""
    from hcl_amr_dist.batch.distillation_text import validate_distillation_text
    from hcl_amr_dist.config import load_config
    from hcl_amr_dist.data.catalog import require_corpora
    from hcl_amr_dist.storage.outputs import reserve_standard_output

    config = load_config(config_path, overrides or [])
    require_corpora(config.data.sources)
    if dry_run:
        validate_distillation_text(config, config.distillation.text)
        _print_plan(config)
        return

    from hcl_amr_dist.distributed.training import train

    with reserve_standard_output():
        result = train(config)
    print(f"model: {result.uri}\nfolder: {result.model_directory}\nstore: {result.store}")
    print(f"dev Smatch: {format_smatch(result.dev_smatch, 'dev' in result.lower_bounds)}")
    for name, smatch in result.test_smatch.items():
        print(f"test Smatch, {name}: {format_smatch(smatch, f'test.{name}' in result.lower_bounds)}")


def _print_plan(config: Config) -> None:
    from hcl_amr_dist.training.plan import plan_training

    plan = plan_training(config)
    columns = ["episodes", "updates", "examples", "tokens"]
    counts_by_stage = {**plan.stages, "total": sum(plan.stages.values(), Counter())}
    rows = [[stage, *(f"{counts[name]:,}" for name in columns)] for stage, counts in counts_by_stage.items()]
    print_table(f"Schedule of {config.name}, in target tokens", ["stage", *columns], rows)
    print(f"\ntrained parameters: {plan.parameter_count:,}")
    print(f"estimated memory: {plan.memory_bytes / 2**30:.1f} GiB per worker at ZeRO stage 0")
    duration = timedelta(seconds=round(plan.seconds))
    print(f"estimated time: {duration} for one worker on this machine's {plan.device}, without evaluation")
    if config.distillation.teachers:
        print("The distilled corpus is not included.")
