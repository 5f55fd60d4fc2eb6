"""Loading a rank's micro-batches from the curriculum onto its device."""

import gc
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch.utils.data import DataLoader, Dataset

from hcl_amr_dist.data.curriculum import RankBatch, Update
from hcl_amr_dist.data.examples import TokenizedCorpus
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.model.architecture import Architecture
from hcl_amr_dist.model.hardware import move_to_device
from hcl_amr_dist.training.collation import Batch, Collator

_COLLATION_PROCESS_COUNT = 3  # for each GPU. Collating an update takes about as long as the GPU's step.
_MIN_MICROBATCH_TOKENS = 256
_MAX_MICROBATCH_TOKENS = 16_384
STATE_BYTES_PER_PARAMETER = 14  # the gradient, two moments and a bfloat16 copy
_USABLE_MEMORY_FRACTION = 0.9  # The rest is for fragmentation and communication buffers.


class CurriculumSource(Protocol):
    def count_updates(self) -> int: ...

    def iterate_batches(
        self, first_update: int, rank: int, world_size: int, microbatch_tokens: int | None
    ) -> Iterator[RankBatch]: ...


class CollatedUpdate(NamedTuple):
    """One rank's part of an update. An empty micro-batch is None."""

    update: Update
    microbatches: tuple[Batch | None, ...]
    curriculum_wait_seconds: float


@dataclass(frozen=True)
class UpdateLoader(Dataset[CollatedUpdate]):
    corpus: TokenizedCorpus
    vocabulary: Vocabulary
    collator: Collator

    def load_updates(
        self, rank_batches: Iterator[RankBatch], device: torch.device
    ) -> Iterator[CollatedUpdate]:
        """Yield tensors on `device`. For a GPU, other processes collate ahead of the training loop."""
        requests = _time_requests(rank_batches)
        updates: Iterable[CollatedUpdate] = map(self.__getitem__, requests)
        if device.type != "cpu":
            updates = self.prefetch_updates(requests)
        for update in updates:
            yield move_to_device(update, device)

    def prefetch_updates(self, requests: Iterator[tuple[RankBatch, float]]) -> Iterable[Any]:
        return DataLoader(
            self,
            batch_size=None,
            sampler=requests,
            num_workers=_COLLATION_PROCESS_COUNT,
            # Arrays cross in one message, whereas each tensor needs a shared-memory handshake.
            collate_fn=lambda update: update,
            # A forked process cannot use CUDA, so it must not collect the parent's unreachable tensors.
            worker_init_fn=lambda _: gc.freeze(),
            multiprocessing_context="fork",  # The processes share the corpus instead of copying it.
        )

    def __getitem__(self, request: tuple[RankBatch, float]) -> CollatedUpdate:
        rank_batch, wait_seconds = request
        microbatches = []
        for selection in rank_batch.microbatches:
            examples = [
                self.corpus.get_example(self.vocabulary, row, depth) for row, depth in selection.tolist()
            ]
            microbatches.append(self.collator.collate_examples(examples) if examples else None)
        return CollatedUpdate(rank_batch.update, tuple(microbatches), wait_seconds)


def estimate_bytes_per_token(architecture: Architecture) -> int:
    """Return the activation memory of one target token, in bfloat16."""
    layer_count = architecture.encoder_layer_count + architecture.decoder_layer_count
    return 64 * architecture.hidden_size * layer_count + 10 * architecture.text_token_count


def estimate_microbatch_tokens(architecture: Architecture, parameter_count: int, available_bytes: int) -> int:
    """Return the target tokens of the largest micro-batch that fits beside the optimizer state.

    The estimate allows for as many source as target tokens, and for running without `torch.compile`.
    """
    bytes_per_token = estimate_bytes_per_token(architecture)
    activation_bytes = _USABLE_MEMORY_FRACTION * available_bytes - STATE_BYTES_PER_PARAMETER * parameter_count
    return min(max(int(activation_bytes // bytes_per_token), _MIN_MICROBATCH_TOKENS), _MAX_MICROBATCH_TOKENS)


def _time_requests(rank_batches: Iterator[RankBatch]) -> Iterator[tuple[RankBatch, float]]:
    start_time = time.perf_counter()
    for rank_batch in rank_batches:
        yield rank_batch, time.perf_counter() - start_time
        start_time = time.perf_counter()
