"""Starting, monitoring and restarting a run's workers."""

import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any

import ray
from ray.train import ScalingConfig, TrainingFailedError
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.v2.api.config import FailureConfig, RunConfig  # `ray.train` is typed as the V1 classes.
from ray.util.queue import Empty, Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hcl_amr_dist.distributed.cluster import (
    WorkerResources,
    create_placement_group_tag,
    is_loopback_cluster,
    plan_worker_resources,
)
from hcl_amr_dist.distributed.curriculum_actor import CurriculumClient
from hcl_amr_dist.distributed.interruption import save_checkpoints
from hcl_amr_dist.distributed.ray_internals.train import (
    LoopbackTorchConfig,
    MinimalTorchTrainer,
    is_startup_timeout,
)
from hcl_amr_dist.distributed.worker_arguments import WorkerArguments
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.training.events import EventHandler, StatusMessage, TrainingAborted, WaitingForWorkers
from hcl_amr_dist.training.inputs import TrainingInputs
from hcl_amr_dist.training.run_directory import RunDirectory

WORKER_ENVIRONMENT = {
    # Keep freed memory for the next update. By default glibc unmaps every large tensor, and then page-faults
    # it in again.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


def supervise_training(
    inputs: TrainingInputs,
    inputs_ref: ray.ObjectRef[TrainingInputs],
    run_directory: RunDirectory,
    handle_event: EventHandler,
    trial_tag: float | None = None,
) -> None:
    """Train until the run directory has its final state. A new checkpoint resets the failure count.

    Workers read `inputs_ref`, so `inputs` needs no weights. `trial_tag` identifies a sweep trial's workers.
    """
    cluster_config = inputs.config.cluster
    with tempfile.TemporaryDirectory() as temporary_directory:
        resources = plan_worker_resources(cluster_config)
        placement_group_tag = trial_tag or create_placement_group_tag()
        failure_count = 0
        last_failure_update = -1
        while True:
            handle_event(StatusMessage(f"Starting {resources}"))
            try:
                with (
                    _create_fit_future() as fit_future,
                    _start_actors(inputs) as (curriculum, events),
                    resources.reserve_workers(placement_group_tag) as scaling_config,
                ):
                    arguments = WorkerArguments(
                        inputs_ref,
                        inputs.config,
                        run_directory.claim_ownership(),
                        curriculum,
                        events,
                        resources.cpus_per_worker,
                        trial_tag is None,
                    )
                    _run_attempt(
                        _build_torch_trainer(arguments, resources, scaling_config, temporary_directory),
                        fit_future,
                        arguments,
                        handle_event,
                    )
                return
            except (TrainingFailedError, ray.exceptions.RayError) as error:
                if run_directory.load_final_state():
                    return
                if is_startup_timeout(error):
                    free_cpus, free_gpus = (ray.available_resources().get(kind, 0) for kind in ("CPU", "GPU"))
                    handle_event(
                        StatusMessage(
                            f"Waiting for resources: {free_cpus:.0f} CPUs and {free_gpus:.0f} GPUs are free"
                        )
                    )
                else:
                    checkpoint_update = run_directory.load_latest_state().update
                    failure_count = failure_count + 1 if checkpoint_update == last_failure_update else 1
                    last_failure_update = checkpoint_update
                    if failure_count > cluster_config.max_failures:
                        raise UserError(f"training failed; the same command resumes it.\n{error}") from error
                    handle_event(
                        StatusMessage(f"The workers failed and will restart: {summarize_error(error)}")
                    )
                resources = plan_worker_resources(
                    cluster_config.model_copy(update={"device": "gpu" if resources.use_gpu else "cpu"}),
                    shrink=True,
                )


@contextmanager
def _create_fit_future() -> Iterator[Future[object]]:
    """Yield the future of `fit`, and wait for it on exit: a Ray call during shutdown kills the process."""
    fit_future: Future[object] = Future()
    try:
        yield fit_future
    finally:
        if fit_future.running():
            wait([fit_future], timeout=30)


@contextmanager
def _start_actors(inputs: TrainingInputs) -> Iterator[tuple[CurriculumClient, Queue]]:
    """Start the curriculum actor and the event queue on the driver's node."""
    driver_affinity = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    curriculum = CurriculumClient(inputs.sizes, inputs.config, scheduling_strategy=driver_affinity)
    events = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": driver_affinity})
    try:
        yield curriculum, events
    finally:
        curriculum.stop_actor()
        events.shutdown(force=True)


def _build_torch_trainer(
    arguments: WorkerArguments,
    resources: WorkerResources,
    scaling_config: ScalingConfig,
    temporary_directory: str,
) -> TorchTrainer:
    """Build one attempt. Ray Train's retries are disabled, since the next may need fewer workers."""
    environment = {"DS_ACCELERATOR": "cuda" if resources.use_gpu else "cpu", **WORKER_ENVIRONMENT}
    backend = "nccl" if resources.use_gpu else "gloo"
    is_embedded = is_loopback_cluster()
    if is_embedded:
        environment["HOME"] = str(Path.home())
    run_config: Any = RunConfig(
        name=f"attempt-{time.time_ns()}",
        storage_path=temporary_directory,  # All persistent state is in the run directory.
        failure_config=FailureConfig(controller_failure_limit=0, max_preemption_failures=0),
        worker_runtime_env={"env_vars": environment},
    )
    return MinimalTorchTrainer(
        _run_train_loop,
        train_loop_config={"arguments": arguments},
        torch_config=LoopbackTorchConfig(backend, rendezvous_directory=temporary_directory)
        if is_embedded
        else TorchConfig(backend),
        scaling_config=scaling_config,
        run_config=run_config,
    )


def _run_attempt(
    trainer: TorchTrainer, fit_future: Future[object], arguments: WorkerArguments, handle_event: EventHandler
) -> None:
    """Run `fit` in a thread, so that this one handles events and Ctrl-C."""

    def run_fit() -> None:
        try:
            fit_future.set_result(trainer.fit())
        except BaseException as error:  # On shutdown, Ray raises SystemExit in a waiting thread.
            fit_future.set_exception(error)

    fit_future.set_running_or_notify_cancel()
    Thread(target=run_fit, daemon=True).start()
    events = arguments.events
    has_started = False
    try:
        while not fit_future.done() or not events.empty():
            with suppress(Empty):
                event = events.get(timeout=1.5)  # Polling competes with the workers for CPU time.
                if isinstance(event, TrainingAborted):
                    raise event.error
                has_started = True
                handle_event(event)
            if not has_started:
                handle_event(WaitingForWorkers())
    except KeyboardInterrupt:
        save_checkpoints([arguments.run_directory] if has_started else [])
        raise
    fit_future.result()


def _run_train_loop(arguments: dict[str, Any]) -> None:
    # DeepSpeed imports MLflow if it can, which takes a second. A worker never uses it.
    sys.modules.setdefault("mlflow", None)  # type: ignore[arg-type]
    from hcl_amr_dist.distributed.worker import run_worker  # Only workers import DeepSpeed.

    run_worker(arguments["arguments"])


def summarize_error(error: object) -> str:
    return textwrap.shorten(str(error).strip().splitlines()[-1], 160)
