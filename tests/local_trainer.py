"""Running the `Trainer` with DeepSpeed in the calling process, without Ray, for benchmarks and profiling."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import distributed
from torch.distributed import HashStore

from hcl_amr_dist.data.curriculum import CurriculumSchedule, RankBatch
from hcl_amr_dist.training.events import EventHandler
from hcl_amr_dist.training.inputs import TrainingInputs
from hcl_amr_dist.training.run_directory import RunDirectory
from hcl_amr_dist.training.trainer import Trainer


@dataclass(frozen=True)
class LocalCurriculum:
    """A `CurriculumSource` that computes the schedule in this process."""

    schedule: CurriculumSchedule

    def count_updates(self) -> int:
        return len(self.schedule)

    def iterate_batches(
        self, first_update: int, rank: int, world_size: int, microbatch_tokens: int | None
    ) -> Iterator[RankBatch]:
        for number in range(first_update, len(self.schedule) + 1):
            yield self.schedule.shard_update(number, world_size, microbatch_tokens)[rank]


def build_local_trainer(
    inputs: TrainingInputs, run_directory: RunDirectory, device: torch.device, handle_event: EventHandler
) -> Trainer:
    """The first call initializes the default process group, with one rank, and fixes the device type."""
    if not distributed.is_initialized():
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.update(DS_ACCELERATOR=device.type, LOCAL_RANK=str(device.index or 0))
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, store=HashStore(), rank=0, world_size=1)
    from hcl_amr_dist.distributed.deepspeed_engine import DeepSpeedEngine  # It reads DS_ACCELERATOR.

    curriculum = LocalCurriculum(
        CurriculumSchedule(inputs.sizes, inputs.config.curriculum, inputs.config.training)
    )
    return Trainer(inputs, run_directory.claim_ownership(), curriculum, DeepSpeedEngine, device, handle_event)
