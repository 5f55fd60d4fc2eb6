"""A sweep's test scores: each point against the first, with its seeds pooled."""

from collections import defaultdict
from pathlib import Path

from hcl_amr_dist.inference.evaluation import score_held_out
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.reporting.table_formats import write_table_files
from hcl_amr_dist.scoring import Scores
from hcl_amr_dist.scoring.seeds import build_breakdown_table, build_summary_table
from hcl_amr_dist.sweep.results import PointResult
from hcl_amr_dist.sweep.state import SweepState
from hcl_amr_dist.sweep.trial_logging import TrialLogger


def write_test_comparison(sweep_state: SweepState, trial_logger: TrialLogger, output_directory: Path) -> None:
    """Write `test-NAME` and `test-NAME-breakdown`. A point with other data or scoring is excluded."""
    systems_by_test: dict[str, dict[str, list[Scores]]] = defaultdict(lambda: defaultdict(list))
    identity_by_test: dict[str, object] = {}
    with StatusLine() as status:
        for result in sweep_state.point_results:
            for trial in result.finished_trials:
                status.show(f"Scoring the test output of trial {trial.name}")
                inputs = trial_logger.build_trial_inputs(trial)
                directory = sweep_state.get_trial_directory(trial).path
                for name, test_set in inputs.test_sets.items():
                    convention = inputs.config.evaluation.convention
                    identity = (test_set.sha256, convention)
                    path = directory / f"test-{name}.amr"
                    if (
                        identity_by_test.setdefault(name, identity) == identity
                        and path.name in directory.list_names()
                    ):
                        scores = score_held_out(
                            [test_set], path.uri, str(path), convention=convention, resamples=1
                        )
                        systems_by_test[name][_format_point(sweep_state, result)].append(scores)
    for name, systems in systems_by_test.items():
        write_table_files(output_directory / f"test-{name}", *build_summary_table(systems))
        write_table_files(output_directory / f"test-{name}-breakdown", *build_breakdown_table(systems))


def _format_point(sweep_state: SweepState, result: PointResult) -> str:
    return sweep_state.sweep.format_point(result.point) or sweep_state.sweep.base_config.name
