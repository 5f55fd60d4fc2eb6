"""A parse job's workers on Ray Data: one `Parser` in each actor. Only the driver reads and writes files."""

import json
import logging
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from threading import Timer
from typing import Any

import ray
import ray.data
import torch

from hcl_amr_dist.batch.workers import ChunkTask, predict_chunk
from hcl_amr_dist.config.schema import ClusterConfig
from hcl_amr_dist.distributed.cluster import (
    WorkerResources,
    connect_to_cluster,
    convert_device_name,
    plan_worker_resources,
)
from hcl_amr_dist.distributed.supervisor import summarize_error
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.model.serialization import ModelArtifact, load_model
from hcl_amr_dist.parse_options import ParseOptions

logger = logging.getLogger(__name__)

# The driver holds one window of chunks, so its memory is independent of the corpus size. A window is about an
# hour of work, which amortizes starting its actors. Ray Data's readers would need the input on all nodes.
_CHUNK_WINDOW_SIZE = 128  # chunks per worker
_DEFAULT_CPU_COUNT = 4  # per worker, if the number of workers is not given
_STALL_WARNING_SECONDS = 300


class ParseActor:
    def __init__(
        self,
        model: tuple[ray.ObjectRef[ModelArtifact]],
        options: ParseOptions,
        resources: WorkerResources,
        precision: str,
    ) -> None:
        torch.set_num_threads(resources.cpus_per_worker)
        self._parser = Parser(ray.get(model[0]), "cuda" if resources.use_gpu else "cpu", precision)
        self._options = options

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return {
            "key": row["key"],
            "predictions": predict_chunk(self._parser, json.loads(row["sentences"]), self._options),
        }


class RayWorkerPool(ExitStack):
    """Connects to Ray on first use, and disconnects when the `with` block ends."""

    def __init__(self, worker_count: int | None, device: str, precision: str = "auto") -> None:
        super().__init__()
        self.precision = precision
        self._worker_count = worker_count
        self._device = convert_device_name(device)
        self._resources: WorkerResources | None = None

    def start_workers(self) -> tuple[int, bool]:
        resources = self._plan_resources()
        return resources.worker_count, resources.use_gpu

    def run_tasks(
        self, model_directory: Path, options: ParseOptions, tasks: Iterator[ChunkTask]
    ) -> Generator[tuple[str, str]]:
        chunk_window = list(islice(tasks, 1))
        if not chunk_window:
            return
        resources = self._plan_resources()
        model_reference = (ray.put(load_model(model_directory)),)
        logger.info(f"Parsing on {resources}")
        _configure_ray_data()
        while chunk_window := chunk_window + list(
            islice(tasks, _CHUNK_WINDOW_SIZE * resources.worker_count - len(chunk_window))
        ):
            # JSON, because Arrow rejects the surrogates that mark an undecodable line.
            rows = [{"key": key, "sentences": json.dumps(sentences)} for key, sentences in chunk_window]
            actor_count = min(resources.worker_count, len(rows))
            chunk_window = []
            dataset = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                ParseActor,
                fn_constructor_args=(model_reference, options, resources, self.precision),
                compute=ray.data.ActorPoolStrategy(size=actor_count, max_tasks_in_flight_per_actor=1),
                num_cpus=resources.cpus_per_worker,
                num_gpus=int(resources.use_gpu),
            )
            del rows
            stall_timer = _start_stall_timer()
            try:
                for batch in dataset.iter_batches(
                    batch_size=None, batch_format="pyarrow", prefetch_batches=0
                ):
                    stall_timer.cancel()
                    stall_timer = _start_stall_timer()
                    yield from ((row["key"], row["predictions"]) for row in batch.to_pylist())  # type: ignore[union-attr]
            except ray.exceptions.RayError as error:
                raise UserError(
                    f"the workers failed; the same command resumes. {summarize_error(error)}"
                ) from error
            finally:
                stall_timer.cancel()

    def _plan_resources(self) -> WorkerResources:
        if self._resources is None:
            # Ray's core logs a spurious error about Ray Data's argument passing for every job.
            os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
            self.enter_context(connect_to_cluster())
            waits_for_gpus = self._device == "gpu" and self._worker_count is not None
            cluster_config = ClusterConfig(
                workers=self._worker_count or 1, device=self._device, autoscaling=waits_for_gpus
            )
            if self._worker_count is None:
                single_worker = plan_worker_resources(cluster_config, advice="add nodes")
                max_worker_count = WorkerResources(
                    1, min(single_worker.cpus_per_worker, _DEFAULT_CPU_COUNT), single_worker.use_gpu
                ).count_worker_slots()
                cluster_config = cluster_config.model_copy(update={"workers": max_worker_count})
            self._resources = plan_worker_resources(cluster_config, advice="lower --workers")
        return self._resources


def _start_stall_timer() -> Timer:
    """Start a timer that logs a warning unless it is cancelled.

    Ray Data waits for resources and restarts lost actors indefinitely, without logging.
    """
    message = f"No result for {_STALL_WARNING_SECONDS} s. The workers may lack resources or memory."
    timer = Timer(_STALL_WARNING_SECONDS, logger.warning, [message])
    timer.daemon = True
    timer.start()
    return timer


def _configure_ray_data() -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.wait_for_min_actors_s = 0  # Start as soon as one actor is ready.
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
