"""The types and the rules that the dynamic and the static beam search share."""

import math
from dataclasses import dataclass
from typing import SupportsFloat

import torch
from torch import Tensor

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.arrays import ArrayOrTensor, get_array_namespace

_TOP_K_BLOCK_SIZE = 128


@dataclass(frozen=True)
class BeamSearchConfig:
    """A finished hypothesis counts toward `beam_size`. See `compute_pruning_threshold` for `margin`."""

    beam_size: int
    margin: float = math.inf


@dataclass(frozen=True)
class Hypothesis:
    """A finished token sequence."""

    tokens: list[int]
    log_probability: float
    is_length_limited: bool

    @property
    def confidence(self) -> float:
        """The geometric mean of the tokens' probabilities."""
        return math.exp(self.log_probability / len(self.tokens))

    @property
    def sort_key(self) -> tuple[bool, float]:
        """Ascending from the best: hypotheses that the length limit did not affect, then by confidence."""
        return self.is_length_limited, -self.confidence


def finalize_hypothesis(
    tokens: list[int], score: SupportsFloat, max_length: int, grammar: Grammar
) -> Hypothesis:
    """Flag the hypothesis if it ends so close to `max_length` that the grammar may have masked a token."""
    return Hypothesis(tokens, float(score), bool(max_length - len(tokens) < grammar.max_closing_cost))


def compute_pruning_threshold(
    best_scores: ArrayOrTensor,
    finished_mean_scores: ArrayOrTensor,
    lengths: ArrayOrTensor,
    margin: ArrayOrTensor,
) -> ArrayOrTensor:
    """Return each sentence's minimum score for a candidate of `lengths` tokens: `margin` below the best.

    The best finished hypothesis competes with its mean score per token, extrapolated to `lengths`.
    """
    return get_array_namespace(best_scores).maximum(best_scores, finished_mean_scores * lengths) - margin


def compute_top_k(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each row's `topk`. `amax` is much faster, so it first selects the blocks to search."""
    count = min(count, values.shape[1])
    block_count = values.shape[1] // _TOP_K_BLOCK_SIZE
    if block_count <= count:
        top_values, top_columns = values.topk(count)
        return top_values, top_columns
    blocked_width = block_count * _TOP_K_BLOCK_SIZE
    all_columns = torch.arange(values.shape[1], device=values.device)
    top_blocks = values[:, :blocked_width].unflatten(1, (block_count, -1)).amax(2).topk(count).indices
    block_columns = (top_blocks[:, :, None] * _TOP_K_BLOCK_SIZE + all_columns[:_TOP_K_BLOCK_SIZE]).flatten(1)
    columns = torch.cat([block_columns, all_columns[blocked_width:].expand(len(values), -1)], dim=1)
    top_values, indices = values.gather(1, columns).topk(count)
    return top_values, columns.gather(1, indices)
