"""Grammar-constrained beam search with dynamic shapes, which computes only live hypotheses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.amr.token_graph import compute_example_seed
from hcl_amr_dist.arrays import Array, compute_positions
from hcl_amr_dist.inference.beam_search import (
    Hypothesis,
    SearchRequest,
    compute_pruning_threshold,
    finalize_hypothesis,
)
from hcl_amr_dist.inference.decoding_step import run_decoder_step
from hcl_amr_dist.inference.kv_cache import PagedKVCache
from hcl_amr_dist.inference.sense_prior import build_sense_prior
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.output_head import OutputHead, OutputRows, TopTokens

_REFILL_FRACTION = 0.8  # Sentences are admitted below this load, so that the encoder gets several at once.
_MIN_COST = 8  # source tokens. It limits the number of sentences.
_MAX_COST_FRACTION = 0.4  # of the batch, so that the longest sentence leaves room for others
_CAPACITY_STEP = 32  # tokens


class _Candidates(NamedTuple):
    """Parallel arrays: a hypothesis's row, a next token, and the score including that token."""

    rows: Array
    tokens: Array
    scores: Array


class _Beams:
    """The search state. Rows are the unfinished hypotheses, grouped by sentence."""

    def __init__(self, grammar: Grammar, start_token_id: int, max_sentence_count: int) -> None:
        self.grammar = grammar
        self.start_token_id = start_token_id
        self.state = grammar.create_state(np.zeros(0), _CAPACITY_STEP)
        self.sentences = np.zeros(0, np.int64)  # [rows]
        self.scores = np.zeros(0, np.float32)  # [rows]
        # By sentence. A beam's size excludes its finished hypotheses.
        self.max_lengths, self.beam_sizes, self.seeds = np.zeros((3, max_sentence_count), np.int64)
        self.margins, self.finished_mean_scores = np.zeros((2, max_sentence_count), np.float32)
        self.finished: dict[int, list[Hypothesis]] = {}

    def admit_sentences(self, sentences: Array, requests: Sequence[SearchRequest]) -> None:
        for sentence, request in zip(sentences.tolist(), requests, strict=True):
            self.max_lengths[sentence] = request.max_length
            self.beam_sizes[sentence] = request.config.beam_size
            self.seeds[sentence] = compute_example_seed(request.source)
            self.margins[sentence] = request.config.margin
            self.finished_mean_scores[sentence] = -np.inf
            self.finished[sentence] = []
        start_tokens = np.full(len(sentences), self.start_token_id)
        capacity = self.state.tokens.shape[1] - 1
        self.state = self.state.concatenate_rows(self.grammar.create_state(start_tokens, capacity))
        self.sentences = np.append(self.sentences, sentences)
        self.scores = np.append(self.scores, np.zeros(len(sentences), np.float32))

    def reserve_next_token(self) -> None:
        """Fit the prefixes' capacity to the longest plus one token, since every step copies them."""
        length = int(self.state.lengths.max())
        if not 0 < self.state.tokens.shape[1] - length <= 2 * _CAPACITY_STEP:
            self.state = self.state.resize(length + _CAPACITY_STEP)

    def select_candidates(self, candidates: _Candidates) -> tuple[_Candidates, Array]:
        """Return each sentence's best candidates, and the score that a further one must reach."""
        order = np.lexsort((-candidates.scores, self.sentences[candidates.rows]))
        sentences = self.sentences[candidates.rows[order]]
        scores = candidates.scores[order]
        ranks = compute_positions(np.bincount(sentences))
        beam_sizes = self.beam_sizes[sentences]
        best_scores = np.full_like(self.finished_mean_scores, -np.inf)
        lengths = np.ones_like(self.finished_mean_scores)
        best_scores[sentences[ranks == 0]] = scores[ranks == 0]
        lengths[self.sentences] = self.state.lengths
        thresholds = compute_pruning_threshold(best_scores, self.finished_mean_scores, lengths, self.margins)
        is_last = ranks == beam_sizes - 1
        thresholds[sentences[is_last]] = np.maximum(thresholds[sentences[is_last]], scores[is_last])
        selected = order[(ranks < beam_sizes) & (scores >= thresholds[sentences])]
        return _Candidates(*(column[selected] for column in candidates)), thresholds

    def append_candidates(self, candidates: _Candidates) -> Array:
        """Replace the rows with `candidates`, and remove the finished. Return each remaining row's parent."""
        self._select_rows(candidates.rows)
        self.scores = candidates.scores
        state = self.state
        self.grammar.append_tokens(state, candidates.tokens)
        is_finished = state.is_finished
        if not is_finished.any():
            return candidates.rows
        for row, sentence in zip(np.flatnonzero(is_finished), self.sentences[is_finished], strict=True):
            tokens = state.tokens[row, 1 : state.lengths[row]].tolist()
            score = self.scores[row]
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
        self.sentences = self.sentences[rows]
        self.scores = self.scores[rows]


class DynamicBeamSearch:
    """Implements `BeamSearch`, with about `batch_tokens` source tokens in flight at beam 5."""

    @torch.inference_mode()
    def __init__(self, network: Network, vocabulary: Vocabulary, batch_tokens: int) -> None:
        self._network = network
        self._sense_prior = build_sense_prior(vocabulary, network.embedding.device)
        self._batch_tokens = batch_tokens
        self._max_sentence_count = batch_tokens // _MIN_COST + 1
        self._beams = _Beams(vocabulary.grammar, vocabulary.start_token_id, self._max_sentence_count)
        self._cache = PagedKVCache(network, self._max_sentence_count)
        self._parent_rows = np.zeros(0, np.int64)
        self._request_by_sentence: dict[int, SearchRequest] = {}
        self._new_requests: list[SearchRequest] = []
        self._load = 0  # the cost of the active requests

    @property
    def active_requests(self) -> list[SearchRequest]:
        return [*self._request_by_sentence.values(), *self._new_requests]

    def admit_request(self, request: SearchRequest) -> bool:
        cost = self._compute_cost(request)
        max_load = self._batch_tokens - cost if self._new_requests else _REFILL_FRACTION * self._batch_tokens
        if self._load > max_load:
            return False
        self._load += cost
        self._new_requests.append(request)
        return True

    @torch.inference_mode()
    def run_step(self) -> None:
        """Extend every live hypothesis by one token, and complete the requests that have none left."""
        if self._new_requests:
            self._start_new_requests()
        beams = self._beams
        beams.reserve_next_token()
        cache = self._cache.prepare_step(beams.state.lengths, beams.sentences, self._parent_rows)
        rows = run_decoder_step(
            self._network,
            beams.grammar.layout,
            beams.state.slice_columns(cache.prefix_slots.shape[1]),
            beams.max_lengths[beams.sentences],
            beams.seeds[beams.sentences],
            cache,
            self._sense_prior,
        )
        self._parent_rows = beams.append_candidates(self._find_best_candidates(rows))
        for sentence in self._request_by_sentence.keys() - beams.sentences.tolist():
            request = self._request_by_sentence.pop(sentence)
            self._load -= self._compute_cost(request)
            request.set_hypotheses(beams.finished.pop(sentence))

    def _compute_cost(self, request: SearchRequest) -> int:
        cost = len(request.source) * max(request.config.beam_size, 5) // 5
        return max(min(cost, int(_MAX_COST_FRACTION * self._batch_tokens)), _MIN_COST)

    def _start_new_requests(self) -> None:
        requests = self._new_requests
        active_sentences = np.array(list(self._request_by_sentence), np.int64)
        sentences = np.setdiff1d(np.arange(self._max_sentence_count), active_sentences)[: len(requests)]
        self._cache.encode_sources([request.source for request in requests], sentences, active_sentences)
        self._beams.admit_sentences(sentences, requests)
        self._request_by_sentence.update(zip(sentences.tolist(), requests, strict=True))
        self._new_requests = []

    def _find_best_candidates(self, rows: OutputRows) -> _Candidates:
        beams = self._beams
        beam_size = int(beams.beam_sizes[beams.sentences].max())
        head = OutputHead(self._network, beams.grammar, rows.states.dtype)
        top_tokens, text_class_scores = head.find_structure_tokens(rows, beam_size)
        all_rows = np.arange(len(beams.scores))
        structure, thresholds = beams.select_candidates(
            _collect_candidates(top_tokens, all_rows, beams.scores)
        )

        # The text class bounds the score of every text token, so most rows skip the text head.
        text_bounds = beams.scores + text_class_scores.cpu().numpy()
        text_rows = np.flatnonzero(text_bounds > thresholds[beams.sentences])
        if not len(text_rows):
            return structure
        text = _collect_candidates(
            head.find_text_tokens(rows, text_rows, beam_size), text_rows, text_bounds[text_rows]
        )
        return beams.select_candidates(_Candidates(*map(np.concatenate, zip(structure, text, strict=True))))[
            0
        ]


def _collect_candidates(top_tokens: TopTokens, rows: Array, scores: Array) -> _Candidates:
    """Return the allowed tokens of `top_tokens`, as continuations of the `rows` that have `scores`."""
    values, tokens = (part.cpu().numpy() for part in top_tokens)
    is_allowed = values > -np.inf
    total_scores = scores[:, None] + values
    return _Candidates(rows[np.nonzero(is_allowed)[0]], tokens[is_allowed], total_scores[is_allowed])
