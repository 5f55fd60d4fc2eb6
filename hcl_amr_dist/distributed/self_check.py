"""A short test of a cluster, its storage and its registry."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.distributed.cluster import connect_to_cluster, plan_worker_resources
from hcl_amr_dist.distributed.training import TrainingResult, train
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.model.serialization import hash_model_directory
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.registry import fetch_model_directory
from hcl_amr_dist.tracking.store import TrackingStore
from hcl_amr_dist.training.events import CheckpointSaved, Event, TrainingStarted
from hcl_amr_dist.training.run_directory import RunDirectory

logger = logging.getLogger(__name__)

# Relative tolerance of the loss. Rounding depends on the world size, and accumulates over updates.
_LOSS_TOLERANCE = {"float32": 2e-3, "bfloat16": 3e-2, "auto": 3e-2}


class CheckResult(NamedTuple):
    check: str
    passed: bool
    detail: str


class _SimulatedInterruption(BaseException):
    pass


def run_self_check(config: Config) -> Iterator[CheckResult]:
    """Compare training on one worker with an interrupted run on all workers, and then delete both runs."""
    root = StoragePath.from_location(config.output) / f"self-check-{secrets.token_hex(4)}"
    with connect_to_cluster():
        resources = plan_worker_resources(config.cluster)
        single_config = _derive_config(config, root / "one", 1)
        multi_config = _derive_config(config, root / "many", resources.worker_count)
        logger.info("Self-check: training on one worker")
        expected = _load_losses(train(single_config))
        logger.info(f"Self-check: training on {resources} until the first checkpoint, and then resuming")
        checkpoint_update = _train_until_checkpoint(multi_config)
        resumed_events = list[Event]()
        training_result = train(multi_config, resumed_events.append)
    losses = _load_losses(training_result)
    tolerance = _LOSS_TOLERANCE[config.training.precision]
    errors = {update: abs(losses.get(update, 0) / loss - 1) for update, loss in expected.items()}
    error_before = max(error for update, error in errors.items() if update <= max(checkpoint_update, 1))
    error_after = max((error for update, error in errors.items() if update > checkpoint_update), default=1.0)
    resume_update = next(
        (event.completed_updates for event in resumed_events if isinstance(event, TrainingStarted)), None
    )
    yield CheckResult(
        f"1 worker against {resources}", error_before < tolerance, f"losses within {error_before:.1e}"
    )
    yield CheckResult(
        "resume",
        resume_update == checkpoint_update and error_after < tolerance,
        f"from update {resume_update}, losses within {error_after:.1e}",
    )
    with StoragePath(training_result.model_directory).open_directory_for_reading() as directory:
        stored_hash = hash_model_directory(directory)
        result = Parser.load(directory, device="cpu").parse("The boy sleeps.", 1)
    yield CheckResult(
        "storage", result.penman is not None, f"the model that a worker stored in {root} parses"
    )
    store = TrackingStore.from_output_directory(StoragePath.from_location(multi_config.output))
    yield CheckResult(
        "registry",
        hash_model_directory(fetch_model_directory(training_result.uri, store)) == stored_hash,
        f"{training_result.uri} was downloaded from {store}",
    )
    if os.environ.get("MLFLOW_TRACKING_URI"):  # Its versions remain, and their artifacts may be under `root`.
        for derived_config in (single_config, multi_config):
            (StoragePath.from_location(derived_config.output) / config.name).delete()
    else:
        root.delete()


def _derive_config(config: Config, output: StoragePath, worker_count: int) -> Config:
    """Disable dropout, whose masks depend on the rank."""
    changes: dict[str, Any] = {
        "output": output.uri,
        "model": config.model.model_copy(update={"dropout": 0.0}),
        "cluster": config.cluster.model_copy(update={"workers": worker_count}),
    }
    return config.model_copy(update=changes)


def _train_until_checkpoint(config: Config) -> int:
    """Train until there is a checkpoint, and return the update of the last one."""

    def interrupt_at_checkpoint(event: Event) -> None:
        if isinstance(event, CheckpointSaved):
            raise _SimulatedInterruption

    with suppress(_SimulatedInterruption):
        train(config, interrupt_at_checkpoint)
    runs = StoragePath.from_location(config.output) / config.name
    return max(RunDirectory(runs / name).load_latest_state().update for name in runs.list_names())


def _load_losses(training_result: TrainingResult) -> dict[int, float]:
    directory = RunDirectory(StoragePath(training_result.model_directory).parent)
    return {update: metrics["loss"] for update, metrics in directory.load_history() if "loss" in metrics}
