"""Writing output files: atomically, and never over an input."""

import gzip
import io
import os
import re
import stat
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TextIO
from urllib.parse import unquote

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.atomic import write_atomically
from hcl_amr_dist.storage.files import STDIN, is_stream
from hcl_amr_dist.storage.paths import StoragePath, is_uri

# Any other suffix, such as .txt or .pred, names no format.
_FORMAT_SUFFIXES = re.compile(
    r"\.(jsonl?|ndjson|[ct]sv|parquet|arrow|feather|orc|avro|xlsx?|ods|docx?|pdf|html?|svg|png|jpe?g|xml|ya?ml"
    r"|md|tex|mrp|umr|db|sqlite|pkl|pickle|safetensors|zip|tar|bz2|xz|zst)"
)


def validate_output_suffix(output: str, supported_suffixes: Collection[str], advice: str) -> None:
    """Reject a suffix that names a format other than the supported ones."""
    suffix = StoragePath(output).format_suffix
    if suffix not in supported_suffixes and _FORMAT_SUFFIXES.fullmatch(suffix):
        raise InputFileError(output, None, f"cannot write the format {suffix}; {advice}")


def validate_output_path(output: str | None, inputs: Iterable[str]) -> None:
    """Reject an output that is a directory or one of `inputs`. None is standard output."""
    if output is not None:
        path = StoragePath.from_location(output).require_persistent_path("the output")
        if output.endswith("/") or (path.local_path and path.local_path.is_dir()):
            raise InputFileError(output, None, "it is a directory; name a file to write")
    identity = _identify_file(output or STDIN, sys.stdout)
    if identity and any(_identify_file(source, sys.stdin) == identity for source in inputs):
        raise InputFileError(output or "standard output", None, "it is an input, and would be overwritten")


def _identify_file(location: str, standard_stream: TextIO) -> object:
    """Return a value that is equal for all names of one regular file, or None if there is no such file."""
    path = StoragePath.from_location(location)
    if is_uri(path.uri):
        return unquote(path.uri.partition("?")[0])
    with suppress(OSError, ValueError, AttributeError):  # A replaced standard stream has no descriptor.
        status = os.fstat(standard_stream.fileno()) if location == STDIN else Path(path.uri).stat()
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None


@contextmanager
def open_text_output(output: str | os.PathLike[str] | None, inputs: Iterable[str]) -> Iterator[TextIO]:
    """Yield standard output if `output` is None, or a file that is written atomically and is not an input."""
    location = None if output is None else os.fspath(output)
    validate_output_path(location, inputs)
    if location is None:
        yield sys.stdout
        return
    with open_binary_output(location) as file:
        text = io.TextIOWrapper(file, "utf-8", "replace", newline="")
        yield text
        text.detach()


@contextmanager
def open_binary_output(output: str, staging_directory: Path | None = None) -> Iterator[BinaryIO]:
    """Write a file or URI atomically. The temporary file is in `staging_directory`, if given."""
    if is_stream(output):
        with Path(output).open("wb") as pipe:
            yield pipe
        return
    path = StoragePath.from_location(output)
    try:
        with ExitStack() as stack:
            if path.local_path:
                temporary_path = stack.enter_context(write_atomically(path.local_path, staging_directory))
            else:
                temporary_path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "output")
            with temporary_path.open("wb") as raw_file:
                is_gzip = StoragePath(output).is_gzip
                file: Any = gzip.GzipFile("", "wb", 6, raw_file, mtime=0) if is_gzip else raw_file
                with file:
                    yield file
            if not path.local_path:
                path.upload_file(temporary_path)
    except OSError as error:
        raise InputFileError(output, None, f"cannot write it: {error.strerror or error}") from error


@contextmanager
def create_output_directory(output_directory: Path) -> Iterator[Path]:
    """Yield an empty directory that atomically becomes `output_directory`, which must be new or empty."""
    output_directory = output_directory.expanduser().resolve()
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InputFileError(str(output_directory), None, "the path exists and is not an empty directory")
    with write_atomically(output_directory) as staging_directory:
        staging_directory.mkdir()
        yield staging_directory


@contextmanager
def reserve_standard_output() -> Iterator[BinaryIO]:
    """Yield standard output. Whatever else this process or a child prints goes to standard error."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as file:
        os.dup2(2, 1)
        try:
            yield file
        finally:
            sys.stdout.flush()
            os.dup2(file.fileno(), 1)
