"""Continuous batching for the static beam search, which finds the same hypotheses as the dynamic one.

The host synchronizes once per round of steps. It then replaces finished sentences, reclaims cache slots,
enqueues the next round, and processes the finished hypotheses while the device runs.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from hcl_amr_dist.arrays import Array, compute_positions
from hcl_amr_dist.data.vocabulary import Vocabulary
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, Hypothesis, finalize_hypothesis
from hcl_amr_dist.inference.static_beams import MAX_WIDTH, StaticBeams
from hcl_amr_dist.model.cuda_attention import VariableLengthMask
from hcl_amr_dist.model.hardware import move_to_device
from hcl_amr_dist.model.network import Network

MAX_BATCH_SIZE = 2048  # live hypotheses in a step
_MIN_BATCH_SIZE = 128  # Below this, a step's time is that of reading the weights.
_MIN_WIDTH = 64
_STEPS_PER_ROUND = 8
_ROWS_PER_BATCH_ROW = 2.5  # Pruning leaves most rows of a beam empty.
_SOURCE_TOKENS_PER_BATCH_ROW = 8  # limits the encoder's batch
_CACHE_GROWTH_FACTOR = 1.5
_FREE = -1

type FinishHandler = Callable[[int, list[Hypothesis]], None]
"""Receives a source's index and its hypotheses, best first."""


def supports_static_search(network: Network) -> bool:
    """The other history variants need the host for each token."""
    return not network.gat or network.architecture.history in ("adjacent", "all")


class StaticBeamSearch:
    """Keeps its cache and CUDA graphs between searches. Discard it if a search raises."""

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        config: BeamSearchConfig,
        max_batch_size: int = MAX_BATCH_SIZE,
    ) -> None:
        """`max_batch_size` must be at least the beam size."""
        self.config, self.max_batch_size = config, max_batch_size
        self._network, self._grammar = network, vocabulary.grammar
        self._to_device = partial(move_to_device, device=network.embedding.device)
        beam_count = min(max_batch_size, int(_ROWS_PER_BATCH_ROW * max_batch_size / config.beam_size))
        self._beams = StaticBeams(network, vocabulary, config, beam_count, _STEPS_PER_ROUND * max_batch_size)
        self._source_indices = np.full(beam_count, _FREE)  # the source that each beam decodes
        self._graphs: dict[tuple[int, int], torch.cuda.CUDAGraph] = {}

    @torch.no_grad()
    def search_sources(
        self, sources: Sequence[Array], max_lengths: Array, handle_finished: FinishHandler
    ) -> None:
        """Decode `sources`, admitting them in order. The search is fastest with the longest first."""
        beams, source_lengths = self._beams, np.array([len(source) for source in sources])
        admitted_count = 0
        while admitted_count < len(sources) or (self._source_indices != _FREE).any():
            is_live = beams.is_live
            live_lengths = beams.state.lengths.view_as(is_live) * is_live
            live_counts, lengths = torch.stack([is_live.sum(1), live_lengths.amax(1)]).cpu().numpy()
            finished = self._release_beams(
                np.flatnonzero((self._source_indices != _FREE) & (live_counts == 0))
            )

            free_beams = np.flatnonzero(self._source_indices == _FREE)
            token_counts = np.cumsum(source_lengths[admitted_count : admitted_count + len(free_beams)])
            token_limit = _SOURCE_TOKENS_PER_BATCH_ROW * self.max_batch_size
            new_count = min(len(token_counts), max(1, int((token_counts <= token_limit).sum())))
            new_indices = admitted_count + np.arange(new_count)
            admitted_count += new_count
            self._source_indices[free_beams[:new_count]] = new_indices

            if active_count := int((self._source_indices != _FREE).sum()):
                # Beams widen during the round, and a new sentence has no live row yet.
                expected_rows = max(int(live_counts.sum()) + 2 * new_count, 2 * active_count)
                batch_size = _round_up_to_bucket(expected_rows, _MIN_BATCH_SIZE, self.max_batch_size)
                source_slots = self._allocate_slots(int(source_lengths[new_indices].sum()), batch_size)
                if new_count:
                    new_sources = [sources[index] for index in new_indices.tolist()]
                    self._admit_sources(
                        free_beams[:new_count], new_sources, max_lengths[new_indices], source_slots
                    )
                width = _round_up_to_bucket(int(lengths.max()) + _STEPS_PER_ROUND + 1, _MIN_WIDTH, MAX_WIDTH)
                for _ in range(_STEPS_PER_ROUND):
                    self._run_step(batch_size, width)
            for index, *rows in finished:
                handle_finished(index, self._build_hypotheses(max_lengths[index], *rows))

    def _release_beams(self, beam_indices: Array) -> list[tuple[int, Array, Array, Array]]:
        """Free these beams. Return each one's source index, and its rows' tokens, lengths and scores."""
        if not len(beam_indices):
            return []
        beams, indices = self._beams, self._to_device(beam_indices)
        rows = beams.get_rows(indices).view(len(indices), -1)
        lengths, scores = beams.state.lengths[rows].cpu().numpy(), beams.scores[indices].cpu().numpy()
        tokens = beams.state.tokens[:, : lengths.max()][rows].cpu().numpy()
        beams.reset_beams(indices)
        source_indices = self._source_indices[beam_indices].tolist()
        self._source_indices[beam_indices] = _FREE
        return list(zip(source_indices, tokens, lengths, scores, strict=True))

    def _build_hypotheses(
        self, max_length: int, tokens: Array, lengths: Array, scores: Array
    ) -> list[Hypothesis]:
        hypotheses = [
            finalize_hypothesis(tokens[row, 1:length].tolist(), score, max_length, self._grammar)
            for row, (length, score) in enumerate(zip(lengths.tolist(), scores.tolist(), strict=True))
            if score > -math.inf
        ]
        return sorted(hypotheses, key=lambda hypothesis: hypothesis.sort_key)

    def _allocate_slots(self, source_token_count: int, batch_size: int) -> Tensor:
        """Reserve unreferenced cache slots for the next round. Return those for the new source tokens."""
        beams, step_slot_count = self._beams, _STEPS_PER_ROUND * batch_size
        capacity, slot_count = len(beams.caches[0]), step_slot_count + source_token_count
        is_free = beams.scores.new_ones(capacity + slot_count + 1, dtype=torch.bool)  # The last is NO_SLOT's.
        live_prefix_slots = beams.prefix_slots.masked_fill(~beams.is_live.view(-1, 1), -1)
        for slots in (live_prefix_slots, beams.source_slots):
            is_free.index_fill_(0, slots.flatten().long(), False)
        free_slots = is_free.nonzero()[:slot_count, 0]
        if (last_slot := int(free_slots[-1])) >= capacity:
            self._graphs.clear()  # They refer to the old caches.
            for index, cache in enumerate(beams.caches):
                beams.caches[index] = cache.new_empty(
                    int(_CACHE_GROWTH_FACTOR * (last_slot + 1)), *cache.shape[1:]
                )
                beams.caches[index][:capacity] = cache
        beams.new_slots[:step_slot_count] = free_slots[:step_slot_count]
        beams.new_slot_offset.zero_()
        return free_slots[step_slot_count:]

    def _admit_sources(
        self, beam_indices: Array, sources: list[Array], max_lengths: Array, slots: Tensor
    ) -> None:
        beams, to_device = self._beams, self._to_device
        lengths = np.array([len(source) for source in sources])
        positions = compute_positions(lengths)
        padding = (0, -len(positions) % VariableLengthMask.get_row_multiple())
        inputs = to_device(np.pad(np.stack([np.concatenate(sources), positions]), ((0, 0), padding)))
        memory = self._network.encode(
            inputs[0], inputs[1], to_device(VariableLengthMask.build(lengths, lengths)).attend
        )
        for cache, keys_values in zip(beams.caches, memory, strict=False):  # The decoder's caches come first.
            cache[slots] = keys_values[: len(slots)]
        beams.source_slots[to_device(np.repeat(beam_indices, lengths)), inputs[1, : len(slots)]] = slots.int()
        indices = to_device(beam_indices)
        beams.source_lengths[indices], beams.max_lengths[indices] = to_device(lengths), to_device(max_lengths)
        beams.scores[:, 0].index_fill_(0, indices, 0.0)
        beams.priority_order.copy_(to_device(np.argsort(self._source_indices)))

    def _run_step(self, batch_size: int, width: int) -> None:
        """Replay the CUDA graph of these shapes. Their first step runs eagerly, as the capture's warm-up."""
        if graph := self._graphs.get((batch_size, width)):
            graph.replay()
            return
        self._beams.run_step(batch_size, width)
        if self._beams.scores.is_cuda:
            memory_pool = next(iter(self._graphs.values())).pool() if self._graphs else None
            graph, stream = torch.cuda.CUDAGraph(), _get_capture_stream(self._beams.scores.device)
            with torch.cuda.graph(graph, memory_pool, stream, capture_error_mode="thread_local"):
                self._beams.run_step(batch_size, width)
            self._graphs[batch_size, width] = graph


@lru_cache
def _get_capture_stream(device: torch.device) -> torch.cuda.Stream:
    """PyTorch's default capture stream belongs to whichever device captured first."""
    return torch.cuda.Stream(device)


def _round_up_to_bucket(value: int, minimum: int, maximum: int) -> int:
    """Return the next power of two, clamped to the range.

    >>> [_round_up_to_bucket(value, 4, 20) for value in (1, 8, 9, 17)]
    [4, 8, 16, 20]
    """
    return min(max(1 << (value - 1).bit_length(), minimum), maximum)
