"""Downloading files from a Hugging Face repository into the client's cache."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from hcl_amr_dist.errors import UserError

# The HTTP client raises OverflowError for a timeout above 24 days, which hub proxies commonly set.
_MAX_TIMEOUT_SECONDS = 86_400
_MAX_CAUSE_LENGTH = 300


def is_repository_name(name: str) -> bool:
    """Return whether `name` has the form OWNER/NAME and is no local path."""
    path = Path(name)
    return len(path.parts) == 2 and not name.startswith((".", "/", "~")) and not path.exists()


def download_repository_files(
    repository: str, patterns: Sequence[str], revision: str | None = None, show_progress: bool = True
) -> Path:
    """Download the files that match `patterns`, and return the snapshot directory, named by its commit."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    try:
        with nullcontext() if show_progress else disable_progress_bars():
            return Path(snapshot_download(repository, revision=revision, allow_patterns=list(patterns)))
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        raise UserError(
            f"`{repository}` is not a directory, and Hugging Face could not supply it: {cause}"
        ) from error
