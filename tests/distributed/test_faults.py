"""The quick cases of `python -m tests.faults`, one after another on a single run."""

import random
import re

from tests.faults import SETTINGS, CliProcess, assert_matches_reference, run_to_completion
from tests.runs import open_mlflow_client
from tests.tiny import write_config


def test_run_with_every_fault_equals_an_uninterrupted_run(run_cli, tiny_bart, tmp_path):
    settings = SETTINGS | {"curriculum": SETTINGS["curriculum"] | {"epochs": 14}, "evaluation": {"every": 7}}
    reference, config_path = (
        write_config(tmp_path / name, tiny_bart, **settings) for name in ("reference", "faulty")
    )
    run_to_completion(reference)
    rng = random.Random(0)

    def wait_for_message(text, count=1):
        assert command.wait_until(lambda: command.log_path.read_text().count(text) >= count), (
            command.log_path.read_text()
        )

    command = CliProcess(config_path)
    killed = command
    wait_for_message("Saved")
    assert command.inject_fault("driver", rng)
    command.wait_for_exit()

    command = CliProcess(config_path)
    wait_for_message("Resuming from update")
    assert command.inject_fault("curriculum", rng)
    assert command.inject_fault("checkpoint", rng)
    assert "another process is training this run" in run_cli("train", config_path).stderr
    wait_for_message("Resuming from update", 2)
    assert command.inject_fault("worker", rng)
    wait_for_message("Resuming from update", 3)
    assert command.inject_fault("ctrl-c", rng)
    assert command.wait_for_exit() == 130
    assert "Traceback" not in command.log_path.read_text()
    command.assert_processes_exited()

    command = CliProcess(config_path, "train", config_path, "training.checkpoint_seconds=1000")
    wait_for_message("Resuming from update")
    assert command.inject_fault("sigterm", rng)
    assert command.wait_for_exit() == 130
    log = command.log_path.read_text()
    assert "Traceback" not in log and "***" not in log
    saved_update = re.search(r"Waiting up to .*\nSaved a checkpoint at update (\d+)", log)[1]
    [run] = open_mlflow_client(config_path).search_runs(["1"])
    assert run.info.status == "KILLED"

    assert f"Resuming from update {saved_update} " in run_to_completion(config_path)
    assert_matches_reference(config_path, reference)
    killed.assert_processes_exited()
