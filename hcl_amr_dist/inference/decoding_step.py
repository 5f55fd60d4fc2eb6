"""One cached step of the decoder. Each search supplies its cache layout and its attention."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from hcl_amr_dist.amr.grammar import GrammarState, PointerLayout
from hcl_amr_dist.amr.token_graph import compute_history_mask, gather_decoder_inputs
from hcl_amr_dist.arrays import Array, ArrayOrTensor
from hcl_amr_dist.inference.sense_prior import SensePrior
from hcl_amr_dist.model.network import GAT_LAYER_COUNT, AttentionFunction, DecoderAttention, Network
from hcl_amr_dist.model.output_head import OutputRows
from hcl_amr_dist.model.pointer_attention import CachedPrefixes

type SlotAttention = Callable[[Tensor, Tensor], Tensor]
"""A layer's cache and [rows, heads, head size] queries -> [rows, heads * head size]"""


class StepCache(NamedTuple):
    """The KV cache as one step sees it. `layers` follows `Network.get_cache_shapes`."""

    layers: Sequence[Tensor]
    prefix_slots: Tensor  # [rows, width]
    write_slots: Tensor  # [rows]: the slots of the last tokens, which the step fills
    source_attention: Sequence[AttentionFunction]
    prefix_attention: SlotAttention
    build_history_attention: Callable[[ArrayOrTensor], SlotAttention]  # from a [rows, width] mask


def run_decoder_step(
    network: Network,
    layout: PointerLayout | None,
    state: GrammarState,
    max_lengths: ArrayOrTensor,
    seeds: Array | None,
    cache: StepCache,
    sense_prior: SensePrior | None,
) -> OutputRows:
    """Decode and cache the last token of each prefix. `state` has the width of `cache.prefix_slots`."""
    to_tensor = partial(torch.as_tensor, device=cache.write_slots.device)
    positions = state.lengths[:, None] - 1
    layer_count = network.architecture.decoder_layer_count

    def store_and_attend(attend: SlotAttention, layer: Tensor, qkv: Tensor) -> Tensor:
        layer.index_copy_(0, cache.write_slots, qkv[:, 1:].to(layer.dtype))
        return attend(layer, qkv[:, 0])

    history = []
    if network.gat is not None:
        mask = compute_history_mask(network.architecture.history, state.token_annotations, positions, seeds)
        attend = cache.build_history_attention(mask[:, 0])
        history = [
            partial(store_and_attend, attend, layer) for layer in cache.layers[layer_count:][:GAT_LAYER_COUNT]
        ]
    prefix = [
        partial(store_and_attend, cache.prefix_attention, layer) for layer in cache.layers[:layer_count]
    ]
    tokens = gather_decoder_inputs(state.tokens, state.token_annotations, positions, layout)[:, 0]
    attention = DecoderAttention(history, prefix, cache.source_attention)
    states = network.decode(to_tensor(tokens), to_tensor(positions[:, 0]), attention)
    prefixes = CachedPrefixes(
        to_tensor(state.tokens),
        to_tensor(state.lengths),
        cache.prefix_slots,
        cache.write_slots,
        cache.layers[-1],
    )
    token_budgets = max_lengths - positions[:, 0] - state.depths
    sense_bias = sense_prior.compute_bias(prefixes.tokens, prefixes.lengths) if sense_prior else None
    return OutputRows(states, state.states, state.pointer_counts, token_budgets, prefixes, sense_bias)
