"""Atomic, durable writes to the local file system."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def write_atomically(destination: Path, staging_directory: Path | None = None) -> Iterator[Path]:
    """Yield a new path at which to create a file or directory, and on success rename it to `destination`.

    A replaced file's mode is kept, and so are its owner and group if this user may set them.
    `staging_directory` must be on the same file system, and defaults to the parent of `destination`.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", staging_directory or destination.parent) as directory:
        temporary_path = Path(directory, destination.name)
        yield temporary_path
        sync_path(temporary_path)
        if destination.exists():
            status = destination.stat()
            for owner in ((-1, status.st_gid), (status.st_uid, -1)):
                with suppress(OSError):
                    os.chown(temporary_path, *owner)
            temporary_path.chmod(stat.S_IMODE(status.st_mode))
        temporary_path.replace(destination)
    sync_path(destination.parent)


def sync_path(path: Path) -> None:
    """Flush a file, or a directory's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
