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
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, compute_pruning_threshold
from hcl_amr_dist.inference.decoding_step import SlotAttention, StepCache, run_decoder_step
from hcl_amr_dist.inference.sense_prior import build_sense_prior
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.model.cuda_attention import compute_paged_attention
from hcl_amr_dist.model.hardware import move_grammar
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.output_head import OutputHead, OutputRows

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
        device = network.embedding.device
        row_count = beam_count * config.beam_size
        self._network = network
        self._config = config
        self._sense_prior = build_sense_prior(vocabulary, device)
        self._grammar = move_grammar(vocabulary.grammar, device)
        full = partial(torch.full, device=device)
        initial_state = vocabulary.grammar.create_state(np.array([vocabulary.start_token_id]), MAX_WIDTH - 1)
        self._initial_state = initial_state.map_arrays(
            partial(torch.as_tensor, dtype=torch.long, device=device)
        )
        self.state = self._initial_state.select_rows(full([row_count], 0))
        self.scores = full([beam_count, config.beam_size], -math.inf)
        self.max_lengths = full([beam_count], 0)
        self.source_lengths = full([beam_count], 0)
        self.priority_order = torch.arange(beam_count, device=device)
        self.prefix_slots = full([row_count, MAX_WIDTH], NO_SLOT, dtype=torch.int32)
        self.source_slots = full([beam_count, MAX_TOKENS], NO_SLOT, dtype=torch.int32)
        self.new_slots = full([new_slot_count], 0)
        self.new_slot_offset = full([], 0)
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
        state = self.state.slice_columns(width)
        prefix_slots = self.prefix_slots[:, :width]
        is_live = self.is_live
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

        batch_state = state.select_rows(rows)
        beams = rows // self._config.beam_size
        is_used = batch_rows < is_selected.sum()
        output_rows = self._decode_batch(batch_state, beams, prefix_slots[rows], write_slots, is_used)
        log_probabilities, tokens = self._find_candidates(output_rows, batch_rows)
        scores = self.scores.view(-1, 1) + log_probabilities[batch_indices]
        scores = torch.where(is_selected[:, None], scores, -math.inf)
        self._append_candidates(state, prefix_slots, scores, tokens[batch_indices], is_scheduled)

    def _decode_batch(
        self, state: GrammarState, beams: Tensor, prefix_slots: Tensor, write_slots: Tensor, is_used: Tensor
    ) -> OutputRows:
        """Run the decoder on the last token of each prefix.

        A row that is not `is_used` attends to nothing.
        """
        prefix_lengths = state.lengths * is_used
        attend_to_source = _build_attention(self.source_slots[beams], self.source_lengths[beams] * is_used)
        cache = StepCache(
            self.caches,
            prefix_slots,
            write_slots,
            [partial(attend_to_source, layer) for layer in self.caches],
            _build_attention(prefix_slots, prefix_lengths),
            lambda mask: _build_attention(torch.where(mask, prefix_slots, NO_SLOT), prefix_lengths),
        )
        return run_decoder_step(
            self._network,
            self._grammar.layout,
            state,
            self.max_lengths[beams],
            None,
            cache,
            self._sense_prior,
        )

    def _find_candidates(self, rows: OutputRows, indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scores and ids of the best structure and text tokens: [rows, candidates]."""
        head = OutputHead(self._network, self._grammar, rows.states.dtype)
        structure, text_class_scores = head.find_structure_tokens(rows, self._config.beam_size)
        text = head.find_text_tokens(rows, indices, self._config.beam_size)
        scores = torch.cat(
            [structure.log_probabilities, text_class_scores[:, None] + text.log_probabilities], dim=1
        )
        return scores.nan_to_num(-math.inf, neginf=-math.inf), torch.cat(
            [structure.tokens, text.tokens], dim=1
        )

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
        top_scores = top_scores.gather(1, ranks)
        top_indices = top_indices.gather(1, ranks)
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


def _build_attention(slots: Tensor, lengths: Tensor) -> SlotAttention:
    return lambda layer, queries: compute_paged_attention(queries, layer, slots, lengths)
