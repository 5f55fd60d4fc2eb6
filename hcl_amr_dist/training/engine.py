"""The interface through which the `Trainer` optimizes a module on one rank."""

from collections.abc import Callable, Sequence
from typing import Protocol

from torch import Tensor

from hcl_amr_dist.config.schema import TrainingConfig
from hcl_amr_dist.data.curriculum import Update
from hcl_amr_dist.training.collation import Batch
from hcl_amr_dist.training.loss import JointLoss

MOMENT_NAMES = ("exp_avg", "exp_avg_sq")


class Engine(Protocol):
    """Every rank must call each method, in the same order."""

    def run_train_step(
        self, microbatches: Sequence[Batch | None], update: Update, learning_rate: float
    ) -> Tensor:
        """Take one optimizer step. Return this rank's part of both loss terms per target token: [2]."""
        ...

    def gather_state(self, moment_name: str | None = None, keep: bool = True) -> dict[str, Tensor]:
        """Return the unsharded parameters or optimizer moments on the CPU, or nothing without `keep`."""
        ...

    def restore_optimizer(self, completed_updates: int, moments: dict[str, dict[str, Tensor]]) -> None:
        """Load the optimizer state, given by moment name and then by parameter name."""
        ...


type EngineFactory = Callable[[JointLoss, TrainingConfig, Batch], Engine]
"""The batch replaces an empty micro-batch, at weight zero: ZeRO requires every rank to run every module."""
