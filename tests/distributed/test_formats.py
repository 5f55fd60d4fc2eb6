"""Everything that a release stored must still open. The files under tests/formats are never regenerated."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from hcl_amr_dist import Parser
from hcl_amr_dist.amr import grammar_tables
from hcl_amr_dist.amr.grammar import BRANCH, DEFINE
from hcl_amr_dist.batch.formats import OutputFormat
from hcl_amr_dist.batch.inputs import InputFiles
from hcl_amr_dist.batch.job import parse_files
from hcl_amr_dist.batch.workers import LocalWorkerPool
from hcl_amr_dist.config import load_config
from hcl_amr_dist.distributed import tuning
from hcl_amr_dist.distributed.training import train
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.sweep import load_sweep
from tests.runs import load_metric_values

FORMATS = Path(__file__).parents[1] / "formats"


def build_released_transitions(layout, build_transitions=grammar_tables._build_transitions):
    table, is_role_state = build_transitions(replace(layout, has_quoted_concepts=True))
    inside_quote = table[table[DEFINE, layout.pointers[0]], layout.open_quote]
    table[[inside_quote, grammar_tables._NEEDS_CHARACTER], layout.close_quote] = BRANCH
    return table, is_role_state


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize("fixture_directory", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_stored_model_parses_and_a_stored_checkpoint_resumes(
    fixture_directory, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(shutil.copytree(fixture_directory, tmp_path / "stored"))
    expected = json.loads(Path("expected.json").read_text())
    assert '/ "' not in Parser.load("model").parse(expected["sentence"], 1).penman
    with monkeypatch.context() as patch:
        if '/ ""' in expected["penman"]:  # Formats 1 and 2 allowed empty concepts.
            patch.setattr(grammar_tables, "_build_transitions", build_released_transitions)
        assert (
            Parser.load("model", precision="float32").parse(expected["sentence"], 1).penman
            == expected["penman"]
        )
    trained = train(load_config("job.yaml"))
    assert "Resuming from update" in capsys.readouterr().err
    # Rounding depends on the CPU, and at this learning rate the difference doubles with each update after the
    # 5th.
    assert load_metric_values(trained.model_directory)[:10] == pytest.approx(expected["loss"][:10], rel=1e-4)
    assert load_metric_values(trained.model_directory) == pytest.approx(expected["loss"], rel=1e-2)


@pytest.mark.parametrize("name", ["imported", "compressed"])
def test_a_stored_import_and_its_compressed_form_parse(tmp_path, monkeypatch, name):
    monkeypatch.chdir(FORMATS / "4")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = json.loads(Path("expected.json").read_text())
    assert Parser.load(name, precision="float32").parse(expected["sentence"], 1).penman == expected[name]


def test_a_stored_sweep_resumes_with_its_own_defaults(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FORMATS / "1", tmp_path / "stored"))
    observed = []

    def record_and_interrupt(sweep_state, inputs_by_key, trial_logger):
        observed.append((sweep_state.sweep.base_config, [trial.status for trial in sweep_state.trials]))
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "_run_pending_trials", record_and_interrupt)
    for overrides in (
        [],
        ["loss.label_smoothing=0"],
        ["loss.label_smoothing=0.1", "data.remove_overlap=false"],
    ):
        with pytest.raises(KeyboardInterrupt):
            tuning.tune(load_sweep("job.yaml", ["sweep.seeds=[0]", *overrides]))
    assert [statuses for _, statuses in observed] == [["finished"], ["finished"], []]
    assert [config.model.quoted_concepts for config, _ in observed] == [True, True, False]
    messages = capsys.readouterr().err
    assert messages.count("earlier defaults") == 2
    assert messages.count("Training on 6 entries") == 3


def test_a_stored_sweep_keeps_its_finished_trial(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMATS / "2", tmp_path / "stored"))

    def check_and_interrupt(sweep_state, inputs_by_key, trial_logger):
        [trial] = sweep_state.trials
        assert (trial.status, trial.dev_smatch) == ("finished", pytest.approx(0.1446, abs=1e-4))
        assert sweep_state.version_by_trial == {"1-seed0": "1"}
        raise KeyboardInterrupt

    monkeypatch.setattr(tuning, "_run_pending_trials", check_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        tuning.tune(load_sweep("job.yaml", ["sweep.seeds=[0]"]))


def test_a_registered_model_loads_by_alias_and_as_pyfunc(tmp_path, monkeypatch):
    """The fixture omits the model's copy of the package, since its script uses the imported one."""
    import mlflow

    fixture_directory = FORMATS / "2" / "registry"
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        database.executescript(
            (fixture_directory / "mlflow.sql").read_text().replace("${ROOT}", str(tmp_path))
        )
        [(source,)] = database.execute("SELECT source FROM model_versions")
    shutil.copytree(fixture_directory / "parser", source)
    Path(source, "code").mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.setattr(sys, "path", sys.path[:])
    expected = json.loads((fixture_directory / "expected.json").read_text())
    sentence = expected["sentence"]
    assert (
        Parser.load("models:/stored@champion", precision="float32").parse(sentence, 1).penman
        == expected["penman"]
    )
    predictions = mlflow.pyfunc.load_model(source).predict([sentence])
    assert predictions["penman"].tolist() == [Parser.load("models:/stored/1").parse(sentence).penman]


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_parse_job_keeps_its_chunks(tmp_path, monkeypatch, version):
    monkeypatch.chdir(shutil.copytree(FORMATS / version, tmp_path / "stored"))
    [chunk_path] = Path("parsed.jsonl.partial/parts").iterdir()
    predictions = json.loads(chunk_path.read_text())
    monkeypatch.delattr(Parser, "stream")
    parse_files(
        "model",
        InputFiles(["corpus.amr"]),
        "parsed.jsonl",
        OutputFormat.JSONL,
        ParseOptions(1),
        LocalWorkerPool(),
    )
    records = map(json.loads, Path("parsed.jsonl").read_text().splitlines())
    assert [record["penman"] for record in records] == [prediction["penman"] for prediction in predictions]
