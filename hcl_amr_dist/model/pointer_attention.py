"""Scoring a pointer that refers back by attention to its node's concept.

A pointer token's embedding encodes only its number. Its logit therefore also gets the product of the current
decoder state's query and the key of the state that read the first token of that node's concept.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hcl_amr_dist.amr.grammar import PointerLayout
from hcl_amr_dist.arrays import Array, ArrayOrTensor

POINTER_HEAD_SIZE = 64
_SCORE_SCALE = 0.25
_MIN_NODE_SPACING = 3  # `(`, a concept and a role


class PointerPairs(NamedTuple):
    """Each packed row that follows a role, paired with each earlier concept's row."""

    query_rows: ArrayOrTensor
    key_rows: ArrayOrTensor
    logit_indices: ArrayOrTensor  # into the flattened [rows, structure tokens] logits

    def add_scores(self, logits: Tensor, projections: Tensor, layout: PointerLayout) -> Tensor:
        """Return the structure `logits` of a teacher-forced pass with the scores added."""
        queries, keys = projections.unflatten(1, (2, -1)).unbind(1)
        scores = _compute_scores(
            queries.index_select(0, self.query_rows), keys.index_select(0, self.key_rows)
        )
        return logits.float().flatten().index_add(0, self.logit_indices, scores).view(logits.shape)


class CachedPrefixes(NamedTuple):
    """The hypotheses of a decoding step. Columns from `lengths` on may have any value."""

    tokens: Tensor  # [rows, width]
    lengths: Tensor  # [rows]
    slots: Tensor  # [rows, width]: each token's cache slot
    write_slots: Tensor  # [rows]: the slots that this step fills
    cache: Tensor

    def add_scores(self, logits: Tensor, projections: Tensor, layout: PointerLayout) -> Tensor:
        """Return the step's structure `logits` with the scores added, and store its keys in `cache`."""
        tokens, lengths, slots, write_slots, cache = self
        cache[write_slots] = projections.view(-1, *cache.shape[1:]).to(cache.dtype)
        row_count, width = tokens.shape
        pointer_count = min(len(layout.pointers), width // _MIN_NODE_SPACING + 1)
        is_open = tokens == layout.open
        pointers = torch.where(is_open, is_open.cumsum(1) - 1, pointer_count).clamp_max(pointer_count)
        positions = torch.arange(width, device=tokens.device).expand(row_count, -1) + layout.concept_offset
        positions = positions.new_full([row_count, pointer_count + 1], width).scatter(1, pointers, positions)
        positions = positions[:, :pointer_count]
        keys = cache[slots.gather(1, positions.clamp_max(width - 1)), 1, 0]
        scores = _compute_scores(projections[:, None, :POINTER_HEAD_SIZE], keys)
        logits = logits.float()
        first_column = _get_first_pointer_column(layout)
        logits[:, first_column : first_column + pointer_count] += torch.where(
            positions < lengths[:, None], scores, 0
        )
        return logits


def find_pointer_pairs(tokens: Array, is_role: Array, first_row: int, layout: PointerLayout) -> Array:
    """Return [pairs, 3] with the fields of `PointerPairs`, for one sequence of decoder inputs."""
    role_positions = np.flatnonzero(is_role)
    concept_positions = np.flatnonzero(tokens == layout.open) + layout.concept_offset
    roles, pointers = np.nonzero(role_positions[:, None] > concept_positions)
    query_rows = first_row + role_positions[roles]
    columns = _get_first_pointer_column(layout) + pointers
    logit_indices = query_rows * (layout.size - layout.text_token_count) + columns
    return np.stack([query_rows, first_row + concept_positions[pointers], logit_indices], axis=1)


def _compute_scores(queries: Tensor, keys: Tensor) -> Tensor:
    return (queries.float() * keys.float()).sum(-1) * _SCORE_SCALE


def _get_first_pointer_column(layout: PointerLayout) -> int:
    return layout.pointers.start - layout.text_token_count
