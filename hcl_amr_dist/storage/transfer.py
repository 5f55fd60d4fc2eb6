"""Resumable HTTP downloads, and extraction of archives."""

import hashlib
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests
from filelock import FileLock
from platformdirs import user_cache_path
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.hashing import hash_file, validate_hash

_MAX_EXTRACTED_BYTES = 20 << 30
_TIMEOUT_SECONDS = 60
_TRANSIENT_ERRORS = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


def remove_query(url: str) -> str:
    """Return `url` without its query and fragment, which may hold a signature."""
    return re.split("[?#]", url)[0]


@contextmanager
def download_file(url: str, expected_sha256: str | None = None) -> Iterator[Path]:
    """Yield the verified download of `url`, and then delete it. Only an interrupted transfer is kept."""
    directory = user_cache_path("hcl-amr-dist") / "downloads"
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / hashlib.sha256(url.encode()).hexdigest()[:32]
    etag_path = path.with_suffix(".etag")
    retrying = Retrying(
        retry=retry_if_exception_type(_TRANSIENT_ERRORS),
        stop=stop_after_attempt(4),
        wait=wait_exponential(0.5),
        reraise=True,
    )
    with FileLock(path.with_suffix(".lock")):
        try:
            retrying(_continue_download, url, path, etag_path)
        except requests.RequestException as error:
            cause = re.sub(r"\?\S+", "", str(error))
            raise UserError(
                f"cannot download {remove_query(url)}: {cause}. The same command resumes"
            ) from None
        etag_path.unlink()  # Without it, no later attempt appends to the complete file.
        try:
            if expected_sha256:
                validate_hash(hash_file(path), expected_sha256, remove_query(url))
            yield path
        finally:
            path.unlink()


def _continue_download(url: str, path: Path, etag_path: Path) -> None:
    """Append to `path` if the server's strong ETag proves that the file is unchanged, and else restart."""
    headers = {"Accept-Encoding": "identity"}
    stored_etag = etag_path.read_text() if path.exists() and etag_path.exists() else ""
    if stored_etag:
        headers["Range"] = f"bytes={path.stat().st_size}-"
        headers["If-Range"] = stored_etag
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        etag = response.headers.get("ETag", "")
        is_partial = response.status_code == requests.codes.partial_content
        is_range_rejected = response.status_code == requests.codes.range_not_satisfiable
        if stored_etag and (is_range_rejected or (is_partial and etag != stored_etag)):
            path.unlink()
            _continue_download(url, path, etag_path)
            return
        response.raise_for_status()
        with path.open("ab" if stored_etag and is_partial else "wb") as file, StatusLine() as status:
            etag_path.write_text("" if etag.startswith("W/") else etag)
            total_bytes = file.tell() + int(response.headers.get("Content-Length", 0))
            for block in response.iter_content(1 << 16):
                file.write(block)
                status.show(f"Downloaded {file.tell() / 1e6:,.0f} of {total_bytes / 1e6:,.0f} MB")


def extract_archive(archive: Path, output_directory: Path, name: str) -> None:
    """Extract a tar or zip archive. No member may leave `output_directory`. `name` is for messages."""

    def validate_size(byte_count: int) -> None:
        if byte_count > _MAX_EXTRACTED_BYTES:
            raise InputFileError(name, None, f"it expands to over {_MAX_EXTRACTED_BYTES >> 30} GiB")

    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar_file:
                byte_count = 0
                for member in tar_file:
                    byte_count = byte_count + member.size
                    validate_size(byte_count)
                    tar_file.extract(member, output_directory, filter="data")
                # A compressed stream's checksum follows the last member, and is verified when it is read.
                while tar_file.fileobj and (block := tar_file.fileobj.read(1 << 20)):
                    byte_count = byte_count + len(block)
                    validate_size(byte_count)
        else:
            with zipfile.ZipFile(archive) as zip_file:
                validate_size(sum(member.file_size for member in zip_file.infolist()))
                zip_file.extractall(output_directory)
    except (tarfile.TarError, zipfile.BadZipFile, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputFileError(name, None, f"cannot extract it as a tar or zip archive: {error}") from error
