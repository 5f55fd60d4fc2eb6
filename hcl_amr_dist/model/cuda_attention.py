"""The CUDA attention backend: Triton kernels as PyTorch operators that `torch.compile` can trace.

PyTorch's variable-length attention takes neither the GAT's mask nor float32, and no library kernel reads a
KV cache with one token per page.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hcl_amr_dist.arrays import Array, ArrayOrTensor

_PAGED_BLOCK_SIZE = 16


class VariableLengthMask(NamedTuple):
    """A packed batch's attention mask as index ranges, optionally restricted by explicit entries."""

    key_ranges: ArrayOrTensor  # [queries, (start, stop)]
    query_ranges: ArrayOrTensor  # [keys, (start, stop)]
    entries: ArrayOrTensor | None  # The flattened per-sequence masks.
    entry_offsets: ArrayOrTensor | None  # [queries]: (query, key) is entries[entry_offsets[query] + key].

    @staticmethod
    def get_row_multiple() -> int:
        """Return the bucket size of packed rows. cuBLAS runs its kernel heuristic for each new shape."""
        return 128

    @classmethod
    def build(
        cls,
        query_lengths: Array,
        key_lengths: Array,
        is_causal: bool = False,
        sequence_masks: Sequence[Array] | None = None,
    ) -> VariableLengthMask:
        """See `attention.PackedMask`."""
        key_ranges = cls._build_ranges(query_lengths, key_lengths)
        query_ranges = cls._build_ranges(key_lengths, query_lengths)
        if is_causal:
            rows = np.arange(query_lengths.sum())
            key_ranges[rows, 1] = rows + 1
            query_ranges[rows, 0] = rows
        if sequence_masks is None:
            return cls(key_ranges, query_ranges, None, None)
        row_sizes = np.repeat(key_lengths, query_lengths)
        entry_offsets = np.zeros(len(key_ranges), np.int32)
        entry_offsets[: len(row_sizes)] = np.cumsum(row_sizes) - row_sizes - key_ranges[: len(row_sizes), 0]
        entries = np.concatenate([mask.ravel() for mask in sequence_masks]).view(np.uint8)
        return cls(key_ranges, query_ranges, entries, entry_offsets)

    @classmethod
    def _build_ranges(cls, lengths: Array, other_lengths: Array) -> Array:
        """Return, for each packed row, its sequence's rows on the other side. Padding gets an empty range."""
        stops = np.cumsum(other_lengths)
        ranges = np.repeat(np.stack([stops - other_lengths, stops], axis=1), lengths, axis=0)
        padding = np.full((-len(ranges) % cls.get_row_multiple(), 2), stops[-1])
        return np.concatenate([ranges, padding]).astype(np.int32)

    def attend(self, projections: Tensor, memory: Tensor | None = None) -> Tensor:
        """See `attention.PackedMask`."""
        output: Tensor = compute_packed_attention(
            projections, memory, self.key_ranges, self.query_ranges, self.entries, self.entry_offsets
        )[0]
        return output


def _split_projections(projections: Tensor, memory: Tensor | None) -> tuple[Tensor, ...]:
    """Return queries, keys and values, each [rows, heads, head size] with contiguous heads."""
    parts: tuple[Tensor, ...] = projections.unbind(1) if memory is None else (projections, *memory.unbind(1))
    assert all(part.stride()[1:] == (part.shape[2], 1) for part in parts)
    return parts


def _get_kernel_constants(queries: Tensor) -> dict[str, Any]:
    _, head_count, head_size = queries.shape
    return {
        "scale": head_size**-0.5,
        "HEAD_COUNT": head_count,
        "HEAD_SIZE": head_size,
        "BLOCK_HEAD": max(16, 1 << (head_size - 1).bit_length()),
    }


def _launch_packed_kernel(kernel: Any, row_count: int, queries: Tensor, *arguments: Any) -> None:
    # Float32 products do not use tensor cores, and larger blocks would spill registers.
    block_size = 32 if queries.dtype == torch.float32 else 64
    grid = (-(-row_count // block_size), queries.shape[1])
    kernel[grid](queries, *arguments, **_get_kernel_constants(queries), BLOCK=block_size, num_stages=1)


def _allocate_outputs(projections: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    row_count = projections.shape[0]
    head_count, head_size = projections.shape[-2:]
    log_normalizers = projections.new_empty(head_count, row_count, dtype=torch.float32)
    return projections.new_empty(row_count, head_count * head_size), log_normalizers


def _allocate_gradients(projections: Tensor, memory: Tensor | None, *_: object) -> tuple[Tensor, Tensor]:
    return projections.new_empty(projections.shape), projections.new_empty(
        0 if memory is None else memory.shape
    )


@torch.library.custom_op("hcl_amr_dist::packed_attention", mutates_args=())
def compute_packed_attention(
    projections: Tensor,
    memory: Tensor | None,
    key_ranges: Tensor,
    query_ranges: Tensor,
    entries: Tensor | None,
    entry_offsets: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Return the output, [queries, heads * head size], and its log-normalizers, [heads, queries]."""
    from hcl_amr_dist.model.attention_kernels import compute_packed_output

    queries, keys, values = _split_projections(projections, memory)
    outputs = _allocate_outputs(projections)
    sizes = (len(queries), queries.stride(0), keys.stride(0))
    mask = (key_ranges, entries, entry_offsets)
    _launch_packed_kernel(compute_packed_output, len(queries), queries, keys, values, *outputs, *mask, *sizes)
    return outputs


@torch.library.custom_op("hcl_amr_dist::packed_attention_backward", mutates_args=())
def _compute_packed_gradients(
    projections: Tensor,
    memory: Tensor | None,
    key_ranges: Tensor,
    query_ranges: Tensor,
    entries: Tensor | None,
    entry_offsets: Tensor | None,
    output: Tensor,
    log_normalizers: Tensor,
    output_gradient: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `projections` and `memory`. The second is empty for self-attention."""
    from hcl_amr_dist.model.attention_kernels import compute_key_value_gradients, compute_query_gradient

    inputs = _split_projections(projections, memory)
    queries, keys, _ = inputs
    gradients = _allocate_gradients(projections, memory)
    query_gradient, key_gradient, value_gradient = _split_projections(
        gradients[0], None if memory is None else gradients[1]
    )
    shared = (log_normalizers, output_gradient.contiguous(), torch.empty_like(log_normalizers))
    strides = (queries.stride(0), keys.stride(0))
    _launch_packed_kernel(
        compute_query_gradient,
        len(queries),
        *(*inputs, output, *shared, query_gradient),
        *(key_ranges, entries, entry_offsets),
        *(len(queries), *strides, query_gradient.stride(0)),
    )
    _launch_packed_kernel(
        compute_key_value_gradients,
        len(keys),
        *(*inputs, *shared, key_gradient, value_gradient),
        *(key_ranges, query_ranges, entries, entry_offsets),
        *(len(queries), len(keys), *strides, key_gradient.stride(0)),
    )
    return gradients


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs, *output)
    ctx.mark_non_differentiable(output[1])


def _run_backward(context: Any, output_gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    projections, memory, *other_tensors = context.saved_tensors
    gradients = _compute_packed_gradients(projections, memory, *other_tensors, output_gradient)
    return gradients[0], None if memory is None else gradients[1], None, None, None, None


@torch.library.custom_op("hcl_amr_dist::paged_attention", mutates_args=())
def compute_paged_attention(queries: Tensor, cache: Tensor, slot_table: Tensor, lengths: Tensor) -> Tensor:
    """Attend from each query to the first `lengths` slots in its row of `slot_table`, skipping -1.

    queries [rows, heads, head size], cache [slots, 2, heads, head size] -> [rows, heads * head size]
    """
    from hcl_amr_dist.model.attention_kernels import compute_paged_output

    output = _allocate_paged_output(queries)
    compute_paged_output[(len(queries) * queries.shape[1],)](
        *(queries, cache, slot_table, lengths, output, queries.stride(0), slot_table.stride(0)),
        **_get_kernel_constants(queries),
        BLOCK=_PAGED_BLOCK_SIZE,
        num_warps=1,
    )
    return output


def _allocate_paged_output(queries: Tensor, *_: object) -> Tensor:
    return queries.new_empty(queries.shape[0], queries.shape[1] * queries.shape[2])


compute_packed_attention.register_fake(_allocate_outputs)
compute_packed_attention.register_autograd(_run_backward, setup_context=_save_for_backward)
_compute_packed_gradients.register_fake(_allocate_gradients)
compute_paged_attention.register_fake(_allocate_paged_output)
