"""The interface, the types and the rules that the dynamic and the static beam search share."""

import math
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, SupportsFloat

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.arrays import Array, ArrayOrTensor, get_array_namespace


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


@dataclass(frozen=True, eq=False)
class SearchRequest:
    """One source to decode. `future` receives its hypotheses, best first, unless it is cancelled."""

    source: Array
    max_length: int
    config: BeamSearchConfig
    future: Future[list[Hypothesis]] = field(default_factory=Future)

    def set_hypotheses(self, hypotheses: list[Hypothesis]) -> None:
        with suppress(InvalidStateError):
            self.future.set_result(sorted(hypotheses, key=lambda hypothesis: hypothesis.sort_key))


class BeamSearch(Protocol):
    """Continuous batching, for one thread at a time. Discard the search if a method raises."""

    @property
    def active_requests(self) -> list[SearchRequest]:
        """The admitted requests that have no hypotheses yet."""

    def admit_request(self, request: SearchRequest) -> bool:
        """Add `request` to the next step, or return False if it must wait. An idle search admits any."""

    def run_step(self) -> None:
        """Advance the active requests, and complete those that have ended."""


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
