"""Other tools' corpora: they are read, or one error names the cause."""

import json

import pytest

from hcl_amr_dist import UserError, score
from hcl_amr_dist.amr.reader import read_corpus


@pytest.fixture(autouse=True)
def enter_cases_directory(cases_directory, monkeypatch):
    monkeypatch.chdir(cases_directory / "reports")


@pytest.mark.parametrize(
    ("path", "count", "sentence", "graph"),
    [
        (
            "jsonl-column-names/corpus.jsonl",
            3,
            "The goat ate the rope.",
            "(e / eat-01 :ARG0 (g / goat) :ARG1 (r / rope))",
        ),
        (
            "pointer-jsonl/corpus.jsonl",
            2,
            "The goat tries to jump.",
            "(t / try-01 :ARG0 (g / goat) :ARG1 (j / jump-03 :ARG0 g))",
        ),
        ("umr/document.umr", 1, "The goat slept .", "(s / sleep-01 :ARG0 (g / goat) :aspect activity)"),
        ("mrp/corpus.mrp", 1, "The goat did not sleep.", "(s / sleep-01 :polarity - :ARG0 (g / goat))"),
        ("../defaults/corpus", 2, "Go.", "(g / go-02)"),
    ],
)
def test_corpus_is_read(path, count, sentence, graph):
    entries = list(read_corpus(path))
    assert (len(entries), entries[0].sentence, score([graph], entries[:1]).smatch.f1) == (count, sentence, 1)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("chinese-amr/corpus.txt", "1 error\n.*line 5: it is Chinese AMR"),
        ("numbered-sentences/corpus.txt", "1 error\n.*numbered sentences"),
        ("no-graphs/alignments.txt", "1 error\n.*it holds no graphs"),
        ("second-root/corpus.amr", "1 error\n.*line 4: a second root in entry post.1"),
        ("sentence-key/corpus.txt", "::tok-pt with --sentence-key"),
    ],
)
def test_inspect_names_the_cause(invoke_cli, path, message):
    with pytest.raises(UserError, match=message):
        invoke_cli("inspect", path)


def test_columns_can_be_selected(invoke_cli, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("question,parse\nGo.,(g / go-02)\n")
    with pytest.raises(UserError, match=r"--graph-column.*question, parse"):
        invoke_cli("inspect", path)
    output = invoke_cli(
        "inspect", path, "--graph-column", "parse", "--sentence-key", "question", "--json"
    ).out
    assert json.loads(output)["graphs"] == 1


def test_repeated_findings_are_summarized(invoke_cli, tmp_path):
    for index in range(300):
        (tmp_path / f"{index}.amr").write_text("# ::snt Go.\n(g / go-02)\n")
    assert invoke_cli("inspect", tmp_path).out.count("note:") == 1
    (tmp_path / "0.amr").write_text("(g / go-02)\n" * 100)
    with pytest.raises(UserError, match="and 95 more of this kind"):
        invoke_cli("inspect", tmp_path / "0.amr")


def test_skipped_entry_is_listed(invoke_cli):
    with pytest.raises(UserError, match=r"line 7: .*--on-error skip"):
        invoke_cli("draw", "reused-variable/corpus.amr")
    page, messages = invoke_cli("draw", "reused-variable/corpus.amr", "--on-error", "skip")
    assert page.count("<svg") == 2 and "Skipped 1 invalid entry" in messages and "line 7" in messages


def test_dense_graph_is_not_drawn(invoke_cli):
    with pytest.raises(UserError, match="re-entrancies, and the limit is"):
        invoke_cli("draw", "../defaults/dense.amr")


@pytest.mark.parametrize(
    ("case", "options", "expected", "note"),
    [
        ("id-collision", {}, (14, 14, 14), None),
        ("malformed-prediction", {"on_error": "skip"}, (10, 14, 10), "line 7"),
        ("smatch-package-error", {"smatch_package": True}, (11, 12, 12), "rejected graph sign.2"),
    ],
)
def test_one_pair_does_not_cost_the_score(case, options, expected, note):
    scores = score(f"{case}/gold.amr", f"{case}/predicted.amr", **options)
    assert (scores.smatch.matched, scores.smatch.gold, scores.smatch.predicted) == expected
    assert note in scores.notes[0] if note else scores.paired_by == "order"


def test_pairing_method_can_be_forced():
    gold = ["# ::id a\n(c / cat)", "# ::id b\n(d / dog)"]
    assert [score(gold, gold[::-1], pair_by=method).smatch.f1 for method in ("id", "order")] == [1, 0.5]


@pytest.mark.parametrize(
    ("gold", "predicted", "triple_count"),
    [
        ("umr-comment/gold.umr", "umr-comment/predicted.umr", 10),
        ("umr-comment/predicted.umr", "umr-comment/gold.umr", 10),
        ("umr-hash-concept/document.umr", "umr-hash-concept/document.umr", 11),
        ("pointer-lines/gold.amr", "pointer-lines/predicted.txt", 16),
        ("pointer-lines/gold.amr", "pointer-lines/predicted.jsonl", 16),
        ("repeated-sentence-line/gold.amr", "repeated-sentence-line/predicted.amr", 12),
        ("bracketed-reference/gold.amr", "bracketed-reference/predicted.amr", 7),
    ],
)
def test_other_spelling_has_the_same_triples(gold, predicted, triple_count):
    counts = score(f"../text-and-formats/{gold}", f"../text-and-formats/{predicted}").smatch
    assert (counts.matched, counts.gold, counts.predicted) == (triple_count,) * 3


def test_bracketed_name_must_be_a_variable():
    with pytest.raises(UserError, match=r"line 2: .*`boy` is defined nowhere"):
        score("(g / go-02)", "(g / go-02\n:ARG0 (boy))")


def test_graph_without_an_id_is_drawn_by_its_number(invoke_cli, tmp_path):
    (tmp_path / "a.amr").write_text("(c / cat)\n\n(d / dog)\n")
    output = invoke_cli("draw", tmp_path / "a.amr", "--id", 2).out
    assert ">dog<" in output and ">cat<" not in output


def test_text_after_the_end_token_is_quoted_in_the_error(tmp_path):
    (tmp_path / "predicted.txt").write_text("( <pointer:0> go-02 )</AMR> Go home.")
    with pytest.raises(UserError, match=r"line 1: not AMR: `Go home\.`"):
        list(read_corpus(tmp_path / "predicted.txt"))
