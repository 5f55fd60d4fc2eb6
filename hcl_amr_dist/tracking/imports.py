"""Registering a model that was imported instead of trained."""

from collections.abc import Mapping
from pathlib import Path

from hcl_amr_dist.model.serialization import hash_model_directory
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.registry import register_model_version
from hcl_amr_dist.tracking.runs import TrackedRun, build_provenance_tags
from hcl_amr_dist.tracking.store import DEFAULT_OUTPUT_DIRECTORY, TrackingStore


def register_imported_model(name: str, model_directory: Path, provenance: Mapping[str, str]) -> str:
    """Return the version's URI. The same weights under the same name are registered once."""
    store = TrackingStore.from_output_directory(StoragePath.from_location(DEFAULT_OUTPUT_DIRECTORY))
    run = TrackedRun(
        store, name, hash_model_directory(model_directory), {}, build_provenance_tags(provenance)
    )
    version_number = register_model_version(store, run.run_id, name, model_directory, {})
    run.end_run("FINISHED")
    return store.format_model_uri(name, version_number)
