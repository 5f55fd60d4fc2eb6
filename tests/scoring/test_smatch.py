"""Exact Smatch, checked against known counts and brute force."""

import json
import random
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.scoring import MatchCounts, matching, score
from hcl_amr_dist.scoring.assignment import compute_max_marginals, solve_assignment
from hcl_amr_dist.scoring.candidates import find_candidates
from hcl_amr_dist.scoring.matching import find_best_matches
from hcl_amr_dist.scoring.metrics import GRAPH_TRANSFORMS, score_pairs
from hcl_amr_dist.scoring.relaxation import compute_bounds
from hcl_amr_dist.scoring.solver import close_optimality_gap
from hcl_amr_dist.scoring.triples import TriplePair, Triples, extract_triples, intersect_triples
from tests.scoring.random_graphs import generate_graph, generate_isomorphic_graph, generate_triple_pairs

TIMEOUT_SECONDS = 60


def compute_corpus_smatch(pairs, timeout_seconds=2):
    return sum((match.counts for match in score_pairs(pairs, False, timeout_seconds)[0]), MatchCounts())


def compute_brute_force_optimum(gold: Triples, predicted: Triples) -> int:
    predicted_triples = {*predicted.labels, *predicted.edges}

    def count_matches(mapping: tuple[int, ...]) -> int:
        labels = {(mapping[variable], role, value) for variable, role, value in gold.labels}
        edges = {(mapping[source], role, mapping[target]) for source, role, target in gold.edges}
        return len(predicted_triples & {*labels, *edges})

    targets = range(max(gold.variable_count, predicted.variable_count))
    return max(map(count_matches, permutations(targets, gold.variable_count)))


def compute_match_counts(pairs: list[TriplePair]) -> list[int]:
    return [match.counts.matched for match in find_best_matches(pairs, TIMEOUT_SECONDS)]


def assert_isomorphic_copies_match(corpus_path: Path) -> None:
    rng = random.Random(0)
    graphs = [entry.graph for entry in read_corpus(corpus_path) if entry.graph]
    scores = score(
        graphs, [generate_isomorphic_graph(graph, rng).to_penman() for graph in graphs], resamples=1
    )
    for metric, counts in scores.counts.items():
        assert counts == MatchCounts(counts.gold, counts.gold, counts.gold), (corpus_path, metric)


def test_smatch_equals_known_counts(cases_directory: Path) -> None:
    for case in json.loads((cases_directory / "score-pairs.json").read_text()):
        expected = MatchCounts(case["matched"], case["gold_triples"], case["predicted_triples"])
        assert score(case["gold"], case["predicted"], resamples=1).smatch == expected, case["name"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.randoms(use_true_random=False), st.integers(1, 6), st.integers(1, 6))
def test_smatch_equals_brute_force_for_every_transform(
    rng: random.Random, gold_variable_count: int, predicted_variable_count: int
) -> None:
    gold = extract_triples(generate_graph(rng, gold_variable_count))
    predicted = extract_triples(generate_graph(rng, predicted_variable_count))
    pairs = [(gold, predicted)]
    pairs += [(transform(gold), transform(predicted)) for transform in GRAPH_TRANSFORMS.values()]
    for pair, (counts, mapping) in zip(pairs, find_best_matches(pairs, TIMEOUT_SECONDS), strict=True):
        optimum = compute_brute_force_optimum(*pair)
        assert counts == MatchCounts(optimum, pair[0].triple_count, pair[1].triple_count)
        assert intersect_triples(*pair, mapping).triple_count == counts.matched
        assert all(mapping.count(target) == 1 for target in mapping if target >= 0)


def test_solver_closes_gaps_at_brute_force_optimum() -> None:
    pairs = generate_triple_pairs(pair_count=150, variable_count=6)
    candidates = find_candidates(pairs)
    bounds = compute_bounds(candidates, deadline=0)
    optima = [compute_brute_force_optimum(*pair) for pair in pairs]
    assert (bounds.lower <= optima).all() and (optima <= bounds.upper).all()
    assert (bounds.lower < optima).sum() > 20
    for pair_index in np.flatnonzero(bounds.lower < bounds.upper).tolist():
        close_optimality_gap(candidates, bounds, pair_index, TIMEOUT_SECONDS)
    assert bounds.lower.tolist() == optima == bounds.upper.tolist()
    for pair, mapping, optimum in zip(pairs, bounds.mappings, optima, strict=True):
        assert intersect_triples(*pair, mapping).triple_count == optimum


@pytest.mark.parametrize("shape", [(4, 4), (3, 6), (2, 40)])
def test_assignment_equals_brute_force_for_matrix_and_transpose(shape: tuple[int, int]) -> None:
    rows = np.arange(shape[0])
    for seed in range(5):
        values = np.random.default_rng(seed).integers(30, size=shape).astype(float)
        values[:, 0] += 20  # All rows compete for column 0.
        max_marginals = np.zeros(shape)
        for columns in permutations(range(shape[1]), shape[0]):
            total = values[rows, columns].sum()
            max_marginals[rows, columns] = np.maximum(max_marginals[rows, columns], total)
        for matrix, expected in ((values, max_marginals), (values.T, max_marginals.T)):
            assignment = enumerate(solve_assignment(matrix))
            assert sum(matrix[row, column] for row, column in assignment if column >= 0) == expected.max()
            assert (compute_max_marginals(matrix) == expected).all()


def test_chain_of_one_concept_matches_isomorphic_copy() -> None:
    chain = Graph("0", {str(index): Node("and", [(":op1", str(index + 1))]) for index in range(100)})
    pair = chain, generate_isomorphic_graph(chain, random.Random(0))
    assert compute_corpus_smatch([pair], TIMEOUT_SECONDS) == MatchCounts(201, 201, 201)


def test_match_counts_are_symmetric_and_independent_of_batch_size(monkeypatch: pytest.MonkeyPatch) -> None:
    pairs = generate_triple_pairs(pair_count=30, variable_count=12)
    expected = compute_match_counts(pairs)
    monkeypatch.setattr(matching, "_MAX_BATCH_SIZE", 1)
    assert compute_match_counts([(predicted, gold) for gold, predicted in pairs]) == expected


@pytest.mark.parametrize("exceeded_limit", ["timeout", "pair_size"])
def test_bounds_contain_optimum(exceeded_limit: str, monkeypatch: pytest.MonkeyPatch) -> None:
    pairs = generate_triple_pairs(pair_count=30, variable_count=12)
    optima = compute_match_counts(pairs)
    if exceeded_limit == "pair_size":
        monkeypatch.setattr(matching, "_MAX_PAIR_SIZE", 1)
    timeout_seconds = 0 if exceeded_limit == "timeout" else TIMEOUT_SECONDS
    bounded_counts = [match.counts for match in find_best_matches(pairs, timeout_seconds)]
    assert not all(counts.exact for counts in bounded_counts)
    for counts, optimum in zip(bounded_counts, optima, strict=True):
        assert counts.matched <= optimum <= counts.matched_upper_bound


def test_corpus_smatch_is_additive_and_counts_missing_prediction_as_unmatched() -> None:
    rng = random.Random(0)
    pairs = [(generate_graph(rng, 8), generate_graph(rng, 200, concepts="a")) for _ in range(4)]
    gold = pairs[0][0]
    total = compute_corpus_smatch([*pairs, (gold, None)], TIMEOUT_SECONDS)
    assert total.exact
    shard_counts = [compute_corpus_smatch(shard, TIMEOUT_SECONDS) for shard in (pairs[:1], pairs[1:])]
    assert total == sum(shard_counts, MatchCounts(gold=extract_triples(gold).triple_count))
    assert compute_corpus_smatch([]).f1 == 0


def test_scores_of_real_parser_output_agree_with_amrlib(corpora_directory: Path) -> None:
    output_directory = corpora_directory / "parser-output"
    scores = score(output_directory / "gold.txt", output_directory / "predicted.txt")
    assert scores.smatch == MatchCounts(5912, 7866, 7940)
    amrlib_f1 = {"unlabeled": 0.800, "no_wsd": 0.756, "concepts": 0.836, "named_entities": 0.455}
    amrlib_f1 |= {"negation": 0.742, "reentrancy": 0.634, "srl": 0.707}
    assert {metric: scores[metric].f1 for metric in amrlib_f1} == pytest.approx(amrlib_f1, abs=0.01)


def test_edge_case_graphs_match_isomorphic_copies(cases_directory: Path) -> None:
    assert_isomorphic_copies_match(cases_directory / "graphs.amr")


def test_corpora_match_isomorphic_copies(corpora_directory: Path) -> None:
    corpus_paths = sorted(corpora_directory.glob("*/*.txt"))
    assert corpus_paths
    for corpus_path in corpus_paths:
        assert_isomorphic_copies_match(corpus_path)
