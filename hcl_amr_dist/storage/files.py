"""Finding and reading input files."""

import codecs
import glob
import gzip
import hashlib
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import webencodings

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.paths import StoragePath, is_data_file, is_uri
from hcl_amr_dist.storage.reading import describe_option

STDIN = "-"
CORPORA_VARIABLE = "AMR_CORPORA"
UPLOAD_DIRECTORY_VARIABLE = "HCL_AMR_SHIPPED"  # It names a submitted job's directory of uploaded files.

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_SAMPLE_PATHS = {
    f"sample:{path.stem}": str(path) for path in (Path(__file__).parents[1] / "sample").iterdir()
}
_INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")


def find_files(sources: Sources) -> list[str]:
    """Expand paths, URIs, globs and directory trees, in the given order. Each expansion is sorted."""
    paths: list[str] = []
    for path_like in [sources] if isinstance(sources, str | os.PathLike) else sources:
        source = os.fspath(path_like)
        files = (
            [storage_path.uri for storage_path in StoragePath(source).glob()]
            if is_uri(source)
            else _find_local_files(source)
        )
        if not files:
            raise InputFileError(
                source, None, "the directory contains no files" if Path(source).is_dir() else "no such file"
            )
        paths += sorted(files)
    return paths


def get_corpora_directory() -> Path:
    from platformdirs import user_data_path

    return Path(os.environ.get(CORPORA_VARIABLE) or user_data_path("hcl-amr-dist") / "corpora").expanduser()


def resolve_sample_path(source: str) -> str:
    """Return the path of a bundled `sample:` file, and any other source unchanged."""
    return _SAMPLE_PATHS.get(source, source)


def resolve_uploaded_path(path: str) -> str:
    """Return where a submitted job has its uploaded copy of an absolute path. Outside a job, `path`."""
    return (
        f"{os.environ[UPLOAD_DIRECTORY_VARIABLE]}{path}"
        if UPLOAD_DIRECTORY_VARIABLE in os.environ and path.startswith("/")
        else path
    )


def _find_local_files(source: str) -> list[str]:
    copy = resolve_uploaded_path(source)
    copies = _find_local_files(copy) if copy != source else []
    if copies:
        return copies
    path = Path(resolve_sample_path(source)).expanduser()
    if source == STDIN or (path.exists() and not path.is_dir()):
        return [str(path)]
    # Path.glob refuses absolute patterns.
    matches = [str(path)] if path.is_dir() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    visited: set[Path] = set()
    return list(dict.fromkeys(file for match in matches for file in _walk_files(Path(match), visited)))


def _walk_files(path: Path, visited: set[Path]) -> Iterator[str]:
    """Yield `path`, or the data files under it. A directory that several links reach is read once."""
    if not path.is_dir():
        yield from [str(path)] if is_data_file(path.name) or path.name.startswith(".") else []
    elif path.resolve() not in visited:
        visited.add(path.resolve())
        for child in sorted(path.iterdir()):
            if is_data_file(child.name):
                yield from _walk_files(child, visited)


def is_stream(path: str) -> bool:
    """Return whether `path` is standard input, a pipe or a device, which cannot be reread."""
    local_path = Path(path)
    return path == STDIN or (
        not is_uri(path) and local_path.exists() and not (local_path.is_file() or local_path.is_dir())
    )


@contextmanager
def open_seekable(path: str) -> Iterator[Any]:
    """Like `open_bytes`, for a format that needs random access."""
    if not (is_stream(path) or StoragePath(path).is_gzip):
        with StoragePath.from_location(path).open_seekable() as file:
            yield file
        return
    with open_bytes(path) as stream, tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy


def open_bytes(path: str) -> AbstractContextManager[Any]:
    """Open a file, a URI or standard input, and decompress a `.gz` file."""
    if path == STDIN:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if is_uri(path):
        return StoragePath(path).open()
    return gzip.open(path) if StoragePath(path).is_gzip else Path(path).open("rb")


def hash_input(path: str) -> str:
    """Return the SHA-256 of an input's decompressed content."""
    digest = hashlib.sha256()
    with suppress(OSError, EOFError, zlib.error), open_bytes(path) as file:  # The reader reports these.
        while block := file.read(1 << 20):
            digest.update(block)
        return digest.hexdigest()
    return ""


def read_lines(path: str, encoding: str = "utf-8") -> Iterator[str]:
    """Stream a file's lines, without their line ends. See `read_raw_lines`."""
    return remove_line_ends(read_raw_lines(path, encoding))


def remove_line_ends(lines: Iterable[str]) -> Iterator[str]:
    return (line.rstrip("\r\n") for line in lines)


def read_raw_lines(path: str, encoding: str = "utf-8") -> Iterator[str]:
    """Stream a file's lines, each with its line end: a line feed, a carriage return or both.

    A byte order mark overrides `encoding`. Undecodable bytes become surrogates, which `is_valid_text`
    detects.
    """
    try:
        with open_bytes(path) as file:
            _, codec = webencodings.decode(
                file.peek(3)[:3], webencodings.Encoding(encoding, codecs.lookup(encoding))
            )
            text = io.TextIOWrapper(file, codec.codec_info.name, "surrogateescape", newline="")
            for previous_line, line in pairwise(chain([""], text)):
                # Python's csv module ends a line with CR CR LF on Windows, unless it is told not to.
                if not (line == "\r\n" and previous_line.endswith("\r")):
                    yield line.lstrip("\ufeff")  # Each part of a concatenated file has a byte order mark.
    except UnicodeError as error:
        raise InputFileError(path, None, f"cannot decode it: {error}; check --encoding") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputFileError(path, None, getattr(error, "strerror", None) or str(error)) from error


def describe_invalid_text(encoding: str = "utf-8") -> str:
    return (
        f"not {encoding.upper()} text, or it has a NUL. Name the encoding, such as cp1252, with "
        f"{describe_option('encoding')}, or convert the file if it is compressed or binary"
    )


def is_valid_text(line: str) -> bool:
    """Return whether `line` has no NUL and no undecodable byte.

    >>> is_valid_text("café"), is_valid_text("caf\\udce9")
    (True, False)
    """
    return _INVALID_CHARACTER.search(line) is None


def has_undecodable_byte(line: str) -> bool:
    return re.search("[\udc80-\udcff]", line) is not None


def replace_invalid_characters(line: str) -> str:
    """Replace each NUL and undecodable byte with U+FFFD."""
    return _INVALID_CHARACTER.sub("\ufffd", line)
