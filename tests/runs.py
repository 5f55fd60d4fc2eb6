"""Reading the results of training runs."""

from pathlib import Path

from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.registry import register_model_version
from hcl_amr_dist.tracking.runs import TrackedRun
from hcl_amr_dist.tracking.store import TrackingStore
from hcl_amr_dist.training.run_directory import RunDirectory


def open_mlflow_client(config_path):
    with TrackingStore(f"sqlite:///{config_path.parent}/runs/mlflow.db").open_client() as client:
        return client


def load_metric_values(model_directory, name="loss"):
    """Return a metric's values from the run that contains `model_directory`."""
    history = RunDirectory(StoragePath(str(Path(model_directory).parent))).load_history()
    return list({step: metrics[name] for step, metrics in history if name in metrics}.values())


def read_weights_bytes(config_path):
    """Return the weights file of a finished run."""
    [path] = config_path.parent.glob("runs/*/*/model/model.safetensors")
    return path.read_bytes()


def register_tiny_version(store, model_directory, smatch):
    """Register a version of `tiny`. All versions share a dev set, so a higher `smatch` moves @champion."""
    run = TrackedRun(store, "tiny", smatch, {}, {})
    tags = {"dev_smatch": smatch, "dev_sha256": "a"}
    register_model_version(store, run.run_id, "tiny", model_directory, tags)
    run.end_run("FINISHED")
