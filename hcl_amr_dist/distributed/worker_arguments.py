"""The arguments that the driver passes to each worker. The driver imports this without DeepSpeed."""

from dataclasses import dataclass

import ray
from ray.util.queue import Queue

from hcl_amr_dist.config import Config
from hcl_amr_dist.distributed.curriculum_actor import CurriculumClient
from hcl_amr_dist.training.inputs import TrainingInputs
from hcl_amr_dist.training.run_directory import RunDirectory


@dataclass(frozen=True)
class WorkerArguments:
    """`config` replaces that of `inputs`, which a sweep's trials share."""

    inputs: ray.ObjectRef[TrainingInputs]
    config: Config
    run_directory: RunDirectory
    curriculum: CurriculumClient
    events: Queue
    thread_count: int
    checkpoint_after_stage: bool
