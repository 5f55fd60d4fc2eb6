"""An end-to-end sweep that is interrupted once, with one early-stopped trial and one diverged trial."""

import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from hcl_amr_dist import Parser
from hcl_amr_dist.cli import main
from hcl_amr_dist.config import load_config
from tests.faults import CliProcess, run_to_completion
from tests.runs import open_mlflow_client
from tests.tiny import write_config

SWEEP_SECTION = {
    "early_stopping": True,
    "grace_epochs": 15,
    "concurrent": 1,
    "variants": {  # `write_config` sorts the keys, so the trials run in alphabetical order.
        "baseline": {},
        "low-rate": {"training.learning_rate": 1e-9, "curriculum.structure_steps": 9},
        "unstable": {"training.learning_rate": 1e30, "training.clip": 0},
    },
}


@dataclass(frozen=True)
class CompletedSweep:
    config_path: Path
    interrupted_output: str
    resumed_output: str


@pytest.fixture(scope="module")
def completed_sweep(tiny_bart, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    config_path = write_config(
        directory,
        tiny_bart,
        6,
        data={"test": {"same": str(directory / "corpus.amr")}},
        cluster={"cpus_per_worker": 1},  # Two threads would block each other when another test uses a core.
        curriculum={"epochs": 30},
        evaluation={"every": 15},
        sweep=SWEEP_SECTION,
    )
    process = CliProcess(config_path, "tune", config_path)
    process.wait_for_output("Trial 2: Starting")
    assert process.inject_fault("ctrl-c", random.Random(0)), process.log_path.read_text()
    assert process.wait_for_exit() == 130, process.log_path.read_text()
    process.assert_processes_exited()
    resumed_output = run_to_completion(config_path, "tune", config_path)
    return CompletedSweep(config_path, process.log_path.read_text(), resumed_output)


def run_tune_in_process(config_path, monkeypatch):
    """Run `hcl-amr tune` without the import time of a subprocess, and return its exit code or message."""
    monkeypatch.setattr(sys, "argv", ["hcl-amr", "tune", str(config_path)])
    with pytest.raises(SystemExit) as exit_info:
        main()
    return exit_info.value.code


def test_sweep_resumes_without_repeating_finished_trials(completed_sweep, monkeypatch, capsys):
    interrupted_output = completed_sweep.interrupted_output
    resumed_output = completed_sweep.resumed_output
    assert "Traceback" not in interrupted_output + resumed_output
    assert "Trial 1 finished" in interrupted_output
    assert "Resuming after 1 of 3 trials" in resumed_output
    assert "Trial 1:" not in resumed_output
    assert run_tune_in_process(completed_sweep.config_path, monkeypatch) == 0
    rerun_output = capsys.readouterr()
    assert "nothing to train" in rerun_output.err
    assert "model: models:/tiny/1" in rerun_output.out
    assert rerun_output.out in resumed_output


def test_report_ranks_trials_and_only_best_model_is_kept(completed_sweep):
    config_path = completed_sweep.config_path
    [sweep_directory] = config_path.parent.glob("runs/tiny/sweep-*")
    records = json.loads((sweep_directory / "results/results.json").read_text())
    trials = {record["settings"]["variant"]: record["trials"][0] for record in records}
    assert [(variant, trial["status"]) for variant, trial in trials.items()] == [
        ("baseline", "finished"),
        ("low-rate", "stopped"),
        ("unstable", "diverged"),
    ]
    assert trials["baseline"]["scores"][0][0] == trials["low-rate"]["scores"][-1][0] == 15
    assert trials["baseline"]["test"] == {"same": trials["baseline"]["dev"]}
    assert "Trial 3 diverged: training diverged at update" in completed_sweep.resumed_output
    tensor_paths = [path.relative_to(sweep_directory) for path in sweep_directory.rglob("*.safetensors")]
    assert [path.parts[1:3] for path in tensor_paths] == [("1", "model")]
    assert load_config(sweep_directory / "results/best.yaml") == load_config(config_path, ["sweep=null"])
    assert (
        f"baseline,1,{100 * trials['baseline']['dev']:.1f},"
        in (sweep_directory / "results/test-same.csv").read_text()
    )
    assert (sweep_directory / "results/results.tex").read_text().count("baseline") == 1
    assert (sweep_directory / "results/settings.png").read_bytes().startswith(b"\x89PNG")


def test_mlflow_has_child_runs_and_best_model(completed_sweep, monkeypatch):
    client = open_mlflow_client(completed_sweep.config_path)
    experiment_id = client.get_experiment_by_name("tiny").experiment_id
    runs = {run.info.run_name: run for run in client.search_runs([experiment_id])}
    [parent_run] = [runs.pop(name) for name in list(runs) if name.startswith("sweep-")]
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {parent_run.info.run_id}
    assert {name: (run.info.status, run.data.tags["trial"]) for name, run in runs.items()} == {
        "1: baseline": ("FINISHED", "finished"),
        "2: low-rate": ("KILLED", "stopped"),
        "3: unstable": ("FAILED", "diverged"),
    }
    assert parent_run.info.status == "FINISHED"
    assert "settings.png" in [artifact.path for artifact in client.list_artifacts(parent_run.info.run_id)]
    [version] = client.search_model_versions()
    assert version.run_id == runs["1: baseline"].info.run_id
    monkeypatch.chdir(completed_sweep.config_path.parent)
    assert Parser.load("models:/tiny@champion").parse("Hello.").penman


def test_invalid_point_is_rejected_before_any_output(tiny_bart, tmp_path, monkeypatch):
    config_path = write_config(tmp_path, tiny_bart, sweep={"space": {"model.fused_heads": [2, 16]}})
    exit_message = run_tune_in_process(config_path, monkeypatch)  # A string means exit status 1.
    assert "at model.fused_heads=16: model.fused_heads is 16, but the model has 4 heads" in exit_message
    assert not list(tmp_path.glob("runs/[!.]*"))
