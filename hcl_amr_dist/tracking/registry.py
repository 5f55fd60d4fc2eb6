"""Registration, lookup and download of model versions."""

import hashlib
import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import mlflow
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from platformdirs import user_cache_path

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.atomic import write_atomically
from hcl_amr_dist.storage.model_names import RegistryUri
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.pyfunc_export import MODEL_SUBDIRECTORY, save_pyfunc_model
from hcl_amr_dist.tracking.store import TrackingStore

logger = logging.getLogger(__name__)

CHAMPION_ALIAS = "champion"

_ARTIFACT_PATH = "parser"


def register_model_version(
    store: TrackingStore, run_id: str, name: str, model_directory: Path, tags: Mapping[str, str]
) -> str:
    """Register `model_directory` as the run's only version, and return the version number.

    `@champion` is assigned to the first version, and then to any with a higher Smatch on the same dev set.
    """
    with store.open_client() as client:
        version_number = find_run_version(store, run_id, name)
        if version_number is None:
            version_number = _create_version(client, run_id, name, model_directory, tags)
        champion_number = client.get_registered_model(name).aliases.get(CHAMPION_ALIAS)
        reason = champion_number and _explain_no_promotion(
            tags, client.get_model_version(name, champion_number).tags
        )
        if not reason:
            client.set_registered_model_alias(name, CHAMPION_ALIAS, version_number)
        elif str(champion_number) != version_number:
            logger.info(f"@{CHAMPION_ALIAS} stays at version {champion_number}, because {reason}.")
        return version_number


def find_run_version(store: TrackingStore, run_id: str, name: str) -> str | None:
    """Return the number of the version of `name` that was registered from `run_id`, if any."""
    with store.open_client() as client:
        versions = client.search_model_versions(f"name = '{name}' and run_id = '{run_id}'")
        return str(versions[0].version) if versions else None


def resolve_model_uri(uri: str) -> str:
    """Return `models:/NAME/VERSION` for the version that `uri` currently refers to."""
    store = TrackingStore.from_model_uri(uri)
    version = get_model_version(store, uri)
    return store.format_model_uri(version.name, version.version)


def find_database_paths(uri: str) -> list[str]:
    database_path = TrackingStore.from_model_uri(uri).database_path
    return [str(database_path)] if database_path else []


def qualify_training_input(uri: str, output_directory: StoragePath) -> str:
    """Return `uri`. If there is no default store, as in a submitted job, it names the run's own."""
    parts = RegistryUri.parse(uri)
    if parts.store:
        return uri
    try:
        TrackingStore.from_environment()
    except UserError:
        return TrackingStore.from_output_directory(output_directory).qualify_model_uri(parts)
    return uri


def fetch_model_directory(uri: str, store: TrackingStore | None = None) -> Path:
    """Return the local model directory of a version. Remote artifacts are downloaded once and cached."""
    store = store or TrackingStore.from_model_uri(uri)
    version = get_model_version(store, uri)
    with store.open_client() as client:
        source_uri = client.get_model_version_download_uri(version.name, version.version)
        match urlsplit(source_uri).scheme:
            case "":
                return Path(source_uri, MODEL_SUBDIRECTORY)
            case "file":
                return Path(url2pathname(urlsplit(source_uri).path), MODEL_SUBDIRECTORY)
        cache_key = hashlib.sha256(f"{store} {source_uri} {version.creation_timestamp}".encode()).hexdigest()
        cache_directory = user_cache_path("hcl-amr-dist", ensure_exists=True) / cache_key[:16]
        if not cache_directory.exists():
            _download_directory(store, f"{source_uri}/{MODEL_SUBDIRECTORY}", cache_directory)
        return cache_directory


def get_model_version(store: TrackingStore, uri: str) -> ModelVersion:
    parts = RegistryUri.parse(uri)
    with store.open_client() as client:
        try:
            if parts.alias:
                return client.get_model_version_by_alias(parts.name, parts.alias)
            return client.get_model_version(parts.name, str(parts.version))
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            raise UserError(f"{uri} is not in {store}, which holds {describe_registry(client)}") from None


def describe_registry(client: MlflowClient) -> str:
    """List up to 50 registered models with their latest version and aliases, for an error message."""
    descriptions = []
    for model in client.search_registered_models(max_results=50):
        latest_number = max((int(version.version) for version in model.latest_versions or []), default=0)
        aliases = "".join(f", @{alias}" for alias in model.aliases)
        descriptions.append(f"{model.name} (up to version {latest_number}{aliases})")
    return ", ".join(descriptions) or "no models"


def _explain_no_promotion(tags: Mapping[str, str], champion_tags: Mapping[str, str]) -> str | None:
    if "dev_smatch" not in tags or "dev_smatch" not in champion_tags:
        return "one of the two has no dev score"
    if champion_tags.get("dev_sha256") != tags["dev_sha256"]:
        return "it was scored on another dev set"
    if champion_tags.get("convention", "default") != tags.get("convention", "default"):
        return "it was scored under another convention"
    smatch = float(tags["dev_smatch"])
    champion_smatch = float(champion_tags["dev_smatch"])
    if smatch <= champion_smatch:
        return f"its dev Smatch is {100 * champion_smatch:.1f}, and this version's {100 * smatch:.1f}"
    return None


def _create_version(
    client: MlflowClient, run_id: str, name: str, model_directory: Path, tags: Mapping[str, str]
) -> str:
    with tempfile.TemporaryDirectory() as staging_directory:
        save_pyfunc_model(model_directory, Path(staging_directory))
        client.log_artifacts(run_id, staging_directory, _ARTIFACT_PATH)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source_uri = f"{client.get_run(run_id).info.artifact_uri}/{_ARTIFACT_PATH}"
    return str(client.create_model_version(name, source_uri, run_id, tags=dict(tags)).version)


def _download_directory(store: TrackingStore, artifact_uri: str, destination: Path) -> None:
    try:
        with (
            write_atomically(destination) as staging_path,
            tempfile.TemporaryDirectory(dir=destination.parent) as download_root,
        ):
            # MLflow chooses the subdirectory of `dst_path` that it downloads into.
            downloaded_path = mlflow.artifacts.download_artifacts(
                artifact_uri, dst_path=download_root, tracking_uri=store.uri
            )
            Path(downloaded_path).rename(staging_path)
    except OSError:
        if not destination.exists():  # If it exists, a concurrent process completed the same download.
            raise
