"""Every world size and ZeRO stage computes the same updates, and resumes from any other's checkpoint."""

import pytest
from safetensors.torch import load_file

from hcl_amr_dist.config import load_config
from hcl_amr_dist.data.curriculum import CurriculumSchedule
from hcl_amr_dist.errors import DivergenceError
from hcl_amr_dist.model.importers import load_pretrained
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.inputs import prepare_training_inputs
from hcl_amr_dist.training.run_directory import RunDirectory
from tests.distributed.rank_pool import SETTINGS, assert_same_run
from tests.tiny import write_config


@pytest.fixture(scope="module")
def config_path(tiny_bart, tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("config"), tiny_bart, **SETTINGS)


@pytest.fixture(scope="module")
def reference(rank_pools, config_path, tmp_path_factory):
    return rank_pools[1].train(config_path, tmp_path_factory.mktemp("reference"))


def test_settings_produce_idle_ranks_and_gradient_accumulation(config_path):
    inputs = prepare_training_inputs(load_config(config_path))
    schedule = CurriculumSchedule(inputs.sizes, inputs.config.curriculum, inputs.config.training)
    second_rank = [schedule.shard_update(number + 1, 2)[1].microbatches for number in range(len(schedule))]
    assert any(not sum(map(len, microbatches)) for microbatches in second_rank)
    assert any(len(microbatches) > 1 for microbatches in second_rank)


@pytest.mark.parametrize("stage", range(4))
def test_two_ranks_equal_one_at_each_zero_stage(rank_pools, config_path, reference, tmp_path, stage):
    assert_same_run(rank_pools[2].train(config_path, tmp_path, f"training.zero_stage={stage}"), reference)


def test_sharded_radam_equals_one_rank(rank_pools, config_path, tmp_path):
    """RAdam's first steps are not normalized, so they also detect a wrongly scaled gradient."""
    overrides = ["training.optimizer=radam", "training.clip=0", "training.learning_rate=3e-3"]
    sharded = rank_pools[2].train(config_path, tmp_path / "two", "training.zero_stage=2", *overrides)
    assert_same_run(sharded, rank_pools[1].train(config_path, tmp_path / "one", *overrides))


def test_sharded_training_keeps_frozen_subwords_unchanged(rank_pools, config_path, tiny_bart, tmp_path):
    override = "training.freeze_subwords=true"
    pretrained = load_pretrained(tiny_bart, "tiny").weights["embedding"]
    reference = rank_pools[1].train(config_path, tmp_path / "one", override)
    for stage in (2, 3):
        sharded = rank_pools[2].train(
            config_path, tmp_path / str(stage), override, f"training.zero_stage={stage}"
        )
        assert_same_run(sharded, reference)
        assert load_file(f"{sharded}/model.safetensors")["embedding"][: len(pretrained)].equal(pretrained)


def test_run_resumes_across_world_sizes_and_zero_stages(rank_pools, config_path, reference, tmp_path):
    for attempt, (world_size, stage) in enumerate([(2, 3), (1, 1), (2, 2), (1, 3)], 1):
        overrides = [f"training.zero_stage={stage}", "training.checkpoint_seconds=0"]
        rank_pools[world_size].train(config_path, tmp_path, *overrides, checkpoint_count=2)
        assert RunDirectory(StoragePath(str(tmp_path))).load_latest_state().update == 2 * attempt
    assert_same_run(rank_pools[1].train(config_path, tmp_path), reference)


def test_nan_loss_stops_the_run_and_keeps_a_finite_checkpoint(rank_pools, config_path, tmp_path):
    with pytest.raises(DivergenceError, match="diverged at update"):
        rank_pools[1].train(
            config_path, tmp_path, "training.learning_rate=1e12", "training.checkpoint_seconds=0"
        )
    [weights_path] = tmp_path.glob("checkpoints/*/weights.safetensors")
    assert all(tensor.isfinite().all() for tensor in load_file(weights_path).values())
