"""Private parts of Ray Train."""

import os
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.torch.config import _set_torch_distributed_env_vars
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
from torch import distributed


def is_startup_timeout(error: BaseException) -> bool:
    """Return whether `fit` failed because the workers did not get their resources in time."""
    return isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError)


class MinimalTorchTrainer(TorchTrainer):
    """Omits two actors, each of which takes seconds to start on every attempt.

    Training reads no Ray dataset, and `release_placement_group` does the placement group cleaner's work.
    """

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        unused_types = (DatasetsCallback, PlacementGroupCleanerCallback)
        return [callback for callback in callbacks if not isinstance(callback, unused_types)]


@dataclass
class LoopbackTorchConfig(TorchConfig):
    """Rendezvous through a file, since torch's TCP store listens on every network interface."""

    rendezvous_directory: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileStoreBackend


class _FileStoreBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(_set_torch_distributed_env_vars)
        path = f"{backend_config.rendezvous_directory}/{secrets.token_hex(8)}"
        worker_group.execute(_init_process_group, config=backend_config, path=path)


def _init_process_group(config: TorchConfig, path: str) -> None:
    rank = int(os.environ["RANK"])
    world_size = int(os.environ["WORLD_SIZE"])
    timeout = timedelta(seconds=config.timeout_s)
    distributed.init_process_group(config.backend, f"file://{path}", timeout, world_size, rank)
