"""Saving checkpoints and closing MLflow runs when training or a sweep fails or is interrupted."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from hcl_amr_dist.signals import interrupt_on_sigterm
from hcl_amr_dist.training.run_directory import RunDirectory

logger = logging.getLogger(__name__)

_CHECKPOINT_TIMEOUT_SECONDS = 20  # Kubernetes and Slurm kill a process 30 s after SIGTERM.
_POLL_SECONDS = 0.2


@contextmanager
def handle_interruption(end_runs: Callable[[str], None], resume_message: str) -> Iterator[None]:
    """If the block raises, call `end_runs` with the MLflow status, and re-raise."""
    try:
        with interrupt_on_sigterm():
            yield
    except Exception:
        end_runs("FAILED")
        raise
    except BaseException:
        logger.info("Interrupted. %s", resume_message)
        end_runs("KILLED")
        raise


def save_checkpoints(run_directories: Sequence[RunDirectory]) -> None:
    """Ask each run's workers for a checkpoint, and wait for it. A second interruption ends the wait."""
    pending = {directory: directory.load_latest_state().update for directory in run_directories}
    for directory in pending:
        directory.request_checkpoint()
    if pending:
        logger.info(f"Waiting up to {_CHECKPOINT_TIMEOUT_SECONDS} s for a checkpoint. Ctrl-C skips it.")
    deadline = time.monotonic() + _CHECKPOINT_TIMEOUT_SECONDS
    while pending and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        for directory, previous_update in list(pending.items()):
            update = (directory.load_final_state() or directory.load_latest_state()).update
            if update > previous_update:
                logger.info(f"Saved a checkpoint at update {update}")
                del pending[directory]
