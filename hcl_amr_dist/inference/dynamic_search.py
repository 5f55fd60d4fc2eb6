"""Grammar-constrained beam search with dynamic shapes, which computes only live hypotheses."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.arrays import Array, compute_positions
from hcl_amr_dist.data.vocabulary import Vocabulary
from hcl_amr_dist.inference.beam_search import (
    BeamSearchConfig,
    Hypothesis,
    compute_pruning_threshold,
    compute_top_k,
    finalize_hypothesis,
)
from hcl_amr_dist.inference.kv_cache import PagedKVCache
from hcl_amr_dist.model.network import Network, compute_log_probabilities

_REFILL_FRACTION = 0.8  # Sentences are admitted below this load, so that the encoder gets several at once.
_MAX_SENTENCE_COUNT = 512  # in flight
_CAPACITY_STEP = 32  # tokens
_TEXT_BLOCK_ROWS = 16  # The vocabulary-sized temporaries of this many rows stay in the CPU's cache.


class SearchRequest(NamedTuple):
    """`handle_finished` receives the hypotheses, best first."""

    source: Array
    max_length: int
    config: BeamSearchConfig
    handle_finished: Callable[[list[Hypothesis]], None]


class _Candidates(NamedTuple):
    """Parallel arrays: a hypothesis's row, a next token, and the score including that token."""

    rows: Array
    tokens: Array
    scores: Array


class _Beams:
    """The search state. Rows are the unfinished hypotheses, grouped by sentence."""

    def __init__(self, grammar: Grammar, start_token_id: int) -> None:
        self.grammar, self.start_token_id = grammar, start_token_id
        self.state = grammar.create_state(np.zeros(0), _CAPACITY_STEP)
        self.sentences, self.scores = np.zeros(0, np.int64), np.zeros(0, np.float32)  # [rows]
        # By sentence. A beam's size excludes its finished hypotheses.
        self.max_lengths, self.beam_sizes = np.zeros((2, _MAX_SENTENCE_COUNT), np.int64)
        self.margins, self.finished_mean_scores = np.zeros((2, _MAX_SENTENCE_COUNT), np.float32)
        self.finished: dict[int, list[Hypothesis]] = {}

    def admit_sentences(self, sentences: Array, requests: Sequence[SearchRequest]) -> None:
        for sentence, (_, max_length, config, _) in zip(sentences.tolist(), requests, strict=True):
            self.max_lengths[sentence], self.beam_sizes[sentence] = max_length, config.beam_size
            self.margins[sentence], self.finished_mean_scores[sentence] = config.margin, -np.inf
            self.finished[sentence] = []
        start_tokens, capacity = np.full(len(sentences), self.start_token_id), self.state.tokens.shape[1] - 1
        self.state = self.state.concatenate_rows(self.grammar.create_state(start_tokens, capacity))
        self.sentences = np.append(self.sentences, sentences)
        self.scores = np.append(self.scores, np.zeros(len(sentences), np.float32))

    def reserve_next_token(self) -> None:
        """Every step copies the prefixes, so their capacity follows the longest."""
        length = int(self.state.lengths.max())
        if not 0 < self.state.tokens.shape[1] - length <= 2 * _CAPACITY_STEP:
            self.state = self.state.resize(length + _CAPACITY_STEP)

    def select_candidates(self, candidates: _Candidates) -> tuple[_Candidates, Array]:
        """Return each sentence's best candidates, and the score that a further one must reach."""
        order = np.lexsort((-candidates.scores, self.sentences[candidates.rows]))
        sentences, scores = self.sentences[candidates.rows[order]], candidates.scores[order]
        ranks, beam_sizes = compute_positions(np.bincount(sentences)), self.beam_sizes[sentences]
        best_scores = np.full_like(self.finished_mean_scores, -np.inf)
        lengths = np.ones_like(self.finished_mean_scores)
        best_scores[sentences[ranks == 0]], lengths[self.sentences] = scores[ranks == 0], self.state.lengths
        thresholds = compute_pruning_threshold(best_scores, self.finished_mean_scores, lengths, self.margins)
        is_last = ranks == beam_sizes - 1
        thresholds[sentences[is_last]] = np.maximum(thresholds[sentences[is_last]], scores[is_last])
        selected = order[(ranks < beam_sizes) & (scores >= thresholds[sentences])]
        return _Candidates(*(column[selected] for column in candidates)), thresholds

    def append_candidates(self, candidates: _Candidates) -> Array:
        """Replace the rows with `candidates`, and remove the finished. Return each remaining row's parent."""
        self._select_rows(candidates.rows)
        self.scores, state = candidates.scores, self.state
        self.grammar.append_tokens(state, candidates.tokens)
        if not (is_finished := state.is_finished).any():
            return candidates.rows
        for row, sentence in zip(np.flatnonzero(is_finished), self.sentences[is_finished], strict=True):
            tokens, score = state.tokens[row, 1 : state.lengths[row]].tolist(), self.scores[row]
            self.finished[sentence].append(
                finalize_hypothesis(tokens, score, self.max_lengths[sentence], self.grammar)
            )
            self.beam_sizes[sentence] -= 1
            self.finished_mean_scores[sentence] = max(
                self.finished_mean_scores[sentence], score / len(tokens)
            )
        self._select_rows(~is_finished)
        parent_rows: Array = candidates.rows[~is_finished]
        return parent_rows

    def _select_rows(self, rows: Array) -> None:
        self.state = self.state.select_rows(rows)
        self.sentences, self.scores = self.sentences[rows], self.scores[rows]


class DynamicBeamSearch:
    """Continuous batching: sentences may be admitted before any step. One thread may use it at a time."""

    def __init__(self, network: Network, vocabulary: Vocabulary, batch_tokens: int) -> None:
        self._network, self._beams = network, _Beams(vocabulary.grammar, vocabulary.start_token_id)
        with torch.inference_mode():
            self._cache = PagedKVCache(network, vocabulary.layout, _MAX_SENTENCE_COUNT, batch_tokens)
        self._parent_rows = np.zeros(0, np.int64)
        self.active_requests: dict[int, SearchRequest] = {}

    @property
    def free_count(self) -> int:
        return _MAX_SENTENCE_COUNT - len(self.active_requests)

    @torch.inference_mode()
    def admit_requests(self, requests: Sequence[SearchRequest]) -> None:
        active_sentences = np.array(list(self.active_requests), np.int64)
        sentences = np.setdiff1d(np.arange(_MAX_SENTENCE_COUNT), active_sentences)[: len(requests)]
        self._cache.encode_sources([request.source for request in requests], sentences, active_sentences)
        self._beams.admit_sentences(sentences, requests)
        self.active_requests.update(zip(sentences.tolist(), requests, strict=True))

    @torch.inference_mode()
    def run_step(self) -> None:
        """Extend every live hypothesis by one token, and complete the requests that have none left."""
        beams = self._beams
        beams.reserve_next_token()
        states, logits = self._cache.decode_step(beams.state, beams.sentences, self._parent_rows)
        self._parent_rows = beams.append_candidates(
            _find_best_candidates(self._network, beams, states, logits)
        )
        for sentence in self.active_requests.keys() - beams.sentences.tolist():
            hypotheses = sorted(beams.finished.pop(sentence), key=lambda hypothesis: hypothesis.sort_key)
            self.active_requests.pop(sentence).handle_finished(hypotheses)


def run_dynamic_search(
    network: Network,
    vocabulary: Vocabulary,
    sources: Sequence[Array],
    max_lengths: Array,
    config: BeamSearchConfig,
    batch_tokens: int = 1024,
    cancellation: Event | None = None,
) -> list[list[Hypothesis]]:
    """Return each source's hypotheses, best first.

    About `batch_tokens` source tokens are in flight. Sources are admitted in order as earlier ones finish,
    so the search is fastest with the longest first.
    """
    lengths, results = list(map(len, sources)), [list[Hypothesis]() for _ in sources]
    search = DynamicBeamSearch(network, vocabulary, min(sum(lengths), batch_tokens + max(lengths)))
    pending = deque(
        SearchRequest(source, int(max_length), config, result.extend)
        for source, max_length, result in zip(sources, max_lengths, results, strict=True)
    )
    while (pending or search.active_requests) and not (cancellation and cancellation.is_set()):
        token_count = sum(len(request.source) for request in search.active_requests.values())
        if pending and search.free_count and token_count <= _REFILL_FRACTION * batch_tokens:
            admitted = [pending.popleft()]
            token_count += len(admitted[0].source)
            while (
                pending
                and len(admitted) < search.free_count
                and (token_count := token_count + len(pending[0].source)) <= batch_tokens
            ):
                admitted.append(pending.popleft())
            search.admit_requests(admitted)
        search.run_step()
    return results


def _find_best_candidates(
    network: Network, beams: _Beams, states: Tensor, structure_logits: Tensor
) -> _Candidates:
    grammar, state, beam_size = beams.grammar, beams.state, int(beams.beam_sizes[beams.sentences].max())
    to_tensor = partial(torch.as_tensor, device=states.device)
    token_budgets = beams.max_lengths[beams.sentences] - (state.lengths - 1) - state.depths
    mask = grammar.compute_structure_mask(state.states, state.pointer_counts, token_budgets)
    structure_scores = compute_log_probabilities(structure_logits, to_tensor(mask))
    all_rows, first_structure_id = np.arange(len(states)), grammar.layout.text_token_count + 1
    structure, thresholds = beams.select_candidates(
        _collect_candidates(structure_scores[:, 1:], all_rows, beams.scores, beam_size, first_structure_id)
    )

    # The text class bounds the score of every text token, so most rows skip the text head.
    text_class_scores = beams.scores + structure_scores[:, 0].cpu().numpy()
    rows = np.flatnonzero(text_class_scores > thresholds[beams.sentences])
    if not len(rows):
        return structure
    logits, parts = network.build_text_head(states.dtype)(states[to_tensor(rows)]), [structure]
    block_size = _TEXT_BLOCK_ROWS if states.is_cpu else len(rows)
    for start in range(0, len(rows), block_size):
        block = rows[start : start + block_size]
        mask = grammar.compute_text_mask(state.states[block], token_budgets[block])
        text_scores = compute_log_probabilities(logits[start : start + block_size], to_tensor(mask))
        parts.append(_collect_candidates(text_scores, block, text_class_scores[block], beam_size, 0))
    return beams.select_candidates(_Candidates(*map(np.concatenate, zip(*parts, strict=True))))[0]


def _collect_candidates(
    log_probabilities: Tensor, rows: Array, scores: Array, count: int, first_token_id: int
) -> _Candidates:
    """Return the `count` best allowed tokens of each row."""
    values, columns = (part.cpu().numpy() for part in compute_top_k(log_probabilities, count))
    is_allowed = values > -np.inf
    total_scores = scores[:, None] + values
    return _Candidates(
        rows[np.nonzero(is_allowed)[0]], columns[is_allowed] + first_token_id, total_scores[is_allowed]
    )
