"""The `Trainer` with DeepSpeed and without Ray."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.config import load_config
from hcl_amr_dist.data.curriculum import CurriculumSchedule
from hcl_amr_dist.model.architecture import Architecture
from hcl_amr_dist.model.cuda_attention import VariableLengthMask
from hcl_amr_dist.model.hardware import move_to_device
from hcl_amr_dist.training.collation import Collator
from hcl_amr_dist.training.data_loading import UpdateLoader, estimate_microbatch_tokens
from hcl_amr_dist.training.inputs import prepare_training_inputs
from tests.local_trainer import LocalCurriculum
from tests.tiny import ENTRIES, write_config


def test_microbatch_estimate_follows_the_available_memory():
    bart_large = Architecture(
        1024, 1024, 12, 16, 4096, 12, 16, 4096, "gelu", 1.0, 51_000, 600, "adjacent", 4, 12
    )
    small, medium, large = (
        estimate_microbatch_tokens(bart_large, 430_000_000, gb * 10**9) for gb in (4, 9, 78)
    )
    assert 256 == small < 512 < medium < 2048 < large == 16_384


def run_training_process(config_path, device, *overrides):
    """A process can initialize DeepSpeed for only one device type."""
    command = [sys.executable, "-m", "tests.training.train_and_resume", config_path, device, *overrides]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    return json.loads(output.splitlines()[-1])


@pytest.fixture(scope="module")
def report(tiny_bart, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trainer")
    paths = [directory / "dev-1.amr", directory / "dev-2.amr"]
    for path, entries in zip(paths, (ENTRIES[:1], ENTRIES[1:5]), strict=True):
        path.write_text("".join(format_entry(entry.metadata, entry.graph) for entry in entries))
    data = {"dev": list(map(str, paths)), "test": {"both": f"{directory}/dev-*.amr", "first": str(paths[0])}}
    return run_training_process(write_config(directory, tiny_bart, data=data), "cpu")


def test_pooled_dev_sets_score_as_their_concatenation(report):
    assert report["dev_smatch"] == report["test_smatch"]["both"] != report["test_smatch"]["first"]


def test_trainer_learns_and_resumes_without_importing_ray(report):
    assert not report["imported_ray"]
    assert report["losses"][-1] < 0.7 * report["losses"][0]
    assert 0 < report["checkpoint_update"] < len(report["losses"])
    assert report["resumed_losses"] == report["losses"][report["checkpoint_update"] :]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
def test_gpu_training_follows_the_cpu_and_never_synchronizes_in_a_step(tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart, model={"dropout": 0}, training={"learning_rate": 1e-3})
    expected = run_training_process(config_path, "cpu")["losses"]
    report = run_training_process(config_path, "cuda", "training.precision=bfloat16")
    assert report["losses"] == pytest.approx(expected, rel=0.02)
    assert report["resumed_losses"] == pytest.approx(expected[report["checkpoint_update"] :], rel=0.02)


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process .* is multi-threaded")
def test_prefetched_updates_equal_those_collated_in_the_loop(tiny_bart, tmp_path):
    inputs = prepare_training_inputs(load_config(write_config(tmp_path, tiny_bart)))
    curriculum = LocalCurriculum(
        CurriculumSchedule(inputs.sizes, inputs.config.curriculum, inputs.config.training)
    )
    collator = Collator(
        inputs.vocabulary.grammar, "adjacent", "adjacent", True, inputs.target_ids, VariableLengthMask
    )
    loader = UpdateLoader(inputs.examples, inputs.vocabulary, collator)
    device = torch.device("cpu")
    rank_batches = list(curriculum.iterate_batches(1, 1, 2, 40))
    prefetched = loader.prefetch_updates((rank_batch, 0.0) for rank_batch in rank_batches)
    for actual, expected in zip(prefetched, loader.load_updates(iter(rank_batches), device), strict=True):
        assert actual.update == expected.update
        torch.testing.assert_close(
            move_to_device(actual.microbatches, device), expected.microbatches, atol=0, rtol=0
        )
