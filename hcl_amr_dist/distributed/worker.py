"""The entry point of a Ray Train worker."""

import os
from dataclasses import replace

import ray
import ray.train.torch
import torch

from hcl_amr_dist.distributed.deepspeed_engine import DeepSpeedEngine
from hcl_amr_dist.distributed.worker_arguments import WorkerArguments
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.training.events import TrainingAborted
from hcl_amr_dist.training.trainer import Trainer


def run_worker(arguments: WorkerArguments) -> None:
    """Train from the last checkpoint to the end. Rank 0 sends its events to the driver."""
    try:
        _run_trainer(arguments)
    except UserError as error:
        arguments.events.put(TrainingAborted(error))
        raise


def bind_device(device: torch.device) -> None:
    """Make `device` the one that torch, NCCL and DeepSpeed use in this process.

    DeepSpeed takes LOCAL_RANK as its CUDA index. Ray sorts local ranks by GPU id as numbers and
    CUDA_VISIBLE_DEVICES as strings, so the two differ once an id has two digits.
    """
    if device.type == "cuda":
        os.environ["LOCAL_RANK"] = str(device.index)
        torch.cuda.set_device(device)


def _run_trainer(arguments: WorkerArguments) -> None:
    torch.set_num_threads(arguments.thread_count)
    device = ray.train.torch.get_device()
    bind_device(device)
    inputs = replace(ray.get(arguments.inputs), config=arguments.config)
    run_directory = arguments.run_directory
    send_event = arguments.events.put_nowait
    try:
        trainer = Trainer(inputs, run_directory, arguments.curriculum, DeepSpeedEngine, device, send_event)
        trainer.train(arguments.checkpoint_after_stage)
    except torch.OutOfMemoryError as error:
        raise UserError(
            "the GPU ran out of memory. Lower training.pass_tokens, or with several workers raise "
            "training.zero_stage, and the same command resumes"
        ) from error
