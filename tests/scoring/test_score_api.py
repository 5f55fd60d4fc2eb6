"""`score` and `compare`: fine-grained metrics, input types, pairing, options and statistics."""

import random
from dataclasses import fields
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import penman  # type: ignore[import-untyped, unused-ignore]
import pytest
import smatch
from penman.models.amr import model  # type: ignore[import-untyped, unused-ignore]

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.reporting.table_formats import format_latex_table
from hcl_amr_dist.scoring import MatchCounts, compare, score
from hcl_amr_dist.scoring.options import ScoringKeywords, ScoringOptions
from hcl_amr_dist.scoring.seeds import build_summary_table
from hcl_amr_dist.scoring.significance import (
    bootstrap_f1,
    compute_confidence_interval,
    compute_paired_p_value,
)

GOLD = """(w / want-01 :polarity -
   :ARG0 (p / person :wiki "Ada" :name (n / name :op1 "Ada"))
   :ARG1 (g / go-02 :ARG0 p))"""
PREDICTED = """(w / want-01
   :ARG0 (p / person :wiki - :name (n / name :op1 "Ada"))
   :ARG2 (g / go-01 :polarity - :ARG0 p))"""


def build_entry(concept: str, **metadata: str) -> str:
    return "".join(f"# ::{key} {value}\n" for key, value in metadata.items()) + f"(x / {concept})"


def test_metrics_equal_expected_counts() -> None:
    assert score(GOLD, PREDICTED).counts == {
        "smatch": MatchCounts(8, 12, 12),
        "unlabeled": MatchCounts(9, 12, 12),
        "no_wsd": MatchCounts(9, 12, 12),
        "concepts": MatchCounts(3, 4, 4),
        "named_entities": MatchCounts(1, 1, 1),
        "negation": MatchCounts(0, 1, 1),
        "wiki": MatchCounts(0, 1, 1),
        "reentrancy": MatchCounts(6, 7, 7),
        "srl": MatchCounts(6, 9, 9),
    }


def test_unlabeled_metric_keeps_parallel_edges() -> None:
    scores = score("(w / wash-01 :ARG0 (c / cat) :ARG1 c)", "(w / wash-01 :ARG2 (c / cat))")
    assert scores["unlabeled"] == MatchCounts(4, 5, 4)


def test_keywords_match_option_fields() -> None:
    assert ScoringKeywords.__optional_keys__ == {field.name for field in fields(ScoringOptions)}


def test_ignore_wiki_equals_deleting_wiki_attributes() -> None:
    ignored_scores = score(GOLD, PREDICTED, ignore_wiki=True, smatch_package=True)
    gold = GOLD.replace(':wiki "Ada"', "")
    predicted = PREDICTED.replace(":wiki -", "")
    deleted_scores = score(gold, predicted, smatch_package=True)
    assert ignored_scores.counts == deleted_scores.counts
    assert "wiki:ignored" in ignored_scores.signature and "wiki:scored" in deleted_scores.signature


def test_smatch_package_metric_equals_package_and_preserves_global_rng() -> None:
    gold = "(p / pier :mod 7 :part (d / deck))"
    predicted = "(p / pier :mod 8 :part (d / deck) :part d)"
    rng_state = random.getstate()
    scores = score([gold, gold], [predicted, None], smatch_package=True)
    assert random.getstate() == rng_state
    matched_count, predicted_count, gold_count = smatch.get_amr_match(predicted, gold)
    expected = MatchCounts(matched_count, 2 * gold_count, predicted_count)
    assert scores["smatch_package"] == expected != scores.smatch


def test_input_types_give_equal_counts(tmp_path: Path) -> None:
    gold = [GOLD, "(j / jug :consist-of (c / clay :consist-of-of (b / bowl)))"]
    predicted = [PREDICTED, gold[1]]
    for index, text in enumerate(predicted):
        (tmp_path / f"{index}.txt").write_text(text)
    for corpus in [
        "\n\n".join(predicted),
        tmp_path,
        f"{tmp_path}/*.txt",
        sorted(tmp_path.iterdir()),
        map(penman.decode, predicted),
        map(penman.parse, predicted),
        [penman.decode(text, model=model) for text in predicted],
        [SimpleNamespace(penman=text, sentence="A sentence.") for text in predicted],
    ]:
        assert score(gold, corpus, resamples=1).counts == score(gold, predicted, resamples=1).counts


@pytest.mark.parametrize(
    "empty_prediction",
    [None, SimpleNamespace(penman=None, sentence=""), "# ::status too-long\n(a / amr-empty)"],
)
def test_prediction_without_graph_matches_no_triples(empty_prediction: str | None) -> None:
    scores = score([GOLD, GOLD], [GOLD, empty_prediction])
    assert len(scores.without_graph) == 1
    assert all((counts.precision, counts.recall) == (1, 0.5) for counts in scores.counts.values())


def test_pairing_uses_unique_ids() -> None:
    gold = [build_entry("cat", id="a"), build_entry("dog", id="b")]
    scores = score(gold, gold[::-1])
    assert (scores.smatch.f1, scores.paired_by) == (1, "id")


def test_pairing_uses_order_for_duplicate_or_renumbered_ids() -> None:
    gold = [build_entry("cat", id="a", snt="Cat."), build_entry("dog", id="b", snt="Dog.")]
    for first_id, second_id in ("12", "aa"):
        predicted = [
            build_entry("cat", id=first_id, snt="Cat."),
            build_entry("dog", id=second_id, snt="Dog."),
        ]
        scores = score(gold, predicted)
        assert (scores.smatch.f1, scores.paired_by) == (1, "order")


def test_pairing_ignores_tokenization() -> None:
    gold = build_entry("go", snt='"Don’t  go (B-Raf & café)!"')
    predicted = build_entry("go", tok="`` do n't go -LRB- B @-@ Raf &amp; cafe\u0301 -RRB- ! ''")
    assert score(gold, predicted).smatch.f1 == 1


ENTRY_1, ENTRY_2, ENTRY_3 = (build_entry("word", snt=sentence) for sentence in ("One.", "Two.", "Three."))
ENTRY_X, ENTRY_Y = (build_entry("word", id=graph_id) for graph_id in "xy")
DISCONNECTED_GRAPH = penman.Graph([("a", ":instance", "b"), ("c", ":instance", "d")])


@pytest.mark.parametrize(
    ("gold", "predicted", "message_pattern"),
    [
        (
            [ENTRY_1, ENTRY_2, ENTRY_3],
            [ENTRY_1, ENTRY_3],
            r"predicted\[1\], line 1: .*'Three.'.*'Two.' in gold\[1\].*3 gold, 2 predicted",
        ),
        ([ENTRY_1, ENTRY_2], [ENTRY_1], r"gold\[1\], line 1: .*no prediction"),
        ([ENTRY_1], [ENTRY_1, ENTRY_2], r"predicted\[1\], line 1: .*no gold graph"),
        ([ENTRY_X, ENTRY_Y], [ENTRY_Y], "graph x has no prediction"),
        ([ENTRY_X], [ENTRY_Y], "graph x has no prediction"),
        ([ENTRY_X], [ENTRY_Y, ENTRY_X], "graph y has no gold graph"),
        ([ENTRY_X, ENTRY_X, ENTRY_Y], [ENTRY_X, ENTRY_Y, ENTRY_Y], r"predicted\[1\].*the id 'y' does not"),
        (
            [build_entry("a", id="x", snt="One.")],
            [build_entry("a", id="x", snt="Two.")],
            "the sentence 'Two.' does not match",
        ),
        ([ENTRY_1], [SimpleNamespace(penman=None, sentence="Two.")], "the sentence 'Two.' does not match"),
        ([None], [ENTRY_1], "gold entry has no graph"),
        ([ENTRY_1], ["(a / b))"], r"predicted\[0\], line 1: .*nothing to close"),
        ([ENTRY_1], [""], "no graphs"),
        ([], [], "no graphs"),
        ([ENTRY_1], [3], "found int"),
        ([ENTRY_1], [DISCONNECTED_GRAPH], "cannot serialize the penman.Graph"),
    ],
)
def test_score_rejects_invalid_input(gold: list[str], predicted: list[str], message_pattern: str) -> None:
    with pytest.raises(UserError, match=message_pattern):
        score(gold, predicted)


def test_breakdowns_partition_total_counts() -> None:
    scores = score([GOLD, "(c / cat)", GOLD], [PREDICTED, "(c / cat)", None])
    bucket_sizes = {}
    for dimension_name, buckets in scores.breakdowns.items():
        bucket_sizes[dimension_name] = [(bucket.label, bucket.sentences) for bucket in buckets]
        assert sum((bucket.smatch for bucket in buckets), MatchCounts()) == scores.smatch
    assert bucket_sizes == {
        "depth": [("1", 1), ("4", 2)],
        "concepts": [("1–5", 3)],
        "reentrancies": [("0", 1), ("1", 2)],
    }


def test_bootstrap_interval_approximates_binomial_interval() -> None:
    sentence_counts = [MatchCounts(1, 1, 1), MatchCounts(0, 1, 1)] * 200
    samples = bootstrap_f1(sentence_counts, resample_count=4000, seed=0)
    assert compute_confidence_interval(samples) == pytest.approx((0.451, 0.549), abs=0.004)


def test_paired_p_value_approximates_exact_permutation_test() -> None:
    rng = random.Random(1)
    first_counts = [MatchCounts(rng.randint(2, 9), 9, rng.randint(9, 12)) for _ in range(9)]
    second_counts = [MatchCounts(rng.randint(4, 9), 9, rng.randint(9, 12)) for _ in range(9)]
    differences = []
    for swap_mask in product((False, True), repeat=9):
        first_total = MatchCounts()
        second_total = MatchCounts()
        for is_swapped, first, second in zip(swap_mask, first_counts, second_counts, strict=True):
            first_total += second if is_swapped else first
            second_total += first if is_swapped else second
        differences.append(abs(first_total.f1 - second_total.f1))
    exact_p_value = sum(difference >= differences[0] for difference in differences) / len(differences)
    assert 0.05 < exact_p_value < 0.95
    p_value = compute_paired_p_value(first_counts, second_counts, resample_count=5000, seed=0)
    assert p_value == pytest.approx(exact_p_value, abs=0.02)


def test_compare_tests_each_pair_of_systems() -> None:
    gold = [GOLD] * 30
    baseline = [PREDICTED, GOLD] * 15
    comparison = compare(gold, {"a": baseline, "b": baseline, "c": gold}, resamples=500)
    tie, improvement, _ = comparison.differences
    assert (tie.first, tie.second, tie.difference, tie.interval, tie.p_value) == ("a", "b", 0, (0, 0), 1)
    assert 0 < improvement.interval[0] < improvement.difference < improvement.interval[1]
    assert improvement.p_holm == 3 * improvement.p_value < 0.02
    assert comparison.systems[0].to_dict() == score(gold, baseline, resamples=500).to_dict() | {"name": "a"}


def test_seeds_are_pooled_and_compared_with_the_baseline():
    gold = [f"(c / cat :quant {number})" for number in range(20)]
    wrong = "(d / dog)"
    systems = {
        name: [score(gold, [wrong] * count + gold[count:]) for count in error_counts]
        for name, error_counts in (("plain_1", (10, 11, 12)), ("better", (0, 1, 2)))
    }
    header, rows = build_summary_table(systems)
    better = dict(zip(header, rows[1], strict=True))
    assert (better["seeds"], better["gain"]) == ("3", f"{100 * (2 * 174 / 357 - 2 * 114 / 327):+.1f}")
    assert float(better["p, sentences"]) < 0.01 and float(better["p, seeds"]) < 0.01
    assert "plain\\_1 & 3" in format_latex_table(header, rows)
