"""The entry point of a training run, from its config to a registered model."""

import logging
import uuid
from dataclasses import dataclass
from typing import Any

from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.distributed.distillation import run_distillation
from hcl_amr_dist.distributed.interruption import handle_interruption
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.model.serialization import MODEL_FILENAMES
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.registry import fetch_model_directory, find_run_version
from hcl_amr_dist.tracking.runs import TrackedRun
from hcl_amr_dist.tracking.store import TrackingStore, retry_store_operation
from hcl_amr_dist.training.events import Event, EventHandler
from hcl_amr_dist.training.input_identity import identify_inputs
from hcl_amr_dist.training.inputs import TrainingInputs, prepare_training_inputs
from hcl_amr_dist.training.migrations import (
    GENERATION_FIELD,
    KEY_GENERATIONS,
    LEGACY_DEFAULTS_MESSAGE,
    LegacyRun,
    find_legacy_run,
    get_legacy_input_settings,
    has_legacy_runs,
)
from hcl_amr_dist.training.monitor import TrainingMonitor
from hcl_amr_dist.training.run_directory import RunDirectory
from hcl_amr_dist.training.run_logging import log_final_metrics, open_tracked_run, register_model

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingResult:
    """A finished run. Scores are from 0 to 1."""

    uri: str
    model_directory: str
    dev_smatch: float
    test_smatch: dict[str, float]
    store: str
    lower_bounds: list[str]  # the scores that are not exact, as `dev` or `test.NAME`


def train(config: Config, watch: EventHandler = lambda event: None) -> TrainingResult:
    """Train, or resume, and register the model. `watch` receives each event after the terminal and MLflow."""
    output_directory = StoragePath.from_location(config.output).require_persistent_path("`output`")
    store = TrackingStore.from_output_directory(output_directory)
    config = config.replace_settings(run_distillation(config))
    legacy_run = _find_legacy_run(config, output_directory / config.name)
    if legacy_run:
        logger.info(LEGACY_DEFAULTS_MESSAGE)
    inputs = prepare_training_inputs(config.replace_settings(legacy_run.defaults) if legacy_run else config)
    run_directory = RunDirectory(
        output_directory / config.name / (legacy_run.name if legacy_run else inputs.compute_fingerprint())
    )
    with run_directory.acquire_lock():
        run = _open_mlflow_run(inputs, output_directory, run_directory, store)
        version_number = find_run_version(store, run.run_id, config.name) if run.was_finished else None
        if version_number:
            logger.info("This run has finished already, so there is nothing to train.")
            run.flush()
            _restore_model_directory(run_directory, store, f"models:/{config.name}/{version_number}")
        else:
            version_number = _train_and_register(inputs, run_directory, run, watch)
    state = run_directory.require_final_state()
    return TrainingResult(
        store.format_model_uri(config.name, version_number),
        str(run_directory.model_path),
        state.best_smatch,
        state.test_smatch,
        str(store),
        state.lower_bounds,
    )


def _find_legacy_run(config: Config, parent_path: StoragePath) -> LegacyRun | None:
    if not has_legacy_runs(parent_path):
        return None
    identity = identify_inputs(config.replace_settings(get_legacy_input_settings(config)))
    return find_legacy_run(config, identity.compute_fingerprint, parent_path, identity.inherited_settings)


def _restore_model_directory(run_directory: RunDirectory, store: TrackingStore, uri: str) -> None:
    if set(run_directory.model_path.list_names()) >= set(MODEL_FILENAMES):
        return
    source = fetch_model_directory(uri, store)
    if not all((source / name).is_file() for name in MODEL_FILENAMES):
        raise UserError(
            f"the model in {run_directory.model_path} and its registered copy are both lost; "
            f"delete {run_directory.path} to train it again"
        )
    with run_directory.model_path.open_directory_for_writing() as directory:
        StoragePath(str(source)).copy_to(StoragePath(str(directory)))
    logger.info(f"Restored {run_directory.model_path} from {uri}")


def _train_and_register(
    inputs: TrainingInputs, run_directory: RunDirectory, run: TrackedRun, watch: EventHandler
) -> str:
    with handle_interruption(run.try_end_run, "The same command resumes from the last checkpoint."):
        if not run_directory.load_final_state():
            import ray

            from hcl_amr_dist.distributed.cluster import connect_to_cluster
            from hcl_amr_dist.distributed.supervisor import supervise_training

            description = "training graphs and variants" if inputs.config.data.variants else "training graphs"
            logger.info(f"{len(inputs.examples):,} {description}; the run is in {run_directory.path}")
            with StatusLine() as status, connect_to_cluster():
                inputs_ref = ray.put(inputs)
                inputs.base_model.weights.clear()  # The object store has the only copy that is still needed.
                monitor = TrainingMonitor(run.log_metrics, run_directory, status)

                def handle_event(event: Event) -> None:
                    monitor.handle_event(event)
                    watch(event)

                supervise_training(inputs, inputs_ref, run_directory, handle_event)
        run_directory.delete_checkpoints()

    def publish_model() -> str:
        log_final_metrics(run, run_directory)
        version_number = register_model(inputs, run_directory, run)
        run.end_run("FINISHED")
        return version_number

    return retry_store_operation(
        publish_model, f"the model is in {run_directory.model_path}, and the same command registers it"
    )


def _open_mlflow_run(
    inputs: TrainingInputs, output_directory: StoragePath, run_directory: RunDirectory, store: TrackingStore
) -> TrackedRun:
    record = run_directory.read_record("run.json")
    if record is None:
        identity = inputs.config.get_fingerprint_settings() | {
            f"the content of {name}": digest for name, digest in inputs.hashes.items()
        }
        _report_unfinished_runs(output_directory / inputs.config.name, identity)
        record = {"key": uuid.uuid4().hex, "identity": identity, GENERATION_FIELD: len(KEY_GENERATIONS)}
        run_directory.write_record("run.json", record)
    return open_tracked_run(inputs, run_directory, store, record["key"])


def _report_unfinished_runs(runs_directory: StoragePath, identity: dict[str, Any]) -> None:
    """Log how the config differs from each unfinished run that the user may have meant to resume."""
    for name in runs_directory.list_names():
        other_run = RunDirectory(runs_directory / name)
        record = other_run.read_record("run.json") if name.isalnum() else None
        if record and (other_run.path / "checkpoints").list_names():
            changed_keys = [
                key
                for key in identity | record["identity"]
                if identity.get(key) != record["identity"].get(key)
            ]
            differences = ", ".join(changed_keys) or "the weights of its corpora"
            logger.info(f"The unfinished run {name} is unchanged. This one differs in {differences}.")
