import pytest

from hcl_amr_dist.config import Config
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.records import RecordFormat
from hcl_amr_dist.training import migrations
from hcl_amr_dist.training.input_identity import compute_digest

SETTINGS = {"name": "x", "data": {"train": "a", "dev": "b"}}


def test_record_is_migrated_in_order_and_a_newer_version_is_rejected(tmp_path):
    path = StoragePath(str(tmp_path / "record.json"))
    steps = tuple(lambda record, step=step: {"steps": [*record["steps"], step]} for step in (2, 3))
    for applied_count, expected in enumerate([[2, 3], [3], []]):
        path.write_record(RecordFormat(steps[:applied_count]), {"steps": []})
        assert path.read_record(RecordFormat(steps)) == {"steps": expected}
    with pytest.raises(UserError, match="format version 3, which needs a newer"):
        path.read_record(RecordFormat())


@pytest.mark.parametrize("missing_keys", [["model.gat_heads"], ["model.gat_heads", "loss.future"]])
def test_runs_of_every_earlier_key_generation_are_found(tmp_path, monkeypatch, missing_keys):
    old_values = {"loss.future": "all", "model.gat_heads": 3}
    monkeypatch.setattr(
        migrations,
        "KEY_GENERATIONS",
        [migrations.Generation({key: value}) for key, value in old_values.items()],
    )
    config = Config.model_validate(SETTINGS)
    parent_path = StoragePath(str(tmp_path))
    settings = {
        key: value for key, value in config.get_fingerprint_settings().items() if key not in missing_keys
    }
    (tmp_path / compute_digest(settings)).mkdir()
    expected = migrations.LegacyRun(compute_digest(settings), {key: old_values[key] for key in missing_keys})
    assert migrations.find_legacy_run(config, compute_digest, parent_path) == expected
    changed_config = Config.model_validate(SETTINGS | {"model": {"gat_heads": 12}})
    assert migrations.find_legacy_run(changed_config, compute_digest, parent_path) is None


def test_run_with_a_prior_default_is_found_unless_the_key_is_set(tmp_path):
    config = Config.model_validate(SETTINGS)
    parent_path = StoragePath(str(tmp_path))
    prior_config = config.replace_settings(
        {"curriculum.structure_steps": 20, "curriculum.instance_steps": 10, "data.remove_overlap": False}
    )
    settings = prior_config.get_fingerprint_settings()
    del (
        settings["model.pointer_attention"],
        settings["model.define_pointers"],
        settings["training.max_updates"],
        settings["data.informal_fraction"],
        settings["data.drop_doubtful"],
        settings["evaluation.frame_penalty"],
        settings["model.normalize_values"],
    )
    (tmp_path / compute_digest(settings)).mkdir()
    legacy_run = migrations.find_legacy_run(config, compute_digest, parent_path)
    assert config.replace_settings(legacy_run.defaults).curriculum == prior_config.curriculum
    explicit_config = config.replace_settings({"curriculum.structure_steps": "auto"})
    assert migrations.find_legacy_run(explicit_config, compute_digest, parent_path) is None
