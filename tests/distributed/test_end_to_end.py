"""One training run through the command line."""

import json
import os
import shutil

import pytest

from hcl_amr_dist import Parser, score
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from tests.runs import open_mlflow_client
from tests.tiny import ENTRIES, write_config


@pytest.fixture(scope="module")
def finished_run(run_cli, tiny_bart, tmp_path_factory):
    directory = tmp_path_factory.mktemp("end to end")
    config_path = write_config(
        directory,
        tiny_bart,
        data={"test": {"same": str(directory / "corpus.amr")}},
        model={"dropout": 0},
        curriculum={"epochs": 70},
        training={"batch_tokens": 256, "precision": "auto"},
        evaluation={"every": 35, "beam": 2},
        cluster={"workers": 2},
    )
    temporary_directory = directory / ("too-long-for-a-socket-path-" * 4)
    temporary_directory.mkdir()
    process = run_cli(
        "train", config_path, cwd=directory, env=os.environ | {"TMPDIR": str(temporary_directory)}
    )
    assert process.returncode == 0, process.stderr
    return config_path, process


def test_two_workers_learn_a_small_corpus_and_the_registry_serves_it(run_cli, finished_run):
    config_path, process = finished_run
    assert "2 workers" in process.stderr
    assert "model: models:/tiny/1" in process.stdout
    sentences = "".join(f"{entry.sentence}\n" for entry in ENTRIES[:12])
    run_cli(
        "parse",
        "models:/tiny@champion",
        "-o",
        "parsed.amr",
        "--beam",
        2,
        input=sentences,
        cwd=config_path.parent,
    )
    smatch = json.loads(
        run_cli("score", "corpus.amr", "parsed.amr", "--json", cwd=config_path.parent).stdout
    )["smatch"]
    assert smatch["f1"] > 0.9
    [test_output] = config_path.parent.glob("runs/tiny/*/test-same.amr")
    assert (
        f"test Smatch, same: {100 * score(config_path.parent / 'corpus.amr', test_output).smatch.f1:.1f}"
        in process.stdout
    )


def test_mlflow_has_parameters_tags_and_metrics(finished_run):
    store = open_mlflow_client(finished_run[0])
    [mlflow_run] = store.search_runs([store.get_experiment_by_name("tiny").experiment_id])
    assert mlflow_run.info.status == "FINISHED"
    assert mlflow_run.data.params["curriculum.epochs"] == "70"
    assert {"sha256.train", "sha256.dev", "version.torch", "version.deepspeed"} <= mlflow_run.data.tags.keys()

    def get_metric_history(name):
        return {
            metric.step: metric.value for metric in store.get_metric_history(mlflow_run.info.run_id, name)
        }

    loss, token, future = map(get_metric_history, ("loss", "token_loss", "future_loss"))
    assert sorted(loss) == list(range(1, len(loss) + 1))
    assert all(loss[step] == pytest.approx(token[step] + 0.1 * future[step]) for step in loss)
    assert future[len(loss)] < future[1]
    assert set(get_metric_history("stage").values()) == {0, 1, 2}
    assert mlflow_run.data.metrics["best_dev_smatch"] == max(get_metric_history("dev_smatch").values())


def test_copied_output_directory_uses_only_its_own_files(invoke_cli, finished_run, tmp_path, monkeypatch):
    config_path, first = finished_run
    monkeypatch.chdir(config_path.parent)
    copy = tmp_path / "other runs"
    shutil.copytree("runs", copy)
    shutil.rmtree(*copy.glob("tiny/*/model"))
    second = invoke_cli("train", config_path, "cluster.workers=1", f"output={copy}")
    assert "nothing to train" in second.err and "Restored" in second.err
    assert second.out.splitlines()[3:] == first.stdout.splitlines()[3:]
    fields = dict(line.split(": ", 1) for line in second.out.splitlines())
    assert resolve_model_directory(fields["model"]).is_relative_to(copy) and str(copy) in fields["store"]
    assert Parser.load(fields["folder"]).parse("Go.") == Parser.load("models:/tiny/1").parse("Go.")
    assert len(open_mlflow_client(config_path).search_model_versions()) == 1
    assert not list(config_path.parent.glob("runs/tiny/*/checkpoints"))


def test_student_is_distilled_from_the_registered_model_and_stops_early(run_cli, finished_run, tmp_path):
    config_path = finished_run[0]
    teacher = "models:/tiny@champion"
    shutil.copytree(config_path.parent / "runs", tmp_path / "runs")
    (tmp_path / "text.csv").write_text("body\n" + "".join(f"{entry.sentence}\n" for entry in ENTRIES[10:16]))
    overrides = [
        "name=student",
        "output=runs",
        f"model={{pretrained: '{teacher}'}}",
        "cluster.workers=1",
        "data.test=null",
    ]
    overrides += [
        f"distillation={{teachers: '{teacher}', text: text.csv, column: body, drop_doubtful: false}}",
        "training.learning_rate=1e-9",
    ]
    process = run_cli(
        "train", config_path, *overrides, "evaluation={every: 1, beam: 1, early_stopping: 2}", cwd=tmp_path
    )
    assert "Excluded 2 entries whose sentence is in a dev" in process.stderr, process.stderr
    assert "Stopping early" in process.stderr
    store = open_mlflow_client(tmp_path / "job.yaml")
    [mlflow_run] = store.search_runs([store.get_experiment_by_name("student").experiment_id])
    assert (mlflow_run.data.params["model.pretrained"], mlflow_run.data.params["model.gat_heads"]) == (
        "models:/tiny/1",
        "1",
    )
    assert {metric.value for metric in store.get_metric_history(mlflow_run.info.run_id, "stage")} == {
        0,
        1,
        2,
        3,
    }
    scores = [metric.value for metric in store.get_metric_history(mlflow_run.info.run_id, "dev_smatch")]
    assert scores.index(max(scores)) == len(scores) - 3


def test_unknown_alias_names_the_store_and_its_models(run_cli, finished_run):
    process = run_cli("parse", "models:/tiny@best", input="Hello.\n", cwd=finished_run[0].parent)
    assert process.returncode == 1
    assert "runs/mlflow.db, which holds tiny (up to version 1, @champion)" in process.stderr
