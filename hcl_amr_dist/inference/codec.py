"""The steps around the search: sentences to token ids, and hypotheses to results."""

import heapq
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from hcl_amr_dist.amr.coverage import count_uncovered_words
from hcl_amr_dist.amr.grammar import MAX_TOKENS
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.linearization import DecodedGraph
from hcl_amr_dist.inference.beam_search import Hypothesis, SearchRequest
from hcl_amr_dist.inference.result import Result, Status
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.storage.files import is_valid_text

_MAX_CHARACTERS = 128 * MAX_TOKENS  # No subword has more than 128 characters.
_INVISIBLE_CATEGORIES = ("Zs", "Zl", "Zp", "Cc", "Cf")  # spaces, controls, and formats such as U+200B


class SentenceCodec:
    def __init__(self, model: ModelArtifact) -> None:
        self._vocabulary = model.vocabulary
        self._coverage_penalty = model.coverage_penalty
        self._max_tokens = min(MAX_TOKENS, model.architecture.max_positions)

    def compute_max_length(self, source_length: int) -> int:
        """Return the maximum target length for a source, which bounds a repetition loop."""
        return min(64 + self._vocabulary.max_length_ratio * source_length, self._max_tokens)

    def build_result(self, sentence: str, hypotheses: list[Hypothesis], n_best: int) -> Result:
        """Return the best graph of `hypotheses`, with up to `n_best - 1` alternatives."""
        best, *others = islice(self._iterate_results(sentence, hypotheses), n_best)
        return replace(best, alternatives=tuple(others))

    def _iterate_results(self, sentence: str, hypotheses: list[Hypothesis]) -> Iterator[Result]:
        """Yield distinct graphs, best first. Different subword sequences can spell the same graph."""
        seen: list[Graph] = []
        for hypothesis, (raw_graph, is_repaired) in self._rank_with_coverage_penalty(sentence, hypotheses):
            graph = raw_graph.remove_duplicate_edges()
            if graph not in seen:
                seen.append(graph)
                status: Status = "length-limit" if hypothesis.is_length_limited else "ok"
                yield Result(sentence, "repaired" if is_repaired else status, graph, hypothesis.confidence)

    def _rank_with_coverage_penalty(
        self, sentence: str, hypotheses: list[Hypothesis]
    ) -> Iterator[tuple[Hypothesis, DecodedGraph]]:
        """Rerank sorted `hypotheses` lazily: a penalty only lowers a score, so the next one is a bound."""
        heap: list[tuple[tuple[bool, float], int, Hypothesis, DecodedGraph]] = []
        for index, hypothesis in enumerate(hypotheses):
            decoded = self._vocabulary.decode_graph(hypothesis.tokens)
            if self._coverage_penalty:
                penalty = self._coverage_penalty * count_uncovered_words(decoded.graph, sentence)
                hypothesis = replace(hypothesis, log_probability=hypothesis.log_probability - penalty)
            heapq.heappush(heap, (hypothesis.sort_key, index, hypothesis, decoded))
            while heap and (index + 1 == len(hypotheses) or heap[0][0] <= hypotheses[index + 1].sort_key):
                yield heapq.heappop(heap)[2:]

    def encode_sentences(self, sentences: list[str]) -> list[tuple[int, ...] | Status]:
        """Return each sentence's token ids, or the status that explains why it gets no graph."""
        statuses = list(map(_check_sentence, sentences))
        valid_sentences = [
            sentence for sentence, status in zip(sentences, statuses, strict=True) if not status
        ]
        sources: Iterator[tuple[int, ...] | Status] = (
            tuple(source) if len(source) <= self._max_tokens else "too-long"
            for source in self._vocabulary.encode_sentences(valid_sentences)
        )
        return [status or next(sources) for status in statuses]


@dataclass(frozen=True)
class ParseCall:
    """The sentences of one call, each with its search request or with the status that it gets instead."""

    codec: SentenceCodec
    sentences: Sequence[str]
    requests: Sequence[SearchRequest | Status]
    n_best: int

    @property
    def distinct_requests(self) -> list[SearchRequest]:
        return [request for request in dict.fromkeys(self.requests) if isinstance(request, SearchRequest)]

    def collect_results(self, first_index: int = 0) -> list[Result]:
        """Wait for every search, and return the results. If this raises, the other searches are cancelled."""
        results: list[Result] = []
        try:
            for sentence, request in zip(self.sentences, self.requests, strict=True):
                if isinstance(request, SearchRequest):
                    result = self.codec.build_result(sentence, request.future.result(), self.n_best)
                else:
                    result = Result(sentence, request)
                results.append(replace(result, index=first_index + len(results), has_n_best=self.n_best > 1))
        finally:
            for request in self.distinct_requests:
                request.future.cancel()
        return results


def _check_sentence(sentence: str) -> Status | None:
    """Return the status of a sentence that cannot be tokenized."""
    if not isinstance(sentence, str):
        raise TypeError(f"a sentence must be a str, not {type(sentence).__name__}")
    if not is_valid_text(sentence):
        return "undecodable"
    if all(unicodedata.category(character) in _INVISIBLE_CATEGORIES for character in sentence):
        return "empty"
    return "too-long" if len(sentence) > _MAX_CHARACTERS else None
