"""Resumable HTTP downloads, and extraction of archives."""

import hashlib
import tarfile
import zipfile
import zlib
from pathlib import Path

import requests
from filelock import FileLock
from platformdirs import user_cache_path
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from hcl_amr_dist.errors import InputFileError, UserError
from hcl_amr_dist.reporting.progress import StatusLine

_MAX_EXTRACTED_BYTES = 20 << 30
_TIMEOUT_SECONDS = 60
_TRANSIENT_ERRORS = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download_file(url: str, expected_sha256: str | None = None) -> Path:
    """Download `url` to the user's cache directory. The caller deletes the file when it has been used."""
    directory = user_cache_path("hcl-amr-dist") / "downloads"
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / hashlib.sha256(url.encode()).hexdigest()[:32]
    retrying = Retrying(
        retry=retry_if_exception_type(_TRANSIENT_ERRORS),
        stop=stop_after_attempt(4),
        wait=wait_exponential(0.5),
        reraise=True,
    )
    try:
        with FileLock(path.with_suffix(".lock")):
            retrying(_continue_download, url, path)
    except requests.RequestException as error:
        raise UserError(f"cannot download {url}: {error}. The same command resumes") from error
    if expected_sha256 and (actual := hash_file(path)) != expected_sha256.lower():
        path.unlink()
        raise UserError(f"{url} has the SHA-256 {actual}, but {expected_sha256} is expected")
    return path


def _continue_download(url: str, path: Path) -> None:
    """With If-Range, a server whose file has changed sends all of it."""
    validator_path, headers = path.with_suffix(".validator"), {"Accept-Encoding": "identity"}
    if path.exists() and validator_path.exists():
        headers["Range"] = f"bytes={path.stat().st_size}-"
        headers |= {"If-Range": validator} if (validator := validator_path.read_text()) else {}
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if response.status_code == requests.codes.range_not_satisfiable and "Range" in headers:
            if response.headers.get("Content-Range") != f"bytes */{path.stat().st_size}":
                path.unlink()
                _continue_download(url, path)
            return
        response.raise_for_status()
        is_resumed = response.status_code == requests.codes.partial_content
        with path.open("ab" if is_resumed else "wb") as file, StatusLine() as status:
            validator_path.write_text(
                response.headers.get("ETag") or response.headers.get("Last-Modified", "")
            )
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
                    validate_size(byte_count := byte_count + member.size)
                    tar_file.extract(member, output_directory, filter="data")
        else:
            with zipfile.ZipFile(archive) as zip_file:
                validate_size(sum(member.file_size for member in zip_file.infolist()))
                zip_file.extractall(output_directory)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise InputFileError(name, None, f"cannot extract it as a tar or zip archive: {error}") from error
