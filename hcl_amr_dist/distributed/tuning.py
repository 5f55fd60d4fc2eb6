"""The entry point of a sweep: from its config to ranked results and a registered model."""

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

from hcl_amr_dist.distributed.distillation import run_distillation
from hcl_amr_dist.distributed.interruption import handle_interruption
from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.sweep import Sweep
from hcl_amr_dist.sweep.comparison import write_test_comparison
from hcl_amr_dist.sweep.report import write_report
from hcl_amr_dist.sweep.results import PointResult, find_best_trial, rank_points
from hcl_amr_dist.sweep.state import SweepState
from hcl_amr_dist.sweep.trial_logging import TrialLogger
from hcl_amr_dist.tracking.runs import RUN_NAME_TAG, TrackedRun
from hcl_amr_dist.tracking.store import TrackingStore, retry_store_operation
from hcl_amr_dist.training.inheritance import validate_model_config
from hcl_amr_dist.training.input_identity import (
    InputIdentity,
    compute_digest,
    get_corpus_weights,
    identify_inputs,
)
from hcl_amr_dist.training.inputs import (
    TrainingInputs,
    compute_inputs_key,
    tokenize_inputs,
)
from hcl_amr_dist.training.migrations import (
    LEGACY_DEFAULTS_MESSAGE,
    LegacyRun,
    find_legacy_run,
    get_legacy_input_settings,
    has_legacy_runs,
)
from hcl_amr_dist.training.run_directory import RunDirectory
from hcl_amr_dist.training.run_logging import register_model

logger = logging.getLogger(__name__)

# Keys of the `sweep` section that may change when a sweep resumes.
_KEYS_OUTSIDE_FINGERPRINT = {"samples", "concurrent"}


@dataclass(frozen=True)
class SweepResult:
    """`uri` identifies the best model in the registry, and `point_results` is sorted best first."""

    uri: str
    results_directory: str
    point_results: list[PointResult]


def tune(sweep: Sweep) -> SweepResult:
    """Run or resume `sweep`, write its report, and register its best model."""
    config = sweep.base_config
    output_directory = StoragePath.from_location(config.output).require_persistent_path("`output`")
    store = TrackingStore.from_output_directory(output_directory)
    sweep = sweep.replace_settings(run_distillation(config))
    legacy_run = _find_legacy_sweep(sweep, output_directory / config.name)
    if legacy_run:
        logger.info(LEGACY_DEFAULTS_MESSAGE)
        sweep = sweep.replace_settings(legacy_run.defaults)
    identities = _identify_sweep_inputs(sweep)
    inherited = {} if legacy_run else _merge_inherited_settings(identities)
    if inherited:
        if "model.pretrained" not in inherited:
            raise UserError(f"the sweep has several starting models, so it must set {', '.join(inherited)}")
        sweep = sweep.replace_settings(inherited)
        identities = _identify_sweep_inputs(sweep)
    inputs_by_key = {key: tokenize_inputs(identity) for key, identity in identities.items()}
    fingerprint_settings = sweep.base_config.get_fingerprint_settings()
    directory_name = (
        legacy_run.name if legacy_run else _compute_directory_name(sweep, identities, fingerprint_settings)
    )
    directory = RunDirectory(output_directory / config.name / directory_name)
    with directory.acquire_lock():
        sweep_state = SweepState(sweep, directory)
        parent_run = _open_parent_run(store, sweep_state)
        trial_logger = TrialLogger(sweep_state, inputs_by_key, parent_run)
        resume_message = "The same command resumes the sweep and skips its finished trials."
        with handle_interruption(trial_logger.try_end_all_runs, resume_message):
            _run_pending_trials(sweep_state, inputs_by_key, trial_logger)
        version_number = retry_store_operation(
            partial(_publish_results, sweep_state, trial_logger, parent_run),
            "the same command registers the best model",
        )
    return SweepResult(
        uri=store.format_model_uri(config.name, version_number),
        results_directory=str(directory.path / "results"),
        point_results=rank_points(sweep_state.point_results),
    )


def _find_legacy_sweep(sweep: Sweep, parent_path: StoragePath) -> LegacyRun | None:
    if not has_legacy_runs(parent_path):
        return None
    config = sweep.base_config
    identities = _identify_sweep_inputs(sweep.replace_settings(get_legacy_input_settings(config)))
    compute_name = partial(_compute_directory_name, sweep, identities)
    return find_legacy_run(config, compute_name, parent_path, _merge_inherited_settings(identities))


def _identify_sweep_inputs(sweep: Sweep) -> dict[str, InputIdentity]:
    """Read each distinct set of inputs once, and validate every boundary point against its model."""
    identities: dict[str, InputIdentity] = {}
    for point in sweep.iterate_boundary_points():
        config = sweep.build_config(point)
        key = compute_inputs_key(config)
        try:
            if key not in identities:
                identities[key] = identify_inputs(config)
            inputs = identities[key]
            inherited = {
                name: value for name, value in inputs.inherited_settings.items() if not config.is_set(name)
            }
            validate_model_config(inputs.base_model, config.replace_settings(inherited))
        except InputFileError:
            raise
        except UserError as error:
            location = f"{sweep.origin}, at {sweep.format_point(point)}"
            raise InputFileError(location, None, str(error)) from error
    return identities


def _merge_inherited_settings(identities: dict[str, InputIdentity]) -> dict[str, Any]:
    """Return the starting models' defaults. They include `model.pretrained` only if there is one model."""
    merged = {
        key: value for inputs in identities.values() for key, value in inputs.inherited_settings.items()
    }
    if len({inputs.hashes["pretrained"] for inputs in identities.values()}) > 1:
        merged.pop("model.pretrained", None)
    return merged


def _compute_directory_name(
    sweep: Sweep, identities: dict[str, InputIdentity], fingerprint_settings: dict[str, Any]
) -> str:
    """Return `sweep-<fingerprint>`. A stored sweep is found by this name, so the hash input is frozen."""
    sweep_settings = sweep.sweep_config.model_dump(exclude=_KEYS_OUTSIDE_FINGERPRINT, exclude_defaults=True)
    input_identities = [[inputs.hashes, get_corpus_weights(inputs.config)] for inputs in identities.values()]
    # The digest sorts keys, but stored points depend on the order of the axes and of the variants.
    axis_names = list(sweep.axes)
    variant_names = list(sweep.sweep_config.variants)
    identity = [fingerprint_settings, input_identities, sweep_settings, axis_names, variant_names]
    return f"sweep-{compute_digest(identity)}"


def _open_parent_run(store: TrackingStore, sweep_state: SweepState) -> TrackedRun:
    sweep = sweep_state.sweep
    path = sweep_state.directory.path
    config = sweep.base_config
    parameters = {key: value for key, value in config.to_dotted_dict().items() if key not in sweep.axes}
    parameters |= {f"sweep.{key}": value for key, value in sweep.sweep_config.model_dump().items()}
    tags = {RUN_NAME_TAG: path.name, "folder": str(path)}
    return TrackedRun(store, config.name, sweep_state.run_key, parameters, tags)


def _run_pending_trials(
    sweep_state: SweepState, inputs_by_key: dict[str, TrainingInputs], trial_logger: TrialLogger
) -> None:
    if sweep_state.remaining_trial_count:
        from hcl_amr_dist.distributed.tune_adapter import run_trials  # A finished sweep does not import Ray.

        terminal_count = sum(trial.is_terminal for trial in sweep_state.trials)
        total_count = terminal_count + sweep_state.remaining_trial_count
        action = f"Resuming after {terminal_count} of" if sweep_state.point_results else "Running"
        logger.info("%s %d trials; the sweep is in %s", action, total_count, sweep_state.directory.path)
        run_trials(sweep_state, inputs_by_key, trial_logger)
    else:
        logger.info("This sweep has already finished, so there is nothing to train.")
    for trial in sweep_state.trials:
        sweep_state.prune_artifacts(trial)
    if not any(result.finished_trials for result in sweep_state.point_results):
        raise UserError(f"no trial finished. The last trial's error: {sweep_state.trials[-1].error_message}")


def _publish_results(sweep_state: SweepState, trial_logger: TrialLogger, parent_run: TrackedRun) -> str:
    """Register the best model, write the report and return the version number. This is idempotent."""
    for trial in sweep_state.trials:
        if not trial.is_logged:
            trial_logger.end_run(trial)
    best_trial = find_best_trial(sweep_state.point_results)
    assert best_trial.dev_smatch is not None
    if best_trial.name not in sweep_state.version_by_trial:
        run = trial_logger.open_run(best_trial)
        sweep_state.version_by_trial[best_trial.name] = register_model(
            trial_logger.build_trial_inputs(best_trial), sweep_state.get_trial_directory(best_trial), run
        )
        run.flush()
        sweep_state.save_sweep()
    with (sweep_state.directory.path / "results").open_directory_for_writing() as results_directory:
        write_report(sweep_state.sweep, sweep_state.point_results, results_directory)
        write_test_comparison(sweep_state, trial_logger, results_directory)
        parent_run.log_artifacts(results_directory)
    parent_run.log_metrics(len(sweep_state.trials), {"best_dev_smatch": best_trial.dev_smatch})
    parent_run.set_tags({"best_trial": best_trial.name})
    parent_run.end_run("FINISHED")
    return sweep_state.version_by_trial[best_trial.name]
