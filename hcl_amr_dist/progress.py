"""Log messages and progress on standard error."""

import logging
import sys
import time
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Self

from hcl_amr_dist.redaction import redact_credentials

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

logger = logging.getLogger(__name__)

_TERMINAL_DELAY_SECONDS = 0.2
_LOG_INTERVAL_SECONDS = 10.0
_SPEED_PERIOD_SECONDS = 3600  # The remaining time is estimated from the progress in this period.


class _ConsoleHandler(logging.Handler):
    """Writes redacted messages to the current `sys.stderr`, which a status line redirects above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(redact_credentials(self.format(record)), file=sys.stderr, flush=True)


def configure_logging() -> None:
    """Print the package's messages to standard error. Callers may reconfigure the `hcl_amr_dist` logger."""
    package_logger = logging.getLogger("hcl_amr_dist")
    package_logger.handlers = [_ConsoleHandler()]
    package_logger.propagate = False
    package_logger.setLevel(logging.INFO)


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or the plural.

    >>> format_count(1, "error"), format_count(1200, "error")
    ('1 error', '1,200 errors')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


class StatusLine:
    """A progress line: redrawn on a terminal, and otherwise logged every ten seconds."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._next_time = time.monotonic() + (
            _TERMINAL_DELAY_SECONDS if self._is_terminal else _LOG_INTERVAL_SECONDS
        )
        self._progress: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress and self._progress.live.is_started:
            self._progress.stop()

    def show(self, text: str, completed: float | None = None, total: float | None = None) -> None:
        """Show `text`, and with `completed` and `total` the remaining time. A short task shows nothing."""
        if total is not None:
            text += self._describe_remaining_time(completed, total)
        if time.monotonic() < self._next_time:
            return
        if self._is_terminal:
            progress = self._get_progress()
            progress.update(progress.task_ids[0], description=redact_credentials(text))
            progress.start()
        else:
            self._next_time = time.monotonic() + _LOG_INTERVAL_SECONDS
            logger.info(text)

    def _describe_remaining_time(self, completed: float | None, total: float) -> str:
        progress = self._get_progress()
        [task] = progress.tasks
        progress.update(task.id, completed=completed, total=total)
        return f", {timedelta(seconds=task.time_remaining)} left" if task.time_remaining else ""

    def _get_progress(self) -> Progress:
        if self._progress is None:
            from rich.progress import Progress, TextColumn

            self._progress = Progress(
                TextColumn("{task.description}", markup=False),
                console=_get_console(),
                refresh_per_second=2,
                speed_estimate_period=_SPEED_PERIOD_SECONDS,
                transient=True,
                redirect_stdout=False,
            )
            self._progress.add_task(
                "", total=None, completed=-1
            )  # The first update is then a sample, even at 0.
        return self._progress


@cache
def _get_console() -> Console:
    """Return the console that nested status lines share. Commands without one never import rich."""
    from rich.console import Console

    return Console(stderr=True, soft_wrap=True)
