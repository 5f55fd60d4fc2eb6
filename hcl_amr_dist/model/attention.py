"""Attention over packed sequences: the backend interface, and the CPU backend."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from hcl_amr_dist.arrays import Array, ArrayOrTensor, compute_batch_bounds

_BLOCK_TOKEN_COUNT = 64  # A larger block computes more masked scores, and a smaller one makes more calls.
# Excludes cuDNN, which builds an execution plan for each new shape.
_SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PackedMask(Protocol):
    """The keys that each query of a packed batch attends to. Implementations are tuples of arrays."""

    @staticmethod
    def get_row_multiple() -> int:
        """Return the multiple to which the packed queries and keys must be padded."""
        ...

    @classmethod
    def build(
        cls,
        query_lengths: Array,
        key_lengths: Array,
        is_causal: bool = False,
        sequence_masks: Sequence[Array] | None = None,
    ) -> PackedMask:
        """Build the mask as NumPy arrays. `sequence_masks` has a [queries, keys] array for each sequence."""
        ...

    def attend(self, projections: Tensor, memory: Tensor | None = None) -> Tensor:
        """Return [queries, heads * head size].

        For self-attention, `projections` is [queries, 3, heads, head size]. For cross-attention it is
        [queries, heads, head size], and `memory` is [keys, 2, heads, head size].
        """
        ...


class BlockDiagonalMask(NamedTuple):
    """The CPU backend: one SDPA call for each long sequence or group of adjacent short ones."""

    biases: tuple[ArrayOrTensor, ...]  # [queries, keys] for each block

    @staticmethod
    def get_row_multiple() -> int:
        """Return the bucket size of packed rows. oneDNN compiles and caches a kernel for each shape."""
        return 16

    @classmethod
    def build(
        cls,
        query_lengths: Array,
        key_lengths: Array,
        is_causal: bool = False,
        sequence_masks: Sequence[Array] | None = None,
    ) -> BlockDiagonalMask:
        """See `PackedMask`."""
        if sequence_masks is None:
            shapes = zip(query_lengths.tolist(), key_lengths.tolist(), strict=True)
            sequence_masks = [
                np.tri(*shape, dtype=bool) if is_causal else np.ones(shape, bool) for shape in shapes
            ]
        biases = []
        for start, stop in pairwise(compute_batch_bounds(query_lengths, _BLOCK_TOKEN_COUNT)):
            block_shape = (int(query_lengths[start:stop].sum()), int(key_lengths[start:stop].sum()))
            bias = np.full(block_shape, -np.inf, np.float32)
            row = 0
            column = 0
            for mask in sequence_masks[start:stop]:
                bias[row : row + mask.shape[0], column : column + mask.shape[1]][mask] = 0
                row = row + mask.shape[0]
                column = column + mask.shape[1]
            biases.append(bias)
        return cls(tuple(biases))

    def attend(self, projections: Tensor, memory: Tensor | None = None) -> Tensor:
        """See `PackedMask`."""
        query_blocks = self._split_blocks(projections, 0)
        if memory is None:
            blocks = [block.unbind(1) for block in query_blocks]
        else:
            pairs = zip(query_blocks, self._split_blocks(memory, 1), strict=True)
            blocks = [(queries, *keys_values.unbind(1)) for queries, keys_values in pairs]
        outputs = [
            _compute_attention(queries[None], keys[None], values[None], bias)
            for (queries, keys, values), bias in zip(blocks, self.biases, strict=True)
        ]
        padding = outputs[0].new_zeros(len(projections) - sum(map(len, outputs)), outputs[0].shape[1])
        return torch.cat([*outputs, padding]).to(projections.dtype)

    def _split_blocks(self, packed: Tensor, bias_axis: int) -> tuple[Tensor, ...]:
        """Split `packed` into blocks, and drop its padding rows."""
        sizes = [bias.shape[bias_axis] for bias in self.biases]
        blocks: tuple[Tensor, ...] = _upcast_on_cpu(packed).split([*sizes, len(packed) - sum(sizes)])
        return blocks[:-1]


def compute_unmasked_attention(lengths: Array, qkv: Tensor) -> Tensor:
    """Self-attention in which no sequence's rounding depends on another's length.

    Adjacent sequences of equal length share a call. [tokens, 3, heads, head size] -> [tokens, hidden size]
    """
    groups = [(length, len(list(group))) for length, group in groupby(lengths.tolist())]
    parts = _upcast_on_cpu(qkv).split([length * count for length, count in groups])
    outputs = [
        _compute_attention(*part.unflatten(0, (count, length)).unbind(2))
        for part, (length, count) in zip(parts, groups, strict=True)
    ]
    return torch.cat(outputs).to(qkv.dtype)


def _upcast_on_cpu(states: Tensor) -> Tensor:
    """Return `states` in float32 on a CPU, where attention is then faster than in bfloat16."""
    return states.float() if states.is_cpu else states


def _compute_attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
    """[sequences, tokens, heads, head size] each -> [sequences * tokens, heads * head size]"""
    queries, keys, values = (part.transpose(1, 2) for part in (queries, keys, values))
    with torch.autocast("cpu", enabled=False) if queries.is_cpu else sdpa_kernel(_SDPA_BACKENDS):
        output = functional.scaled_dot_product_attention(queries, keys, values, bias)
    return output.transpose(1, 2).flatten(2).flatten(0, 1)
