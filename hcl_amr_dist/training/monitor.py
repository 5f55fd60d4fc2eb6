"""Displaying a run's events in the terminal, and forwarding its metrics to MLflow."""

import logging
from collections import deque
from collections.abc import Callable

from hcl_amr_dist.data.curriculum import STAGES
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.reporting.scores import format_smatch
from hcl_amr_dist.training.events import (
    DEV_BOUND_METRIC,
    CheckpointSaved,
    Event,
    MetricsReported,
    StatusMessage,
    TrainingStarted,
    WaitingForWorkers,
)
from hcl_amr_dist.training.run_directory import RunDirectory

logger = logging.getLogger(__name__)


_SMOOTHING_WINDOW = 20  # updates


class TrainingMonitor:
    def __init__(
        self,
        log_metrics: Callable[[int, dict[str, float]], None],
        run_directory: RunDirectory,
        status: StatusLine,
        prefix: str = "",
    ) -> None:
        self._log_metrics = log_metrics
        self._run_directory = run_directory
        self._status = status
        self._prefix = prefix
        self._recent_metrics: deque[dict[str, float]] = deque(maxlen=_SMOOTHING_WINDOW)
        self._total_updates = 0

    def handle_event(self, event: Event) -> None:
        match event:
            case WaitingForWorkers():
                self._status.show(f"{self._prefix}Waiting for the workers to get their resources and start")
            case StatusMessage(text):
                self._log_message(text)
            case TrainingStarted(update, total_updates):
                self._total_updates = total_updates
                self._log_message(
                    f"Resuming from update {update} of {total_updates}"
                    if update
                    else f"Training for {total_updates} updates"
                )
                for step, metrics in self._run_directory.load_history():  # MLflow may lack some.
                    self._log_metrics(step, metrics)
            case MetricsReported(step, metrics):
                self._log_metrics(step, metrics)
                self._show_metrics(step, metrics)
            case CheckpointSaved(update):
                self._log_message(f"Saved a checkpoint at update {update}")

    def _log_message(self, text: str) -> None:
        logger.info(self._prefix + text)

    def _show_metrics(self, step: int, metrics: dict[str, float]) -> None:
        if "dev_smatch" in metrics:
            smatch = format_smatch(metrics["dev_smatch"], DEV_BOUND_METRIC in metrics)
            self._log_message(f"{self._format_progress(step)}, dev Smatch {smatch}")
        else:
            self._recent_metrics.append(metrics)
            self._status.show(self._prefix + self._format_progress(step), step, self._total_updates)

    def _format_progress(self, step: int) -> str:
        recent = self._recent_metrics
        stage = STAGES[int(recent[-1]["stage"])]
        loss = sum(metrics["loss"] for metrics in recent) / len(recent)
        throughput = len(recent) / sum(1 / metrics["sentences_per_second"] for metrics in recent)
        return (
            f"{stage} {'epoch' if stage in ('silver', 'final') else 'episode'} {recent[-1]['episode']}, "
            f"update {step}/{self._total_updates}, loss {loss:.3f}, {throughput:.0f} sentences/s"
        )
