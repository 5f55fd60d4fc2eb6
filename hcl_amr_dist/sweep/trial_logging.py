"""Logging of trials as MLflow child runs. Only the sweep's driver connects to the store."""

from contextlib import suppress
from dataclasses import replace

from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.sweep.results import Trial
from hcl_amr_dist.sweep.state import SweepState
from hcl_amr_dist.tracking.runs import PARENT_RUN_TAG, RUN_NAME_TAG, TrackedRun
from hcl_amr_dist.tracking.store import StoreError
from hcl_amr_dist.training.inputs import TrainingInputs, compute_inputs_key
from hcl_amr_dist.training.run_logging import log_final_metrics, open_tracked_run

_MLFLOW_STATUS_BY_TRIAL_STATUS = {
    "finished": "FINISHED",
    "stopped": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}
_MAX_RUN_NAME_LENGTH = 240
_MAX_ERROR_TAG_LENGTH = 4000


class TrialLogger:
    """Trials continue while the store is unreachable. `end_run` backfills from the trial's directory."""

    def __init__(
        self, sweep_state: SweepState, inputs_by_key: dict[str, TrainingInputs], parent_run: TrackedRun
    ) -> None:
        self._sweep_state = sweep_state
        self._inputs_by_key = inputs_by_key
        self._parent_run = parent_run
        self._active_runs: dict[str, TrackedRun] = {}

    def build_trial_inputs(self, trial: Trial) -> TrainingInputs:
        """Combine the trial's config with the prepared inputs that it shares with other trials."""
        config = self._sweep_state.sweep.build_config(self._sweep_state.get_trial_point(trial), trial.seed)
        return replace(self._inputs_by_key[compute_inputs_key(config)], config=config)

    def open_run(self, trial: Trial) -> TrackedRun:
        """Return the trial's MLflow run, creating it if it does not exist."""
        sweep_state = self._sweep_state
        point_label = sweep_state.sweep.format_point(sweep_state.get_trial_point(trial))
        run_name = redact_credentials(f"{trial.name}: {point_label}")[:_MAX_RUN_NAME_LENGTH]
        return open_tracked_run(
            self.build_trial_inputs(trial),
            sweep_state.get_trial_directory(trial),
            self._parent_run.store,
            f"{sweep_state.run_key}-{trial.name}",
            {PARENT_RUN_TAG: self._parent_run.run_id, RUN_NAME_TAG: run_name, "trial": trial.status},
        )

    def start_run(self, trial: Trial) -> None:
        with suppress(StoreError):
            self._active_runs[trial.name] = self.open_run(trial)

    def log_metrics(self, trial: Trial, step: int, metrics: dict[str, float]) -> None:
        run = self._active_runs.get(trial.name)
        if run:
            run.log_metrics(step, metrics)

    def end_run(self, trial: Trial) -> None:
        """Log the trial's missing metrics and final status, and persist `trial.is_logged`."""
        run = self._active_runs.pop(trial.name, None) or self.open_run(trial)
        if trial.status == "stopped" and trial.dev_smatch is not None:
            run.log_metrics(0, {"best_dev_smatch": trial.dev_smatch})
        log_final_metrics(run, self._sweep_state.get_trial_directory(trial))
        tags: dict[str, str] = {"trial": trial.status}
        if trial.error_message:
            tags["cause"] = redact_credentials(trial.error_message)[-_MAX_ERROR_TAG_LENGTH:]
        run.set_tags(tags)
        run.end_run(_MLFLOW_STATUS_BY_TRIAL_STATUS[trial.status])
        trial.is_logged = True
        self._sweep_state.save_trial(trial)

    def try_end_all_runs(self, status: str) -> None:
        """End the active child runs and the parent run with `status`, ignoring store errors."""
        for run in (*self._active_runs.values(), self._parent_run):
            run.try_end_run(status)
