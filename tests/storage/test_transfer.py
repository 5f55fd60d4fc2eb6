"""Downloads and archives: a result is the server's whole file, or an error."""

import io
import random
import tarfile

import pytest

from hcl_amr_dist import UserError
from hcl_amr_dist.storage.transfer import download_file, extract_archive
from tests.file_server import serve_files

OLD_CONTENT = random.Random(0).randbytes(400_000)
NEW_CONTENT = random.Random(1).randbytes(400_000)


@pytest.fixture(autouse=True)
def isolate_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.mark.parametrize("sends_etag", [False, True])
def test_file_that_changes_during_a_download_is_not_spliced(sends_etag):
    with (
        serve_files({"/a": [OLD_CONTENT, NEW_CONTENT]}, drops_first_response=True, sends_etag=sends_etag) as (
            url,
            _,
        ),
        download_file(f"{url}/a") as path,
    ):
        assert path.read_bytes() == NEW_CONTENT


def test_rejected_download_does_not_affect_the_next(tmp_path):
    with serve_files({"/a": [b"<html>Sign in</html>", NEW_CONTENT]}) as (url, offsets):
        with pytest.raises(UserError, match="cannot extract"), download_file(f"{url}/a") as path:
            extract_archive(path, tmp_path, "a")
        assert not path.exists()
        with download_file(f"{url}/a") as path:
            assert path.read_bytes() == NEW_CONTENT
    assert offsets == [0, 0]


def test_error_omits_the_query():
    with (
        serve_files({}) as (url, _),
        pytest.raises(UserError, match="404") as raised,
        download_file(f"{url}/a?sig=B64"),
    ):
        pass
    assert "B64" not in str(raised.value)


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz"])
def test_flipped_bit_is_detected(tmp_path, compression):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        member = tarfile.TarInfo("weights")
        member.size = len(OLD_CONTENT)
        archive.addfile(member, io.BytesIO(OLD_CONTENT))
    content = bytearray(buffer.getvalue())
    content[len(content) * 3 // 4] ^= 1
    (tmp_path / "archive").write_bytes(content)
    with pytest.raises(UserError, match="cannot extract"):
        extract_archive(tmp_path / "archive", tmp_path / "output", "archive")
