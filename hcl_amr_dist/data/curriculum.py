"""The curriculum: an update's examples, as a pure function of corpus, settings, seed and update number."""

import heapq
import sys
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from hcl_amr_dist.amr.grammar import MAX_TOKENS
from hcl_amr_dist.arrays import Array, compute_batch_bounds
from hcl_amr_dist.config.schema import CurriculumConfig, TrainingConfig
from hcl_amr_dist.data.examples import WHOLE_GRAPH, RaggedArray
from hcl_amr_dist.errors import UserError

Stage = Literal["structure", "instance", "silver", "final"]
STAGES: tuple[Stage, ...] = ("structure", "instance", "final", "silver")  # The indices are stored.

_AUTO_STAGE_SHARE = 0.07  # that of the best point of jobs/sweep-pooled.yaml, for both curricula
_AUTHORS_MAX_BATCH_EXAMPLES = 100
_AUTHORS_MARKER_COUNT = 2  # Their targets have a start and an end token.


class CorpusSizes(NamedTuple):
    """The corpus statistics that the curriculum needs, with one row per graph."""

    source_lengths: Array
    subgraph_lengths: RaggedArray
    weights: Array
    silver_count: int = 0  # The last rows are silver.


class Episode(NamedTuple):
    """An episode is numbered by its depth. In the silver and final stages it is an epoch, from 1."""

    stage: Stage
    number: int


@dataclass(frozen=True)
class Update:
    """One optimizer step. Updates are numbered from 1."""

    number: int
    episode: Episode
    ends_episode: bool
    ends_stage: bool
    sentence_count: int
    target_token_count: int


class RankBatch(NamedTuple):
    """One rank's part of an update: an `[examples, (row, depth)]` array for each micro-batch."""

    update: Update
    microbatches: list[Array]


class CurriculumSchedule:
    """Structure episodes, then instance episodes, then epochs with the silver graphs, then the final epochs.

    An episode is a stream of examples, split into batches by token count. A graph's weight is its number of
    occurrences per epoch, and its relative sampling probability in the earlier stages.
    """

    def __init__(self, sizes: CorpusSizes, curriculum: CurriculumConfig, training: TrainingConfig) -> None:
        self._source_lengths, self._subgraph_lengths, self._all_weights, silver_count = sizes
        self._weights = self._all_weights * (
            np.arange(len(sizes.weights)) < len(sizes.weights) - silver_count
        )
        self._curriculum = curriculum
        self._training = training
        self._depths = self._subgraph_lengths.lengths
        self._get_stream = lru_cache(maxsize=2)(self._build_stream)
        instance_depths = np.unique(self._depths[self._weights > 0]).tolist()
        self._min_subgraph_depth = 1
        self._omitted_layer_count = 0
        if curriculum.variant == "authors-code":
            self._min_subgraph_depth = 2
            self._omitted_layer_count = 2
            instance_depths = list(range(instance_depths[0], instance_depths[-1] + 1))
        structure_depths = range(
            self._min_subgraph_depth, instance_depths[-1] - self._omitted_layer_count + 1
        )
        episodes = [
            *(Episode("structure", depth) for depth in structure_depths if curriculum.structure_steps),
            *(Episode("instance", depth) for depth in instance_depths if curriculum.instance_steps),
            *(Episode("silver", epoch + 1) for epoch in range(curriculum.silver_epochs) if silver_count),
            *(Episode("final", epoch + 1) for epoch in range(curriculum.epochs)),
        ]
        if not episodes:
            raise UserError(
                "no graph is deep enough for the structure curriculum, and no other stage is enabled"
            )
        self._episode_counts = Counter(episode.stage for episode in episodes)
        self.episodes: list[Episode] = []
        self._episode_ends: list[int] = []
        max_updates = training.max_updates or sys.maxsize
        for episode, end in zip(episodes, accumulate(map(self._count_updates, episodes)), strict=True):
            self.episodes.append(episode)
            self._episode_ends.append(min(end, max_updates))
            if end >= max_updates:
                break

    def __len__(self) -> int:
        return self._episode_ends[-1]

    def get_update(self, number: int) -> tuple[Update, Array]:
        """Return an update and its `[examples, (row, depth)]`."""
        index = bisect_right(self._episode_ends, number - 1)
        episode = self.episodes[index]
        next_episodes = self.episodes[index + 1 : index + 2]
        stream, bounds = self._get_stream(episode)
        batches_per_update = self._training.batches_per_update
        first_batch = (number - 1 - (self._episode_ends[index - 1] if index else 0)) * batches_per_update
        examples = stream[
            bounds[first_batch] : bounds[min(first_batch + batches_per_update, len(bounds) - 1)]
        ]
        ends_episode = number == self._episode_ends[index]
        ends_stage = ends_episode and not (next_episodes and next_episodes[0].stage == episode.stage)
        token_count = int(self._get_target_lengths(examples).sum())
        return Update(number, episode, ends_episode, ends_stage, len(examples), token_count), examples

    def shard_update(
        self, number: int, world_size: int, microbatch_tokens: int | None = None
    ) -> list[RankBatch]:
        """Balance an update by cost. All ranks get equally many micro-batches, of which some may be empty.

        A micro-batch has at most about `microbatch_tokens` target tokens, and twice that including its source
        tokens. The default is `pass_tokens`, or else `batch_tokens`.
        """
        update, examples = self.get_update(number)
        costs = self.compute_costs(examples)
        budget = world_size * (microbatch_tokens or self._training.pass_tokens or self._training.batch_tokens)
        microbatch_count = -(-max(update.target_token_count, int(costs.sum()) // 2) // budget)
        bin_indices = _balance_bins(costs, world_size * microbatch_count)
        sorted_examples = examples[np.argsort(bin_indices, kind="stable")]
        parts = np.split(
            sorted_examples, np.cumsum(np.bincount(bin_indices, minlength=world_size * microbatch_count))[:-1]
        )
        return [RankBatch(update, parts[rank::world_size]) for rank in range(world_size)]

    def compute_costs(self, examples: Array) -> Array:
        """Return each example's source plus target length, which approximates its compute cost."""
        costs: Array = self._source_lengths[examples[:, 0]] + self._get_target_lengths(examples)
        return costs

    def _get_target_lengths(self, examples: Array) -> Array:
        rows, depths = examples.T
        removed_layers = np.where(depths == WHOLE_GRAPH, 0, self._depths[rows] - depths)
        lengths: Array = self._subgraph_lengths.values[self._subgraph_lengths.ends[rows] - 1 - removed_layers]
        return lengths

    def _get_batch_count(self, stage: Stage) -> int:
        """Return T_sc or T_ic. `auto` divides a share of the final epochs' batches among the episodes."""
        curriculum = self._curriculum
        training = self._training
        steps = curriculum.structure_steps if stage == "structure" else curriculum.instance_steps
        if steps != "auto":
            return steps
        batch_count = curriculum.epochs * self._epoch_batch_count
        if training.max_updates:
            batch_count = min(batch_count, training.max_updates * training.batches_per_update)
        return max(1, round(_AUTO_STAGE_SHARE * batch_count / self._episode_counts[stage]))

    @cached_property
    def _epoch_batch_count(self) -> int:
        return len(self._get_stream(Episode("final", 1))[1]) - 1

    def _count_updates(self, episode: Episode) -> int:
        batch_count = (
            len(self._get_stream(episode)[1]) - 1
            if episode.stage in ("silver", "final")
            else self._get_batch_count(episode.stage)
        )
        return -(-batch_count // self._training.batches_per_update)

    def _build_stream(self, episode: Episode) -> tuple[Array, list[int]]:
        """Return an episode's examples in order, and the bounds of its batches."""
        rng = np.random.default_rng([self._training.seed, STAGES.index(episode.stage), episode.number])
        budget = self._training.batch_tokens
        if episode.stage in ("silver", "final"):
            stream = _shuffle_epoch(self._weights if episode.stage == "final" else self._all_weights, rng)
            return stream, self._split_into_batches(stream, len(stream))
        batch_count = self._get_batch_count(episode.stage)
        stream = self._sample_examples(episode, rng, batch_count * max(budget, MAX_TOKENS))
        max_count = _AUTHORS_MAX_BATCH_EXAMPLES if self._curriculum.variant == "authors-code" else len(stream)
        return stream, self._split_into_batches(stream, max_count)[: batch_count + 1]

    def _split_into_batches(self, stream: Array, max_count: int) -> list[int]:
        lengths = self._get_target_lengths(stream)
        budget = self._training.batch_tokens
        if self._training.count_padding:
            return compute_padded_batch_bounds(lengths + _AUTHORS_MARKER_COUNT, budget, max_count)
        return compute_batch_bounds(lengths, budget, max_count)

    def summarize_episode(self, episode: Episode) -> tuple[int, int, int]:
        """Return an episode's numbers of updates, examples and target tokens."""
        stream, bounds = self._get_stream(episode)
        index = self.episodes.index(episode)
        update_count = self._episode_ends[index] - (self._episode_ends[index - 1] if index else 0)
        example_count = bounds[min(update_count * self._training.batches_per_update, len(bounds) - 1)]
        return update_count, example_count, int(self._get_target_lengths(stream[:example_count]).sum())

    def _sample_examples(self, episode: Episode, rng: np.random.Generator, token_count: int) -> Array:
        """Sample at least `token_count` target tokens from an episode's pool, with replacement."""
        is_structure = episode.stage == "structure"
        max_depths = np.minimum(self._depths - self._omitted_layer_count, episode.number)
        subgraph_counts = (max_depths - self._min_subgraph_depth + 1).clip(0)
        pool_counts = subgraph_counts if is_structure else self._depths <= episode.number
        cumulative_weights = np.cumsum(pool_counts * self._weights)
        parts = []
        while token_count > 0:
            rows = np.searchsorted(
                cumulative_weights, rng.random(4096) * cumulative_weights[-1], side="right"
            )
            depths = (
                self._min_subgraph_depth + rng.integers(pool_counts[rows])
                if is_structure
                else np.full_like(rows, WHOLE_GRAPH)
            )
            parts.append(np.stack([rows, depths], axis=1))
            token_count -= int(self._get_target_lengths(parts[-1]).sum())
        return np.concatenate(parts)


def compute_padded_batch_bounds(lengths: Array, budget: int, max_count: int) -> list[int]:
    """Like `compute_batch_bounds`, but a batch's size is its longest example times its example count.

    >>> compute_padded_batch_bounds(np.array([2, 6, 2, 2, 2]), 10, 100)
    [0, 1, 2, 5]
    """
    bounds = [0]
    max_length = 0
    for index, length in enumerate(lengths.tolist()):
        count = index - bounds[-1] + 1
        max_length = max(max_length, length)
        if count > 1 and (count * max_length > budget or count > max_count):
            bounds.append(index)
            max_length = length
    return [*bounds, len(lengths)]


def _shuffle_epoch(weights: Array, rng: np.random.Generator) -> Array:
    """Return an epoch. A weight of 2.5 includes each graph twice, and half of them once more."""
    order = rng.permutation(len(weights))
    copy_counts = np.diff(np.ceil(np.cumsum(weights[order])), prepend=0).astype(np.int64)
    rows = rng.permutation(np.repeat(order, copy_counts))
    return np.stack([rows, np.full_like(rows, WHOLE_GRAPH)], axis=1)


def _balance_bins(costs: Array, bin_count: int) -> Array:
    """Return each item's bin, by the longest-processing-time-first heuristic."""
    bin_indices = np.empty(len(costs), np.int64)
    order = np.argsort(-costs, kind="stable")
    loads = [(0, bin_index) for bin_index in range(bin_count)]
    assigned_bins = []
    for cost in costs[order].tolist():
        load, bin_index = loads[0]
        heapq.heapreplace(loads, (load + cost, bin_index))
        assigned_bins.append(bin_index)
    bin_indices[order] = assigned_bins
    return bin_indices
