"""The Ray Tune adapter: it schedules a sweep's trials and stops them early with ASHA."""

import io
import logging
import os
import tempfile
import time
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from hcl_amr_dist.config.schema import ClusterConfig
from hcl_amr_dist.distributed.cluster import (
    connect_to_cluster,
    create_placement_group_tag,
    plan_worker_resources,
    release_placement_group,
)
from hcl_amr_dist.distributed.interruption import save_checkpoints
from hcl_amr_dist.distributed.supervisor import summarize_error
from hcl_amr_dist.distributed.tune_trial import DevEvaluated, TrialActor, TrialEnded, TrialEvent, TrialSpec
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.reporting.scores import format_smatch
from hcl_amr_dist.sweep import Sweep
from hcl_amr_dist.sweep.results import Trial, TrialStatus
from hcl_amr_dist.sweep.state import SweepState
from hcl_amr_dist.sweep.trial_logging import TrialLogger
from hcl_amr_dist.tracking.store import StoreError
from hcl_amr_dist.training.events import DEV_BOUND_METRIC, MetricsReported
from hcl_amr_dist.training.inputs import TrainingInputs
from hcl_amr_dist.training.monitor import TrainingMonitor
from hcl_amr_dist.training.run_directory import MetricRecord

logger = logging.getLogger(__name__)

_TUNE_ENVIRONMENT = {
    # `SweepState` persists the results, so Tune needs neither log files nor a snapshot on SIGINT.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Most results contain only events, and no `dev_smatch`.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}


def run_trials(
    sweep_state: SweepState, inputs_by_key: dict[str, TrainingInputs], trial_logger: TrialLogger
) -> None:
    """Run the remaining trials, and record their results in `sweep_state`."""
    os.environ.update(_TUNE_ENVIRONMENT)
    sweep = sweep_state.sweep
    with (
        tempfile.TemporaryDirectory() as tune_directory,
        connect_to_cluster(),
        StatusLine() as status_line,
        redirect_stdout(io.StringIO()),  # Tune prints a banner at every verbosity.
    ):
        resolved_clusters, max_concurrency = _plan_trial_resources(sweep)
        searcher = _SweepSearcher(sweep_state, trial_logger, resolved_clusters, status_line)
        inputs_refs = {key: ray.put(inputs) for key, inputs in inputs_by_key.items()}
        # A trial actor only supervises workers, so it reserves no CPU and runs on the driver's node.
        driver_node_bundle = {f"node:{ray.util.get_node_ip_address()}": 0.0001}
        try:
            tune.run(
                tune.with_parameters(TrialActor, inputs_refs=inputs_refs),
                resources_per_trial=tune.PlacementGroupFactory([driver_node_bundle]),
                search_alg=searcher,
                callbacks=[_EventCallback(searcher)],
                scheduler=_build_asha_scheduler(sweep_state) if sweep.uses_early_stopping else None,
                num_samples=sweep_state.remaining_trial_count,
                max_concurrent_trials=sweep.sweep_config.concurrent or max_concurrency,
                max_failures=sweep.base_config.cluster.max_failures,
                raise_on_failed_trial=False,
                trial_dirname_creator=lambda trial: trial.trial_id,
                storage_path=tune_directory,
                verbose=0,
            )
        except KeyboardInterrupt:
            started_trials = [
                active.trial for active in searcher.active_trials.values() if active.metric_records
            ]
            save_checkpoints(list(map(sweep_state.get_trial_directory, started_trials)))
            raise
        except tune.TuneError as error:  # Tune wraps the exceptions of callbacks.
            if isinstance(error.__context__, UserError | OSError):
                raise error.__context__ from None
            raise
        finally:
            for active_trial in searcher.active_trials.values():
                release_placement_group(active_trial.placement_group_tag)


def _plan_trial_resources(sweep: Sweep) -> tuple[dict[ClusterConfig, ClusterConfig], int]:
    """Resolve the device and CPU count of each requested cluster config, while the cluster is idle.

    Also return the number of trials that fit concurrently. A trial's workers are allocated atomically,
    in one placement group, so an overestimate delays trials but cannot deadlock them.
    """
    resolved_clusters = {}
    concurrency_limits = []
    for requested in {sweep.build_config(point).cluster for point in sweep.iterate_boundary_points()}:
        resources = plan_worker_resources(requested)
        concurrency_limit = resources.count_worker_slots() // resources.worker_count
        cpu_count = resources.cpus_per_worker
        if sweep.sweep_config.concurrent and not requested.cpus_per_worker:
            cpu_count = max(1, min(cpu_count, cpu_count * concurrency_limit // sweep.sweep_config.concurrent))
        device = "gpu" if resources.use_gpu else "cpu"
        resolved_clusters[requested] = requested.model_copy(
            update={"cpus_per_worker": cpu_count, "device": device}
        )
        concurrency_limits.append(concurrency_limit)
    return resolved_clusters, max(1, min(concurrency_limits))


def _build_asha_scheduler(sweep_state: SweepState) -> ASHAScheduler:
    """Build a scheduler whose time unit is the final-stage epoch, and replay the terminal trials into it."""
    sweep_config = sweep_state.sweep.sweep_config
    grace_epochs = sweep_config.grace_epochs or max(1, sweep_state.sweep.base_config.curriculum.epochs // 4)
    scheduler = ASHAScheduler(
        time_attr="epoch",
        metric="dev_smatch",
        mode="max",
        max_t=grace_epochs * 10_000,
        grace_period=grace_epochs,
        reduction_factor=sweep_config.reduction_factor,
        stop_last_trials=False,
    )
    for trial in sweep_state.trials:
        if trial.is_terminal:
            # ASHA reads only the trial's `trial_id`, and does not use the controller argument.
            stub: Any = SimpleNamespace(trial_id=trial.name)
            scheduler.on_trial_add(stub, stub)
            reported_scores = trial.dev_history[:-1] if trial.status == "finished" else trial.dev_history
            for epoch, smatch in reported_scores:
                scheduler.on_trial_result(stub, stub, {"epoch": epoch, "dev_smatch": smatch})
    return scheduler


@dataclass
class _ActiveTrial:
    trial: Trial
    monitor: TrainingMonitor
    placement_group_tag: float = field(default_factory=create_placement_group_tag)
    start_time: float = field(default_factory=time.monotonic)
    metric_records: list[MetricRecord] = field(default_factory=list)


class _SweepSearcher(Searcher):
    """Supplies the trials of a `SweepState` to Tune, and records their results in it."""

    def __init__(
        self,
        sweep_state: SweepState,
        trial_logger: TrialLogger,
        resolved_clusters: dict[ClusterConfig, ClusterConfig],
        status_line: StatusLine,
    ) -> None:
        super().__init__()
        self._sweep_state = sweep_state
        self._trial_logger = trial_logger
        self._resolved_clusters = resolved_clusters
        self._status_line = status_line
        self.active_trials: dict[str, _ActiveTrial] = {}  # keyed by Tune's trial id

    def suggest(self, trial_id: str) -> Any:
        sweep_state = self._sweep_state
        trial = sweep_state.dequeue_trial()
        if trial is None:
            return Searcher.FINISHED
        run_directory = sweep_state.get_trial_directory(trial)
        point = sweep_state.get_trial_point(trial)
        config = sweep_state.sweep.build_config(point, trial.seed)
        logger.info("Trial %s: %s", trial.name, sweep_state.sweep.format_point(point))
        log_metrics = partial(self._trial_logger.log_metrics, trial)
        monitor = TrainingMonitor(log_metrics, run_directory, self._status_line, f"Trial {trial.name}: ")
        active_trial = _ActiveTrial(trial, monitor)
        self.active_trials[trial_id] = active_trial
        self._trial_logger.start_run(trial)
        cluster_config = self._resolved_clusters.get(config.cluster, config.cluster)
        config = config.model_copy(update={"cluster": cluster_config})
        return {"spec": TrialSpec(config, run_directory, active_trial.placement_group_tag, trial.dev_history)}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Do nothing: `_EventCallback` ends the trial, since it also receives the last events."""

    def save(self, checkpoint_path: str) -> None:
        """Do nothing: `SweepState` persists all state."""

    def handle_event(self, trial_id: str, event: TrialEvent) -> None:
        active_trial = self.active_trials[trial_id]
        match event:
            case TrialEnded(status, error_message):
                self.end_trial(trial_id, status, error_message)
            case DevEvaluated(epoch, smatch):
                trial = active_trial.trial
                trial.dev_history = sorted((dict(trial.dev_history) | {epoch: smatch}).items())
                self._sweep_state.save_trial(trial)
            case _:
                if isinstance(event, MetricsReported):
                    active_trial.metric_records.append((event.update, event.metrics))
                active_trial.monitor.handle_event(event)

    def end_trial(self, trial_id: str, status: TrialStatus, error_message: str = "") -> None:
        """Release the trial's workers and record its result. Only the first call has an effect."""
        active_trial = self.active_trials.pop(trial_id, None)
        if active_trial is None:
            return
        trial = active_trial.trial
        metric_records = active_trial.metric_records
        run_directory = self._sweep_state.get_trial_directory(trial)
        release_placement_group(active_trial.placement_group_tag)
        if metric_records:
            last_update, _ = metric_records[-1]
            run_directory.save_history(metric_records, last_update)
        if status == "finished":
            final_state = run_directory.require_final_state()
            trial.dev_smatch = final_state.best_smatch
            trial.test_smatch = final_state.test_smatch
            trial.lower_bounds = final_state.lower_bounds
        elif status == "stopped":
            trial.dev_smatch = max(smatch for _, smatch in trial.dev_history)
            trial.lower_bounds = (
                ["dev"] if any(DEV_BOUND_METRIC in metrics for _, metrics in metric_records) else []
            )
        trial.status = status
        trial.error_message = error_message
        trial.total_seconds = time.monotonic() - active_trial.start_time
        trial.training_seconds = sum(metrics.get("seconds", 0) for _, metrics in metric_records)
        self._sweep_state.save_trial(trial)
        self._sweep_state.prune_artifacts(trial)
        with suppress(StoreError):  # The end of the sweep retries this.
            self._trial_logger.end_run(trial)
        dev_smatch = format_smatch(trial.dev_smatch, "dev" in trial.lower_bounds)
        outcome = f"dev Smatch {dev_smatch}" if dev_smatch else error_message
        logger.info("Trial %s %s: %s", trial.name, status, outcome)


class _EventCallback(tune.Callback):
    """Forwards trial events from Tune to the searcher."""

    def __init__(self, searcher: _SweepSearcher) -> None:
        self._searcher = searcher

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any) -> None:
        for event in result.pop("event_batch").events:
            self._searcher.handle_event(trial.trial_id, event)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        # A trial that completes without a `TrialEnded` event was stopped by the scheduler.
        self._searcher.end_trial(trial.trial_id, "stopped")

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        error_message = f"the trial actor died: {summarize_error(trial.get_error())}"
        self._searcher.end_trial(trial.trial_id, "failed", error_message)
