"""Closing MLflow runs when training or a sweep fails or is interrupted."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)


@contextmanager
def handle_interruption(end_runs: Callable[[str], None], resume_message: str) -> Iterator[None]:
    """If the block raises, call `end_runs` with the MLflow status, and re-raise."""
    try:
        yield
    except Exception:
        end_runs("FAILED")
        raise
    except BaseException:
        logger.info("Interrupted. %s", resume_message)
        end_runs("KILLED")
        raise
