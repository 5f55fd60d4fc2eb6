"""Errors that the user can fix. The command line prints them without a traceback."""


class UserError(Exception):
    """An invalid file, setting or argument. The message names the cause."""


class InputFileError(UserError):
    """An error in a file. `line` is 1-based, or None if no line applies."""

    def __init__(self, path: str, line: int | None, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path = path
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        location = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{location}: {self.cause}"


class DivergenceError(UserError):
    """Training produced NaN or infinity, which a restart with the same settings would reproduce."""
