"""Train without Ray, once uninterrupted and once resumed from a checkpoint, and print the results as JSON.

python -m tests.training.train_and_resume CONFIG DEVICE [KEY=VALUE]...
"""

import json
import sys
import tempfile
from contextlib import suppress
from types import SimpleNamespace

import torch

from hcl_amr_dist.config import load_config
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.events import CheckpointSaved, MetricsReported
from hcl_amr_dist.training.inputs import prepare_training_inputs
from hcl_amr_dist.training.run_directory import RunDirectory
from tests.local_trainer import build_local_trainer


def collect_losses(inputs, directory, device, stop_at_checkpoint=False):
    losses = []

    def handle_event(event):
        if isinstance(event, MetricsReported) and "loss" in event.metrics:
            losses.append(event.metrics["loss"])
        if stop_at_checkpoint and isinstance(event, CheckpointSaved):
            raise KeyboardInterrupt

    trainer = build_local_trainer(inputs, RunDirectory(StoragePath(directory)), device, handle_event)
    launch_step = trainer._launch_step

    def launch_step_without_synchronizing(collated):
        torch.cuda.set_sync_debug_mode("error" if losses else "default")  # The first steps initialize.
        try:
            return launch_step(collated)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    def launch_step_with_deferred_result(collated):
        return launch_step(collated)._replace(completion=SimpleNamespace(synchronize=lambda: None))

    if device.type == "cuda":
        trainer._launch_step = launch_step_without_synchronizing
    elif directory.endswith("resumed"):  # Compares the GPU's loop, which reads results late, with the CPU's.
        trainer._launch_step = launch_step_with_deferred_result
    with suppress(KeyboardInterrupt):
        trainer.train()
    return losses


if __name__ == "__main__":
    config_path, device_name, *overrides = sys.argv[1:]
    inputs = prepare_training_inputs(load_config(config_path, overrides))
    device = torch.device(device_name)
    with tempfile.TemporaryDirectory() as root:
        report = {
            "losses": collect_losses(inputs, f"{root}/uninterrupted", device),
            "checkpoint_update": len(
                collect_losses(inputs, f"{root}/resumed", device, stop_at_checkpoint=True)
            ),
            "resumed_losses": collect_losses(inputs, f"{root}/resumed", device),
            "imported_ray": "ray" in sys.modules,
        }
        state = RunDirectory(StoragePath(f"{root}/resumed")).require_final_state()
        report |= {"dev_smatch": state.best_smatch, "test_smatch": state.test_smatch}
    torch.distributed.destroy_process_group()
    print(json.dumps(report))
