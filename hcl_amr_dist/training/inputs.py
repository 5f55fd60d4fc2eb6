"""A run's prepared inputs. Invalid corpora and models are reported here, before Ray starts."""

import json
import logging
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import torch

from hcl_amr_dist.amr.linearization import TokenKind
from hcl_amr_dist.arrays import Array
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.augmentation.substitutes import SubstitutionTable
from hcl_amr_dist.data.catalog import find_corpus_licences
from hcl_amr_dist.data.curriculum import CorpusSizes
from hcl_amr_dist.data.examples import TokenizedCorpus
from hcl_amr_dist.data.prepare import (
    CorpusTokenizer,
    HeldOutSet,
)
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.model.frozen_embeddings import FrozenSubwordNetwork
from hcl_amr_dist.model.hardware import select_compute_dtype
from hcl_amr_dist.model.importers import extend_model
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.storage.model_names import RegistryUri, is_registry_uri
from hcl_amr_dist.training.inheritance import validate_model_config
from hcl_amr_dist.training.input_identity import InputIdentity, compute_fingerprint, identify_inputs
from hcl_amr_dist.training.loss import JointLoss

logger = logging.getLogger(__name__)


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

    def compute_fingerprint(self) -> str:
        """Return the name of a new run: a hash of its settings and inputs."""
        return compute_fingerprint(self.config, self.hashes, self.config.get_fingerprint_settings())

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


def prepare_training_inputs(config: Config, state_directory: str | None = None) -> TrainingInputs:
    """Read, validate and tokenize a run's inputs. See `identify_inputs` for `state_directory`."""
    return tokenize_inputs(identify_inputs(config, state_directory))


def tokenize_inputs(identity: InputIdentity) -> TrainingInputs:
    """Log what the first pass found, and tokenize its corpora with the inherited settings."""
    config = identity.config.replace_settings(identity.inherited_settings)
    data = config.data
    base_model = identity.base_model
    for result in (
        *identity.dev_sets,
        *identity.test_sets.values(),
        *(corpus for _, corpus in identity.corpora),
    ):
        _log_messages(result.messages)  # type: ignore[attr-defined]
    if is_registry_uri(config.model.pretrained):
        logger.info(f"Starting from {RegistryUri.parse(config.model.pretrained).remove_store()}")
    validate_model_config(base_model, config)
    token_counts = sum((corpus.token_counts for _, corpus in identity.corpora), Counter())
    vocabulary = base_model.vocabulary.extend_with_corpus(
        token_counts, config.model.min_frame_count
    ).apply_config(config)
    parts = _tokenize_corpora(identity, config, vocabulary)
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
        identity.dev_sets,
        identity.test_sets,
        identity.hashes,
        sum(map(len, parts[len(data.train) :])),
        base_model.provenance | find_corpus_licences([*data.train, *data.silver]),
    )


def _log_messages(messages: list[str]) -> None:
    for message in messages:
        logger.info(message)


def _tokenize_corpora(
    identity: InputIdentity, config: Config, vocabulary: Vocabulary
) -> list[TokenizedCorpus]:
    base_model = identity.base_model
    corpora = identity.corpora
    substitutes_key = [identity.hashes["train"], identity.hashes["pretrained"]]
    max_tokens = min(config.data.max_tokens, base_model.architecture.max_positions)
    data = config.data.model_copy(update={"max_tokens": max_tokens})
    gold_count = len(config.data.train)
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
        examples, messages = identity.cache.tokenize_corpus(tokenizer, substitutes_key)
        parts.append(examples)
        _log_messages(messages)
    if not any(map(len, parts[:gold_count])):
        raise UserError(f"every training graph or sentence is longer than {max_tokens:,} tokens")
    return parts
