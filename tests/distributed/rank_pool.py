"""Persistent DeepSpeed ranks, so that many short runs share one start-up."""

import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from multiprocessing import get_context

import pytest
import torch
from safetensors.torch import load_file

from hcl_amr_dist.config import load_config
from hcl_amr_dist.data.curriculum import CurriculumSchedule
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.events import CheckpointSaved
from hcl_amr_dist.training.inputs import prepare_training_inputs
from hcl_amr_dist.training.run_directory import RunDirectory
from hcl_amr_dist.training.trainer import Trainer
from tests.local_trainer import LocalCurriculum
from tests.runs import load_metric_values

SETTINGS = {
    "model": {"dropout": 0},
    "curriculum": {"structure_steps": 4, "instance_steps": 4, "epochs": 1},
    "training": {"batch_tokens": 30, "batches_per_update": 3, "learning_rate": 1e-3},
}


def interrupt_at_checkpoint(event):
    if isinstance(event, CheckpointSaved):
        raise KeyboardInterrupt


def assert_same_run(model_directory, reference_directory):
    assert load_metric_values(model_directory) == pytest.approx(
        load_metric_values(reference_directory), abs=1e-4
    )
    # The gradient of a key's bias is rounding noise, which Adam amplifies.
    actual, expected = (
        {
            name: weight
            for name, weight in load_file(f"{directory}/model.safetensors").items()
            if "bias" not in name
        }
        for directory in (model_directory, reference_directory)
    )
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=0)


def join_process_group(rank, world_size, rendezvous_path):
    os.environ.update(DS_ACCELERATOR="cpu", LOCAL_RANK=str(rank), GLOO_SOCKET_IFNAME="lo")
    torch.set_num_threads(1)
    torch.distributed.init_process_group(
        "gloo", f"file://{rendezvous_path}", rank=rank, world_size=world_size
    )


def train_on_rank(inputs, run_directory, checkpoint_count):
    """Stop after `checkpoint_count` checkpoints, if that is not None."""
    from hcl_amr_dist.distributed.deepspeed_engine import DeepSpeedEngine

    curriculum = LocalCurriculum(
        CurriculumSchedule(inputs.sizes, inputs.config.curriculum, inputs.config.training)
    )
    trainer = Trainer(
        inputs, run_directory, curriculum, DeepSpeedEngine, torch.device("cpu"), lambda event: None
    )
    if checkpoint_count is not None:
        save_checkpoint = trainer._save_checkpoint
        saves = iter(range(checkpoint_count - 1))

        def save_and_count():
            save_checkpoint()
            next(saves)

        trainer._save_checkpoint = save_and_count
    with suppress(StopIteration):
        trainer.train()


class RankPool(ExitStack):
    """One process for each rank. The processes start on first use."""

    def __init__(self, world_size, rendezvous_path):
        super().__init__()
        self._executors = [
            ProcessPoolExecutor(
                1, get_context("spawn"), join_process_group, (rank, world_size, rendezvous_path)
            )
            for rank in range(world_size)
        ]
        for executor in self._executors:
            self.callback(executor.kill_workers)

    def train(self, config_path, directory, *overrides, checkpoint_count=None):
        """Train or resume in `directory`, and return the model directory."""
        inputs = prepare_training_inputs(load_config(config_path, overrides))
        run_directory = RunDirectory(StoragePath(str(directory))).claim_ownership()
        futures = [
            executor.submit(train_on_rank, inputs, run_directory, checkpoint_count)
            for executor in self._executors
        ]
        for future in as_completed(futures, timeout=200):
            future.result()
        return str(run_directory.model_path)
