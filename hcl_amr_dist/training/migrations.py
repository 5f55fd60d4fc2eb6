"""Resuming runs and sweeps that started before some config keys existed."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hcl_amr_dist.config import Config
from hcl_amr_dist.storage.paths import StoragePath


class Generation(NamedTuple):
    """The fingerprinted keys that a release added or gave a new default, with their prior values."""

    added: dict[str, Any]
    changed: Mapping[str, Any] = {}


KEY_GENERATIONS = [
    Generation(
        {
            "data.set_aside": 0,
            "data.branch_order": "written",
            "data.variants": 0,
            "model.attachment": False,
            "loss.label_smoothing": 0.0,
            "training.freeze_subwords": False,
        }
    ),
    Generation(
        {
            "data.wiki": "written",
            "data.min_confidence": 0.0,
            "data.remove_overlap": False,
            "model.wiki_titles": "written",
            "model.quoted_concepts": True,
            "curriculum.silver_epochs": 1,
            "curriculum.variant": "paper",
            "training.count_padding": False,
            "evaluation.coverage_penalty": 1.0,
            "evaluation.convention": "default",
            "evaluation.early_stopping": None,
        }
    ),
    Generation(
        added={"model.pointer_attention": False, "model.define_pointers": True, "training.max_updates": None},
        changed={"curriculum.structure_steps": 20, "curriculum.instance_steps": 10},
    ),
    Generation(added={"data.informal_fraction": 0.0}, changed={"data.remove_overlap": False}),
    Generation(
        {"data.drop_doubtful": False, "model.normalize_values": False, "evaluation.frame_penalty": 0.0}
    ),
]
"""Oldest first."""

GENERATION_FIELD = "key_generation"  # In a new run's or sweep's record, it has `len(KEY_GENERATIONS)`.

_RUN_NAME_PATTERN = re.compile("(sweep-)?[0-9a-f]{12}")
LEGACY_DEFAULTS_MESSAGE = (
    "This run started under earlier defaults, and keeps them. For the current ones, change `name`."
)


@dataclass(frozen=True)
class LegacyRun:
    """A stored run and the settings with which today's config reproduces it."""

    name: str
    defaults: dict[str, Any]


def has_legacy_runs(parent_path: StoragePath) -> bool:
    """Return whether `parent_path` has a run or a sweep that does not record the latest key generation."""
    for name in filter(_RUN_NAME_PATTERN.fullmatch, parent_path.list_names()):
        record = (
            parent_path / name / ("sweep.json" if name.startswith("sweep-") else "run.json")
        ).read_json()
        if (record or {}).get(GENERATION_FIELD, 0) < len(KEY_GENERATIONS):
            return True
    return False


def get_legacy_input_settings(config: Config) -> dict[str, Any]:
    """Return the prior defaults that change the inputs' hashes, and with them a legacy run's name."""
    return {} if config.is_set("data.remove_overlap") else {"data.remove_overlap": False}


def find_legacy_run(
    config: Config,
    compute_name: Callable[[dict[str, Any]], str],
    parent_path: StoragePath,
    inherited_settings: Mapping[str, Any] | None = None,
) -> LegacyRun | None:
    """Look in `parent_path` for the name that `config` had in each earlier generation, newest first.

    A config that explicitly sets a newer key to another value matches no run from before that key. A run
    either has `inherited_settings`, or started before inheritance and has the config's own values.
    """
    inherited = dict(inherited_settings or {})
    own = config.get_fingerprint_settings()
    stored_names = parent_path.list_names()
    for candidate, settings in (
        (config.replace_settings(inherited), inherited),
        (config, {key: own.get(key, value) for key, value in inherited.items()}),
    ):
        for fingerprint_settings, defaults in _iterate_generations(candidate):
            name = compute_name(fingerprint_settings)
            if name in stored_names:
                return LegacyRun(name, settings | defaults)
    return None


def _iterate_generations(config: Config) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield each earlier generation's fingerprinted settings, and the defaults that differ from today's."""
    settings = config.get_fingerprint_settings()
    defaults = dict[str, Any]()
    for added, changed in reversed(KEY_GENERATIONS):
        if any(settings[key] != value and config.is_set(key) for key, value in added.items()):
            return
        prior_defaults = {key: value for key, value in changed.items() if not config.is_set(key)}
        settings = {key: value for key, value in (settings | prior_defaults).items() if key not in added}
        defaults = defaults | added | prior_defaults
        yield settings, defaults
