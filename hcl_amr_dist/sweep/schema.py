"""The schema of a config's `sweep` section. Field names are config keys and fingerprint inputs."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hcl_amr_dist.config.loading import ConfigSection
from hcl_amr_dist.config.schema import Config, Name, NonNegativeInt, PositiveInt


class Range(ConfigSection):
    """A closed interval, sampled uniformly or log-uniformly."""

    min: float
    max: float
    log: bool = False

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if not self.min < self.max:
            raise ValueError("`min` must be less than `max`")
        if self.log and self.min <= 0:
            raise ValueError("with `log`, `min` must be greater than 0")
        return self


def _flatten_sections(settings: Any) -> Any:
    """Convert `loss: {future: all}`, the form that an override produces, to `loss.future: all`."""
    if not isinstance(settings, dict):
        return {} if settings is None else settings
    flattened: dict[str, Any] = {}
    for key, value in settings.items():
        if key in Config.model_fields and isinstance(value, dict):
            flattened |= {f"{key}.{subkey}": subvalue for subkey, subvalue in value.items()}
        else:
            flattened[key] = value
    return flattened


_DottedSettings = Annotated[dict[str, Any], BeforeValidator(_flatten_sections)]


class SweepConfig(ConfigSection):
    """docs/sweeps.md describes every key."""

    search: Literal["grid", "random", "optuna"] = "grid"
    samples: PositiveInt = 20
    space: _DottedSettings = Field(default_factory=dict)
    variants: dict[Name, _DottedSettings] = Field(default_factory=dict)
    seeds: tuple[NonNegativeInt, ...] = ()
    early_stopping: bool | None = None
    grace_epochs: PositiveInt | None = None
    reduction_factor: Annotated[float, Field(ge=1.1)] = 2
    concurrent: PositiveInt | None = None
