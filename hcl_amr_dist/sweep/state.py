"""The persistent state of a sweep, in `<output>/<name>/sweep-<fingerprint>/`. It suffices to resume.

sweep.json                  the MLflow run key, the points so far, and the registered versions
trials/<name>/              the trial's run directory
trials/<name>/trial.json    the trial's status and scores
results/                    the report, written at the end
"""

import uuid

from hcl_amr_dist.sweep import Point, Sweep
from hcl_amr_dist.sweep.results import PointResult, Trial, collect_trials, find_candidate_trials
from hcl_amr_dist.sweep.search import suggest_point
from hcl_amr_dist.training.migrations import GENERATION_FIELD, KEY_GENERATIONS
from hcl_amr_dist.training.run_directory import RunDirectory

_SWEEP_FILENAME = "sweep.json"
_TRIAL_FILENAME = "trial.json"


class SweepState:
    """Loads the state from `directory`, or creates it, and requeues every trial that is not terminal."""

    def __init__(self, sweep: Sweep, directory: RunDirectory) -> None:
        self.sweep = sweep
        # An object store has no locks, so the most recent process takes ownership.
        self.directory = directory.claim_ownership()
        record = directory.read_record(_SWEEP_FILENAME)
        record = record or {
            "key": uuid.uuid4().hex,
            "points": [],
            "registered": {},
            GENERATION_FIELD: len(KEY_GENERATIONS),
        }
        self._initial_record = record
        self.run_key: str = record["key"]
        self.version_by_trial: dict[str, str] = record["registered"]
        self.point_results: list[PointResult] = []
        for point in record["points"]:
            self._add_point(point)
        self._queued_trials = [trial for trial in self.trials if not trial.is_terminal]
        for trial in self._queued_trials:
            trial.status = "open"
            trial.error_message = ""
            trial.is_logged = False
        self._trials_with_models = [trial for trial in self.trials if trial.status == "finished"]
        self.save_sweep()

    @property
    def trials(self) -> list[Trial]:
        return collect_trials(self.point_results)

    @property
    def remaining_trial_count(self) -> int:
        """An upper bound on the number of trials that have not started."""
        remaining_point_count = self.sweep.count_remaining_points(
            [result.point for result in self.point_results]
        )
        return len(self._queued_trials) + remaining_point_count * len(self.sweep.seeds)

    def get_trial_directory(self, trial: Trial) -> RunDirectory:
        return RunDirectory(self.directory.path / "trials" / trial.name)

    def get_trial_point(self, trial: Trial) -> Point:
        return self.point_results[trial.point_number - 1].point

    def dequeue_trial(self) -> Trial | None:
        """Return the next trial, sampling a point if the queue is empty. None means that none is left."""
        if not self._queued_trials:
            observations = [(result.point, result.objective_value) for result in self.point_results]
            point = suggest_point(self.sweep, observations)
            if point is None:
                return None
            self._queued_trials += self._add_point(point).trials
            self.save_sweep()
        return self._queued_trials.pop(0)

    def save_sweep(self) -> None:
        self.directory.check_owner()
        points = [result.point for result in self.point_results]
        record = self._initial_record | {"points": points, "registered": self.version_by_trial}
        self.directory.write_record(_SWEEP_FILENAME, record)

    def save_trial(self, trial: Trial) -> None:
        self.directory.check_owner()
        self.get_trial_directory(trial).write_record(_TRIAL_FILENAME, trial.to_record())

    def prune_artifacts(self, ended_trial: Trial) -> None:
        """Delete the checkpoints of `ended_trial` if it is terminal, and every model that cannot be best."""
        if ended_trial.is_terminal:
            # Taking ownership prevents the workers of a stopped trial from saving another checkpoint.
            self.get_trial_directory(ended_trial).claim_ownership().delete_checkpoints()
            if ended_trial not in self._trials_with_models:
                self._trials_with_models.append(ended_trial)
        candidates = find_candidate_trials(self.point_results)
        for trial in self._trials_with_models:
            if trial not in candidates:
                self.get_trial_directory(trial).model_path.delete()
        self._trials_with_models = [trial for trial in self._trials_with_models if trial in candidates]

    def _add_point(self, point: Point) -> PointResult:
        point_number = len(self.point_results) + 1
        trials = [self._load_or_create_trial(point_number, seed) for seed in self.sweep.seeds]
        result = PointResult(point_number, point, self.sweep.get_effective_settings(point), trials)
        self.point_results.append(result)
        return result

    def _load_or_create_trial(self, point_number: int, seed: int | None) -> Trial:
        new_trial = Trial(point_number, seed)
        record = self.get_trial_directory(new_trial).read_record(_TRIAL_FILENAME)
        return Trial.from_record(record) if record else new_trial
