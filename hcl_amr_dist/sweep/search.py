"""Grid, random and TPE search. The next point is a pure function of the sweep and the previous points."""

from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from hcl_amr_dist.sweep.space import Point, Sweep

_MAX_SAMPLING_ATTEMPTS = 2000


def suggest_point(sweep: Sweep, observations: Sequence[tuple[Point, float | None]]) -> Point | None:
    """Return a point that is equivalent to none in `observations`, or None if the search is exhausted.

    `observations` pairs each previous point with its objective value. The value is None for a
    running point, whose neighbourhood TPE avoids.
    """
    previous_points = [point for point, _ in observations]
    if not sweep.count_remaining_points(previous_points):
        return None
    identities = set(map(sweep.identify_point, previous_points))
    if sweep.sweep_config.search == "grid":
        return next(
            point for identity, point in sweep.grid_point_by_identity.items() if identity not in identities
        )
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: _build_distribution(sweep, key) for key in sweep.axes}
    seed = (sweep.base_config.training.seed * 100_003 + len(observations)) % (1 << 32)
    random_sampler = RandomSampler(seed)
    study = optuna.create_study(direction="maximize", sampler=random_sampler)
    if sweep.sweep_config.search == "optuna":
        startup_trial_count = min(10, 2 + sweep.point_count // 4)
        study.sampler = TPESampler(seed=seed, n_startup_trials=startup_trial_count, constant_liar=True)
        for point, value in observations:
            state = TrialState.RUNNING if value is None else TrialState.COMPLETE
            study.add_trial(create_trial(state=state, value=value, params=point, distributions=distributions))
    for _ in range(_MAX_SAMPLING_ATTEMPTS):
        sample = study.ask(distributions).params
        point = {key: _round_sample(value, distributions[key]) for key, value in sample.items()}
        if sweep.identify_point(point) not in identities:
            return point
        study.sampler = random_sampler
    return None


def _build_distribution(sweep: Sweep, key: str) -> BaseDistribution:
    axis = sweep.axes[key]
    if isinstance(axis, list):
        return CategoricalDistribution(range(len(axis)))
    if sweep.is_integer_key(key):
        return IntDistribution(int(axis.min), int(axis.max), axis.log)
    return FloatDistribution(axis.min, axis.max, axis.log)


def _round_sample(value: float, distribution: BaseDistribution) -> float:
    """Round a float to three significant digits, which distinguish trials and fit in a table."""
    if isinstance(distribution, FloatDistribution):
        return min(max(float(f"{value:.3g}"), distribution.low), distribution.high)
    return value
