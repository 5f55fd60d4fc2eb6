"""The options that every reader shares, and the handling of invalid entries."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from hcl_amr_dist.errors import InputFileError, UserError

logger = logging.getLogger(__name__)

OnError = Literal["fail", "skip"]

_MAX_LISTED_PER_CAUSE = 5
_MAX_LISTED = 50
_VARIABLE_TEXT = re.compile(r"`[^`]*`|graph \S+|\d+")


def validate_encoding(encoding: str) -> str:
    try:
        codecs.getincrementaldecoder(encoding)
        "".encode(encoding)  # Rejects a codec that is not a text encoding.
    except LookupError:
        raise UserError(f"unknown encoding `{encoding}`; examples are utf-8, cp1252 and utf-16-le") from None
    return encoding


@dataclass(frozen=True)
class ReaderOptions:
    """A byte order mark overrides `encoding`. `on_error` is None if the user did not set it."""

    encoding: str = "utf-8"
    sentence_key: str | None = None
    graph_column: str | None = None
    on_error: OnError | None = None

    def __post_init__(self) -> None:
        validate_encoding(self.encoding)
        if self.on_error not in (None, "fail", "skip"):
            raise UserError(f"on_error must be fail or skip, got {self.on_error!r}")

    def raise_unless_skipping(self, error: InputFileError) -> None:
        if self.on_error != "skip":
            cause = (
                f"{error.cause}. To continue without invalid entries, use {describe_option('on_error=skip')}"
            )
            raise InputFileError(error.path, error.line, cause) from None


DEFAULT_READER_OPTIONS = ReaderOptions()


def describe_option(setting: str) -> str:
    """Return how a reader's `setting` is given on the command line and in a config.

    >>> describe_option("on_error=skip")
    '--on-error skip (data.on_error=skip in a config)'
    """
    return f"--{setting.replace('_', '-').replace('=', ' ')} (data.{setting} in a config)"


class ErrorSummary:
    """Counts errors, and lists the first few of each cause, in bounded memory."""

    def __init__(self, errors: Iterable[InputFileError] = ()) -> None:
        self.count = 0
        self._listed: dict[str, list[InputFileError]] = {}
        self._counts: Counter[str] = Counter()
        for error in errors:
            self.add_error(error)

    def add_error(self, error: InputFileError) -> None:
        self.count += 1
        kind = _VARIABLE_TEXT.sub("", error.cause)
        if kind in self._listed or len(self._listed) < _MAX_LISTED:
            self._counts[kind] += 1
            if self._counts[kind] <= _MAX_LISTED_PER_CAUSE:
                self._listed.setdefault(kind, []).append(error)

    def format_lines(self) -> list[str]:
        lines: list[str] = []
        for kind, errors in self._listed.items():
            lines += map(str, errors)
            unlisted_count = self._counts[kind] - len(errors)
            if unlisted_count:
                lines.append(f"and {unlisted_count:,} more of this kind")
        other_count = self.count - self._counts.total()
        if other_count:
            lines.append(f"and {other_count:,} of other kinds")
        return lines

    def format_skipped(self) -> str:
        heading = f"Skipped {self.count:,} invalid {'entry' if self.count == 1 else 'entries'}:"
        return "\n  ".join([heading, *self.format_lines()])

    def log_skipped(self) -> None:
        if self.count:
            logger.warning(self.format_skipped())
