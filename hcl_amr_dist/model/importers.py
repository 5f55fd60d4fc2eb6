"""Loading a transformers BART or a trained model, and extending it for a corpus."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor

from hcl_amr_dist.config.schema import ModelConfig
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.linearizations.pointers import PointerVocabulary
from hcl_amr_dist.model.architecture import Architecture
from hcl_amr_dist.model.network import ACTIVATIONS, GraphAttentionNetwork
from hcl_amr_dist.model.pointer_attention import POINTER_HEAD_SIZE
from hcl_amr_dist.model.serialization import SETTINGS_FILENAME, ModelArtifact, load_model

_LAYER_NAMES = {
    "attention.out": "self_attn.out_proj",
    "attention_norm": "self_attn_layer_norm",
    "cross_query": "encoder_attn.q_proj",
    "cross_out": "encoder_attn.out_proj",
    "cross_norm": "encoder_attn_layer_norm",
    "expand": "fc1",
    "contract": "fc2",
    "final_norm": "final_layer_norm",
}


def load_pretrained(directory: Path, name: str) -> ModelArtifact:
    """Load a model directory, or a BART without added tokens and without a GAT."""
    if (directory / SETTINGS_FILENAME).exists():
        return load_model(directory)
    return convert_bart(load_bart(directory, name), load_vocabulary(directory, name))


def list_weight_files(directory: Path) -> list[Path]:
    """Return the files from which transformers loads weights. It prefers safetensors to pickles."""
    return sorted(directory.glob("model*.safetensors*")) or sorted(directory.glob("pytorch_model*.bin*"))


def load_bart(directory: Path, name: str) -> Any:
    """Return a `transformers.BartModel`. Pickled weights may contain only tensors."""
    with _import_transformers(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(directory)
        if config.model_type != "bart" or config.activation_function not in ACTIVATIONS:
            raise ValueError(f"it is a `{config.model_type}` model, not a BART with GELU or ReLU")
        bart, loading_info = transformers.BartModel.from_pretrained(
            directory, dtype=torch.float32, weights_only=True, output_loading_info=True
        )
        if loading_info["missing_keys"]:
            raise ValueError(f"its weights lack {min(loading_info['missing_keys'])}")
        if not config.tie_word_embeddings:
            raise ValueError("its output layer is not tied to its embeddings")
    return bart


def load_vocabulary(directory: Path, name: str) -> Vocabulary:
    if (directory / SETTINGS_FILENAME).exists():
        return load_model(directory).vocabulary
    with _import_transformers(name) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            directory, add_prefix_space=False
        ).backend_tokenizer
        if not tokenizer.get_vocab().keys() >= {*ByteLevel.alphabet(), "<s>", "</s>"}:
            raise ValueError("it lacks BART's byte-level tokenizer")
    return PointerVocabulary(tokenizer.to_str())


@contextmanager
def _import_transformers(name: str) -> Iterator[Any]:
    """Import transformers, which takes seconds, and translate its errors."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        raise UserError(f"cannot load `{name}`: {error}") from error


def convert_bart(bart: Any, vocabulary: Vocabulary) -> ModelArtifact:
    """Rename a `transformers.BartModel`'s weights, and concatenate the matrices that share an input."""
    config = bart.config
    bart_weights = bart.state_dict()
    architecture = Architecture(
        hidden_size=config.d_model,
        max_positions=config.max_position_embeddings,
        encoder_layer_count=config.encoder_layers,
        encoder_head_count=config.encoder_attention_heads,
        encoder_ffn_size=config.encoder_ffn_dim,
        decoder_layer_count=config.decoder_layers,
        decoder_head_count=config.decoder_attention_heads,
        decoder_ffn_size=config.decoder_ffn_dim,
        activation=config.activation_function,
        embedding_scale=math.sqrt(config.d_model) if config.scale_embedding else 1.0,
        text_token_count=vocabulary.subword_count,
        structure_token_count=0,
        history="adjacent",
        fused_head_count=0,
        gat_head_count=0,
    )
    # Some checkpoints have no row for <mask>, and some have spare rows.
    missing_row_count = vocabulary.subword_count - len(bart_weights["shared.weight"])
    weights = {
        "embedding": torch.nn.functional.pad(bart_weights["shared.weight"], (0, 0, 0, missing_row_count))
    }
    for part in ("weight", "bias"):
        for stack, layer_count in (
            ("encoder", architecture.encoder_layer_count),
            ("decoder", architecture.decoder_layer_count),
        ):
            weights[f"{stack}.positions"] = bart_weights[f"{stack}.embed_positions.weight"]
            weights[f"{stack}.norm.{part}"] = bart_weights[f"{stack}.layernorm_embedding.{part}"]
            for layer in (f"{stack}.layers.{index}" for index in range(layer_count)):
                qkv = [bart_weights[f"{layer}.self_attn.{letter}_proj.{part}"] for letter in "qkv"]
                weights[f"{layer}.attention.qkv.{part}"] = torch.cat(qkv)
                for own_name, name in _LAYER_NAMES.items():
                    if stack == "decoder" or not own_name.startswith("cross"):
                        weights[f"{layer}.{own_name}.{part}"] = bart_weights[f"{layer}.{name}.{part}"]
        memory = [
            bart_weights[f"decoder.layers.{index}.encoder_attn.{letter}_proj.{part}"]
            for index in range(architecture.decoder_layer_count)
            for letter in "kv"
        ]
        weights[f"memory.{part}"] = torch.cat(memory)
    return ModelArtifact(vocabulary, architecture, weights)


def extend_model(
    base_model: ModelArtifact, vocabulary: Vocabulary, config: ModelConfig, seed: int
) -> ModelArtifact:
    """Add the tokens and modules that `base_model` lacks, without changing its decoder states."""
    subword_count = vocabulary.subword_count
    architecture = replace(
        base_model.architecture,
        text_token_count=vocabulary.text_token_count,
        structure_token_count=vocabulary.size - vocabulary.text_token_count,
        history=config.history,
        fused_head_count=config.fused_heads,
        gat_head_count=config.gat_heads,
        attachment=config.attachment or base_model.architecture.attachment,
        pointer_attention=config.pointer_attention or base_model.architecture.pointer_attention,
    )
    weights = dict(base_model.weights)
    old_embedding = base_model.weights["embedding"]
    old_row_by_name = dict(
        zip(base_model.vocabulary.get_added_tokens(), range(subword_count, len(old_embedding)), strict=False)
    )
    added_tokens = vocabulary.get_added_tokens()
    rows = [
        old_embedding[old_row_by_name[name]]
        if name in old_row_by_name
        else old_embedding[subword_ids].mean(dim=0)
        for name, subword_ids in added_tokens.items()
    ]
    weights["embedding"] = torch.cat([old_embedding[:subword_count], torch.stack(rows)])
    bias = torch.zeros(architecture.structure_token_count)
    weights["structure_bias"] = bias
    for index, name in enumerate(list(added_tokens)[-len(bias) :]):
        if name in old_row_by_name:
            bias[index] = base_model.weights["structure_bias"][
                old_row_by_name[name] - base_model.architecture.text_token_count
            ]
    if architecture.fused_head_count and not base_model.architecture.fused_head_count:
        weights |= _initialize_gat(architecture, seed)
    if architecture.attachment and not base_model.architecture.attachment:
        weights["attachment.weight"] = torch.zeros(architecture.hidden_size, 2 * architecture.hidden_size)
    if architecture.pointer_attention and not base_model.architecture.pointer_attention:
        weights["pointer.weight"] = _initialize_pointer_attention(architecture.hidden_size, seed)
    return replace(base_model, vocabulary=vocabulary, architecture=architecture, weights=weights)


def _initialize_gat(architecture: Architecture, seed: int) -> dict[str, Tensor]:
    """Initialize variance-preserving matrices, and a zero fusion matrix."""
    generator = torch.Generator().manual_seed(seed)
    with torch.device("meta"):
        sizes = {
            name: weight.shape
            for name, weight in GraphAttentionNetwork(architecture).state_dict(prefix="gat.").items()
        }
    return {
        name: torch.randn(size, generator=generator) / math.sqrt(size[1])
        if len(size) == 2 and "fusion" not in name
        else torch.zeros(size)
        for name, size in sizes.items()
    }


def _initialize_pointer_attention(hidden_size: int, seed: int) -> Tensor:
    """Initialize zero queries, so that no logit changes, and variance-preserving keys."""
    keys = torch.randn(POINTER_HEAD_SIZE, hidden_size, generator=torch.Generator().manual_seed(seed))
    return torch.cat([torch.zeros_like(keys), keys / math.sqrt(hidden_size)])
