"""Validation before Ray starts, and the run directory."""

import os
import socket

import pytest

from hcl_amr_dist.config import load_config
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.inputs import prepare_training_inputs
from hcl_amr_dist.training.run_directory import RunDirectory, TrainingState
from tests.tiny import ENTRIES, write_config


@pytest.fixture
def config_path(tiny_bart, tmp_path):
    return write_config(tmp_path, tiny_bart)


def test_fingerprint_covers_only_what_affects_the_result(config_path, tmp_path):
    def compute_fingerprint(*overrides):
        return prepare_training_inputs(load_config(config_path, overrides)).compute_fingerprint()

    first = compute_fingerprint()
    corpus = tmp_path / "corpus.amr"
    moved = tmp_path / "moved.amr"
    moved.write_bytes(corpus.read_bytes().replace(b"\n", b"\r\n"))
    assert (
        compute_fingerprint(f"data.train={moved}", "cluster.workers=8", "training.checkpoint_seconds=1")
        == first
    )
    assert compute_fingerprint("training.seed=1") != first
    corpus.write_text(corpus.read_text().replace(":ARG0", ":ARG1", 1))
    assert (
        len({first, compute_fingerprint(f"data.train={moved}"), compute_fingerprint(f"data.dev={moved}")})
        == 3
    )


def test_set_aside_entries_are_evaluated_and_not_trained_on(config_path, tiny_bart, tmp_path):
    full_inputs = prepare_training_inputs(load_config(config_path, ["data.set_aside=4", "data.variants=2"]))
    prefix_inputs = prepare_training_inputs(
        load_config(write_config(tmp_path / "front", tiny_bart, 8), ["data.variants=2"])
    )
    assert [pair.sentence for pair in full_inputs.dev_sets[0].pairs] == [
        entry.sentence for entry in ENTRIES[8:12]
    ]
    assert (full_inputs.hashes["train"], full_inputs.vocabulary) == (
        prefix_inputs.hashes["train"],
        prefix_inputs.vocabulary,
    )
    assert full_inputs.examples.targets.values.tolist() == prefix_inputs.examples.targets.values.tolist()
    assert set(full_inputs.example_weights) == {1 / 3}
    with pytest.raises(UserError, match="is also trained on"):
        prepare_training_inputs(
            load_config(config_path, ["data.set_aside=4", f"data.test.again={tmp_path}/front/../corpus.amr"])
        )


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("data.set_aside=12", "leaves none of it to train on"),
        ("model.fused_heads=16", "has 4 heads"),
        ("data.dev=nowhere.amr", "nowhere.amr: no such file"),
        ("data.max_tokens=4", "every training graph"),
    ],
)
def test_invalid_config_is_rejected(config_path, override, cause):
    with pytest.raises(UserError, match=cause):
        prepare_training_inputs(load_config(config_path, [override]))


def test_failed_download_is_reported(run_cli, config_path, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        process = run_cli("train", config_path, "model.pretrained=facebook/bart-base", env=os.environ | hub)
    assert process.returncode == 1
    assert process.stderr.splitlines()[-1].startswith(
        "error: `facebook/bart-base` is not a directory, and Hugging Face could not"
    )
    assert not (tmp_path / "runs" / "mlflow.db").exists()


def test_only_a_committed_checkpoint_replaces_the_previous(tmp_path):
    directory = RunDirectory(StoragePath.from_location(str(tmp_path))).claim_ownership()
    for update in (1, 2):
        with directory.write_checkpoint(TrainingState(update), []) as tensors:
            (tensors / "weights").write_text("whole")
    with pytest.raises(OSError, match="No space"), directory.write_checkpoint(TrainingState(3), []):
        raise OSError(28, "No space left on device")
    assert (directory.path / "checkpoints").list_names() == ["000000002"]
    directory.get_checkpoint_path(4).local_path.mkdir()  # left by a kill during a checkpoint
    assert directory.load_latest_state() == TrainingState(2)


def test_only_the_latest_owner_may_write_and_it_must_see_the_directory(tmp_path):
    first = RunDirectory(StoragePath.from_location(str(tmp_path))).claim_ownership()
    first.claim_ownership()
    with pytest.raises(UserError, match="taken over"), first.write_checkpoint(TrainingState(1), []):
        pass
    with pytest.raises(UserError, match="a disk that all nodes share"):
        RunDirectory(first.path / "another-node", first.owner).check_owner()
