"""Resuming and registering runs on Ray. `test_world_sizes.py` covers the ZeRO stages."""

import json
import os
from pathlib import Path

import psutil
import pytest

from hcl_amr_dist.config import load_config
from hcl_amr_dist.distributed.training import train
from hcl_amr_dist.errors import DivergenceError, UserError
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.model.serialization import hash_model_directory
from hcl_amr_dist.scoring import matching
from hcl_amr_dist.training.events import TrainingStarted
from tests.distributed.rank_pool import SETTINGS, assert_same_run, interrupt_at_checkpoint
from tests.faults import PROCESS_TITLES
from tests.runs import load_metric_values, open_mlflow_client
from tests.tiny import write_config

pytestmark = pytest.mark.usefixtures("cluster")


def run_training(directory, bart, *overrides, **options):
    return train(load_config(write_config(directory, bart, **SETTINGS), overrides), **options)


def kill_one_worker():
    descendants = set(psutil.Process().children(recursive=True))
    next(
        process
        for process in psutil.process_iter(["cmdline"])
        if process in descendants and PROCESS_TITLES["worker"] in "".join(process.info["cmdline"] or [])
    ).kill()


@pytest.fixture(scope="module")
def resumed_run(tiny_bart, tmp_path_factory):
    """Two workers at ZeRO stage 2 recover from a kill and are interrupted. One resumes at stage 0."""
    directory = tmp_path_factory.mktemp("resumed")
    events = []
    start_count = 0

    def inject_faults(event):
        nonlocal start_count
        start_count += isinstance(event, TrainingStarted)
        if isinstance(event, TrainingStarted) and start_count == 1:
            kill_one_worker()
        elif start_count > 1:
            interrupt_at_checkpoint(event)

    overrides = ["cluster.workers=2", "training.zero_stage=2", "training.checkpoint_seconds=0"]
    with pytest.raises(KeyboardInterrupt):
        run_training(directory, tiny_bart, *overrides, watch=inject_faults)
    return directory, run_training(directory, tiny_bart, watch=events.append), events


def test_resumed_run_equals_an_uninterrupted_one_in_mlflow_too(resumed_run, rank_pools, tmp_path):
    directory, result, events = resumed_run
    assert next(event for event in events if isinstance(event, TrainingStarted)).completed_updates > 0
    reference = rank_pools[1].train(directory / "job.yaml", tmp_path)
    assert_same_run(result.model_directory, reference)
    client = open_mlflow_client(directory / "job.yaml")
    version = client.get_model_version("tiny", "1")
    logged = sorted(client.get_metric_history(version.run_id, "loss"), key=lambda metric: metric.step)
    assert [metric.value for metric in logged] == pytest.approx(load_metric_values(reference), abs=1e-4)


def test_changed_config_is_a_new_run_and_may_start_from_the_old(resumed_run, tiny_bart, monkeypatch):
    directory, first, _ = resumed_run
    first_weights = Path(first.model_directory, "model.safetensors").read_bytes()
    monkeypatch.chdir(directory)
    second = run_training(directory, tiny_bart, "model.pretrained=models:/tiny@champion")
    assert (first.uri, second.uri) == (f"models:/tiny/1?store={directory}/runs/mlflow.db", "models:/tiny/2")
    assert Path(first.model_directory, "model.safetensors").read_bytes() == first_weights
    assert load_metric_values(second.model_directory)[0] < 0.8 * load_metric_values(first.model_directory)[0]
    client = open_mlflow_client(directory / "job.yaml")
    champion = client.get_model_version_by_alias("tiny", "champion")
    assert int(champion.version) == (2 if second.dev_smatch > first.dev_smatch else 1)
    client.set_registered_model_alias("tiny", "champion", "2")
    assert run_training(directory, tiny_bart, "model.pretrained=models:/tiny@champion") == second


def test_uri_resolves_from_any_directory(resumed_run, tmp_path, monkeypatch):
    _, result, _ = resumed_run
    monkeypatch.chdir(tmp_path)
    assert hash_model_directory(resolve_model_directory(result.uri)) == hash_model_directory(
        Path(result.model_directory)
    )


def test_diverged_run_stops_and_registers_nothing(tiny_bart, tmp_path):
    with pytest.raises(DivergenceError, match=r"diverged at update \d+: the loss is \d"):
        run_training(tmp_path, tiny_bart, "training.learning_rate=3")
    client = open_mlflow_client(tmp_path / "job.yaml")
    [run] = client.search_runs([client.get_experiment_by_name("tiny").experiment_id])
    assert run.info.status == "FAILED" and not client.search_model_versions()


def test_failure_past_max_failures_stops_the_run(tiny_bart, tmp_path):
    starts = []

    def kill_at_start(event):
        if isinstance(event, TrainingStarted):
            starts.append(event)
            kill_one_worker()

    overrides = ["cluster.max_failures=0", "curriculum={structure_steps: 0, instance_steps: 0, epochs: 1000}"]
    with pytest.raises(UserError, match="training failed; the same command resumes it"):
        run_training(tmp_path, tiny_bart, *overrides, watch=kill_at_start)
    assert len(starts) == 1


def test_inexact_score_is_marked_and_evaluate_records_the_same_one(
    tiny_bart, tmp_path, run_cli, invoke_cli, monkeypatch
):
    """In the command's processes and in this one, every pair is too large for the exact search."""
    (tmp_path / "sitecustomize.py").write_text(
        "from hcl_amr_dist.scoring import matching\nmatching._MAX_PAIR_SIZE = 0"
    )
    monkeypatch.setattr(matching, "_MAX_PAIR_SIZE", 0)
    monkeypatch.chdir(tmp_path)
    config_path = write_config(tmp_path, tiny_bart, data={"test": {"large": "corpus.amr"}})
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    process = run_cli("train", config_path, "evaluation.convention=amr-evaluation", env=environment)
    assert "dev Smatch ≥" in process.stderr, process.stderr
    assert "dev Smatch: ≥" in process.stdout and "large: ≥" in process.stdout
    invoke_cli(
        "evaluate", "models:/tiny/1", "corpus.amr", "--log", "again", "--beam", 1, "--precision", "float32"
    )
    record = json.loads(invoke_cli("models", "show", "tiny/1", "--json").out)
    assert record["lower_bounds"] == ["dev", "test.again", "test.large"]
    assert record["test_smatch"]["again"] == record["test_smatch"]["large"]
    assert invoke_cli("models", "list").out.count("≥") == 3


def test_too_many_workers_is_an_error_not_a_hang(tiny_bart, tmp_path):
    with pytest.raises(UserError, match="too few for 5,000 workers"):
        run_training(tmp_path, tiny_bart, "cluster.workers=5000")
