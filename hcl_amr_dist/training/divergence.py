"""Detecting that a run has diverged, from its training loss."""

import math
from statistics import fmean

from hcl_amr_dist.data.curriculum import Update
from hcl_amr_dist.errors import DivergenceError
from hcl_amr_dist.training.run_directory import TrainingState

_WINDOW_SIZE = 20  # updates
_MAX_UNIFORM_LOSS_RATIO = 3  # No batch has this multiple of the loss of uniform predictions.


def track_loss(
    state: TrainingState, update: Update, token_loss: float, vocabulary_size: int, max_increase: float
) -> None:
    """Record `token_loss` in `state`. Raise `DivergenceError` if it is far above its earlier level.

    That level is the lowest mean over `_WINDOW_SIZE` updates since the pool of examples last changed.
    """
    if not token_loss <= _MAX_UNIFORM_LOSS_RATIO * math.log(vocabulary_size) + max_increase:
        raise build_divergence_error(f"the loss is {token_loss:,.1f}", update.number)
    state.recent_losses = [*state.recent_losses, token_loss][-_WINDOW_SIZE:]
    if len(state.recent_losses) == _WINDOW_SIZE:
        mean_loss = fmean(state.recent_losses)
        if state.min_mean_loss is None or mean_loss < state.min_mean_loss:
            state.min_mean_loss = mean_loss
        if mean_loss > state.min_mean_loss + max_increase:
            raise build_divergence_error(
                f"the mean loss of {_WINDOW_SIZE} updates rose from {state.min_mean_loss:.2f} to "
                f"{mean_loss:.2f}, by more than training.max_loss_increase={max_increase:g}",
                update.number,
            )
    is_curriculum = update.episode.stage in ("structure", "instance")
    if update.ends_stage or (is_curriculum and update.ends_episode):
        state.recent_losses = []
        state.min_mean_loss = None


def build_divergence_error(symptom: str, update_number: int) -> DivergenceError:
    return DivergenceError(
        f"training diverged at update {update_number}: {symptom}. Lower training.learning_rate, or raise "
        "training.warmup"
    )
