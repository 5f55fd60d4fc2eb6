"""Reading and hashing a run's corpora and starting model, which identifies the run before tokenizing."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.cache import CorpusCache
from hcl_amr_dist.data.catalog import require_corpora
from hcl_amr_dist.data.prepare import (
    CorpusStatistics,
    HeldOutSet,
    collect_sentences,
    read_held_out,
    validate_set_aside,
)
from hcl_amr_dist.data.selection import CorpusSelection
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.model_resolver import pin_model_version, resolve_model_directory
from hcl_amr_dist.model.importers import load_pretrained
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.storage.model_names import RegistryUri, is_alias, is_registry_uri
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.inheritance import find_inherited_settings
from hcl_amr_dist.training.migrations import find_legacy_run
from hcl_amr_dist.training.run_directory import RunDirectory

_CACHE_DIRECTORY_NAME = ".cache"  # No run can have this name.


@dataclass(frozen=True)
class InputIdentity:
    """The result of the first pass over a run's inputs. `config` lacks `inherited_settings`."""

    config: Config
    base_model: ModelArtifact
    corpora: list[tuple[CorpusSelection, CorpusStatistics]]  # gold, and then silver
    dev_sets: list[HeldOutSet]
    test_sets: dict[str, HeldOutSet]
    hashes: dict[str, str]
    inherited_settings: dict[str, Any]  # by dotted key
    cache: CorpusCache

    def compute_fingerprint(self, fingerprint_settings: dict[str, Any]) -> str:
        """Return the name of the run that has these inputs and `fingerprint_settings`."""
        return compute_fingerprint(self.config, self.hashes, fingerprint_settings)


def identify_inputs(config: Config, state_directory: str | None = None) -> InputIdentity:
    """Validate and hash the inputs.

    `state_directory`, by default `config.output`, gets the cache and any pinned alias.
    """
    data = config.data
    require_corpora(data.sources)
    validate_set_aside(data)
    state_path = StoragePath.from_location(state_directory or config.output)
    cache = CorpusCache(state_path.local_path and state_path.local_path / _CACHE_DIRECTORY_NAME)
    dev_sets, test_sets = _read_held_out_sets(config)
    selections = _select_training_corpora(config, [*dev_sets, *test_sets.values()])
    statistics = list(map(cache.compute_statistics, selections))
    hashes = {
        "train": ",".join(corpus.sha256 for corpus in statistics[: len(data.train)]),
        "dev": ",".join(dev_set.sha256 for dev_set in dev_sets),
        **{f"test.{name}": test.sha256 for name, test in test_sets.items()},
    }
    if data.silver:
        hashes["silver"] = ",".join(corpus.sha256 for corpus in statistics[len(data.train) :])
    pretrained = _pin_pretrained_model(config, hashes, state_path)
    base_model = load_pretrained(resolve_model_directory(pretrained), config.model.pretrained)
    hashes["pretrained"] = _hash_weights(base_model)
    inherited_settings = find_inherited_settings(config, base_model, pretrained)
    corpora = list(zip(selections, statistics, strict=True))
    return InputIdentity(config, base_model, corpora, dev_sets, test_sets, hashes, inherited_settings, cache)


def compute_digest(identity: Any) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]


def get_corpus_weights(config: Config) -> list[float]:
    return [*config.data.train.values(), *config.data.silver.values()]


def _select_corpus(config: Config, source: str) -> CorpusSelection:
    data = config.data
    return CorpusSelection(
        source, data.reader_options, data.get_held_out_count(source), removes_wiki=data.wiki == "remove"
    )


def _read_held_out_sets(config: Config) -> tuple[list[HeldOutSet], dict[str, HeldOutSet]]:
    """Return the dev sets and the test sets. Of a training corpus, the test set has the last entries."""
    data = config.data
    dev_sets = []
    for selection in (_select_corpus(config, source) for source in data.dev):
        dev_sets.append(read_held_out(selection, data.set_aside if selection.held_out_count else None))
    dev_sentences = collect_sentences(dev_sets)
    test_sets = {}
    for name, source in data.test.items():
        selection = _select_corpus(config, source)
        held_out_count = min(selection.held_out_count, data.set_aside)
        test_sets[name] = read_held_out(replace(selection, held_out_count=held_out_count))
        sentences = collect_sentences([test_sets[name]])
        shared_count = len(sentences & dev_sentences)
        message = (
            f"{shared_count:,} of the {len(sentences):,} sentences of data.test.{name} are also in data.dev"
        )
        if data.remove_overlap and 2 * shared_count > len(sentences):
            raise UserError(
                f"{message}, which selects the model; use disjoint sets, or set data.remove_overlap=false"
            )
        if shared_count:
            test_sets[name].messages.append(message)
    return dev_sets, test_sets


def _select_training_corpora(config: Config, held_out_sets: list[HeldOutSet]) -> list[CorpusSelection]:
    """Return the gold corpora and then the silver ones, which never include a held-out sentence."""
    data = config.data
    sentences = collect_sentences(held_out_sets)
    gold = [
        replace(
            _select_corpus(config, source),
            held_out_sentences=sentences,
            keeps_overlap=not data.remove_overlap,
        )
        for source in data.train
    ]
    silver = [
        replace(
            _select_corpus(config, source),
            held_out_sentences=sentences,
            min_confidence=data.min_confidence,
            drops_doubtful=data.drop_doubtful,
        )
        for source in data.silver
    ]
    return gold + silver


def compute_fingerprint(config: Config, hashes: dict[str, str], fingerprint_settings: dict[str, Any]) -> str:
    return compute_digest([fingerprint_settings, hashes, get_corpus_weights(config)])


def _pin_pretrained_model(config: Config, hashes: dict[str, str], state_path: StoragePath) -> str:
    """Return the pretrained model's name. An alias is pinned, since even this run may reassign it."""
    name = config.model.pretrained
    if not is_registry_uri(name):
        return name
    # Workers import this module without MLflow.
    from hcl_amr_dist.tracking.registry import qualify_training_input

    uri = qualify_training_input(name, StoragePath.from_location(config.output))
    if not is_alias(name):
        return uri

    pin_directory = RunDirectory(state_path / config.name / "aliases")

    def compute_filename(fingerprint_settings: dict[str, Any]) -> str:
        return f"{compute_fingerprint(config, hashes | {'pretrained': name}, fingerprint_settings)}.json"

    legacy_pin = find_legacy_run(config, compute_filename, pin_directory.path)
    pin_filename = legacy_pin.name if legacy_pin else compute_filename(config.get_fingerprint_settings())
    record = pin_directory.read_record(pin_filename)
    if record is None:
        record = {"uri": str(RegistryUri.parse(pin_model_version(uri)).remove_store())}
        pin_directory.write_record(pin_filename, record)
    return str(replace(RegistryUri.parse(record["uri"]), store=RegistryUri.parse(uri).store))


def _hash_weights(model: ModelArtifact) -> str:
    hasher = hashlib.sha256()
    for name in sorted(model.weights):
        hasher.update(model.weights[name].contiguous().numpy().data)
    return hasher.hexdigest()
