"""The settings that a fine-tuning run takes from its starting model, and those that conflict with it."""

from typing import Any

from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.storage.model_names import is_registry_uri

# The settings that disable every part that needs the pointer linearization.
_TEXT_MODEL_SETTINGS = {
    "model.fused_heads": 0,
    "model.attachment": False,
    "model.pointer_attention": False,
    "model.normalize_values": False,
    "loss.future_weight": 0.0,
}


def find_inherited_settings(config: Config, base_model: ModelArtifact, pretrained: str) -> dict[str, Any]:
    """Return the starting model's value for each such key that `config` does not set, and its pinned name."""
    architecture = base_model.architecture
    vocabulary = base_model.vocabulary
    if not architecture.structure_token_count:  # a plain BART
        return {}
    settings: dict[str, Any] = {
        "model.fused_heads": architecture.fused_head_count,
        "model.gat_heads": architecture.gat_head_count or config.model.gat_heads,
        "model.history": architecture.history,
        "model.attachment": architecture.attachment,
        "model.pointer_attention": architecture.pointer_attention,
        **vocabulary.get_config_settings(),
        "data.branch_order": base_model.branch_order or _find_branch_order(base_model, pretrained),
        "evaluation.coverage_penalty": base_model.coverage_penalty,
    }
    if not vocabulary.has_token_graph:
        settings |= _TEXT_MODEL_SETTINGS | {"curriculum.structure_steps": 0, "curriculum.instance_steps": 0}
    return {key: value for key, value in settings.items() if not config.is_set(key)} | {
        "model.pretrained": pretrained
    }


def _find_branch_order(base_model: ModelArtifact, pretrained: str) -> str:
    """Return the branch order of a model's training graphs.

    Model formats 1 and 2 do not store it. Sentence order and attachment became defaults together.
    """
    default = "sentence" if base_model.architecture.attachment else "written"
    if not is_registry_uri(pretrained):
        return default
    from hcl_amr_dist.tracking.catalog import find_version  # Workers import this module without MLflow.

    return find_version(pretrained).settings.get("data.branch_order", default)


def validate_model_config(base_model: ModelArtifact, config: Config) -> None:
    """Reject a config that is incompatible with the pretrained model."""
    architecture = base_model.architecture
    model = config.model
    if model.fused_heads > architecture.decoder_head_count:
        head_count = architecture.decoder_head_count
        raise UserError(f"model.fused_heads is {model.fused_heads}, but the model has {head_count} heads")
    head_counts = (architecture.fused_head_count, architecture.gat_head_count)
    if architecture.fused_head_count and head_counts != (model.fused_heads, model.gat_heads):
        raise UserError(
            f"`{model.pretrained}` has a trained GAT, so it needs "
            f"model.fused_heads={head_counts[0]} and model.gat_heads={head_counts[1]}"
        )
    if not base_model.vocabulary.has_token_graph:
        settings = config.to_dotted_dict()
        conflicts = [
            f"{key}={str(value).lower()}"
            for key, value in _TEXT_MODEL_SETTINGS.items()
            if settings[key] != value
        ]
        if conflicts:
            raise UserError(
                f"`{model.pretrained}` writes graphs as plain text, so it needs {' '.join(conflicts)}"
            )
