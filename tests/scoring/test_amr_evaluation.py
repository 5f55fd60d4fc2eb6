"""The expected counts were confirmed with the amr-evaluation script, at commit 8bc6b2e."""

import csv

import pytest

from hcl_amr_dist import score


@pytest.mark.parametrize(
    ("gold", "predicted", "metric", "expected"),
    [
        ("(c / cat)", "(d / dog)", "smatch", (0, 2, 2)),
        ("(r / red :domain (b / barn))", "(r / red :mod-of (b / barn))", "smatch", (3, 4, 4)),
        ('(n / name :op1 "New York")', '(n / name :op1 "New Delhi" )', "smatch", (3, 3, 3)),
        ("(a / and :op1 (c / cat) :op2 (d / cat))", "(c / cat)", "concepts", (1, 3, 1)),
        ("(b / boy :ARG0-of (g / go-02))", "(b / boy :ARG0 (g / go-02))", "unlabeled", (4, 4, 4)),
        ("(s / see-01 :ARG0 (i / i) :ARG1 i)", "(s / see-01 :ARG0 (i / i) :ARG1 i)", "unlabeled", (7, 5, 5)),
        ("(s / see-01 :ARG0 (i / i) :ARG1 i)", "(s / see-01 :ARG0 (i / i))", "reentrancy", (0, 5, 0)),
        ("(s / see-01 :ARG0 (i / i) :ARG1 -)", "(s / see-01 :ARG0 (i / i))", "srl", (4, 5, 4)),
    ],
)
def test_counts_follow_the_script(gold, predicted, metric, expected):
    counts = score([gold], [predicted], convention="amr-evaluation")[metric]
    assert (counts.matched, counts.gold, counts.predicted) == expected


def test_real_parser_output_matches_the_script(corpora_directory, invoke_cli, tmp_path):
    paths = [corpora_directory / "parser-output" / name for name in ("gold.txt", "predicted.txt")]
    scores = score(*paths, convention="amr-evaluation")
    for metric, expected in {"concepts": 0.8256, "named_entities": 0.4545, "negation": 0.7383}.items():
        assert round(scores[metric].f1, 4) == expected
    hill_climbing = {
        "smatch": 0.7398,
        "unlabeled": 0.7896,
        "no_wsd": 0.7495,
        "reentrancy": 0.6685,
        "srl": 0.7366,
    }
    for metric, lower_bound in hill_climbing.items():
        assert -0.0001 < scores[metric].f1 - lower_bound < 0.006
    invoke_cli(
        "score", *paths, "--convention", "amr-evaluation", "--smatch-only", "--per-graph", tmp_path / "a.csv"
    )
    with (tmp_path / "a.csv").open(newline="") as file:
        assert [int(row["matched"]) for row in csv.DictReader(file)] == [
            pair.smatch.matched for pair in scores.pairs
        ]
