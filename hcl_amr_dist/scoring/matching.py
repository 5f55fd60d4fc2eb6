"""Exact Smatch: the variable mapping that maximizes the number of triples that two graphs share."""

import time
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

from hcl_amr_dist.scoring.candidates import find_candidates
from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.relaxation import compute_bounds
from hcl_amr_dist.scoring.triples import TriplePair, Triples, intersect_triples

# Both limits count cells and links. A batch amortizes the cost of each array operation.
_MAX_BATCH_SIZE = 600_000
_MAX_PAIR_SIZE = 4_000_000


class Match(NamedTuple):
    """A pair's counts, and for each gold variable the index of its predicted variable, or -1."""

    counts: MatchCounts
    mapping: list[int]


def find_best_matches(pairs: Iterable[TriplePair], timeout_seconds: float) -> Iterator[Match]:
    """Yield the best match of each `(gold, predicted)` pair, in order. `timeout_seconds` applies per pair."""
    batch: list[TriplePair] = []
    batch_size = 0
    for gold, predicted in pairs:
        pair_size = _estimate_pair_size(gold, predicted)
        if batch_size + pair_size > _MAX_BATCH_SIZE:
            yield from _match_batch(batch, timeout_seconds)
            batch = []
            batch_size = 0
        batch.append((gold, predicted))
        batch_size += pair_size
    yield from _match_batch(batch, timeout_seconds)


def _estimate_pair_size(gold: Triples, predicted: Triples) -> int:
    """Return an upper bound on the number of cells and links, including the padding of `solve_assignment`."""
    smaller_count, larger_count = sorted((gold.variable_count, predicted.variable_count))
    padded_cell_count = min(larger_count, smaller_count**2) ** 2
    max_link_count = len(gold.edges) * len(predicted.edges)
    return 1 + max(smaller_count * larger_count, padded_cell_count) + max_link_count


def _match_batch(pairs: list[TriplePair], timeout_seconds: float) -> Iterator[Match]:
    search_mask = [_is_search_needed(gold, predicted) for gold, predicted in pairs]
    search_results = _search_mappings(list(compress(pairs, search_mask)), timeout_seconds)
    for pair, is_searched in zip(pairs, search_mask, strict=True):
        yield next(search_results) if is_searched else _match_by_index(*pair)


def _is_search_needed(gold: Triples, predicted: Triples) -> bool:
    """Return False if a graph is empty, the pair exceeds `_MAX_PAIR_SIZE`, or the graphs are identical."""
    if not (gold.triple_count and predicted.triple_count):
        return False
    return _estimate_pair_size(gold, predicted) <= _MAX_PAIR_SIZE and gold != predicted


def _search_mappings(pairs: list[TriplePair], timeout_seconds: float) -> Iterator[Match]:
    deadline = time.monotonic() + timeout_seconds
    candidates = find_candidates(pairs)
    bounds = compute_bounds(candidates, deadline)
    remaining_seconds = deadline - time.monotonic()
    for pair_index, (gold, predicted) in enumerate(pairs):
        if bounds.lower[pair_index] < bounds.upper[pair_index] and remaining_seconds > 0:
            from hcl_amr_dist.scoring.solver import close_optimality_gap  # Small corpora rarely need HiGHS.

            close_optimality_gap(candidates, bounds, pair_index, remaining_seconds)
        lower_bound = int(bounds.lower[pair_index])
        upper_bound = int(bounds.upper[pair_index])
        gap = upper_bound - lower_bound
        counts = MatchCounts(lower_bound, gold.triple_count, predicted.triple_count, gap)
        yield Match(counts, bounds.mappings[pair_index])


def _match_by_index(gold: Triples, predicted: Triples) -> Match:
    """Map variables with equal indices. This is optimal if the graphs are identical or one is empty."""
    mapping = [index if index < predicted.variable_count else -1 for index in range(gold.variable_count)]
    shared_triples = gold if gold == predicted else intersect_triples(gold, predicted, mapping)
    matched_count = shared_triples.triple_count
    gap = min(gold.triple_count, predicted.triple_count) - matched_count
    return Match(MatchCounts(matched_count, gold.triple_count, predicted.triple_count, gap), mapping)
