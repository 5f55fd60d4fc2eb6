"""Collation of examples into the packed arrays of one forward pass. It needs no device or model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.amr.token_graph import (
    compute_example_seed,
    compute_future_sets,
    compute_history_mask,
    gather_decoder_inputs,
)
from hcl_amr_dist.arrays import Array, ArrayOrTensor, compute_positions
from hcl_amr_dist.config.schema import FutureVariant, HistoryVariant
from hcl_amr_dist.data.examples import Example
from hcl_amr_dist.model.attention import BlockDiagonalMask, PackedMask
from hcl_amr_dist.model.pointer_attention import PointerPairs, find_pointer_pairs


class NetworkInputs(NamedTuple):
    source_tokens: ArrayOrTensor  # [source tokens]
    source_positions: ArrayOrTensor
    decoder_tokens: ArrayOrTensor  # [target tokens, 3]
    decoder_positions: ArrayOrTensor
    encoder_mask: PackedMask
    prefix_mask: PackedMask
    cross_mask: PackedMask
    history_mask: PackedMask | None


class StructureTargets(NamedTuple):
    """One row for each target token. Padding rows have weight 0."""

    grammar_states: ArrayOrTensor
    pointer_counts: ArrayOrTensor
    columns: ArrayOrTensor
    weights: ArrayOrTensor


class TextTargets(NamedTuple):
    """One row for each text token of the targets. Padding rows have weight 0."""

    rows: ArrayOrTensor
    columns: ArrayOrTensor
    weights: ArrayOrTensor


class FutureTargets(NamedTuple):
    """The target tokens with a non-empty future set, and the members of those sets."""

    rows: ArrayOrTensor
    member_indices: ArrayOrTensor  # [members]: indices into the flattened [rows, target ids] logits
    set_sizes: ArrayOrTensor  # [members]; infinite for padding


class Batch(NamedTuple):
    """A micro-batch. `move_to_device` converts its arrays to tensors."""

    inputs: NetworkInputs
    structure: StructureTargets
    text: TextTargets
    future: FutureTargets | None
    pointer_pairs: PointerPairs | None


@dataclass(frozen=True)
class Collator:
    """`history` and `future` are None if disabled. `target_ids` is the future loss's sorted vocabulary."""

    grammar: Grammar
    history: HistoryVariant | None
    future: FutureVariant | None
    has_pointer_attention: bool
    target_ids: Array
    mask_type: type[PackedMask] = BlockDiagonalMask

    def collate_examples(self, examples: Sequence[Example]) -> Batch:
        targets = [example.target for example in examples]
        lengths = np.array([len(target) for target in targets])
        states, pointer_counts, padded_annotations = self.grammar.annotate_sequences(targets)
        annotations = [padded_annotations[index, : length + 1] for index, length in enumerate(lengths)]
        is_token = np.arange(states.shape[1]) < lengths[:, None]
        states = states[is_token]
        pointer_counts = pointer_counts[is_token]
        tokens = np.concatenate(targets)

        text_token_count = self.grammar.text_token_count
        structure = self._pad_targets(states, pointer_counts, np.maximum(tokens - text_token_count, 0))
        text_rows = np.flatnonzero(tokens < text_token_count)
        text = self._pad_targets(text_rows, tokens[text_rows])
        sequences = [np.insert(target, 0, start_token_id) for _, start_token_id, target in examples]
        return Batch(
            self._collate_inputs(examples, sequences, annotations),
            StructureTargets(*structure),
            TextTargets(*text),
            self._collate_future(self.future, examples, annotations) if self.future else None,
            self._collate_pointer_pairs(sequences, annotations) if self.has_pointer_attention else None,
        )

    def _collate_inputs(
        self, examples: Sequence[Example], sequences: list[Array], annotations: list[Array]
    ) -> NetworkInputs:
        source_lengths = np.array([len(example.source) for example in examples])
        target_lengths = np.array([len(example.target) for example in examples])
        decoder_tokens = []
        history_masks = []
        for (source, _, target), tokens, annotation in zip(examples, sequences, annotations, strict=True):
            positions = np.arange(len(target))
            decoder_tokens.append(
                gather_decoder_inputs(tokens[None], annotation[None], positions, self.grammar.layout)[0]
            )
            if self.history:
                seeds = np.array([compute_example_seed(source)])
                history_masks.append(
                    compute_history_mask(self.history, annotation[None, :-1], positions, seeds)[0]
                )
        build_mask = self.mask_type.build
        return NetworkInputs(
            self._pad_indices(np.concatenate([example.source for example in examples])),
            self._pad_indices(compute_positions(source_lengths)),
            self._pad_indices(np.concatenate(decoder_tokens)),
            self._pad_indices(compute_positions(target_lengths)),
            build_mask(source_lengths, source_lengths),
            build_mask(target_lengths, target_lengths, is_causal=True),
            build_mask(target_lengths, source_lengths),
            build_mask(target_lengths, target_lengths, True, history_masks) if self.history else None,
        )

    def _collate_future(
        self, variant: FutureVariant, examples: Sequence[Example], annotations: list[Array]
    ) -> FutureTargets:
        members = []
        offset = 0
        for (source, _, target), annotation in zip(examples, annotations, strict=True):
            positions, token_ids = compute_future_sets(
                variant, target, annotation[1:], compute_example_seed(source)
            )
            members.append((positions + offset, token_ids))
            offset += len(target)
        positions, token_ids = np.concatenate(members, axis=1)
        rows, set_indices, set_sizes = np.unique(positions, return_inverse=True, return_counts=True)
        member_indices = set_indices * len(self.target_ids) + np.searchsorted(self.target_ids, token_ids)
        divisors = np.append(set_sizes[set_indices], np.full(self._count_padding(positions), np.inf))
        return FutureTargets(
            self._pad_indices(rows), self._pad_indices(member_indices), divisors.astype(np.float32)
        )

    def _collate_pointer_pairs(self, sequences: list[Array], annotations: list[Array]) -> PointerPairs:
        """Return the batch's pairs.

        Padding, of which there is always some, adds to the first logit, which the grammar masks.
        """
        assert self.grammar.layout
        parts = [np.zeros((1, 3), np.int64)]
        first_row = 0
        for tokens, annotation in zip(sequences, annotations, strict=True):
            parts.append(find_pointer_pairs(tokens[:-1], annotation[:-1, 2], first_row, self.grammar.layout))
            first_row += len(tokens) - 1
        return PointerPairs(*self._pad_indices(np.concatenate(parts)).T.copy())

    def _count_padding(self, values: Array) -> int:
        return -len(values) % self.mask_type.get_row_multiple()

    def _pad_indices(self, values: Array) -> Array:
        padding = np.zeros((self._count_padding(values), *values.shape[1:]), np.int64)
        return np.concatenate([values, padding])

    def _pad_targets(self, *columns: Array) -> list[Array]:
        """Repeat the last row, whose loss is finite, and append the column of weights."""
        row_count = len(columns[0])
        rows = np.arange(row_count + self._count_padding(columns[0]))
        padded = [column[np.minimum(rows, row_count - 1)].astype(np.int64) for column in columns]
        return [*padded, (rows < row_count).astype(np.float32)]
