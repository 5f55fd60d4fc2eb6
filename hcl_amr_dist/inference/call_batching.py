"""Merging the searches that several threads request from one `Parser`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Condition

from hcl_amr_dist.arrays import Array
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, Hypothesis
from hcl_amr_dist.inference.static_search import FinishHandler

type SearchFunction = Callable[[Sequence[Array], BeamSearchConfig, FinishHandler], None]


@dataclass(eq=False)
class _Call:
    sources: Sequence[Array]
    config: BeamSearchConfig
    handle_finished: FinishHandler
    is_finished: bool = False


class CallBatcher:
    """One caller at a time searches, for itself and for every waiting call with the same config.

    There is no background thread, so a `Parser` needs no closing and works in a forked process.
    """

    def __init__(self, search: SearchFunction) -> None:
        self._search = search
        self._reset_state()

    def _reset_state(self) -> None:
        self._process_id = os.getpid()
        self._condition = Condition()
        self._is_searching = False
        self.calls: list[_Call] = []  # waiting or running

    def search_sources(
        self, sources: Sequence[Array], config: BeamSearchConfig, handle_finished: FinishHandler
    ) -> None:
        """If a search raises, only its thread fails. The others retry, and may get a result twice."""
        if self._process_id != os.getpid():  # A forked process lacks the threads of the parent's calls.
            self._reset_state()
        call, batch = _Call(sources, config, handle_finished, is_finished=not sources), []
        try:
            with self._condition:
                self.calls.append(call)
                self._condition.wait_for(lambda: call.is_finished or not self._is_searching)
                if call.is_finished:
                    return
                batch = [other for other in self.calls if other.config == config and not other.is_finished]
                self._is_searching = True
            self._search_batch(batch)
        finally:
            with self._condition:
                self.calls = [other for other in self.calls if other is not call]
                if batch:
                    self._is_searching = False
                    self._condition.notify_all()

    def _search_batch(self, batch: list[_Call]) -> None:
        origins = [(call, index) for call in batch for index in range(len(call.sources))]

        def dispatch_hypotheses(position: int, hypotheses: list[Hypothesis]) -> None:
            call, index = origins[position]
            call.handle_finished(index, hypotheses)

        self._search([call.sources[index] for call, index in origins], batch[0].config, dispatch_hypotheses)
        for call in batch:
            call.is_finished = True
