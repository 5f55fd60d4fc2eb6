"""Log messages and progress on standard error."""

import logging
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from hcl_amr_dist.redaction import redact_credentials

logger = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 10.0
_TERMINAL_INTERVAL_SECONDS = 0.2
_CLEAR_LINE = "\r\x1b[K"


class _ConsoleHandler(logging.Handler):
    """Writes redacted messages to the current `sys.stderr`, over the status line."""

    def emit(self, record: logging.LogRecord) -> None:
        text = redact_credentials(self.format(record))
        print(_CLEAR_LINE + text if sys.stderr.isatty() else text, file=sys.stderr, flush=True)


def configure_logging() -> None:
    """Print the package's messages to standard error. Callers may reconfigure the `hcl_amr_dist` logger."""
    package_logger = logging.getLogger("hcl_amr_dist")
    package_logger.handlers, package_logger.propagate = [_ConsoleHandler()], False
    package_logger.setLevel(logging.INFO)


@contextmanager
def suppress_messages(logger_name: str) -> Iterator[None]:
    """Drop the messages of that logger during the block."""

    def reject_record(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger(logger_name).addFilter(reject_record)
    try:
        yield
    finally:
        logging.getLogger(logger_name).removeFilter(reject_record)


def format_count(count: int, noun: str) -> str:
    """
    >>> format_count(1, "error"), format_count(1200, "error")
    ('1 error', '1,200 errors')
    """
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


class StatusLine:
    """A rate-limited progress line: redrawn on a terminal, and otherwise logged. Short tasks show none."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._last_shown_time = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)

    def show(self, text: str) -> None:
        interval = _TERMINAL_INTERVAL_SECONDS if self._is_terminal else _LOG_INTERVAL_SECONDS
        if time.monotonic() - self._last_shown_time < interval:
            return
        self._last_shown_time = time.monotonic()
        if self._is_terminal:
            visible_text = redact_credentials(text)[: shutil.get_terminal_size().columns - 1]
            print(_CLEAR_LINE + visible_text, end="", file=sys.stderr, flush=True)
        else:
            logger.info(text)
