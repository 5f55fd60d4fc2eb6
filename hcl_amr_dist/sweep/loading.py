"""Loading and validation of sweep configs."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from hcl_amr_dist.config.loading import (
    ConfigSection,
    describe_unknown_key,
    iterate_keys,
    read_settings,
    validate_settings,
)
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.sweep.schema import SweepConfig
from hcl_amr_dist.sweep.space import MAX_TRIALS, Sweep

_SWEEP_WIDE_KEYS = ("name", "output", "distillation")


class _SweepDocument(ConfigSection):
    """Nests `SweepConfig`, so that validation errors name keys with their `sweep.` prefix."""

    sweep: SweepConfig


def load_sweep(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> Sweep:
    """Read a config with a `sweep` section, and validate the training config at every boundary point."""
    return build_sweep(read_settings(str(path), overrides), str(path), overrides)


def build_sweep(settings: dict[str, Any], origin: str, overrides: Sequence[str] = ()) -> Sweep:
    """Validate `settings`. `overrides` are already applied, and are only checked against the swept keys."""
    if "sweep" not in settings:
        raise InputFileError(
            origin, None, "the config has no `sweep`; add one, such as sweep.space.loss.future_weight=[0,0.1]"
        )
    sweep_config = validate_settings(_SweepDocument, {"sweep": settings["sweep"]}, origin).sweep
    sweep = Sweep(origin, {key: value for key, value in settings.items() if key != "sweep"}, sweep_config)
    _ = sweep.base_config  # Errors in the base config are reported first.
    overridden_keys = [override.partition("=")[0] for override in overrides]
    message = next(_iterate_errors(sweep, overridden_keys), None)
    if message:
        raise InputFileError(origin, None, message)
    for point in sweep.iterate_boundary_points():
        sweep.build_config(point)
    return sweep


def _iterate_errors(sweep: Sweep, overridden_keys: list[str]) -> Iterator[str]:
    seeds = sweep.sweep_config.seeds
    space_keys = [key for key, values in sweep.sweep_config.space.items() if values is not None]
    variant_keys = [key for variant in sweep.sweep_config.variants.values() for key in variant]
    varying_keys = space_keys + variant_keys
    for key in varying_keys:
        if key.partition(".")[0] in _SWEEP_WIDE_KEYS:
            yield f"`{key}` applies to the whole sweep and cannot differ between trials"
        if key not in iterate_keys(Config) and not key.startswith("data.test."):
            yield f"sweep: {describe_unknown_key(key, Config)}"
    for key in space_keys:
        if key in variant_keys:
            yield f"`{key}` is in both sweep.space and sweep.variants"
        if key in overridden_keys:
            yield f"`{key}` is swept; to hold it constant, set sweep.space.{key}=VALUE"
    if seeds and "training.seed" in varying_keys + overridden_keys:
        yield "`training.seed` is set by sweep.seeds"
    if len(set(seeds)) < len(seeds):
        yield f"sweep.seeds contains a duplicate: {list(seeds)}"
    if not (sweep.axes or seeds):
        yield "sweep: set at least one of `space`, `variants` and `seeds`"
    if sweep.uses_early_stopping and "evaluation.every" in varying_keys:
        yield "early stopping compares trials at the same epochs, so evaluation.every must not vary"
    trial_count = sweep.point_count * len(sweep.seeds)
    if trial_count > MAX_TRIALS:
        yield f"the sweep has {trial_count:,} trials, and the limit is {MAX_TRIALS:,}"
