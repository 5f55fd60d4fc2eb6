"""The dynamic search's KV cache: one pool of token slots for all hypotheses.

Each hypothesis lists the slots of its prefix and of its source, and attends only to those. Reordering a beam
therefore moves no key, nothing is padded, and a slot that no hypothesis lists is reused.
"""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hcl_amr_dist.amr.grammar import MAX_TOKENS
from hcl_amr_dist.arrays import Array, compute_positions
from hcl_amr_dist.inference.decoding_step import SlotAttention, StepCache
from hcl_amr_dist.model.attention import compute_unmasked_attention
from hcl_amr_dist.model.network import Network

_INITIAL_SLOTS_PER_SOURCE_TOKEN = 8
_VECTOR_WIDTH = 16  # Padded to whole SIMD vectors, a softmax sums in the same order in any batch.

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


class PagedKVCache:
    """The keys and values of all hypotheses. Sentences may be admitted between steps."""

    def __init__(self, network: Network, max_sentence_count: int) -> None:
        """A sentence is identified by an index below `max_sentence_count`, which may be reused."""
        self._network = network
        self._device = network.embedding.device
        self._to_tensor = partial(torch.as_tensor, device=self._device)
        self._source_lengths = np.zeros(max_sentence_count, np.int64)
        self._source_slots = np.zeros((max_sentence_count, MAX_TOKENS), np.int32)
        self._prefix_slots = np.zeros((0, 1), np.int64)  # [hypotheses, positions]
        shapes = network.get_cache_shapes()
        decoder_shapes = shapes[: network.architecture.decoder_layer_count]
        self._source_pool = _SlotPool(decoder_shapes, self._device)
        self._prefix_pool = _SlotPool(shapes, self._device)

    def encode_sources(self, sources: Sequence[Array], sentences: Array, active_sentences: Array) -> None:
        """Cache the encoder memory of `sources` as `sentences`, and keep that of `active_sentences`."""
        lengths = np.array([len(source) for source in sources])
        self._source_lengths[sentences] = lengths
        tokens = self._to_tensor(np.concatenate(sources), dtype=torch.long)
        positions = compute_positions(lengths)
        memory = self._network.encode(
            tokens, self._to_tensor(positions), partial(compute_unmasked_attention, lengths)
        )
        if not len(active_sentences):
            self._prefix_pool.reserve_slots(_INITIAL_SLOTS_PER_SOURCE_TOKEN * len(tokens))
        slots = self._source_pool.allocate_slots(self._get_source_slots(active_sentences), len(tokens))
        self._source_slots[np.repeat(sentences, lengths), positions] = slots
        for cache, keys_values in zip(self._source_pool.layers, memory, strict=True):
            cache.index_copy_(0, self._to_tensor(slots), keys_values.float())

    def prepare_step(self, lengths: Array, sentences: Array, parent_rows: Array) -> StepCache:
        """Allocate a slot for the last token of each hypothesis, whose prefix has `lengths` tokens.

        `parent_rows` has the previous step's row that each hypothesis continues. The hypotheses of newly
        admitted sentences come last, and have no parent.
        """
        architecture = self._network.architecture
        positions = lengths - 1
        columns = np.arange(lengths.max())
        slots = np.zeros((len(sentences), len(columns)), np.int64)
        inherited = self._prefix_slots[parent_rows, : len(columns)]
        slots[: len(parent_rows), : inherited.shape[1]] = inherited
        write_slots = self._prefix_pool.allocate_slots(slots[columns < positions[:, None]], len(slots))
        slots[np.arange(len(slots)), positions] = write_slots
        self._prefix_slots = slots

        def build_history_attention(mask: Array) -> SlotAttention:
            return SparseAttention(
                slots[mask], mask.sum(axis=1), architecture.gat_head_count, self._device
            ).attend

        build_attention = partial(
            SparseAttention, head_count=architecture.decoder_head_count, device=self._device
        )
        source = build_attention(self._get_source_slots(sentences), self._source_lengths[sentences])
        return StepCache(
            self._prefix_pool.layers,
            self._to_tensor(slots),
            self._to_tensor(write_slots),
            [partial(source.attend, layer) for layer in self._source_pool.layers],
            build_attention(slots[columns <= positions[:, None]], lengths).attend,
            build_history_attention,
        )

    def _get_source_slots(self, sentences: Array) -> Array:
        lengths = self._source_lengths[sentences]
        slots: Array = self._source_slots[np.repeat(sentences, lengths), compute_positions(lengths)]
        return slots


class _SlotPool:
    """`layers` has each layer's keys and values: [slots, 2, heads, head size]."""

    def __init__(self, head_shapes: list[tuple[int, int]], device: torch.device) -> None:
        self._head_shapes = head_shapes
        self._device = device
        self.layers = self._allocate_layers(1)

    def allocate_slots(self, used_slots: Array, count: int) -> Array:
        """Return the lowest free slots, so that unneeded memory pages are never touched."""
        capacity = len(self.layers[0])
        is_free = np.ones(capacity + count, bool)
        is_free[used_slots] = False
        slots = np.flatnonzero(is_free)[:count]
        if slots[-1] >= capacity:
            self.reserve_slots(2 * int(slots[-1]))
        return slots

    def reserve_slots(self, capacity: int) -> None:
        """Grow to at least `capacity` slots, and keep their content."""
        old_layers = self.layers
        old_capacity = len(old_layers[0])
        if capacity > old_capacity:
            self.layers = self._allocate_layers(capacity)
            for layer in self.layers:
                layer[:old_capacity] = old_layers.pop(0)

    def _allocate_layers(self, capacity: int) -> list[Tensor]:
        """Use one allocation, which the system reclaims whole. NumPy requests huge pages; torch does not."""
        sizes = [capacity * 2 * head_count * head_size for head_count, head_size in self._head_shapes]
        if self._device.type == "cpu":
            buffer = torch.from_numpy(np.empty(sum(sizes), np.float32))
        else:
            buffer = torch.empty(sum(sizes), device=self._device)
        return [
            part.view(-1, 2, *shape)
            for part, shape in zip(buffer.split(sizes), self._head_shapes, strict=True)
        ]


class SparseAttention:
    """Attention over each hypothesis's slots: a sampled matrix product, a softmax and an embedding bag."""

    def __init__(self, slots: Array, slot_counts: Array, head_count: int, device: torch.device) -> None:
        """`slots` is packed, with `slot_counts` entries for each hypothesis."""
        to_tensor = partial(torch.as_tensor, dtype=torch.int32, device=device)
        # A bag is one head of one hypothesis.
        bag_sizes = np.repeat(slot_counts, head_count)
        bags = np.repeat(np.arange(len(bag_sizes)), bag_sizes)
        bag_positions = compute_positions(bag_sizes)
        slot_offsets = np.repeat(np.cumsum(slot_counts) - slot_counts, head_count * slot_counts)
        self._key_rows = to_tensor(slots[slot_offsets + bag_positions] * 2 * head_count + bags % head_count)
        self._bag_offsets = to_tensor(np.append(0, np.cumsum(bag_sizes)))
        padded_width = -(-slot_counts.max() // _VECTOR_WIDTH) * _VECTOR_WIDTH
        padded_indices = bags * padded_width + bag_positions
        packed_indices = np.full(len(bag_sizes) * padded_width, len(bags), np.int32)
        packed_indices[padded_indices] = np.arange(len(bags))
        self._padded_indices = to_tensor(padded_indices)
        self._packed_indices = to_tensor(packed_indices)
        self._padding_score = to_tensor([-np.inf], dtype=torch.float32)
        self._sparsity_pattern: Tensor | None = None

    def attend(self, cache: Tensor, queries: Tensor) -> Tensor:
        """[hypotheses, heads, head size] -> [hypotheses, heads * head size]"""
        row_count, head_count, head_size = queries.shape
        table = cache.view(-1, head_size)
        if self._sparsity_pattern is None:
            zeros = table.new_zeros(len(self._key_rows))
            shape = (head_count * row_count, len(table))
            self._sparsity_pattern = torch.sparse_csr_tensor(
                self._bag_offsets, self._key_rows, zeros, shape, check_invariants=False
            )
        bag_queries = queries.reshape(-1, head_size).float()
        scores = torch.sparse.sampled_addmm(
            self._sparsity_pattern, bag_queries, table.T, alpha=head_size**-0.5
        )
        padded_scores = torch.cat([scores.values(), self._padding_score]).index_select(
            0, self._packed_indices
        )
        weights = (
            padded_scores.view(len(bag_queries), -1)
            .softmax(-1)
            .view(-1)
            .index_select(0, self._padded_indices)
        )
        output = functional.embedding_bag(
            self._key_rows,
            table[head_count:],  # A slot's values follow its keys.
            self._bag_offsets,
            mode="sum",
            per_sample_weights=weights,
            include_last_offset=True,
        )
        return output.view(row_count, -1).to(queries.dtype)
