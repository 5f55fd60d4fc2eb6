"""The directory name and the records of a sweep are stored formats, and must not change."""

import json
import shutil
from pathlib import Path

import pytest

from hcl_amr_dist.distributed import tuning
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.sweep import load_sweep
from hcl_amr_dist.sweep.state import SweepState
from hcl_amr_dist.training.run_directory import RunDirectory

FORMATS_DIRECTORY = Path(__file__).parents[1] / "formats"
SWEEP_OVERRIDE = (
    "sweep={search: optuna, seeds: [0, 1], grace_epochs: 2, variants: {plain: {model.dropout: 0.1}, full: },"
    " space: {loss.future_weight: {min: 0.01, max: 0.5, log: true}}}"
)
# Computed from formats/2 and SWEEP_OVERRIDE before the key training.compile existed.
EXPECTED_DIRECTORY_NAME = "sweep-63e450ec6ced"


@pytest.mark.parametrize(
    "overrides",
    [[], ["training.compile=false", "cluster.workers=2", "sweep.samples=3", "sweep.concurrent=2"]],
    ids=["defaults", "placement-keys"],
)
def test_released_directory_is_found_whatever_the_placement_keys(overrides, tmp_path, monkeypatch):
    def interrupt_sweep(*_):
        raise KeyboardInterrupt

    monkeypatch.chdir(shutil.copytree(FORMATS_DIRECTORY / "2", tmp_path / "stored"))
    shutil.rmtree("runs/stored")
    Path("runs/stored", EXPECTED_DIRECTORY_NAME).mkdir(parents=True)
    monkeypatch.setattr(tuning, "_open_parent_run", interrupt_sweep)
    with pytest.raises(KeyboardInterrupt):
        tuning.tune(load_sweep("job.yaml", [SWEEP_OVERRIDE, *overrides]))
    assert [path.name for path in Path("runs/stored").glob("sweep-*")] == [EXPECTED_DIRECTORY_NAME]


def test_sweep_state_rewrites_stored_records_unchanged(tmp_path):
    [stored_directory] = FORMATS_DIRECTORY.glob("1/runs/stored/sweep-*")
    directory = shutil.copytree(stored_directory, tmp_path / "sweep")
    sweep = load_sweep(FORMATS_DIRECTORY / "1/job.yaml", ["sweep.seeds=[0]"])
    sweep_state = SweepState(sweep, RunDirectory(StoragePath(str(directory))))
    [trial] = sweep_state.trials
    sweep_state.save_trial(trial)
    for filename in ("sweep.json", "trials/1-seed0/trial.json"):
        assert (directory / filename).read_bytes() == (stored_directory / filename).read_bytes()
    trial_record = json.loads((stored_directory / "trials/1-seed0/trial.json").read_bytes())
    assert (trial.dev_smatch, trial.total_seconds) == (trial_record["dev"], trial_record["seconds"])
