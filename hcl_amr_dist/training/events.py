"""Events that a training run reports to its driver."""

from collections.abc import Callable
from dataclasses import dataclass

from hcl_amr_dist.errors import UserError

DEV_BOUND_METRIC = "dev_smatch_upper_bound"  # It accompanies a `dev_smatch` that is only a lower bound.


@dataclass(frozen=True)
class WaitingForWorkers:
    """The workers have not reported an event yet."""


@dataclass(frozen=True)
class StatusMessage:
    """A message for the user."""

    text: str


@dataclass(frozen=True)
class TrainingStarted:
    """Training starts after `completed_updates`, which is 0 unless it resumes from a checkpoint."""

    completed_updates: int
    total_updates: int


@dataclass(frozen=True)
class MetricsReported:
    """Training or evaluation metrics at one update."""

    update: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class CheckpointSaved:
    """The checkpoint of `update` is committed."""

    update: int


@dataclass(frozen=True)
class TrainingAborted:
    """A worker raised an error that a restart would reproduce."""

    error: UserError


type Event = (
    WaitingForWorkers | StatusMessage | TrainingStarted | MetricsReported | CheckpointSaved | TrainingAborted
)
type EventHandler = Callable[[Event], None]
