"""Resolving a model's name to a local directory."""

import os
from pathlib import Path

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.model.serialization import MANIFEST_FILENAME, MODEL_FILENAMES
from hcl_amr_dist.storage.files import resolve_uploaded_path
from hcl_amr_dist.storage.hub import download_repository_files, is_repository_name
from hcl_amr_dist.storage.model_names import (
    DEFAULT_MODEL,
    find_builtin_directory,
    is_alias,
    is_builtin_name,
    is_registry_uri,
)


def resolve_model_directory(model: str | os.PathLike[str], include_weights: bool = True) -> Path:
    """Return the directory of a built-in or local model, a `models:/` URI or a Hugging Face repository.

    A compressed model is assembled. Without `include_weights`, a repository's weights may be absent.
    """
    name = os.fspath(model)
    directory = _find_directory(name, include_weights)
    if not (directory / MANIFEST_FILENAME).exists():
        return directory
    from hcl_amr_dist.model.compressed_directory import assemble_model

    return assemble_model(directory, name)


def list_model_inputs(model: str, directory: Path) -> list[str]:
    """Return the files that loading `model` from `directory` reads, an SQLite registry included."""
    paths = [str(path) for path in directory.iterdir() if path.name in MODEL_FILENAMES]
    if is_registry_uri(model):
        from hcl_amr_dist.tracking.registry import find_database_paths

        paths += find_database_paths(model)
    return paths


def pin_model_version(model: str) -> str:
    """Return the version that an alias now refers to, and any other name unchanged."""
    if not is_alias(model):
        return model
    from hcl_amr_dist.tracking.registry import resolve_model_uri

    return resolve_model_uri(model)


def _find_directory(name: str, include_weights: bool) -> Path:
    if is_builtin_name(name):
        return find_builtin_directory(name)
    if is_registry_uri(name):
        from hcl_amr_dist.tracking.registry import fetch_model_directory

        return fetch_model_directory(name)
    for directory in (Path(resolve_uploaded_path(name)), Path(name).expanduser()):
        if directory.is_dir():
            return directory
    if not is_repository_name(name):
        raise UserError(
            f"`{name}` is not a model. MODEL is {DEFAULT_MODEL}, a model directory, a models:/ URI or a "
            "Hugging Face repository (OWNER/NAME), and precedes any input file"
        )
    return _download_repository(name, include_weights)


def _download_repository(repository: str, include_weights: bool) -> Path:
    directory = download_repository_files(repository, ["*.json", "*.txt"], show_progress=False)
    if include_weights or (directory / MANIFEST_FILENAME).exists():
        for pattern in ("model*.safetensors", "pytorch_model*.bin"):
            if not any(directory.glob("*.safetensors")) and not any(directory.glob("*.bin")):
                directory = download_repository_files(repository, [pattern])
    return directory
