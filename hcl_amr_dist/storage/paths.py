"""Local and remote paths, accessed through Arrow's file systems, as in Ray."""

import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.atomic import sync_path, write_atomically
from hcl_amr_dist.storage.records import RecordFormat


def is_uri(text: str) -> bool:
    return re.match(r"[a-z][a-z0-9+.-]+://", text) is not None


def is_loopback_host(host: str | None) -> bool:
    """Return whether `host` is `localhost` or a loopback address.

    >>> [is_loopback_host(host) for host in ("localhost", "127.0.0.2", "::1", "127.example.org", "0.0.0.0")]
    [True, True, True, False, False]
    """
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def is_data_file(name: str) -> bool:
    """Return False for a hidden name, and for the marker files that Spark writes beside a dataset."""
    return not re.fullmatch(r"\..*|__MACOSX|_SUCCESS|_(common_)?metadata|_(started|committed)_.*", name)


@dataclass(frozen=True)
class StoragePath:
    """A file or directory, identified by an absolute path or a URI."""

    uri: str

    @staticmethod
    def from_location(text: str) -> StoragePath:
        path = unquote(urlsplit(text).path) if text.startswith("file://") else text
        return StoragePath(path if is_uri(path) else str(Path(path).expanduser().resolve()))

    def __truediv__(self, name: str) -> StoragePath:
        if self.local_path:
            return StoragePath(str(self.local_path / name))
        base, separator, query = self.uri.partition("?")
        return StoragePath(f"{base.rstrip('/')}/{quote(name)}{separator}{query}")

    @property
    def parent(self) -> StoragePath:
        base, separator, query = self._split_query()
        return StoragePath(f"{base.rpartition('/')[0] or '/'}{separator}{query}")

    @property
    def name(self) -> str:
        return self._split_query()[0].rpartition("/")[2]

    @property
    def is_gzip(self) -> bool:
        return self.name.lower().endswith(".gz")

    @property
    def format_suffix(self) -> str:
        """
        >>> StoragePath("s3://bucket/part-1.JSONL.gz?region=x").format_suffix
        '.jsonl'
        """
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    def with_suffix(self, suffix: str) -> StoragePath:
        """Return the sibling path whose name has `suffix` appended."""
        base, separator, query = self._split_query()
        return StoragePath(f"{base}{suffix}{separator}{query}")

    def __str__(self) -> str:
        return redact_credentials(self.uri)

    @property
    def local_path(self) -> Path | None:
        return None if is_uri(self.uri) else Path(self.uri)

    def require_persistent_path(self, description: str) -> StoragePath:
        """Return this path. Raise if it is in the working directory that Ray deletes after a job."""
        if self.local_path and "/runtime_resources/working_dir_files/" in self.uri:
            raise UserError(
                f"{description} would be deleted with the Ray job's working directory; "
                "set it to a URI, or to an absolute path on a disk that all nodes share"
            )
        return self

    def list_names(self) -> list[str]:
        """Return the names of the direct children, or nothing if this is not a directory."""
        return sorted(info.base_name for info in self._list_entries(recursive=False))

    def glob(self) -> list[StoragePath]:
        """Return this file, the files under this directory, or those at or under a pattern's matches."""
        base, separator, query = self.uri.partition("?")
        parts = base.split("/")
        literal_count = next((index for index, part in enumerate(parts) if "*" in part), len(parts))
        root = StoragePath("/".join(parts[:literal_count]) + separator + query)
        pattern = "/".join(parts[literal_count:])
        file_system, path = root._resolve_file_system()
        if not pattern and file_system.get_file_info(path).is_file:
            return [self]
        files = [
            info.path[len(path) :].lstrip("/") for info in root._list_entries(recursive=True) if info.is_file
        ]
        regex = re.escape(pattern or "*").replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
        matches = (name for name in files if re.fullmatch(f"{regex}(/.*)?", name))
        return [root / name for name in matches if all(map(is_data_file, name.split("/")))]

    def open(self) -> io.BufferedReader:
        """Open for reading, and decompress a `.gz` file."""
        file_system, path = self._resolve_file_system()
        return io.BufferedReader(
            file_system.open_input_stream(path, "gzip" if self.is_gzip else "detect"), 1 << 22
        )

    def open_seekable(self) -> Any:
        file_system, path = self._resolve_file_system()
        return file_system.open_input_file(path)

    def upload_file(self, source: Path) -> None:
        """Upload `source` unchanged. An object store makes it visible only when the stream closes."""
        file_system, path = self._resolve_file_system()
        stream = file_system.open_output_stream(path, compression=None)
        try:
            with stream, source.open("rb") as file:
                shutil.copyfileobj(file, stream, 1 << 22)
        except BaseException:
            with suppress(OSError):  # Arrow cannot abort an upload, so closing stored a partial file.
                file_system.delete_file(path)
            raise

    @contextmanager
    def acquire_lock(self, conflict_message: str) -> Iterator[None]:
        """Lock a local directory, creating it if necessary. A URI is not locked."""
        from filelock import FileLock, Timeout

        if not self.local_path:
            yield
            return
        self.local_path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.local_path / ".lock").acquire(blocking=False)
        except Timeout:
            raise UserError(conflict_message) from None
        with lock:
            yield

    def read_json(self) -> Any:
        """Return the parsed JSON, or None if the file does not exist."""
        try:
            with self.open() as file:
                return json.load(file)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise InputFileError(str(self), None, f"the file is corrupt: {error}") from error

    def read_record(self, record_format: RecordFormat) -> dict[str, Any] | None:
        """Return the record that `write_record` stored, migrated, or None if the file does not exist."""
        record: dict[str, Any] | None = self.read_json()
        return record_format.migrate_record(record, str(self)) if record else None

    def write_record(self, record_format: RecordFormat, record: dict[str, Any]) -> None:
        self.write_text(json.dumps({"format_version": record_format.version, **record}))

    def write_text(self, text: str) -> None:
        """Write the file atomically. Writes to an object store are already atomic."""
        path = self.local_path
        if path:
            with write_atomically(path) as temporary_path:
                temporary_path.write_text(text, encoding="utf-8")
        else:
            file_system, name = self._resolve_file_system()
            with file_system.open_output_stream(name) as file:
                file.write(text.encode())

    @contextmanager
    def open_directory_for_reading(self) -> Iterator[Path]:
        """Yield this directory if it is local, and otherwise a temporary copy with the same name."""
        if self.local_path:
            yield self.local_path
            return
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory, Path(self._resolve_file_system()[1]).name)
            self.copy_to(StoragePath(str(directory)))
            yield directory

    @contextmanager
    def open_directory_for_writing(self) -> Iterator[Path]:
        """Yield a local directory whose files are durably stored at this path when the block ends."""
        if self.local_path:
            self.local_path.mkdir(parents=True, exist_ok=True)
            yield self.local_path
            for path in (*self.local_path.iterdir(), self.local_path, self.local_path.parent):
                sync_path(path)
            return
        with tempfile.TemporaryDirectory() as directory:
            yield Path(directory)
            StoragePath(directory).copy_to(self)

    def copy_to(self, other: StoragePath) -> None:
        from pyarrow.fs import copy_files

        (source_file_system, source) = self._resolve_file_system()
        (file_system, path) = other._resolve_file_system()
        file_system.create_dir(path)
        # Arrow's multi-threaded uploads to S3 can hang. Ray disables them too.
        copy_files(source, path, source_file_system, file_system, use_threads=bool(other.local_path))

    def delete(self) -> None:
        """Delete this directory if it exists."""
        file_system, path = self._resolve_file_system()
        with suppress(FileNotFoundError):
            file_system.delete_dir(path)

    def _split_query(self) -> tuple[str, str, str]:
        return (self.uri, "", "") if self.local_path else self.uri.partition("?")

    def _list_entries(self, recursive: bool) -> list[Any]:
        from pyarrow.fs import FileSelector

        file_system, path = self._resolve_file_system()
        return list(file_system.get_file_info(FileSelector(path, allow_not_found=True, recursive=recursive)))

    def _resolve_file_system(self) -> tuple[Any, str]:
        if self.local_path:
            return _open_file_system("file:///")[0], self.uri
        parts = urlsplit(self.uri)
        file_system, root = _open_file_system(parts._replace(path="/").geturl())
        return file_system, root.rstrip("/") + unquote(parts.path).rstrip("/")


@cache
def _open_file_system(root: str) -> tuple[Any, str]:
    from pyarrow.fs import FileSystem

    try:
        file_system, path = FileSystem.from_uri(root)
    except (ValueError, OSError) as error:
        raise UserError(redact_credentials(f"cannot open {root}: {error}")) from None
    return file_system, path
