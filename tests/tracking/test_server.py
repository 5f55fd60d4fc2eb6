"""Run logging and model registration, including a tracking server outage."""

from functools import partial

from hcl_amr_dist import Parser
from hcl_amr_dist.model.serialization import save_model
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking import runs
from hcl_amr_dist.tracking.registry import fetch_model_directory, register_model_version
from hcl_amr_dist.tracking.runs import TrackedRun
from hcl_amr_dist.tracking.store import TrackingStore
from tests.servers import find_free_port, run_mlflow_server, wait_until
from tests.tiny import build_tiny_model


def test_run_loses_no_metrics_during_server_outage(tiny_bart, tmp_path, monkeypatch, capsys):
    port = find_free_port()
    model_directory = tmp_path / "model"
    database_uri = f"sqlite:///{tmp_path}/db"
    artifact_root = str(tmp_path / "artifacts")
    start_server = partial(
        run_mlflow_server, "127.0.0.1", port, database_uri, artifact_root, tmp_path / "log"
    )
    store = TrackingStore(f"http://127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setattr(runs, "FLUSH_INTERVAL_SECONDS", 0.1)
    with start_server():
        run = TrackedRun(store, "tiny", "key", {"output": "s3://id:secret@bucket"}, {})
    run.log_metrics(1, {"loss": 3.0})
    wait_until(lambda: "metrics are buffered" in capsys.readouterr().err, "the outage warning")
    run.log_metrics(2, {"loss": 2.0})
    save_model(build_tiny_model(tiny_bart), model_directory)

    with start_server(), store.open_client() as client:
        run.flush()
        resumed_run = TrackedRun(store, "tiny", "key", {"output": "other-directory"}, {})
        for step, loss in enumerate([3.0, 2.0, 1.0], 1):
            resumed_run.log_metrics(step, {"loss": loss})
        resumed_run.end_run("FINISHED")
        loss_history = client.get_metric_history(run.run_id, "loss")
        assert sorted((metric.step, metric.value) for metric in loss_history) == [(1, 3), (2, 2), (3, 1)]
        assert client.get_run(run.run_id).data.params == {"output": "s3://***@bucket"}

        tags = {"dev_smatch": "0.5", "dev_sha256": "a"}
        for _ in range(2):
            assert register_model_version(store, run.run_id, "tiny", model_directory, tags) == "1"
        assert fetch_model_directory("models:/tiny@champion") == fetch_model_directory("models:/tiny/1")
        assert Parser.load("models:/tiny/1").parse("Hello.") == Parser.load(model_directory).parse("Hello.")


def test_champion_moves_only_to_better_model_on_same_dev_set(tiny_bart, tmp_path):
    store = TrackingStore.from_output_directory(StoragePath.from_location(str(tmp_path)))
    save_model(build_tiny_model(tiny_bart), tmp_path / "model")
    champion_numbers = []
    for index, (smatch, dev_hash) in enumerate([("0.5", "a"), ("0.4", "a"), ("0.9", "b"), ("0.6", "a")]):
        run = TrackedRun(store, "tiny", str(index), {}, {})
        tags = {"dev_smatch": smatch, "dev_sha256": dev_hash}
        register_model_version(store, run.run_id, "tiny", tmp_path / "model", tags)
        run.end_run("FINISHED")
        with store.open_client() as client:
            champion_numbers.append(int(client.get_model_version_by_alias("tiny", "champion").version))
    assert champion_numbers == [1, 1, 1, 4]
