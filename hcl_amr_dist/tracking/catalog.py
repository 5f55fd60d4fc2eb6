"""The registry operations behind `hcl-amr models`: list, show, promote and the model card."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

import jinja2
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from hcl_amr_dist.config.schema import INPUT_KEYS, PLACEMENT_KEYS
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.reporting.scores import format_smatch
from hcl_amr_dist.reporting.table_formats import escape_markdown
from hcl_amr_dist.storage.model_names import is_registry_uri
from hcl_amr_dist.tracking.registry import (
    CHAMPION_ALIAS,
    describe_registry,
    get_model_version,
)
from hcl_amr_dist.tracking.runs import LOWER_BOUND_TAG_PREFIX, PROVENANCE_TAG_PREFIX
from hcl_amr_dist.tracking.store import TrackingStore

_PAGE_SIZE = 1000
_KEYS_OMITTED_FROM_CARD = ("name", *PLACEMENT_KEYS)
# All but the last two components of a path, which may be quoted inside the repr of a dict.
_PATH_PREFIX_PATTERN = re.compile(r"[^'{]*/(?=[^/']*/[^/']*(?:'|$))")


@dataclass(frozen=True)
class RegisteredVersion:
    """A model version. Smatch scores are in [0, 1], and `settings` is keyed by dotted config key."""

    name: str
    number: int
    aliases: list[str]
    created_at: str  # ISO 8601
    dev_smatch: float | None
    test_smatch: dict[str, float]
    lower_bounds: list[str]  # inexact scores, as `dev` or `test.NAME`
    settings: dict[str, str]
    input_hashes: dict[str, str]
    package_versions: dict[str, str]
    run_id: str | None
    provenance: dict[str, str]
    store: TrackingStore

    @property
    def uri(self) -> str:
        return self.store.format_model_uri(self.name, self.number)

    def format_scores(self) -> dict[str, str]:
        """Return each score as text, by `dev` or `test.NAME`."""
        scores = {"dev": self.dev_smatch} | {
            f"test.{name}": smatch for name, smatch in self.test_smatch.items()
        }
        return {name: format_smatch(smatch, name in self.lower_bounds) for name, smatch in scores.items()}

    def format_setting(self, key: str) -> str:
        """Return the value of `key`, with any input path truncated to its last two components."""
        value = re.sub(r"\?store=[^']*", "", self.settings.get(key, ""))
        if is_registry_uri(value):
            return value
        return _PATH_PREFIX_PATTERN.sub("", value) if key.startswith(INPUT_KEYS) else value

    def to_dict(self) -> dict[str, Any]:
        """Return the record that `--json` prints. Its keys are a public interface."""
        return {
            "uri": self.uri,
            "name": self.name,
            "version": self.number,
            "aliases": self.aliases,
            "created": self.created_at,
            "dev_smatch": self.dev_smatch,
            "test_smatch": self.test_smatch,
            "lower_bounds": self.lower_bounds,
            "settings": self.settings,
            "sha256": self.input_hashes,
            "packages": self.package_versions,
            "run_id": self.run_id,
            "provenance": self.provenance,
        }


def list_versions(name: str | None = None) -> list[RegisteredVersion]:
    """Return the versions of the model `name`, or of all models, sorted by name and number."""
    store = TrackingStore.from_environment()
    with store.open_client() as client:
        matches = [version for version in _iterate_versions(client) if name in (None, version.name)]
        if name and not matches:
            raise UserError(f"`{name}` is not in {store}, which holds {describe_registry(client)}")
        model_names = {version.name for version in matches}
        aliases_by_model = {model: client.get_registered_model(model).aliases for model in model_names}
        versions = [
            _load_version(store, client, version, aliases_by_model[version.name]) for version in matches
        ]
    return sorted(versions, key=lambda version: (version.name, version.number))


def find_version(model: str) -> RegisteredVersion:
    """Look up `NAME/VERSION` or `NAME@ALIAS`, with or without `models:/`. `NAME` means `NAME@champion`."""
    uri = model if is_registry_uri(model) else f"models:/{model}"
    if re.fullmatch("models:/[^/@]+", uri):
        uri = f"{uri}@{CHAMPION_ALIAS}"
    store = TrackingStore.from_model_uri(uri)
    version = get_model_version(store, uri)
    with store.open_client() as client:
        return _load_version(store, client, version, client.get_registered_model(version.name).aliases)


def set_version_alias(version: RegisteredVersion, alias: str = CHAMPION_ALIAS) -> str | None:
    """Assign `alias` to `version`, and return the version number that it previously referred to."""
    with version.store.open_client() as client:
        previous_number = client.get_registered_model(version.name).aliases.get(alias)
        client.set_registered_model_alias(version.name, alias, str(version.number))
    return str(previous_number) if previous_number else None


def log_test_smatch(version: RegisteredVersion, test_name: str, smatch: float, is_lower_bound: bool) -> None:
    bound_tag = (f"{LOWER_BOUND_TAG_PREFIX}test.{test_name}", "true" if is_lower_bound else "false")
    with version.store.open_client() as client:
        client.set_model_version_tag(version.name, str(version.number), *bound_tag)
        client.set_model_version_tag(
            version.name, str(version.number), f"test_smatch.{test_name}", str(smatch)
        )
        if version.run_id:
            client.log_metric(version.run_id, f"test_smatch.{test_name}", smatch)
            client.set_tag(version.run_id, *bound_tag)


def render_model_card(version: RegisteredVersion) -> str:
    """Render the Markdown model card. It is meant for sharing, so it omits the store and full paths."""
    template = jinja2.Template(
        files("hcl_amr_dist.tracking").joinpath("model_card.md.jinja").read_text(encoding="utf-8"),
        finalize=escape_markdown,  # It escapes every interpolated value.
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    setting_keys = [key for key in version.settings if not key.startswith(_KEYS_OMITTED_FROM_CARD)]
    return str(template.render(version=version, setting_keys=setting_keys))


def _iterate_versions(client: MlflowClient) -> Iterator[ModelVersion]:
    page = client.search_model_versions(max_results=_PAGE_SIZE)
    yield from page
    while page.token:
        page = client.search_model_versions(max_results=_PAGE_SIZE, page_token=page.token)
        yield from page


def _load_version(
    store: TrackingStore, client: MlflowClient, version: ModelVersion, number_by_alias: Mapping[str, str]
) -> RegisteredVersion:
    """Combine a version's tags with the parameters and tags of its run."""
    try:
        run_data = client.get_run(version.run_id).data if version.run_id else None
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        run_data = None  # The run was deleted.
    parameters, run_tags = (run_data.params, run_data.tags) if run_data else ({}, {})
    number = int(version.version)
    test_scores = _select_by_prefix(version.tags, "test_smatch.")
    return RegisteredVersion(
        name=version.name,
        number=number,
        aliases=sorted(alias for alias, target in number_by_alias.items() if int(target) == number),
        created_at=datetime.fromtimestamp(version.creation_timestamp // 1000, UTC).isoformat(),
        dev_smatch=float(version.tags["dev_smatch"]) if "dev_smatch" in version.tags else None,
        test_smatch={name: float(score) for name, score in test_scores.items()},
        lower_bounds=[
            name
            for name, value in _select_by_prefix(version.tags, LOWER_BOUND_TAG_PREFIX).items()
            if value == "true"
        ],
        settings=dict(sorted(parameters.items())),
        input_hashes=_select_by_prefix(run_tags, "sha256."),
        package_versions=_select_by_prefix(run_tags, "version."),
        run_id=version.run_id or None,
        provenance=_select_by_prefix(run_tags, PROVENANCE_TAG_PREFIX),
        store=store,
    )


def _select_by_prefix(tags: Mapping[str, str], prefix: str) -> dict[str, str]:
    """Return the tags whose key starts with `prefix`, sorted by key and with the prefix removed."""
    return {key.removeprefix(prefix): tags[key] for key in sorted(tags) if key.startswith(prefix)}
