"""The MLflow run, final metrics and registered version of a training run or a trial."""

import platform
from collections.abc import Mapping
from importlib.metadata import version

from hcl_amr_dist.tracking.registry import register_model_version
from hcl_amr_dist.tracking.runs import LOWER_BOUND_TAG_PREFIX, TrackedRun, build_provenance_tags
from hcl_amr_dist.tracking.store import TrackingStore
from hcl_amr_dist.training.inputs import TrainingInputs
from hcl_amr_dist.training.run_directory import RunDirectory, TrainingState

_PACKAGES = ("hcl-amr-dist", "torch", "transformers", "ray", "deepspeed", "mlflow")


def open_tracked_run(
    inputs: TrainingInputs,
    run_directory: RunDirectory,
    store: TrackingStore,
    run_key: str,
    extra_tags: Mapping[str, str] = {},
) -> TrackedRun:
    tags = {
        "folder": str(run_directory.path),
        "version.python": platform.python_version(),
        **{f"version.{package}": version(package) for package in _PACKAGES},
        **{f"sha256.{name}": digest for name, digest in inputs.hashes.items()},
        **build_provenance_tags(inputs.provenance),
        **extra_tags,
    }
    return TrackedRun(store, inputs.config.name, run_key, inputs.config.to_dotted_dict(), tags)


def log_final_metrics(run: TrackedRun, run_directory: RunDirectory) -> None:
    """Log the metrics that MLflow lacks, and the final scores if the run has finished."""
    for step, metrics in run_directory.load_history():
        run.log_metrics(step, metrics)
    state = run_directory.load_final_state()
    if state:
        run.log_metrics(state.best_update, {"best_dev_smatch": state.best_smatch, **_get_test_metrics(state)})
        if state.lower_bounds:
            run.set_tags(_get_bound_tags(state))
    run.flush()


def register_model(inputs: TrainingInputs, run_directory: RunDirectory, run: TrackedRun) -> str:
    state = run_directory.require_final_state()
    tags = {"dev_smatch": state.best_smatch, "dev_sha256": inputs.hashes["dev"], **_get_test_metrics(state)}
    tags["convention"] = inputs.config.evaluation.convention
    tags |= _get_bound_tags(state)
    with run_directory.model_path.open_directory_for_reading() as model_directory:
        return register_model_version(
            run.store, run.run_id, inputs.config.name, model_directory, {tag: str(tags[tag]) for tag in tags}
        )


def _get_bound_tags(state: TrainingState) -> dict[str, str]:
    return {LOWER_BOUND_TAG_PREFIX + name: "true" for name in state.lower_bounds}


def _get_test_metrics(state: TrainingState) -> dict[str, float]:
    return {f"test_smatch.{test}": smatch for test, smatch in state.test_smatch.items()}
