"""The queue through which every call of a `Parser` reaches a beam search."""

import os
from collections import deque
from collections.abc import Sequence
from concurrent.futures import InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock, Thread

import torch

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.beam_search import BeamSearch, SearchRequest
from hcl_amr_dist.inference.dynamic_search import DynamicBeamSearch
from hcl_amr_dist.inference.static_search import MAX_BATCH_SIZE, StaticBeamSearch, supports_static_search
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.model.forking import limit_threads_if_forked
from hcl_amr_dist.model.network import Network

_MAX_CPU_WORKERS = 4  # More would contend for the GIL, and each has its own cache.
_MIN_TOKENS_PER_WORKER = 64  # Below this, reading the weights dominates, which intra-op threads share better.
_MAX_CPU_TOKENS = 2048  # source tokens in flight over all workers


@dataclass
class _Worker:
    """A search and its requests. It has a thread only while one of them is unfinished."""

    requests: deque[SearchRequest] = field(default_factory=deque)  # queued, active or recently done
    calls: deque[deque[SearchRequest]] = field(default_factory=deque)  # the queued requests of each call
    search: BeamSearch | None = None
    is_running: bool = False


class SearchQueue:
    """Workers admit the requests of concurrent calls in turn, so a large call does not block a small one.

    A GPU has one worker. On a CPU each worker decodes its own batch, and the running workers divide torch's
    intra-op threads. An idle queue has no thread, so it needs no closing.
    """

    def __init__(self, network: Network, vocabulary: Vocabulary) -> None:
        self.cpu_batch_tokens = 1024
        """Source tokens in flight in one worker. A step's duration, and so the latency, grows with it."""
        self._network = network
        self._vocabulary = vocabulary
        self._is_cpu = network.embedding.is_cpu
        self._gpu_batch_size = MAX_BATCH_SIZE
        self._thread_count = 1
        self._reset_workers()

    def submit_requests(self, requests: Sequence[SearchRequest]) -> None:
        """Queue one call's requests, the longest first. Each request's future gets its result or an error."""
        if self._process_id != os.getpid():  # A forked process lacks the parent's threads.
            self._reset_workers()
        with self._lock:
            if not any(worker.is_running for worker in self._workers):
                limit_threads_if_forked()
                self._thread_count = torch.get_num_threads()
            for worker, call in zip(self._workers, self._divide_requests(requests), strict=False):
                if not call:
                    continue
                worker.requests += call
                worker.calls.append(call)
                if not worker.is_running:
                    Thread(target=self._run_worker, args=[worker], daemon=False).start()
                    worker.is_running = True

    def _reset_workers(self) -> None:
        self._process_id = os.getpid()
        self._lock = Lock()
        self._workers = [_Worker() for _ in range(_MAX_CPU_WORKERS if self._is_cpu else 1)]

    def _divide_requests(self, requests: Sequence[SearchRequest]) -> list[deque[SearchRequest]]:
        """Return the requests of the first workers, balanced by their unfinished source tokens."""
        loads = [
            sum(len(request.source) for request in worker.requests if not request.future.done())
            for worker in self._workers
        ]
        token_count = sum(loads) + sum(len(request.source) for request in requests)
        worker_count = self._choose_worker_count(token_count // _MIN_TOKENS_PER_WORKER)
        calls = [deque[SearchRequest]() for _ in range(worker_count)]
        for request in sorted(requests, key=lambda request: -len(request.source)):
            index = min(range(worker_count), key=loads.__getitem__)
            calls[index].append(request)
            loads[index] += len(request.source)
        return calls

    def _choose_worker_count(self, max_count: int) -> int:
        """Return the highest count, up to `max_count`, among those that leave the fewest threads idle."""
        counts = range(1, min(max_count, len(self._workers)) + 1)
        return max(counts, key=lambda count: (self._thread_count // count * count, count), default=1)

    def _run_worker(self, worker: _Worker) -> None:
        if self._network.embedding.is_cuda:
            torch.cuda.set_device(self._network.embedding.device)
        while self._prepare_step(worker):
            try:
                worker.search = worker.search or self._create_search()
                self._admit_requests(worker, worker.search)
                if worker.search.active_requests:
                    worker.search.run_step()
            except Exception as error:
                self._recover_from_error(worker, error)

    def _prepare_step(self, worker: _Worker) -> bool:
        """Return whether `worker` has an unfinished request, and give this thread its intra-op threads."""
        with self._lock:
            while worker.requests and worker.requests[0].future.done():
                worker.requests.popleft()
            worker.is_running = bool(worker.requests)
            thread_count = self._thread_count  # New threads inherit the last value that was set.
            if worker.is_running:
                thread_count = max(1, thread_count // sum(other.is_running for other in self._workers))
            elif self._is_cpu or (worker.search and worker.search.active_requests):
                worker.search = None  # This frees a CPU's cache, and drops cancelled requests.
            if thread_count != torch.get_num_threads():
                torch.set_num_threads(thread_count)
            return worker.is_running

    def _create_search(self) -> BeamSearch:
        if self._is_cpu:
            worker_tokens = _MAX_CPU_TOKENS // self._choose_worker_count(_MAX_CPU_WORKERS)
            return DynamicBeamSearch(
                self._network, self._vocabulary, min(self.cpu_batch_tokens, worker_tokens)
            )
        search_type = StaticBeamSearch if supports_static_search(self._network) else DynamicBeamSearch
        return search_type(self._network, self._vocabulary, self._gpu_batch_size)

    def _admit_requests(self, worker: _Worker, search: BeamSearch) -> None:
        """Admit one request of each call in turn, until `search` is full. Cancelled requests are dropped."""
        with self._lock:
            while worker.calls and (
                worker.calls[0][0].future.done() or search.admit_request(worker.calls[0][0])
            ):
                call = worker.calls.popleft()
                call.popleft()
                if call:
                    worker.calls.append(call)

    def _recover_from_error(self, worker: _Worker, error: Exception) -> None:
        """Fail the requests of the batch. If a GPU ran out of memory, retry them with half the batch size."""
        with self._lock:
            requests = (worker.search and worker.search.active_requests) or list(worker.requests)
            worker.search = None
            if isinstance(error, torch.OutOfMemoryError):
                beam_size = max(request.config.beam_size for request in worker.requests)
                if self._gpu_batch_size >= 2 * beam_size:
                    self._gpu_batch_size //= 2
                    worker.calls = deque([deque(worker.requests)])
                    return
                self._gpu_batch_size = MAX_BATCH_SIZE
                error = UserError(
                    f"the GPU has too little free memory to parse with a beam of {beam_size}; "
                    "lower the beam, or parse on the CPU"
                )
        for request in requests:
            with suppress(InvalidStateError):
                request.future.set_exception(error)
