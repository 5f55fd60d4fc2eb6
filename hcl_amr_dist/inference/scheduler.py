"""Distributing a search over a CPU's threads, or fitting it into a GPU's memory."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock

import numpy as np
import torch

from hcl_amr_dist.amr.grammar import MAX_TOKENS
from hcl_amr_dist.arrays import Array, ArrayOrTensor
from hcl_amr_dist.data.vocabulary import Vocabulary
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, Hypothesis
from hcl_amr_dist.inference.dynamic_search import DynamicBeamSearch, run_dynamic_search
from hcl_amr_dist.inference.static_search import (
    MAX_BATCH_SIZE,
    FinishHandler,
    StaticBeamSearch,
    supports_static_search,
)
from hcl_amr_dist.model.forking import limit_threads_if_forked
from hcl_amr_dist.model.hardware import supports_triton
from hcl_amr_dist.model.network import Network

_BATCH_TOKENS = 1024  # source tokens in flight in the dynamic search, at a beam size of 5 or less
_MAX_DECODER_THREADS = 4  # More would contend for the GIL, and each has its own cache.
_MIN_TOKENS_PER_THREAD = 64  # Below this, reading the weights dominates, which intra-op threads share better.
_search_lock = Lock()  # A search changes torch's thread count, or the static search's state.


def _replace_search_lock() -> None:
    """A forked process lacks the thread that may hold the lock."""
    global _search_lock
    _search_lock = Lock()


os.register_at_fork(after_in_child=_replace_search_lock)


class SearchScheduler:
    """Selects and runs the beam search for a network's device."""

    def __init__(self, network: Network, vocabulary: Vocabulary) -> None:
        self._network, self._vocabulary = network, vocabulary
        self._uses_static_search = supports_triton(network.embedding.device) and supports_static_search(
            network
        )
        self._static_search: StaticBeamSearch | None = None

    def search_sources(
        self, sources: Sequence[Array], config: BeamSearchConfig, handle_finished: FinishHandler
    ) -> None:
        """Call `handle_finished` once for each source, in any order."""
        if not sources:
            return
        lengths = np.array([len(source) for source in sources], np.int64)
        max_lengths = self.compute_max_lengths(lengths)
        order = np.argsort(-lengths, kind="stable")
        with _search_lock:
            limit_threads_if_forked()
            if self._network.embedding.is_cpu:
                for index, hypotheses in self._search_on_cpu(sources, max_lengths, order, config).items():
                    handle_finished(index, hypotheses)
            else:
                with torch.cuda.device(self._network.embedding.device):
                    self._search_within_memory(sources, max_lengths, order, config, handle_finished)

    def compute_max_lengths(self, source_lengths: ArrayOrTensor) -> ArrayOrTensor:
        """This limit stops a model that repeats itself."""
        limit = min(MAX_TOKENS, self._network.architecture.max_positions)
        return np.minimum(64 + self._vocabulary.max_length_ratio * source_lengths, limit)

    def create_dynamic_search(self, batch_tokens: int) -> DynamicBeamSearch | None:
        """Return a search that the caller steps, or None if this device has a faster one."""
        return (
            DynamicBeamSearch(self._network, self._vocabulary, batch_tokens)
            if self._network.embedding.is_cpu
            else None
        )

    def count_decoder_threads(self, total_threads: int, max_count: int = _MAX_DECODER_THREADS) -> int:
        """Return the count, from 1 to `max_count`, that leaves the fewest of `total_threads` idle."""
        max_count = max_count if self._network.embedding.is_cpu else 1
        return max(range(1, max(max_count, 1) + 1), key=lambda count: (total_threads // count * count, count))

    def _search_on_cpu(
        self, sources: Sequence[Array], max_lengths: Array, order: Array, config: BeamSearchConfig
    ) -> dict[int, list[Hypothesis]]:
        """Throughput is highest when each thread decodes its own sentences."""
        total_threads, cancellation = torch.get_num_threads(), Event()
        thread_count = self.count_decoder_threads(
            total_threads,
            min(_MAX_DECODER_THREADS, len(sources), sum(map(len, sources)) // _MIN_TOKENS_PER_THREAD),
        )
        batch_tokens = _scale_batch_tokens(min(_BATCH_TOKENS, 2 * _BATCH_TOKENS // thread_count), config)
        results: dict[int, list[Hypothesis]] = {}

        def search_shard(shard_index: int) -> None:
            indices = order[shard_index::thread_count]
            shard = [sources[index] for index in indices]
            hypotheses = run_dynamic_search(
                self._network,
                self._vocabulary,
                shard,
                max_lengths[indices],
                config,
                batch_tokens,
                cancellation,
            )
            results.update(zip(indices.tolist(), hypotheses, strict=True))

        if thread_count == 1:
            search_shard(0)
            return results
        with ThreadPoolExecutor(thread_count) as executor:
            try:
                torch.set_num_threads(total_threads // thread_count)  # New threads inherit this setting.
                list(executor.map(search_shard, range(thread_count)))
            finally:
                cancellation.set()
                torch.set_num_threads(total_threads)
        return results

    def _search_within_memory(
        self,
        sources: Sequence[Array],
        max_lengths: Array,
        order: Array,
        config: BeamSearchConfig,
        handle_finished: FinishHandler,
    ) -> None:
        """Whenever the device runs out of memory, halve the batch size and redo the unfinished sources."""
        is_finished = np.zeros(len(sources), bool)
        batch_size = self._static_search.max_batch_size if self._static_search else MAX_BATCH_SIZE

        def finish_source(position: int, hypotheses: list[Hypothesis]) -> None:
            is_finished[order[position]] = True
            handle_finished(int(order[position]), hypotheses)

        while len(order := order[~is_finished[order]]):
            remaining = [sources[index] for index in order]
            try:
                self._search_on_gpu(remaining, max_lengths[order], config, batch_size, finish_source)
            except torch.OutOfMemoryError:
                if batch_size <= config.beam_size:
                    raise UserError(
                        f"the GPU has too little free memory to parse with a beam of {config.beam_size}; "
                        "lower the beam, or parse on the CPU"
                    ) from None
                batch_size //= 2

    def _search_on_gpu(
        self,
        sources: Sequence[Array],
        max_lengths: Array,
        config: BeamSearchConfig,
        batch_size: int,
        handle_finished: FinishHandler,
    ) -> None:
        network, vocabulary = self._network, self._vocabulary
        if not self._uses_static_search:
            batch_tokens = _scale_batch_tokens(batch_size, config)
            for position, hypotheses in enumerate(
                run_dynamic_search(network, vocabulary, sources, max_lengths, config, batch_tokens)
            ):
                handle_finished(position, hypotheses)
            return
        search, self._static_search = self._static_search, None  # An exception leaves its state invalid.
        if search is None or search.config != config:
            search = StaticBeamSearch(network, vocabulary, config, max(batch_size, config.beam_size))
        search.search_sources(sources, max_lengths, handle_finished)
        self._static_search = search


def _scale_batch_tokens(batch_tokens: int, config: BeamSearchConfig) -> int:
    return batch_tokens * 5 // max(config.beam_size, 5)
