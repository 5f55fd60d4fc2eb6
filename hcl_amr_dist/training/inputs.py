"""A run's prepared inputs. Invalid corpora and models are reported here, before Ray starts."""

import hashlib
import json
import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from hcl_amr_dist.amr.linearization import TokenKind
from hcl_amr_dist.arrays import Array
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.augmentation.substitutes import SubstitutionTable
from hcl_amr_dist.data.cache import CorpusCache
from hcl_amr_dist.data.catalog import find_corpus_licences, require_corpora
from hcl_amr_dist.data.curriculum import CorpusSizes
from hcl_amr_dist.data.examples import TokenizedCorpus
from hcl_amr_dist.data.prepare import (
    CorpusSelection,
    CorpusStatistics,
    CorpusTokenizer,
    HeldOutSet,
    collect_sentences,
    read_held_out,
    validate_set_aside,
)
from hcl_amr_dist.data.vocabulary import Vocabulary
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.model_resolver import is_alias, pin_model_version, resolve_model_directory
from hcl_amr_dist.model.frozen_embeddings import FrozenSubwordNetwork
from hcl_amr_dist.model.hardware import select_compute_dtype
from hcl_amr_dist.model.importers import extend_model, load_pretrained
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.inheritance import find_inherited_settings, validate_model_config
from hcl_amr_dist.training.loss import JointLoss
from hcl_amr_dist.training.migrations import find_legacy_run
from hcl_amr_dist.training.run_directory import RunDirectory

logger = logging.getLogger(__name__)

_CACHE_DIRECTORY_NAME = ".cache"  # No run can have this name.
_AUTHORS_PROMPT = " parse to all layers"


@dataclass(frozen=True)
class TrainingInputs:
    """Stored once in Ray's object store, from which a node's workers map the same arrays.

    Everything but `config` is determined by `compute_inputs_key(config)`, so a sweep's trials share it.
    """

    config: Config
    base_model: ModelArtifact
    vocabulary: Vocabulary
    examples: TokenizedCorpus
    example_weights: Array
    target_ids: Array
    dev_sets: list[HeldOutSet]
    test_sets: dict[str, HeldOutSet]
    hashes: dict[str, str]
    silver_count: int  # The last examples are silver.
    provenance: dict[str, str]
    inherited_settings: dict[str, Any]  # by dotted key; `config` includes them

    @property
    def sizes(self) -> CorpusSizes:
        return CorpusSizes(
            self.examples.sources.lengths,
            self.examples.subgraph_lengths,
            self.example_weights,
            self.silver_count,
        )

    @property
    def subword_embedding(self) -> torch.Tensor:
        """The pretrained embedding's rows that `training.freeze_subwords` freezes."""
        return self.base_model.weights["embedding"][: self.vocabulary.subword_count]

    def compute_fingerprint(self, fingerprint_settings: dict[str, Any] | None = None) -> str:
        """Return the identifier of the run: a hash of its settings and inputs."""
        return _compute_fingerprint(
            self.config, self.hashes, fingerprint_settings or self.config.get_fingerprint_settings()
        )

    def build_initial_model(self) -> ModelArtifact:
        base_model = replace(
            self.base_model,
            weights={name: weight.clone() for name, weight in self.base_model.weights.items()},
            coverage_penalty=self.config.evaluation.coverage_penalty,
            branch_order=self.config.data.branch_order,
            provenance=self.provenance,
        )
        return extend_model(base_model, self.vocabulary, self.config.model, self.config.training.seed)

    def build_module(self, model: ModelArtifact, device: torch.device) -> JointLoss:
        config = self.config
        network_type = FrozenSubwordNetwork if config.training.freeze_subwords else Network
        network = network_type.from_weights(model.architecture, model.weights, config.model.dropout)
        dtype = select_compute_dtype(config.training.precision, device)
        if isinstance(network, FrozenSubwordNetwork):
            network.freeze_subwords(self.subword_embedding, dtype)
        return JointLoss(network, self.vocabulary.grammar, config.loss, self.target_ids, dtype).to(device)


def compute_inputs_key(config: Config) -> str:
    """Return the settings that determine what is read and how it is tokenized."""
    model = config.model.model_dump(
        include={"pretrained", "min_frame_count", "wiki_titles", "quoted_concepts", "define_pointers"}
    )
    return json.dumps([config.data.model_dump(), model, config.curriculum.variant])


def compute_digest(identity: Any) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]


def get_corpus_weights(config: Config) -> list[float]:
    return [*config.data.train.values(), *config.data.silver.values()]


def prepare_training_inputs(config: Config, state_directory: str | None = None) -> TrainingInputs:
    """`state_directory`, by default `config.output`, gets the corpus cache and any pinned alias."""
    data = config.data
    require_corpora(data.sources)
    validate_set_aside(data)
    state_path = StoragePath.from_location(state_directory or config.output)
    cache = CorpusCache(state_path.local_path and state_path.local_path / _CACHE_DIRECTORY_NAME)
    dev_sets, test_sets = _read_held_out_sets(config)
    selections = _select_training_corpora(config, [*dev_sets, *test_sets.values()])
    statistics = list(map(cache.compute_statistics, selections))
    for result in (*dev_sets, *test_sets.values(), *statistics):
        _log_messages(result.messages)  # type: ignore[attr-defined]
    hashes = {
        "train": ",".join(corpus.sha256 for corpus in statistics[: len(data.train)]),
        "dev": ",".join(dev_set.sha256 for dev_set in dev_sets),
        **{f"test.{name}": test.sha256 for name, test in test_sets.items()},
    }
    if data.silver:
        hashes["silver"] = ",".join(corpus.sha256 for corpus in statistics[len(data.train) :])
    pretrained = _pin_pretrained_model(config, hashes, state_path)
    base_model = load_pretrained(resolve_model_directory(pretrained), config.model.pretrained)
    inherited_settings = find_inherited_settings(config, base_model, pretrained)
    config = config.replace_settings(inherited_settings)
    validate_model_config(base_model, config)
    hashes["pretrained"] = _hash_weights(base_model)
    vocabulary = _build_vocabulary(config, base_model, statistics)
    parts = _tokenize_corpora(
        config, base_model, vocabulary, list(zip(selections, statistics, strict=True)), cache, hashes
    )
    # A gold graph shares its weight with its variants.
    weights = [weight / (1 + data.variants) for weight in data.train.values()] + list(data.silver.values())
    examples = TokenizedCorpus.concatenate(parts)
    return TrainingInputs(
        config,
        base_model,
        vocabulary,
        examples,
        np.repeat(weights, list(map(len, parts))),
        examples.collect_target_ids(),
        dev_sets,
        test_sets,
        hashes,
        sum(map(len, parts[len(data.train) :])),
        base_model.provenance | find_corpus_licences([*data.train, *data.silver]),
        inherited_settings,
    )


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
            logger.warning(message)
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
            _select_corpus(config, source), held_out_sentences=sentences, min_confidence=data.min_confidence
        )
        for source in data.silver
    ]
    return gold + silver


def _build_vocabulary(
    config: Config, base_model: ModelArtifact, statistics: list[CorpusStatistics]
) -> Vocabulary:
    token_counts = sum((corpus.token_counts for corpus in statistics), Counter())
    vocabulary = base_model.vocabulary.extend_with_corpus(token_counts, config.model.min_frame_count)
    if vocabulary.linearization != Vocabulary.linearization:
        return vocabulary
    prompt = _AUTHORS_PROMPT if config.curriculum.variant == "authors-code" else vocabulary.whole_graph_prompt
    return replace(
        vocabulary,
        defines_pointers=config.model.define_pointers,
        has_quoted_concepts=vocabulary.has_quoted_concepts or config.model.quoted_concepts,
        splits_wiki_titles=config.model.wiki_titles == "words",
        whole_graph_prompt=prompt,
    )


def _tokenize_corpora(
    config: Config,
    base_model: ModelArtifact,
    vocabulary: Vocabulary,
    corpora: list[tuple[CorpusSelection, CorpusStatistics]],
    cache: CorpusCache,
    hashes: dict[str, str],
) -> list[TokenizedCorpus]:
    max_tokens = min(config.data.max_tokens, base_model.architecture.max_positions)
    data, gold_count = config.data.model_copy(update={"max_tokens": max_tokens}), len(config.data.train)
    substitutes = None
    if data.variants:
        gold_counts = sum((statistics.token_counts for _, statistics in corpora[:gold_count]), Counter())
        substitutes = SubstitutionTable.from_embedding(
            vocabulary, base_model.weights["embedding"].numpy(), gold_counts
        )
    has_wiki = [(TokenKind.ROLE, ":wiki") in statistics.token_counts for _, statistics in corpora]
    parts = []
    for index, (selection, _) in enumerate(corpora):
        marks_names = data.wiki == "mark" and any(has_wiki) and not has_wiki[index]
        tokenizer = CorpusTokenizer(
            selection, data, vocabulary, substitutes if index < gold_count else None, marks_names
        )
        examples, messages = cache.tokenize_corpus(tokenizer, [hashes["train"], hashes["pretrained"]])
        parts.append(examples)
        _log_messages(messages)
    if not any(map(len, parts[:gold_count])):
        raise UserError(f"every training graph or sentence is longer than {max_tokens:,} tokens")
    return parts


def _log_messages(messages: list[str]) -> None:
    for message in messages:
        logger.info(message)


def _compute_fingerprint(config: Config, hashes: dict[str, str], fingerprint_settings: dict[str, Any]) -> str:
    return compute_digest([fingerprint_settings, hashes, get_corpus_weights(config)])


def _pin_pretrained_model(config: Config, hashes: dict[str, str], state_path: StoragePath) -> str:
    """Return the pretrained model's name. An alias is pinned, since even this run may reassign it."""
    name = config.model.pretrained
    if not name.startswith("models:"):
        return name
    from hcl_amr_dist.tracking.registry import (
        qualify_training_input,
    )  # Workers import this module without MLflow.

    uri = qualify_training_input(name, StoragePath.from_location(config.output))
    if not is_alias(name):
        return uri

    pin_directory = RunDirectory(state_path / config.name / "aliases")

    def compute_filename(fingerprint_settings: dict[str, Any]) -> str:
        return f"{_compute_fingerprint(config, hashes | {'pretrained': name}, fingerprint_settings)}.json"

    legacy_pin = find_legacy_run(config, compute_filename, pin_directory.path)
    pin_filename = legacy_pin.name if legacy_pin else compute_filename(config.get_fingerprint_settings())
    if (record := pin_directory.read_record(pin_filename)) is None:
        pin_directory.write_record(pin_filename, record := {"uri": pin_model_version(uri).partition("?")[0]})
    logger.info(f"Starting from {record['uri']}")
    return str(record["uri"]) + "".join(uri.partition("?")[1:])


def _hash_weights(model: ModelArtifact) -> str:
    hasher = hashlib.sha256()
    for name in sorted(model.weights):
        hasher.update(model.weights[name].contiguous().numpy().data)
    return hasher.hexdigest()
