"""The static search's state on the device, and its decoding step.

The step has fixed shapes, updates its state in place and never synchronizes with the host, so it can be
captured in a CUDA graph. Row `b * beam_size + i` is hypothesis `i` of beam `b`.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hcl_amr_dist.amr.grammar import MAX_TOKENS, STATE_FIELDS, GrammarState
from hcl_amr_dist.amr.token_graph import compute_history_mask, gather_decoder_inputs
from hcl_amr_dist.data.vocabulary import Vocabulary
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, compute_pruning_threshold, compute_top_k
from hcl_amr_dist.model.cuda_attention import compute_paged_attention
from hcl_amr_dist.model.hardware import move_grammar
from hcl_amr_dist.model.network import GAT_LAYER_COUNT, DecoderAttention, Network, compute_log_probabilities
from hcl_amr_dist.model.pointer_attention import Prefixes

MAX_WIDTH = MAX_TOKENS + 2  # the start token, a graph, and a column for the writes of a finished row
NO_SLOT = -1


class StaticBeams:
    """`beam_count` beams, each of which decodes one sentence at a time. An unused row scores -inf."""

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        config: BeamSearchConfig,
        beam_count: int,
        new_slot_count: int,
    ) -> None:
        """Steps can take `new_slot_count` cache slots before the host must refill `new_slots`."""
        device, row_count = network.embedding.device, beam_count * config.beam_size
        self._network, self._config, self._grammar = network, config, move_grammar(vocabulary.grammar, device)
        full = partial(torch.full, device=device)
        initial_state = vocabulary.grammar.create_state(np.array([vocabulary.start_token_id]), MAX_WIDTH - 1)
        self._initial_state = initial_state.map_arrays(
            partial(torch.as_tensor, dtype=torch.long, device=device)
        )
        self.state = self._initial_state.select_rows(full([row_count], 0))
        self.scores = full([beam_count, config.beam_size], -math.inf)
        self.max_lengths, self.source_lengths = full([beam_count], 0), full([beam_count], 0)
        self.priority_order = torch.arange(beam_count, device=device)
        self.prefix_slots = full([row_count, MAX_WIDTH], NO_SLOT, dtype=torch.int32)
        self.source_slots = full([beam_count, MAX_TOKENS], NO_SLOT, dtype=torch.int32)
        self.new_slots, self.new_slot_offset = full([new_slot_count], 0), full([], 0)
        # Each layer's keys and values. A slot holds a source token or a target token.
        self.caches = [network.embedding.new_empty(0, 2, *shape) for shape in network.get_cache_shapes()]

    @property
    def is_live(self) -> Tensor:
        """[beams, beam size]: whether a row holds an unfinished hypothesis."""
        is_live: Tensor = (self.scores > -math.inf) & ~self.state.is_finished.view_as(self.scores)
        return is_live

    def get_rows(self, beams: Tensor) -> Tensor:
        beam_size = self._config.beam_size
        return (beams[:, None] * beam_size + torch.arange(beam_size, device=beams.device)).flatten()

    def reset_beams(self, beams: Tensor) -> None:
        rows = self.get_rows(beams)
        for name, initial_value in vars(self._initial_state).items():
            getattr(self.state, name)[rows] = initial_value
        self.scores.index_fill_(0, beams, -math.inf)
        self.prefix_slots.index_fill_(0, rows, NO_SLOT)
        self.source_slots.index_fill_(0, beams, NO_SLOT)

    def run_step(self, batch_size: int, width: int) -> None:
        """Extend the beams whose live rows fit in `batch_size`, in priority order. The others wait.

        `width` must exceed the length of every prefix, start token included.
        """
        state = self.state.map_arrays(lambda array: array[:, :width] if array.ndim > 1 else array)
        prefix_slots, is_live = self.prefix_slots[:, :width], self.is_live
        fits = is_live.sum(1)[self.priority_order].cumsum(0) <= batch_size
        is_scheduled = torch.empty_like(fits).scatter(0, self.priority_order, fits) & is_live.any(1)
        is_selected = (is_live & is_scheduled[:, None]).flatten()

        # Compact the selected rows into the batch. Its remaining rows repeat row 0, and attend to nothing.
        all_rows = torch.arange(len(is_selected), device=is_selected.device)
        batch_rows = torch.arange(batch_size, device=is_selected.device)
        batch_indices = torch.where(is_selected, is_selected.cumsum(0) - 1, batch_size)
        rows = all_rows.new_zeros(batch_size + 1).scatter(0, batch_indices, all_rows)[:batch_size]
        batch_indices = batch_indices.clamp_max(batch_size - 1)
        write_slots = self.new_slots[self.new_slot_offset + batch_rows]
        self.new_slot_offset.add_(batch_size)
        last_slots = torch.where(is_selected, write_slots[batch_indices], NO_SLOT).int()
        prefix_slots.scatter_(1, state.lengths[:, None] - 1, last_slots[:, None])

        batch_state, beams = state.select_rows(rows), rows // self._config.beam_size
        is_used = batch_rows < is_selected.sum()
        states, logits = self._decode_batch(batch_state, beams, prefix_slots[rows], write_slots, is_used)
        log_probabilities, tokens = self._find_candidates(states, logits, batch_state, beams)
        scores = self.scores.view(-1, 1) + log_probabilities[batch_indices]
        scores = torch.where(is_selected[:, None], scores, -math.inf)
        self._append_candidates(state, prefix_slots, scores, tokens[batch_indices], is_scheduled)

    def _decode_batch(
        self, state: GrammarState, beams: Tensor, prefix_slots: Tensor, write_slots: Tensor, is_used: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the decoder state after each prefix's last token, and its structure logits."""
        architecture, positions = self._network.architecture, state.lengths[:, None] - 1
        prefix_lengths, source_lengths = state.lengths * is_used, self.source_lengths[beams] * is_used
        source_slots, history_slots = self.source_slots[beams], prefix_slots
        if self._network.gat is not None:
            mask = compute_history_mask(architecture.history, state.token_annotations, positions, None)[:, 0]
            history_slots = torch.where(mask, prefix_slots, NO_SLOT)

        def store_and_attend(cache: Tensor, slots: Tensor, qkv: Tensor) -> Tensor:
            cache[write_slots] = qkv[:, 1:]
            output: Tensor = compute_paged_attention(qkv[:, 0], cache, slots, prefix_lengths)
            return output

        def attend_to_source(cache: Tensor, queries: Tensor) -> Tensor:
            output: Tensor = compute_paged_attention(queries, cache, source_slots, source_lengths)
            return output

        layer_count = architecture.decoder_layer_count
        attention = DecoderAttention(
            [
                partial(store_and_attend, cache, history_slots)
                for cache in self.caches[layer_count:][:GAT_LAYER_COUNT]
            ],
            [partial(store_and_attend, cache, prefix_slots) for cache in self.caches[:layer_count]],
            [partial(attend_to_source, cache) for cache in self.caches[:layer_count]],
        )
        layout = self._grammar.layout
        tokens = gather_decoder_inputs(
            state.tokens, state.token_annotations, positions, layout.concept_offset
        )[:, 0]
        states = self._network.decode(tokens, positions[:, 0], attention)
        prefixes = Prefixes(state.tokens, state.lengths, prefix_slots, write_slots)
        return states, self._network.compute_step_logits(states, self.caches, prefixes, layout)

    def _find_candidates(
        self, states: Tensor, structure_logits: Tensor, state: GrammarState, beams: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the scores and ids of the best structure and text tokens: [rows, candidates]."""
        network, grammar, beam_size = self._network, self._grammar, self._config.beam_size
        token_budgets = self.max_lengths[beams] - (state.lengths - 1) - state.depths
        mask = grammar.compute_structure_mask(state.states, state.pointer_counts, token_budgets)
        class_scores = compute_log_probabilities(structure_logits, mask)
        structure_scores, structure_columns = class_scores[:, 1:].topk(
            min(beam_size, class_scores.shape[1] - 1)
        )
        mask = grammar.compute_text_mask(state.states, token_budgets)
        logits = network.build_text_head(states.dtype)(states)
        text_scores, text_tokens = compute_top_k(compute_log_probabilities(logits, mask), beam_size)
        scores = torch.cat([structure_scores, class_scores[:, :1] + text_scores], dim=1)
        tokens = torch.cat([structure_columns + grammar.layout.text_token_count + 1, text_tokens], dim=1)
        return scores.nan_to_num(-math.inf, neginf=-math.inf), tokens  # A fully masked softmax is NaN.

    def _append_candidates(
        self, state: GrammarState, prefix_slots: Tensor, scores: Tensor, tokens: Tensor, is_scheduled: Tensor
    ) -> None:
        """Give each scheduled beam's best candidates the rows that hold no finished hypothesis."""
        beam_count, beam_size = self.scores.shape
        lengths = state.lengths.view_as(self.scores)
        is_live = self.is_live
        is_finished = (self.scores > -math.inf) & ~is_live
        mean_scores = torch.where(is_finished, self.scores / (lengths - 1), -math.inf).amax(1)
        top_scores, top_indices = scores.view(beam_count, -1).topk(beam_size)
        thresholds = compute_pruning_threshold(
            top_scores[:, 0], mean_scores, (lengths * is_live).amax(1), self._config.margin
        )
        ranks = ((~is_finished).cumsum(1) - 1).clamp_min(0)
        top_scores, top_indices = top_scores.gather(1, ranks), top_indices.gather(1, ranks)
        is_replaced = is_scheduled[:, None] & ~is_finished
        is_extended = is_replaced & (top_scores >= thresholds[:, None]) & (top_scores > -math.inf)

        rows = torch.arange(beam_count * beam_size, device=scores.device).view_as(self.scores)
        parent_rows = torch.where(is_extended, rows[:, :1] + top_indices // scores.shape[1], rows).flatten()
        parent_state = state.select_rows(parent_rows)
        extended_state = parent_state.map_arrays(lambda array: array)  # It shares the token arrays.
        self._grammar.append_tokens(
            extended_state, tokens.view(beam_count, -1).gather(1, top_indices).flatten()
        )
        for name in STATE_FIELDS:
            array, extended, parent = (
                getattr(owner, name) for owner in (state, extended_state, parent_state)
            )
            array.copy_(extended if array.ndim > 1 else torch.where(is_extended.flatten(), extended, parent))
        prefix_slots.copy_(prefix_slots[parent_rows])
        self.scores.copy_(
            torch.where(is_extended, top_scores, self.scores.masked_fill(is_replaced, -math.inf))
        )
