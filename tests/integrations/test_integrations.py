"""Every integration gives `Parser`'s graphs."""

import re
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from hcl_amr_dist import Parser, UserError
from hcl_amr_dist.integrations.pandas import parse_dataframe
from hcl_amr_dist.integrations.ray_data import ParserPredictor

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
SENTENCES = ["It rained.", "We left.", "The boy sleeps."]


@pytest.fixture(scope="module")
def parser(model_directory):
    return Parser.load(model_directory)


@pytest.fixture(scope="module")
def graphs(parser):
    return [result.penman for result in parser.parse(SENTENCES)]


def test_dataframe_keeps_its_index(parser, graphs):
    table = pd.DataFrame({"id": 1, "Text": ["It rained. We left.", None, "The boy sleeps."]}, ["a", "b", "c"])
    results = parse_dataframe(parser, table, split=True)
    assert list(results.index) == ["a", "a", "b", "c"] and list(results.start) == [0, 11, 0, 0]
    assert list(results.penman.dropna()) == graphs and results.status["b"] == "empty"
    with pytest.raises(UserError, match="id, body"):
        parse_dataframe(parser, table.rename(columns={"Text": "body"}))
    for value in (table, {"text": "It rained."}):
        with pytest.raises(TypeError, match="such as one column"):
            parser.parse(value)


def test_predictor_accepts_every_batch_format(model_directory, graphs):
    predictor = ParserPredictor(str(model_directory))
    table = pd.DataFrame({"status": "open", "text": SENTENCES})
    for batch in (table, {name: table[name].to_numpy() for name in table}):
        results = predictor(batch).to_pydict()
        assert (results["penman"], results["input_status"], results["text"]) == (
            graphs,
            ["open"] * 3,
            SENTENCES,
        )


def test_spacy_component_annotates_sentences(model_directory, graphs):
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("hcl_amr", config={"model": str(model_directory)})
    documents = list(pipeline.pipe(["It rained. We left.", "", "The boy sleeps."]))
    assert [sentence._.amr for document in documents for sentence in document.sents] == graphs
    assert documents[0].to_bytes()


@pytest.mark.parametrize(
    "text",
    [
        "The mill opened in 1884.[2] Floods closed it twice.[3] It is now a museum.",
        "<p>The printer is broken.</p><p>Call me!😀Thanks.</p>",
        "Steps:\n- open the app\n- click Pay",
    ],
)
def test_spacy_component_splits_as_parse_text(parser, model_directory, text):
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("hcl_amr", config={"model": str(model_directory)})
    expected = [result.to_dict() for result in parser.parse_text(text)]
    assert [sentence._.amr_record for sentence in pipeline(text).sents] == expected and len(expected) == 3


def test_spacy_component_runs_in_several_processes(model_directory, graphs):
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("hcl_amr", config={"model": str(model_directory)})
    documents = pipeline.pipe(["It rained. We left.", "The boy sleeps."], n_process=2, batch_size=1)
    assert [sentence._.amr for document in documents for sentence in document.sents] == graphs


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pandas_column", r" / \w"),
        ("spacy_pipeline", r" / \w"),
        ("who_did_what", r"T1 .* Nadia +buy-01 +printer +False"),
    ],
)
def test_example_runs_with_the_built_in_model(monkeypatch, capsys, name, expected):
    monkeypatch.setattr(sys, "argv", [""])
    runpy.run_path(EXAMPLES_DIRECTORY / f"{name}.py", run_name="__main__")
    assert re.search(expected, capsys.readouterr().out)
