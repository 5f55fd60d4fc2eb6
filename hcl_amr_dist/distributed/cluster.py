"""Connecting to a Ray cluster or starting an embedded one, and planning the workers' resources."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import psutil
import ray
from ray.train import ScalingConfig
from ray.util.placement_group import PlacementGroup

from hcl_amr_dist.config.schema import ClusterConfig
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.model.hardware import is_gpu_usable
from hcl_amr_dist.progress import format_count
from hcl_amr_dist.signals import interrupt_on_sigterm

# Without a dashboard nothing reads these metrics and events, and collecting them costs CPU time.
_DISABLED_MONITORING = {
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # An embedded node is never drained.
    "RAY_task_events_report_interval_ms": "0",
    "RAY_raylet_report_resources_period_milliseconds": "1000",
}
_SOCKET_PATH_SUFFIX_BYTES = 72  # /ray/session_<time>_<pid>/sockets/plasma_store
_MAX_SOCKET_PATH_BYTES = 103  # macOS's limit; Linux's is 107
_DEFAULT_ADVICE = "lower cluster.workers, or set cluster.autoscaling=true if it adds nodes on demand"


@contextmanager
def connect_to_cluster(forwards_logs: bool = False) -> Iterator[None]:
    """Use the current Ray connection, or the cluster at `RAY_ADDRESS`, or start one on loopback.

    With `forwards_logs`, this process prints what its actors print.
    """
    if ray.is_initialized():
        yield
        return
    init_options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": forwards_logs}
    with tempfile.TemporaryDirectory() as home:
        try:
            address = os.environ.get("RAY_ADDRESS")
            if address:
                _join_cluster(address, init_options)
            else:
                _start_embedded_cluster(Path(home), init_options)
            with interrupt_on_sigterm():  # It replaces Ray's handler, which prints a native stack trace.
                yield
        finally:
            processes = _find_cluster_processes(home)
            ray.shutdown()
            # A Ray actor occasionally deadlocks on exit, and Ray does not kill it.
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()


def _find_cluster_processes(home: str) -> list[psutil.Process]:
    """Return the processes of the embedded cluster whose HOME is `home`."""
    processes = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.environ().get("HOME") == home:
                processes.append(process)
    return processes


def is_loopback_cluster() -> bool:
    """Return whether the cluster is a single node bound to loopback."""
    return all(node["NodeManagerAddress"].startswith("127.") for node in ray.nodes())


def _join_cluster(address: str, options: dict[str, Any]) -> None:
    if address.startswith(("http://", "https://")):
        raise UserError(f"{address} is a dashboard; use `hcl-amr submit`, or on a node the address HOST:6379")
    try:
        ray.init(address, **options)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise UserError(f"cannot join the Ray cluster at {address}: {error}") from error


def _start_embedded_cluster(home: Path, options: dict[str, Any]) -> None:
    # Ray queries cloud metadata addresses at start-up unless this file exists in HOME. Its processes get a
    # temporary HOME, so that nothing is written to the user's.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    os.environ.setdefault("RAY_worker_niceness", "0")  # At Ray's default of 15, other processes starve them.
    if len(os.fsencode(tempfile.gettempdir())) + _SOCKET_PATH_SUFFIX_BYTES > _MAX_SOCKET_PATH_BYTES:
        os.environ.setdefault("RAY_TMPDIR", "/tmp")
    # The defaults of these two depend on HOME.
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    os.environ.update(_DISABLED_MONITORING | dict(os.environ))
    user_home = str(Path.home())
    os.environ["HOME"] = str(home)
    try:
        # Ray counts GPUs through the driver, so it would assign one that torch cannot use.
        ray.init("local", include_dashboard=False, num_gpus=None if is_gpu_usable() else 0, **options)
    except OSError as error:
        raise UserError(f"cannot start Ray in RAY_TMPDIR or TMPDIR: {error}") from error
    finally:
        os.environ["HOME"] = user_home


@dataclass(frozen=True)
class WorkerResources:
    """The number of workers, and the resources of each."""

    worker_count: int
    cpus_per_worker: int
    use_gpu: bool

    @contextmanager
    def reserve_workers(self, placement_group_tag: float) -> Iterator[ScalingConfig]:
        """Yield Ray Train's scaling config, and always release the placement group afterwards."""
        release_placement_group(placement_group_tag)
        try:
            resources = {"CPU": self.cpus_per_worker, "memory": placement_group_tag}
            yield ScalingConfig(
                num_workers=self.worker_count, use_gpu=self.use_gpu, resources_per_worker=resources
            )
        finally:
            release_placement_group(placement_group_tag)

    def count_worker_slots(self) -> int:
        """Return how many such workers fit on the live nodes."""
        slot_count = 0
        for node in _get_node_resources():
            cpu_slots = int(node.get("CPU", 0) // self.cpus_per_worker)
            slot_count += min(cpu_slots, int(node.get("GPU", 0))) if self.use_gpu else cpu_slots
        return slot_count

    def __str__(self) -> str:
        hardware = "a GPU" if self.use_gpu else format_count(self.cpus_per_worker, "CPU")
        description = f"{format_count(self.worker_count, 'worker')} with {hardware}"
        return f"{description} each" if self.worker_count > 1 else description


def create_placement_group_tag() -> float:
    """Return a negligible memory request that identifies a run's placement group, which has no name."""
    return float(1 + secrets.randbelow(1_000_000))


def release_placement_group(placement_group_tag: float) -> None:
    """Remove this job's placement groups that have the tag.

    Ray Train leaks its placement group if its controller dies early or a worker hangs.
    """
    job_id = ray.get_runtime_context().get_job_id()
    for key, group in ray.util.placement_group_table().items():
        if (
            key.endswith(job_id)
            and group["state"] != "REMOVED"
            and group["bundles"][0].get("memory") == placement_group_tag
        ):
            ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(key)))


def convert_device_name(device: str) -> Literal["auto", "cpu", "gpu"]:
    match device:
        case "auto" | "cpu" | "gpu":
            return device
        case "cuda":
            return "gpu"
    raise UserError(f"Ray assigns each worker's GPU, so --device must be auto, cpu or gpu, not {device}")


def plan_worker_resources(
    config: ClusterConfig, shrink: bool = False, advice: str = _DEFAULT_ADVICE
) -> WorkerResources:
    """Assign one GPU per worker if there are GPUs, and otherwise the largest equal share of free CPUs.

    With `shrink`, a fixed-size cluster that has lost nodes gets as many workers as fit.
    """
    total_cpus, total_gpus = (
        int(sum(node.get(kind, 0) for node in _get_node_resources())) for kind in ("CPU", "GPU")
    )
    use_gpu = config.device == "gpu" or (config.device == "auto" and total_gpus > 0)
    resources = WorkerResources(config.workers, config.cpus_per_worker or 1, use_gpu)
    slot_count = resources.count_worker_slots()
    if slot_count < resources.worker_count and not config.autoscaling:
        if shrink and not slot_count:
            raise UserError("no remaining node has the resources for a worker; the same command resumes")
        if not shrink:
            raise UserError(
                f"the cluster has {total_cpus} CPUs and {total_gpus} GPUs, too few for {resources}; {advice}"
            )
        resources = replace(resources, worker_count=slot_count)
    if use_gpu or config.cpus_per_worker:
        return resources
    free_cpus = (
        int(ray.available_resources().get("CPU", 0)) if not (shrink or is_loopback_cluster()) else total_cpus
    )
    candidates = (
        replace(resources, cpus_per_worker=cpu_count)
        for cpu_count in range(free_cpus // resources.worker_count, 1, -1)
    )
    return next(
        (candidate for candidate in candidates if candidate.count_worker_slots() >= candidate.worker_count),
        resources,
    )


def _get_node_resources() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
