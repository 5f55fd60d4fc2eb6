"""The network's hyperparameters."""

from dataclasses import dataclass

from hcl_amr_dist.config.schema import HistoryVariant


@dataclass(frozen=True)
class Architecture:
    """`serialization.py` maps the fields to their keys in a model directory."""

    hidden_size: int
    max_positions: int
    encoder_layer_count: int
    encoder_head_count: int
    encoder_ffn_size: int
    decoder_layer_count: int
    decoder_head_count: int
    decoder_ffn_size: int
    activation: str
    embedding_scale: float
    text_token_count: int
    structure_token_count: int
    history: HistoryVariant
    fused_head_count: int
    gat_head_count: int
    attachment: bool = False
    pointer_attention: bool = False
