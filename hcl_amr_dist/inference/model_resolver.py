"""Resolving a model's name to a local directory."""

import os
from pathlib import Path

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.model.serialization import MODEL_FILENAMES
from hcl_amr_dist.storage.files import resolve_uploaded_path


def resolve_model_directory(model: str | os.PathLike[str], include_weights: bool = True) -> Path:
    """Return the directory of a local model, an MLflow `models:/` URI or a Hugging Face repository.

    Without `include_weights`, it may contain only the tokenizer and the settings.
    """
    name = os.fspath(model)
    if name.startswith("models:"):
        from hcl_amr_dist.tracking.registry import fetch_model_directory

        return fetch_model_directory(name)
    path = Path(name).expanduser()
    for directory in (Path(resolve_uploaded_path(name)), path):
        if directory.is_dir():
            return directory
    if path.exists() or name.startswith((".", "/", "~")) or len(path.parts) != 2:
        raise UserError(
            f"`{name}` is not a model directory, a models:/ URI or a Hugging Face repository (OWNER/NAME)"
        )
    return _download_repository(name, include_weights)


def list_model_inputs(model: str, directory: Path) -> list[str]:
    """Return the files that loading `model` from `directory` reads, an SQLite registry included."""
    paths = [str(path) for path in directory.iterdir() if path.name in MODEL_FILENAMES]
    if model.startswith("models:"):
        from hcl_amr_dist.tracking.registry import find_database_paths

        paths += find_database_paths(model)
    return paths


def is_alias(model: str) -> bool:
    """Return whether `model` refers to a registered model by an alias, which may be reassigned."""
    return model.startswith("models:") and "@" in model.partition("?")[0]


def pin_model_version(model: str) -> str:
    """Return the version that an alias now refers to, and any other name unchanged."""
    if not is_alias(model):
        return model
    from hcl_amr_dist.tracking.registry import resolve_model_uri

    return resolve_model_uri(model)


def _download_repository(repository: str, include_weights: bool) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def download_files(*patterns: str) -> Path:
        return Path(snapshot_download(repository, allow_patterns=list(patterns)))

    try:
        with disable_progress_bars():
            directory = download_files("*.json", "*.txt")
        for pattern in ("model*.safetensors", "pytorch_model*.bin"):
            if (
                include_weights
                and not any(directory.glob("*.safetensors"))
                and not any(directory.glob("*.bin"))
            ):
                directory = download_files(pattern)
    except Exception as error:  # The client raises its own errors, its HTTP library's and the system's.
        cause = " ".join(str(error).split())[:300]
        raise UserError(
            f"`{repository}` is not a directory, and Hugging Face could not supply it: {cause}"
        ) from error
    return directory
