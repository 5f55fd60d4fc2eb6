"""Trial results, grouped by point and ranked by mean dev Smatch."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any, Literal, Self

from hcl_amr_dist.reporting.scores import mark_bound
from hcl_amr_dist.sweep.space import Point, has_effect

type TrialStatus = Literal["open", "finished", "stopped", "diverged", "failed"]

# The key of each `Trial` field in trial.json and results.json. These keys must never change.
_STORED_KEY_BY_FIELD = {
    "point_number": "point",
    "seed": "seed",
    "status": "status",
    "dev_history": "scores",
    "dev_smatch": "dev",
    "test_smatch": "test",
    "error_message": "cause",
    "total_seconds": "seconds",
    "training_seconds": "training_seconds",
    "is_logged": "tracked",
}


@dataclass
class Trial:
    """One seed at one point. `point_number` starts at 1, and Smatch scores are in [0, 1]."""

    point_number: int
    seed: int | None
    status: TrialStatus = "open"
    dev_history: list[tuple[int, float]] = field(default_factory=list)  # (final-stage epoch, dev Smatch)
    dev_smatch: float | None = None
    test_smatch: dict[str, float] = field(default_factory=dict)
    error_message: str = ""
    total_seconds: float = 0.0
    training_seconds: float = 0.0
    is_logged: bool = False  # Its MLflow run is complete.
    lower_bounds: list[str] = field(default_factory=list)  # inexact scores, as `dev` or `test.NAME`

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        fields = {name: record[key] for name, key in _STORED_KEY_BY_FIELD.items()}
        return cls(**fields, lower_bounds=record.get("lower_bounds", []))

    def to_record(self) -> dict[str, Any]:
        record = {key: getattr(self, name) for name, key in _STORED_KEY_BY_FIELD.items()}
        return record | ({"lower_bounds": self.lower_bounds} if self.lower_bounds else {})

    @property
    def name(self) -> str:
        return str(self.point_number) if self.seed is None else f"{self.point_number}-seed{self.seed}"

    @property
    def is_terminal(self) -> bool:
        """Whether a resumed sweep skips the trial. "failed" is retried, since the cause may be transient."""
        return self.status not in ("open", "failed")


@dataclass(frozen=True)
class PointResult:
    """The trials of one point. A stopped trial contributes its best dev Smatch before it was stopped."""

    number: int
    point: Point
    settings: dict[str, Any]
    trials: list[Trial]

    @property
    def finished_trials(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "finished"]

    @property
    def dev_scores(self) -> list[float]:
        return [trial.dev_smatch for trial in self.trials if trial.dev_smatch is not None]

    @property
    def best_trial(self) -> Trial | None:
        return max(self.finished_trials, key=lambda trial: trial.dev_smatch or 0, default=None)

    @property
    def is_terminal(self) -> bool:
        return all(trial.is_terminal for trial in self.trials)

    @property
    def sort_key(self) -> tuple[bool, bool, float, int]:
        """Lower is better. A mean dev Smatch over all seeds outranks a mean over a subset."""
        has_missing_scores = len(self.dev_scores) < len(self.trials)
        return not self.finished_trials, has_missing_scores, -fmean(self.dev_scores or [-1]), self.number

    @property
    def objective_value(self) -> float | None:
        """The value that the sampler maximizes, or None while a trial is open."""
        if any(trial.status == "open" for trial in self.trials):
            return None
        return fmean(self.dev_scores or [0])

    def to_record(self) -> dict[str, Any]:
        """Return the point's entry in results.json."""
        trial_records = [trial.to_record() for trial in self.trials]
        return {"point": self.number, "settings": self.settings, "trials": trial_records}

    def format_status(self) -> str:
        if len(self.trials) > 1:
            status_counts = Counter(trial.status for trial in self.trials)
            return ", ".join(f"{count} {status}" for status, count in status_counts.items())
        [trial] = self.trials
        return f"stopped at epoch {trial.dev_history[-1][0]}" if trial.status == "stopped" else trial.status

    def get_test_scores(self, test_name: str) -> list[float]:
        return [
            trial.test_smatch[test_name] for trial in self.finished_trials if test_name in trial.test_smatch
        ]


def collect_trials(point_results: Sequence[PointResult]) -> list[Trial]:
    return [trial for result in point_results for trial in result.trials]


def rank_points(point_results: Sequence[PointResult]) -> list[PointResult]:
    """Sort the points, best first."""
    return sorted(point_results, key=lambda result: result.sort_key)


def find_best_trial(point_results: Sequence[PointResult]) -> Trial:
    """Return the best trial of the best point. At least one trial must have finished."""
    best_trial = rank_points(point_results)[0].best_trial
    assert best_trial
    return best_trial


def find_candidate_trials(point_results: Sequence[PointResult]) -> list[Trial]:
    """Return the trials that can still be the sweep's best.

    These are the best trial of the best terminal point, and of every point that is not terminal.
    """
    terminal = [result for result in point_results if result.is_terminal]
    pending = [result for result in point_results if not result.is_terminal]
    return [result.best_trial for result in rank_points(terminal)[:1] + pending if result.best_trial]


def build_results_table(point_results: Sequence[PointResult]) -> tuple[list[str], list[list[str]]]:
    """Return a header and one row of text per point, best first."""
    trials = collect_trials(point_results)
    test_names = list(dict.fromkeys(name for trial in trials for name in trial.test_smatch))
    header = ["point", *point_results[0].settings, "status", "dev", *(f"test {name}" for name in test_names)]
    rows = []
    for result in rank_points(point_results):
        scores_by_set = {"dev": result.dev_scores} | {
            f"test.{name}": result.get_test_scores(name) for name in test_names
        }
        lower_bounds = {name for trial in result.trials for name in trial.lower_bounds}
        rows.append(
            [
                str(result.number),
                *(str(value) if has_effect(key, value) else "" for key, value in result.settings.items()),
                result.format_status(),
                *(
                    mark_bound(format_mean_and_deviation(scores), name in lower_bounds)
                    for name, scores in scores_by_set.items()
                ),
            ]
        )
    return header, rows


def format_mean_and_deviation(scores: Sequence[float]) -> str:
    """Format the mean and the sample standard deviation of `scores` as percentages.

    >>> [format_mean_and_deviation(scores) for scores in ([0.61, 0.62, 0.63], [0.6], [])]
    ['62.0 ± 1.0', '60.0', '']
    """
    deviation = f" ± {100 * stdev(scores):.1f}" if len(scores) > 1 else ""
    return f"{100 * fmean(scores):.1f}{deviation}" if scores else ""
