"""Hashing and verifying files."""

import hashlib
from pathlib import Path

from hcl_amr_dist.errors import InputFileError


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the bytes of `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def validate_hash(sha256: str, expected_sha256: str | None, name: str) -> None:
    """Raise unless `expected_sha256` is None or equals `sha256`. `name` is the file's name in the message."""
    if expected_sha256 and sha256 != expected_sha256.lower():
        raise InputFileError(name, None, f"its SHA-256 is {sha256}, but {expected_sha256} is expected")
