"""The `models` commands and the pyfunc model, against an SQLite store and a tracking server."""

import json
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

import pandas as pd
import pytest
import requests
from typer.testing import CliRunner

from hcl_amr_dist import Parser, UserError, score
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.cli.models import models_app
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.registry import register_model_version
from hcl_amr_dist.tracking.runs import TrackedRun
from hcl_amr_dist.tracking.store import TrackingStore
from tests.servers import find_free_port, run_mlflow_server, run_server
from tests.tiny import ENTRIES

SENTENCES = [*(entry.sentence for entry in ENTRIES[:4]), ""]


@pytest.fixture(scope="module", params=["sqlite", "server"])
def store(request, model_directory, tmp_path_factory):
    """A store with two versions of the model `tiny`."""
    directory = tmp_path_factory.mktemp("store")
    with ExitStack() as stack:
        store = TrackingStore.from_output_directory(StoragePath(str(directory)))
        if request.param == "server":
            port = find_free_port()
            stack.enter_context(
                run_mlflow_server("127.0.0.1", port, store.uri, str(directory / "files"), directory / "log")
            )
            store = TrackingStore(f"http://127.0.0.1:{port}")
        model_copy = shutil.copytree(model_directory, directory / "model")
        for smatch in ("0.5", "0.4"):
            parameters = {
                "data.train": "/home/me/gold/<b>*.txt",
                "loss.future_weight": smatch,
                "output": "/home/me",
            }
            run = TrackedRun(store, "tiny", smatch, parameters, {"sha256.dev": "a"})
            tags = {"dev_smatch": smatch, "dev_sha256": "a", "test_smatch.t": "0.3"}
            register_model_version(store, run.run_id, "tiny", model_copy, tags)
            run.end_run("FINISHED")
        yield store


@pytest.fixture(autouse=True)
def isolated_environment(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def run_models_command(*arguments):
    return CliRunner().invoke(models_app, arguments, catch_exceptions=False).stdout


def collapse_whitespace(text):
    return " ".join(text.split())


def parse_to_records(model, beam_size=5):
    results = Parser.load(model).parse(SENTENCES, beam_size)
    return [
        {"status": result.status, "penman": result.penman, "warnings": result.warnings} for result in results
    ]


def test_commands_list_show_and_promote_versions():
    records = json.loads(run_models_command("list", "--json"))
    assert [(record["uri"], record["aliases"], record["dev_smatch"]) for record in records] == [
        ("models:/tiny/1", ["champion"], 0.5),
        ("models:/tiny/2", [], 0.4),
    ]
    assert " ".join(records[0]) == (
        "uri name version aliases created dev_smatch test_smatch lower_bounds settings sha256 packages "
        "run_id provenance"
    )
    table = collapse_whitespace(run_models_command("list", "tiny"))
    assert "tiny/1 @champion gold/<b>*.txt 50.0 30.0 0.5" in table
    assert "is version 2 (was 1)" in run_models_command("promote", "models:/tiny/2")
    assert json.loads(run_models_command("show", "tiny", "--json"))["settings"]["loss.future_weight"] == "0.4"
    assert "dev Smatch 50.0" in collapse_whitespace(run_models_command("show", "tiny/1"))
    for arguments in (["list", "other"], ["show", "tiny/9"], ["promote", "tiny@best"]):
        with pytest.raises(UserError, match="which holds tiny"):
            run_models_command(*arguments)


def test_evaluation_is_recorded_on_the_version(invoke_cli):
    record = json.loads(
        invoke_cli("evaluate", "models:/tiny/2", "sample:dev", "--json", "--log", "extra", "--beam", 1).out
    )
    results = Parser.load("models:/tiny/2").parse([entry.sentence for entry in read_corpus("sample:dev")], 1)
    recorded = json.loads(run_models_command("show", "tiny/2", "--json"))["test_smatch"]["extra"]
    assert recorded == record["smatch"]["f1"] == score("sample:dev", results).smatch.f1 > 0


def test_export_is_self_contained_and_omits_private_paths(model_directory):
    run_models_command("export", "tiny/1", "shared")
    assert Parser.load("shared").parse(SENTENCES) == Parser.load(model_directory).parse(SENTENCES)
    model_card = Path("shared/README.md").read_text()
    assert r"gold/\<b\>\*.txt" in model_card
    assert "/home" not in model_card
    with pytest.raises(UserError, match="not an empty directory"):
        run_models_command("export", "tiny/2", "shared")


def test_model_uri_and_pyfunc_match_model_directory(model_directory):
    import mlflow

    expected = parse_to_records(model_directory)
    assert parse_to_records("models:/tiny/1") == expected
    pyfunc_model = mlflow.pyfunc.load_model("models:/tiny/1")
    for model_input in (
        SENTENCES,
        pd.DataFrame({"id": "", "text": SENTENCES}),
        pd.DataFrame({"any": SENTENCES}),
    ):
        assert pyfunc_model.predict(model_input).to_dict("records") == expected
    assert len(pyfunc_model.predict(SENTENCES[:1], {"n_best": 2}).n_best[0]) == 2
    with pytest.raises(mlflow.MlflowException, match="unknown parameter `beams`"):
        pyfunc_model.predict(SENTENCES, {"beams": 2})
    download_directory = Path(mlflow.artifacts.download_artifacts("models:/tiny/1", dst_path="copy"))
    assert len(list(download_directory.rglob("*.safetensors"))) == 1


@pytest.mark.usefixtures("store")
def test_http_endpoint_matches_model_directory(model_directory, tmp_path):
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "models:/tiny@champion"]
    command += ["--env-manager", "local", "--port", str(port)]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with run_server(command, tmp_path / "log", lambda: urlopen(f"{url}/ping"), env=environment):
        for request_body, beam_size in (
            ({"inputs": SENTENCES}, 5),
            ({"dataframe_records": [{"text": sentence} for sentence in SENTENCES], "params": {"beam": 1}}, 1),
        ):
            response_body = requests.post(f"{url}/invocations", json=request_body).json()
            assert response_body == {"predictions": parse_to_records(model_directory, beam_size)}
