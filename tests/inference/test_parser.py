import math
from dataclasses import replace

import pandas as pd
import pytest
import torch

from hcl_amr_dist import Parser, UserError, draw
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.inference.beam_search import Hypothesis
from hcl_amr_dist.inference.search_queue import SearchQueue
from hcl_amr_dist.model.serialization import save_model
from hcl_amr_dist.storage.files import read_lines
from tests.tiny import ENTRIES, build_tiny_model, parse_graph


@pytest.fixture(scope="module")
def parser(model_directory):
    return Parser.load(model_directory, precision="float32")


def test_every_line_gets_a_result(parser, cases_directory):
    lines = list(read_lines(str(cases_directory / "sentences.txt")))
    results = parser.parse(lines)
    assert [result.sentence for result in results] == lines
    statuses = {number: result.status for number, result in enumerate(results, 1) if result.graph is None}
    assert statuses == {
        2: "empty",
        3: "empty",
        4: "empty",
        28: "too-long",
    }  # Line 28 is too long for this tokenizer.
    assert results[0].penman == results[26].penman
    for result in filter(lambda result: result.amr, results):
        assert parse_graph(result.penman) == result.amr
        concepts = [concept for _, _, concept in result.graph.instances()]
        assert sorted(concepts) == sorted(node.concept for node in result.amr.nodes.values())


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_result_is_independent_of_batch_and_thread_count(model_directory, precision):
    parser = Parser.load(model_directory, precision=precision)
    sentences = [entry.sentence for entry in ENTRIES]
    thread_count = torch.get_num_threads()
    expected = [parser.parse(sentence) for sentence in sentences]
    for results in (parser.parse(sentences), list(parser.stream(iter(sentences)))):
        assert results == expected
        assert [result.confidence for result in results] == pytest.approx(
            [result.confidence for result in expected], 1e-4
        )
    assert torch.get_num_threads() == thread_count


def test_length_limit_closes_the_graph_and_sets_the_status(tiny_bart):
    model = build_tiny_model(tiny_bart)
    model.weights["structure_bias"][2] -= 100
    result = Parser(model).parse("Go on.")
    assert result.status == "length-limit"
    assert result.graph.triples


def test_n_best_results_are_distinct_and_ranked(parser):
    result = parser.parse(ENTRIES[0].sentence, beam=2, n_best=6)
    assert len({result.penman for result in result.n_best}) == len(result.n_best) > 2
    assert result.n_best[0].penman == result.penman
    confidences = [result.confidence for result in result.n_best if result.status == "ok"]
    assert confidences == sorted(confidences, reverse=True)
    assert 0 < min(confidences) < max(confidences) < 1


def rank_graphs(bart, monkeypatch, sentence, scores):
    """Return the n-best graphs when the search finds these graphs with these log-probabilities."""
    model = replace(build_tiny_model(bart), coverage_penalty=1.0)
    encode = model.vocabulary.encode
    hypotheses = [
        Hypothesis(encode(linearize(parse_graph(text))), score, False) for text, score in scores.items()
    ]
    monkeypatch.setattr(
        SearchQueue, "submit_requests", lambda _, requests: requests[0].set_hypotheses(hypotheses)
    )
    return [result.amr for result in Parser(model).parse(sentence, n_best=2).n_best]


def test_memorized_graphs_are_not_rewritten(tiny_bart, monkeypatch, cases_directory):
    for entry in read_corpus(cases_directory / "defaults" / "literals.amr"):
        [graph] = rank_graphs(tiny_bart, monkeypatch, entry.sentence, {entry.graph.to_penman(): -1.0})
        assert linearize(graph) == linearize(entry.graph)


@pytest.mark.parametrize(("score", "expected"), [(-2.2, "(b / book)"), (-20.0, "(c / city)")])
def test_coverage_penalty_reranks_only_close_scores(tiny_bart, monkeypatch, score, expected):
    assert rank_graphs(tiny_bart, monkeypatch, "Books.", {"(c / city)": -2.0, "(b / book)": score})[
        0
    ] == parse_graph(expected)


def test_parse_text_returns_character_spans(parser):
    text = "  Dr. Reed left.\nShe came\nback at 4 p.m. today!\r\n\r\nThe end "
    results = parser.parse_text(text)
    sentences = ["Dr. Reed left.", "She came\nback at 4 p.m. today!", "The end"]
    assert [text[slice(*result.span)] for result in results] == sentences
    assert [result.amr for result in results] == [result.amr for result in parser.parse(sentences)]


def test_result_renders_as_svg_in_a_notebook(parser):
    result = parser.parse("Hello.")
    assert result._repr_svg_() == draw(result)._repr_svg_() == draw(result.graph)
    assert result._repr_svg_().startswith("<svg")


def test_invalid_model_is_rejected_with_the_cause(model_directory, tiny_bart, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    newer = tmp_path / "newer"
    save_model(build_tiny_model(tiny_bart), newer)
    (newer / "parser.json").write_text('{"format_version": 99}')
    truncated = tmp_path / "truncated"
    save_model(build_tiny_model(tiny_bart), truncated)
    (truncated / "model.safetensors").write_bytes((model_directory / "model.safetensors").read_bytes()[:9999])
    no_tokenizer = tmp_path / "no-tokenizer"
    save_model(build_tiny_model(tiny_bart), no_tokenizer)
    (no_tokenizer / "tokenizer.json").write_text('{"version": "1.0", "trunc')
    for model, cause in [
        (no_tokenizer, "corrupt: tokenizer.json"),
        (tiny_bart, "has no parser.json"),
        (newer, "needs a newer"),
        (truncated, "corrupt"),
        ("./missing", "is not a model"),
        ("models:/tiny@champion", "no MLflow store"),
    ]:
        with pytest.raises(UserError, match=cause):
            Parser.load(model)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("weight", "cause"),
    [(torch.full([64], torch.nan), "has a NaN"), (torch.ones(32), r"has the shape \[32\], not \[64\]")],
)
def test_invalid_weights_are_rejected(tiny_bart, tmp_path, weight, cause):
    model = build_tiny_model(tiny_bart)
    model.weights["encoder.norm.weight"] = weight
    save_model(model, tmp_path)
    with pytest.raises(UserError, match=f"encoder.norm.weight {cause}"):
        Parser.load(tmp_path)


def test_missing_and_invisible_sentences_are_empty(parser):
    sentences = [None, math.nan, pd.NA, "\u200b", "\ufeff \u2060\u00ad", *pd.Series(["Go.", None])]
    assert [result.status == "empty" for result in parser.parse(sentences)] == [True] * 5 + [False, True]
