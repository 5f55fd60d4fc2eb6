"""A run's files under `<output>/<name>/<fingerprint>/`, and the order in which they are committed.

    run.json                 the settings, and the key of the MLflow run
    owner.json               the latest attempt, which alone may write
    interrupt.json           the attempt that its driver has asked for a checkpoint
    history/<update>.json    the metrics since the previous checkpoint
    checkpoints/<update>/    weights and optimizer state; committed by its state.json
    best/<update>/           the best model so far, named by a checkpoint's state
    model/                   the best model, at the end
    trained.json             the final state; written last, after which checkpoints/ and best/ are deleted

A committed file is never modified, and is deleted only after its successor is committed.
"""

import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.records import RecordFormat

_FORMAT = RecordFormat()
_STATE_FILENAME = "state.json"

MetricRecord = tuple[int, dict[str, float]]
"""An update number and its metrics."""


@dataclass
class TrainingState:
    """A run's progress, without tensors or random state: each update is seeded. Field names are stored."""

    update: int = 0
    best_update: int = 0
    best_smatch: float = -1.0
    test_smatch: dict[str, float] = field(default_factory=dict)
    stale_evaluation_count: int = 0  # dev evaluations since the best one
    lower_bounds: list[str] = field(default_factory=list)  # inexact scores, as `dev` or `test.NAME`
    recent_losses: list[float] = field(default_factory=list)  # These two belong to `divergence.track_loss`.
    min_mean_loss: float | None = None


@dataclass(frozen=True)
class RunDirectory:
    path: StoragePath
    owner: str = ""

    def acquire_lock(self) -> AbstractContextManager[None]:
        return self.path.acquire_lock(f"another process is training this run, in {self.path}")

    def claim_ownership(self) -> RunDirectory:
        """Return the directory for a new attempt. The previous owner may no longer write."""
        owner = uuid.uuid4().hex
        self.write_record("owner.json", {"owner": owner})
        return RunDirectory(self.path, owner)

    def check_owner(self) -> None:
        record = self.read_record("owner.json")
        if record is None:
            raise UserError(
                f"a worker cannot see {self.path}; set `output` to a URI or a disk that all nodes share"
            )
        if record["owner"] != self.owner:
            raise UserError(f"another command has taken over the run in {self.path}")

    def request_checkpoint(self) -> None:
        """Ask the current owner's workers to save a checkpoint."""
        self.write_record("interrupt.json", self.read_record("owner.json") or {})

    def is_checkpoint_requested(self) -> bool:
        return self.read_record("interrupt.json") == {"owner": self.owner}

    @property
    def model_path(self) -> StoragePath:
        return self.path / "model"

    def get_best_model_path(self, update: int) -> StoragePath:
        return self.path / "best" / _format_update_number(update)

    def get_checkpoint_path(self, update: int) -> StoragePath:
        return self.path / "checkpoints" / _format_update_number(update)

    def read_record(self, name: str) -> dict[str, Any] | None:
        return (self.path / name).read_record(_FORMAT)

    def write_record(self, name: str, record: dict[str, Any]) -> None:
        (self.path / name).write_record(_FORMAT, record)

    def load_latest_state(self) -> TrainingState:
        """Return the state of the last committed checkpoint, or of a new run."""
        for name in reversed((self.path / "checkpoints").list_names()):
            record = self.read_record(f"checkpoints/{name}/{_STATE_FILENAME}") if name.isdigit() else None
            if record:
                return TrainingState(**record)
        return TrainingState()

    def load_history(self) -> Iterator[MetricRecord]:
        """Yield the metrics up to the last checkpoint. Those of an interrupted checkpoint may repeat."""
        for name in (self.path / "history").list_names():
            record = self.read_record(f"history/{name}") if name[0].isdigit() else None
            if record:
                yield from record["metrics"]

    def save_history(self, metrics: list[MetricRecord], update: int) -> None:
        self.write_record(f"history/{_format_update_number(update)}.json", {"metrics": metrics})

    def load_final_state(self) -> TrainingState | None:
        record = self.read_record("trained.json")
        return TrainingState(**record) if record else None

    def require_final_state(self) -> TrainingState:
        state = self.load_final_state()
        if state:
            return state
        raise UserError(f"{self.path} has no trained.json")

    @contextmanager
    def write_checkpoint(self, state: TrainingState, metrics: list[MetricRecord]) -> Iterator[Path]:
        """Yield a directory for a checkpoint's tensors, then commit it and delete the earlier checkpoints."""
        self.check_owner()
        path = self.get_checkpoint_path(state.update)
        try:
            with path.open_directory_for_writing() as directory:
                yield directory
        except Exception:
            path.delete()  # Frees the space on a full disk.
            raise
        self.save_history(metrics, state.update)
        self.write_record(
            f"checkpoints/{_format_update_number(state.update)}/{_STATE_FILENAME}", asdict(state)
        )
        self._prune_subdirectory("checkpoints", state.update)
        self.prune_best_models(state.best_update)

    def prune_best_models(self, *updates: int) -> None:
        """Delete the best models before the last of `updates`, except those of `updates`."""
        self._prune_subdirectory("best", *updates)

    def finalize_run(self, state: TrainingState) -> None:
        self.check_owner()
        with self.model_path.open_directory_for_writing() as directory:
            self.get_best_model_path(state.best_update).copy_to(StoragePath(str(directory)))
        self.write_record("trained.json", asdict(state))

    def delete_checkpoints(self) -> None:
        """Delete the files that only an unfinished run needs."""
        for name in ("checkpoints", "best"):
            (self.path / name).delete()

    def _prune_subdirectory(self, subdirectory: str, *kept_updates: int) -> None:
        for name in (self.path / subdirectory).list_names():
            if name.isdigit() and int(name) < max(kept_updates) and int(name) not in kept_updates:
                (self.path / subdirectory / name).delete()


def _format_update_number(update: int) -> str:
    return f"{update:09d}"
