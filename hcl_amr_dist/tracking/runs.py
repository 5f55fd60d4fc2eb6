"""An MLflow run that tolerates restarts of both the training process and the tracking server."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.tracking.store import StoreError, TrackingStore

logger = logging.getLogger(__name__)

RUN_NAME_TAG = "mlflow.runName"
PARENT_RUN_TAG = "mlflow.parentRunId"
PROVENANCE_TAG_PREFIX = "provenance."
LOWER_BOUND_TAG_PREFIX = "is_lower_bound."  # followed by `dev` or `test.NAME`
FLUSH_INTERVAL_SECONDS = 2.0
_RUN_KEY_TAG = "hcl_amr.run"
# Selects the UI's model training view instead of its default GenAI view.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_MAX_METRICS_PER_REQUEST = 1000  # MLflow's limit


def build_provenance_tags(provenance: Mapping[str, str]) -> dict[str, str]:
    return {f"{PROVENANCE_TAG_PREFIX}{name}": text for name, text in provenance.items()}


class TrackedRun:
    """The MLflow run that is tagged with `run_key`. It is created if it does not exist.

    A background thread sends the metrics, and buffers them while the store is unreachable. Steps that
    the store already has are skipped, so a resumed run can log its whole history again.
    """

    def __init__(
        self,
        store: TrackingStore,
        experiment_name: str,
        run_key: str,
        parameters: Mapping[str, Any],
        tags: Mapping[str, str],
    ) -> None:
        self.store = store
        redacted_parameters = {name: redact_credentials(str(value)) for name, value in parameters.items()}
        with store.open_client() as client:
            experiment_id = self._get_or_create_experiment(client, experiment_name)
            runs = client.search_runs([experiment_id], f"tags.`{_RUN_KEY_TAG}` = '{run_key}'")
            run = runs[0] if runs else client.create_run(experiment_id, tags={_RUN_KEY_TAG: run_key})
            self.run_id: str = run.info.run_id
            # MLflow parameters are immutable, so one that changes on resume keeps its first value.
            new_parameters = [
                Param(name, value)
                for name, value in redacted_parameters.items()
                if name not in run.data.params
            ]
            client.log_batch(self.run_id, params=new_parameters, tags=[RunTag(*tag) for tag in tags.items()])
            self.was_finished: bool = run.info.status == "FINISHED"
            if not self.was_finished:
                client.update_run(self.run_id, "RUNNING")
                # This also detects an unwritable artifact store before training instead of after it.
                client.log_dict(self.run_id, redacted_parameters, "config.json")
            self._last_step_by_metric = {metric.key: metric.step for metric in run.data.to_proto().metrics}
        self._pending_metrics: list[Metric] = []
        self._stop_event = Event()
        self._sender_thread = Thread(target=self._send_metrics_periodically, daemon=True)
        self._sender_thread.start()

    def log_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            if step > self._last_step_by_metric.get(name, -1):
                self._last_step_by_metric[name] = step
                self._pending_metrics.append(Metric(name, value, int(time.time() * 1000), step))

    def set_tags(self, tags: Mapping[str, str]) -> None:
        with self.store.open_client() as client:
            client.log_batch(self.run_id, tags=[RunTag(*tag) for tag in tags.items()])

    def log_artifacts(self, directory: Path) -> None:
        with self.store.open_client() as client:
            client.log_artifacts(self.run_id, str(directory))

    def flush(self) -> None:
        """Stop the background thread and send the pending metrics."""
        self._stop_event.set()
        self._sender_thread.join()
        self._send_pending_metrics()

    def end_run(self, status: str) -> None:
        self.flush()
        with self.store.open_client() as client:
            client.set_terminated(self.run_id, status)

    def try_end_run(self, status: str) -> None:
        """End the run, ignoring a `StoreError` so that it cannot mask the exception being handled."""
        with suppress(StoreError):
            self.end_run(status)

    def _get_or_create_experiment(self, client: MlflowClient, name: str) -> str:
        """Return the experiment's id."""
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            artifact_root = self.store.artifact_root
            artifact_location = (artifact_root / name).uri if artifact_root else None
            return client.create_experiment(name, artifact_location, _EXPERIMENT_TAGS)
        if experiment.lifecycle_stage == "deleted":
            raise UserError(
                f"the experiment `{name}` was deleted in {self.store}; restore it or change `name`"
            )
        return str(experiment.experiment_id)

    def _send_pending_metrics(self) -> None:
        while batch := self._pending_metrics[:_MAX_METRICS_PER_REQUEST]:
            with self.store.open_client() as client:
                client.log_batch(self.run_id, metrics=batch)
            del self._pending_metrics[: len(batch)]

    def _send_metrics_periodically(self) -> None:
        is_store_down = False
        while not self._stop_event.wait(FLUSH_INTERVAL_SECONDS):
            try:
                self._send_pending_metrics()
                is_store_down = False
            except StoreError as error:
                if not is_store_down:
                    logger.warning("Training continues, and metrics are buffered for a retry. %s", error)
                is_store_down = True
