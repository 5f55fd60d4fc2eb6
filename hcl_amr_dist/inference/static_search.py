"""Continuous batching for the static beam search, which finds the same hypotheses as the dynamic one.

The host synchronizes once per round of steps. It then replaces finished sentences, reclaims cache slots,
enqueues the next round, and processes the finished hypotheses while the device runs.
"""

import math
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from hcl_amr_dist.arrays import Array, compute_positions
from hcl_amr_dist.inference.beam_search import (
    BeamSearchConfig,
    Hypothesis,
    SearchRequest,
    finalize_hypothesis,
)
from hcl_amr_dist.inference.static_beams import MAX_WIDTH, StaticBeams
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.model.cuda_attention import VariableLengthMask
from hcl_amr_dist.model.hardware import move_to_device, supports_triton
from hcl_amr_dist.model.network import Network

MAX_BATCH_SIZE = 2048  # live hypotheses in a step
_MIN_BATCH_SIZE = 128  # Below this, a step's time is that of reading the weights.
_MIN_WIDTH = 64
_STEPS_PER_ROUND = 8
_ROWS_PER_BATCH_ROW = 2.5  # Pruning leaves most rows of a beam empty.
_SOURCE_TOKENS_PER_BATCH_ROW = 8  # limits the encoder's batch
_CACHE_GROWTH_FACTOR = 1.5


def supports_static_search(network: Network) -> bool:
    """Return whether the device runs the kernels, and the history variant needs no host for each token."""
    has_device_history = not network.gat or network.architecture.history in ("adjacent", "all")
    return has_device_history and supports_triton(network.embedding.device)


class StaticBeamSearch:
    """Implements `BeamSearch` for one config at a time, for which it keeps its cache and CUDA graphs."""

    _beams: StaticBeams

    def __init__(
        self, network: Network, vocabulary: Vocabulary, max_batch_size: int = MAX_BATCH_SIZE
    ) -> None:
        """`max_batch_size` limits the rows of a step, unless a request's beam is wider."""
        self._network = network
        self._vocabulary = vocabulary
        self._max_batch_size = max_batch_size
        self._to_device = partial(move_to_device, device=network.embedding.device)
        self._config: BeamSearchConfig | None = None
        self._graphs: dict[tuple[int, int], torch.cuda.CUDAGraph] = {}
        self._request_by_beam: dict[int, SearchRequest] = {}  # in the order of admission
        self._free_beams: list[int] = []
        self._new_beams: list[int] = []
        self._new_token_count = 0
        self._finished: list[tuple[SearchRequest, Array, Array, Array]] = []
        self._live_row_count = 0
        self._max_prefix_length = 0

    @property
    def active_requests(self) -> list[SearchRequest]:
        return [*self._request_by_beam.values(), *(request for request, *_ in self._finished)]

    def admit_request(self, request: SearchRequest) -> bool:
        if request.config != self._config and not self._request_by_beam:
            self._allocate_beams(request.config)
        token_count = self._new_token_count + len(request.source)
        is_encoder_full = (
            self._new_beams and token_count > _SOURCE_TOKENS_PER_BATCH_ROW * self._max_batch_size
        )
        if request.config != self._config or not self._free_beams or is_encoder_full:
            return False
        self._new_beams.append(self._free_beams.pop())
        self._new_token_count = token_count
        self._request_by_beam[self._new_beams[-1]] = request
        return True

    @torch.no_grad()
    def run_step(self) -> None:
        """Run one round of decoding steps. The requests that end in it are completed during the next."""
        if self._request_by_beam:
            self._enqueue_round()
        for request, *rows in self._finished:
            request.set_hypotheses(self._build_hypotheses(request.max_length, *rows))
        is_live = self._beams.is_live
        live_lengths = self._beams.state.lengths.view_as(is_live) * is_live
        live_counts, lengths = torch.stack([is_live.sum(1), live_lengths.amax(1)]).cpu().numpy()
        self._live_row_count = int(live_counts.sum())
        self._max_prefix_length = int(lengths.max())
        self._finished = self._release_beams(
            [beam for beam in self._request_by_beam if not live_counts[beam]]
        )

    def _allocate_beams(self, config: BeamSearchConfig) -> None:
        self._max_batch_size = max(self._max_batch_size, config.beam_size)
        batch_size = self._max_batch_size
        beam_count = min(batch_size, int(_ROWS_PER_BATCH_ROW * batch_size / config.beam_size))
        self._graphs.clear()
        self._beams = StaticBeams(
            self._network, self._vocabulary, config, beam_count, _STEPS_PER_ROUND * batch_size
        )
        self._free_beams = list(reversed(range(beam_count)))
        self._config = config

    def _enqueue_round(self) -> None:
        # Beams widen during the round, and a new sentence has no live row yet.
        expected_rows = max(self._live_row_count + 2 * len(self._new_beams), 2 * len(self._request_by_beam))
        batch_size = _round_up_to_bucket(expected_rows, _MIN_BATCH_SIZE, self._max_batch_size)
        source_slots = self._allocate_slots(self._new_token_count, batch_size)
        if self._new_beams:
            self._start_new_beams(source_slots)
        width = _round_up_to_bucket(self._max_prefix_length + _STEPS_PER_ROUND + 1, _MIN_WIDTH, MAX_WIDTH)
        for _ in range(_STEPS_PER_ROUND):
            self._enqueue_step(batch_size, width)

    def _release_beams(self, beam_indices: list[int]) -> list[tuple[SearchRequest, Array, Array, Array]]:
        """Free these beams. Return each one's request, and its rows' tokens, lengths and scores."""
        if not beam_indices:
            return []
        beams = self._beams
        indices = self._to_device(np.array(beam_indices))
        rows = beams.get_rows(indices).view(len(indices), -1)
        lengths = beams.state.lengths[rows].cpu().numpy()
        scores = beams.scores[indices].cpu().numpy()
        tokens = beams.state.tokens[:, : lengths.max()][rows].cpu().numpy()
        beams.reset_beams(indices)
        self._free_beams += beam_indices
        requests = map(self._request_by_beam.pop, beam_indices)
        return list(zip(requests, tokens, lengths, scores, strict=True))

    def _build_hypotheses(
        self, max_length: int, tokens: Array, lengths: Array, scores: Array
    ) -> list[Hypothesis]:
        return [
            finalize_hypothesis(tokens[row, 1:length].tolist(), score, max_length, self._vocabulary.grammar)
            for row, (length, score) in enumerate(zip(lengths.tolist(), scores.tolist(), strict=True))
            if score > -math.inf
        ]

    def _allocate_slots(self, source_token_count: int, batch_size: int) -> Tensor:
        """Reserve unreferenced cache slots for the next round. Return those for the new source tokens."""
        beams = self._beams
        step_slot_count = _STEPS_PER_ROUND * batch_size
        capacity = len(beams.caches[0])
        slot_count = step_slot_count + source_token_count
        is_free = beams.scores.new_ones(capacity + slot_count + 1, dtype=torch.bool)  # The last is NO_SLOT's.
        live_prefix_slots = beams.prefix_slots.masked_fill(~beams.is_live.view(-1, 1), -1)
        for slots in (live_prefix_slots, beams.source_slots):
            is_free.index_fill_(0, slots.flatten().long(), False)
        free_slots = is_free.nonzero()[:slot_count, 0]
        last_slot = int(free_slots[-1])
        if last_slot >= capacity:
            self._graphs.clear()  # They refer to the old caches.
            for index, cache in enumerate(beams.caches):
                beams.caches[index] = cache.new_empty(
                    int(_CACHE_GROWTH_FACTOR * (last_slot + 1)), *cache.shape[1:]
                )
                beams.caches[index][:capacity] = cache
        beams.new_slots[:step_slot_count] = free_slots[:step_slot_count]
        beams.new_slot_offset.zero_()
        return free_slots[step_slot_count:]

    def _start_new_beams(self, slots: Tensor) -> None:
        """Encode the new requests' sources into the cache `slots`."""
        beams = self._beams
        to_device = self._to_device
        beam_indices = np.array(self._new_beams)
        requests = [self._request_by_beam[beam] for beam in self._new_beams]
        sources = [request.source for request in requests]
        max_lengths = np.array([request.max_length for request in requests])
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
        beams.source_lengths[indices] = to_device(lengths)
        beams.max_lengths[indices] = to_device(max_lengths)
        beams.scores[:, 0].index_fill_(0, indices, 0.0)
        beams.priority_order.copy_(to_device(np.array([*self._request_by_beam, *self._free_beams])))
        self._new_beams = []
        self._new_token_count = 0

    def _enqueue_step(self, batch_size: int, width: int) -> None:
        """Replay the CUDA graph of these shapes. Their first step runs eagerly, as the capture's warm-up."""
        graph = self._graphs.get((batch_size, width))
        if graph:
            graph.replay()
            return
        self._beams.run_step(batch_size, width)
        if self._beams.scores.is_cuda:
            memory_pool = next(iter(self._graphs.values())).pool() if self._graphs else None
            graph = torch.cuda.CUDAGraph()
            stream = _get_capture_stream(self._beams.scores.device)
            with torch.cuda.graph(graph, memory_pool, stream, capture_error_mode="thread_local"):
                self._beams.run_step(batch_size, width)
            self._graphs[batch_size, width] = graph


@lru_cache
def _get_capture_stream(device: torch.device) -> torch.cuda.Stream:
    """Return a capture stream of `device`. PyTorch's default one belongs to the first device used."""
    return torch.cuda.Stream(device)


def _round_up_to_bucket(value: int, minimum: int, maximum: int) -> int:
    """Return the next power of two, clamped to the range.

    >>> [_round_up_to_bucket(value, 4, 20) for value in (1, 8, 9, 17)]
    [4, 8, 16, 20]
    """
    return min(max(1 << (value - 1).bit_length(), minimum), maximum)
