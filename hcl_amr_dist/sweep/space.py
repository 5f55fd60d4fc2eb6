"""A sweep's search space, and the training config at each point."""

import copy
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from hcl_amr_dist.config.loading import set_dotted_key, validate_settings
from hcl_amr_dist.config.schema import Config, build_config
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.sweep.schema import Range, SweepConfig

VARIANT_AXIS = "variant"
MAX_TRIALS = 10_000

type Axis = list[Any] | Range
type Point = dict[str, int | float]
"""Maps each axis name to a number in its range, or to an index into its list of values."""

# A key has no effect where its switch is 0.
_SWITCH_BY_KEY = {
    "model.gat_heads": "model.fused_heads",
    "model.history": "model.fused_heads",
    "loss.future": "loss.future_weight",
}
_PREPROCESSING_KEYS = ("data.", "model.min_frame_count")


@dataclass(frozen=True)
class Sweep:
    origin: str  # the config's path, for error messages
    settings: dict[str, Any]  # the unvalidated training config, without its `sweep` section
    sweep_config: SweepConfig

    @cached_property
    def base_config(self) -> Config:
        return build_config(self.settings, self.origin)

    @cached_property
    def axes(self) -> dict[str, Axis]:
        """The axis of variant names, if there are variants, followed by one axis per swept key."""
        axes: dict[str, Axis] = {}
        if self.sweep_config.variants:
            axes[VARIANT_AXIS] = list(self.sweep_config.variants)
        for key, values in self.sweep_config.space.items():
            if values is not None:
                axes[key] = self._parse_axis(key, values)
        return axes

    @property
    def seeds(self) -> Sequence[int | None]:
        """The seed of each trial of a point. None keeps the config's `training.seed`."""
        return self.sweep_config.seeds or [None]

    @property
    def point_count(self) -> int:
        """An upper bound on the number of points to evaluate."""
        grid_size = math.prod(
            len(axis) if isinstance(axis, list) else math.inf for axis in self.axes.values()
        )
        if self.sweep_config.search == "grid":
            return int(grid_size)
        return int(min(grid_size, self.sweep_config.samples))

    @cached_property
    def grid_point_by_identity(self) -> dict[str, Point]:
        """The grid in order, with only the first of the points that have one identity."""
        points: dict[str, Point] = {}
        for point in self.iterate_boundary_points():
            points.setdefault(self.identify_point(point), point)
        return points

    def count_remaining_points(self, points: Sequence[Point]) -> int:
        """Return an upper bound on the number of points that follow `points`."""
        if self.sweep_config.search == "grid":
            return len(self.grid_point_by_identity.keys() - map(self.identify_point, points))
        return max(0, self.point_count - len(points))

    @property
    def uses_early_stopping(self) -> bool:
        """It is off by default for a grid search, whose purpose is a complete table."""
        if self.sweep_config.early_stopping is None:
            return self.sweep_config.search != "grid"
        return self.sweep_config.early_stopping

    def replace_settings(self, values: Mapping[str, Any]) -> Sweep:
        """Return the sweep with `values`, by dotted key, in its base config."""
        settings = copy.deepcopy(self.settings)
        for key, value in values.items():
            set_dotted_key(settings, key, copy.deepcopy(value))
        return replace(self, settings=settings) if values else self

    def is_integer_key(self, key: str) -> bool:
        return not isinstance(self._base_settings.get(key), float)

    def get_point_settings(self, point: Point) -> dict[str, Any]:
        """Return the value of each axis at `point`."""
        return {
            key: axis[int(point[key])] if isinstance(axis, list) else point[key]
            for key, axis in self.axes.items()
        }

    def get_effective_settings(self, point: Point) -> dict[str, Any]:
        """Like `get_point_settings`, with None for a setting of a part that is disabled at `point`."""
        point_settings = self.get_point_settings(point)
        variant_settings = self.sweep_config.variants.get(point_settings.get(VARIANT_AXIS, ""), {})
        settings = self._base_settings | variant_settings | point_settings
        return {
            key: None if key in _SWITCH_BY_KEY and not float(settings[_SWITCH_BY_KEY[key]]) else value
            for key, value in point_settings.items()
        }

    def identify_point(self, point: Point) -> str:
        """Return a key that is equal for points that differ only in settings without effect."""
        return repr(self.get_effective_settings(point))

    @cached_property
    def _base_settings(self) -> dict[str, Any]:
        return self.base_config.to_dotted_dict()

    def format_point(self, point: Point) -> str:
        settings = self.get_effective_settings(point)
        return _format_settings({key: value for key, value in settings.items() if has_effect(key, value)})

    def build_config(self, point: Point, seed: int | None = None) -> Config:
        """Return the training config at `point`. `seed`, if given, overrides `training.seed`."""
        point_settings = self.get_point_settings(point)
        variant_settings = self.sweep_config.variants.get(point_settings.pop(VARIANT_AXIS, ""), {})
        overrides = variant_settings | point_settings
        if seed is not None:
            overrides["training.seed"] = seed
        settings = self.replace_settings(overrides).settings
        return build_config(settings, f"{self.origin}, at {_format_settings(self.get_point_settings(point))}")

    def iterate_boundary_points(self) -> Iterator[Point]:
        """Yield every combination of list values and range bounds, or a sample of `MAX_TRIALS` of them."""
        axis_coordinates = [_get_boundary_coordinates(axis) for axis in self.axes.values()]
        combinations: Iterable[Sequence[int | float]] = product(*axis_coordinates)
        if math.prod(map(len, axis_coordinates)) > MAX_TRIALS:
            rng = random.Random(0)
            combinations = (list(map(rng.choice, axis_coordinates)) for _ in range(MAX_TRIALS))
        return (dict(zip(self.axes, combination, strict=True)) for combination in combinations)

    def _parse_axis(self, key: str, values: Any) -> Axis:
        location = f"{self.origin}: sweep.space.{key}"
        if not isinstance(values, dict):
            choices = values if isinstance(values, list) else [values]
            if not choices or len(set(map(str, choices))) < len(choices):
                raise InputFileError(location, None, "expected at least one value and no duplicates")
            return choices
        if self.sweep_config.search == "grid":
            raise InputFileError(
                location, None, "a grid needs a list of values; a range needs sweep.search=random or optuna"
            )
        if key.startswith(_PREPROCESSING_KEYS):
            raise InputFileError(
                location, None, "expected a list of values, since corpora are prepared before the first trial"
            )
        return validate_settings(Range, values, location)


def has_effect(key: str, value: Any) -> bool:
    """Return whether this item of `Sweep.get_effective_settings` affects its point."""
    return value is not None or key not in _SWITCH_BY_KEY


def _format_settings(settings: Mapping[str, Any]) -> str:
    return " ".join(value if key == VARIANT_AXIS else f"{key}={value}" for key, value in settings.items())


def _get_boundary_coordinates(axis: Axis) -> Sequence[int | float]:
    return range(len(axis)) if isinstance(axis, list) else [axis.min, axis.max]
