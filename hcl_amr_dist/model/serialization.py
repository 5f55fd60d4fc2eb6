"""The model directory: weights, tokenizer and settings. Loading it unpickles nothing."""

import hashlib
import json
import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.linearizations import detect_published_format, find_vocabulary_types
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.model.architecture import Architecture
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.storage.hashing import hash_file
from hcl_amr_dist.storage.records import RecordFormat

SETTINGS_FILENAME = "parser.json"
TOKENIZER_FILENAME = "tokenizer.json"
WEIGHTS_FILENAME = "model.safetensors"
MODEL_FILENAMES = (SETTINGS_FILENAME, TOKENIZER_FILENAME, WEIGHTS_FILENAME)
MANIFEST_FILENAME = "difference.json"  # It marks a compressed model directory.
_STORED_KEY_BY_FIELD = {
    "hidden_size": "width",
    "max_positions": "positions",
    "encoder_layer_count": "encoder_layers",
    "encoder_head_count": "encoder_heads",
    "encoder_ffn_size": "encoder_ffn",
    "decoder_layer_count": "decoder_layers",
    "decoder_head_count": "decoder_heads",
    "decoder_ffn_size": "decoder_ffn",
    "activation": "activation",
    "embedding_scale": "embedding_scale",
    "text_token_count": "text_tokens",
    "structure_token_count": "structure_tokens",
    "history": "history",
    "fused_head_count": "fused_heads",
    "gat_head_count": "gat_heads",
    "attachment": "attachment",
    "pointer_attention": "pointer_attention",
}


def _disable_module(key: str, settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {"architecture": settings["architecture"] | {key: False}}


def _add_decoding_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 2 to 3. Format 2 always had the coverage penalty, and rarely a quoted concept."""
    return settings | {
        "linearization": "pointers",
        "vocabulary": {"has_quoted_concepts": False} | settings["vocabulary"],
        "coverage_penalty": 1.0,
        "branch_order": None,
        "provenance": {},
    }


_FORMAT = RecordFormat(
    migrations=(
        partial(_disable_module, "attachment"),
        _add_decoding_settings,
        partial(_disable_module, "pointer_attention"),
        dict,  # Format 5 adds the vocabulary's `normalizes_values` and `frame_penalty`, both off by default.
    )
)


@dataclass(frozen=True)
class ModelArtifact:
    """A trained or pretrained model. `weights` is a `Network`'s state dict, in float32."""

    vocabulary: Vocabulary
    architecture: Architecture
    weights: dict[str, Tensor]
    coverage_penalty: float = 0.0  # in log-probability, for each word that a graph does not cover
    branch_order: str | None = None  # of its training graphs, if known
    provenance: dict[str, str] = field(default_factory=dict)  # the origin and licence of its weights and data

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the weights as arrays, which Ray shares read-only among a node's processes."""
        arrays = {name: weight.numpy() for name, weight in self.weights.items()}
        return _build_from_arrays, (vars(self) | {"weights": arrays},)


def _build_from_arrays(fields: dict[str, Any]) -> ModelArtifact:
    with warnings.catch_warnings(action="ignore"):
        weights = {name: torch.from_numpy(array) for name, array in fields["weights"].items()}
    return replace(ModelArtifact(**fields), weights=weights)


def hash_model_directory(directory: Path) -> str:
    digest = hashlib.sha256()
    for name in MODEL_FILENAMES:
        digest.update(bytes.fromhex(hash_file(directory / name)))
    return digest.hexdigest()


def save_weights(weights: dict[str, Tensor], path: Path) -> None:
    """Write a file with the mode that the umask gives. `save_file` alone lets only its owner read it."""
    path.touch()
    mode = path.stat().st_mode
    save_file(weights, path)
    path.chmod(mode)


def save_model(model: ModelArtifact, directory: Path) -> None:
    vocabulary = model.vocabulary
    settings = {
        "format_version": _FORMAT.version,
        "architecture": {
            key: getattr(model.architecture, field) for field, key in _STORED_KEY_BY_FIELD.items()
        },
        "linearization": vocabulary.linearization,
        "coverage_penalty": model.coverage_penalty,
        "branch_order": model.branch_order,
        "provenance": model.provenance,
        "vocabulary": vocabulary.to_record(),
    }
    directory.mkdir(parents=True, exist_ok=True)
    save_weights(model.weights, directory / WEIGHTS_FILENAME)
    (directory / TOKENIZER_FILENAME).write_text(vocabulary.tokenizer_json, encoding="utf-8")
    (directory / SETTINGS_FILENAME).write_text(json.dumps(settings, indent=1), encoding="utf-8")


def load_model(directory: Path) -> ModelArtifact:
    """Return the model in `directory`. Raise `InputFileError` unless `validate_model` accepts it."""
    for name in MODEL_FILENAMES:
        if not (directory / name).is_file():
            cause = f"not a model directory: it has no {name}"
            published_format = detect_published_format(directory)
            if published_format:
                cause = (
                    f"it is a checkpoint in the {published_format.linearization} format; "
                    "convert it once with `hcl-amr models import SOURCE -o DIRECTORY`"
                )
            raise InputFileError(str(directory), None, cause)
    try:
        settings = _FORMAT.migrate_record(
            json.loads((directory / SETTINGS_FILENAME).read_bytes()), str(directory)
        )
        fields = {field: settings["architecture"][key] for field, key in _STORED_KEY_BY_FIELD.items()}
        tokenizer_json = (directory / TOKENIZER_FILENAME).read_text(encoding="utf-8")
        vocabulary_type = find_vocabulary_types()[settings["linearization"]]
        vocabulary = vocabulary_type.from_record(tokenizer_json, settings["vocabulary"])
        model = ModelArtifact(
            vocabulary,
            Architecture(**fields),
            load_file(directory / WEIGHTS_FILENAME),
            float(settings["coverage_penalty"]),
            settings["branch_order"],
            settings["provenance"],
        )
        validate_model(model)
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise InputFileError(str(directory), None, f"the model is corrupt: {error}") from error
    return model


def validate_model(model: ModelArtifact) -> None:
    """Raise `ValueError` unless the weights are finite, and fit the architecture and the vocabulary."""
    architecture = model.architecture
    vocabulary = model.vocabulary
    token_count = architecture.text_token_count + architecture.structure_token_count
    if (vocabulary.text_token_count, vocabulary.size) != (architecture.text_token_count, token_count):
        raise ValueError(
            f"its vocabulary has {vocabulary.size:,} tokens, and its architecture {token_count:,}"
        )
    with torch.device("meta"):
        expected_shapes = {
            name: list(weight.shape) for name, weight in Network(architecture).state_dict().items()
        }
    shapes = {name: list(weight.shape) for name, weight in model.weights.items()}
    for name in expected_shapes | shapes:
        if shapes.get(name) != expected_shapes.get(name):
            raise ValueError(
                f"the weight {name} has the shape {shapes.get(name)}, not {expected_shapes.get(name)}"
            )
        if not model.weights[name].sum().isfinite():
            raise ValueError(f"the weight {name} has a NaN or an infinity")
