"""The papers' configs, with a tiny model on a directory that is laid out as an LDC release."""

from pathlib import Path

import pytest

from hcl_amr_dist.amr.corpus import format_entry
from tests.tiny import ENTRIES

CONFIG_PATHS = sorted((Path(__file__).parents[2] / "jobs").glob("amr*.yaml"))


@pytest.mark.long
@pytest.mark.parametrize("config_path", CONFIG_PATHS, ids=lambda path: path.stem)
def test_paper_config_trains(run_cli, tiny_bart, tmp_path, monkeypatch, config_path):
    for split, entries in (("training", ENTRIES), ("dev", ENTRIES[:2]), ("test", ENTRIES[2:4])):
        directory = tmp_path / f"{config_path.name[:4]}.0/data/amrs/split/{split}"
        directory.mkdir(parents=True)
        for index in range(2):
            text = "".join(format_entry(entry.metadata, entry.graph) for entry in entries[index::2])
            (directory / f"amr-release-{split}-{index}.txt").write_text(
                f"# AMR release; corpus: sample\n\n{text}"
            )
    monkeypatch.setenv("AMR_CORPORA", str(tmp_path))
    overrides = [f"model.pretrained={tiny_bart}", "evaluation.every=20"]
    if "fan" not in config_path.name:
        overrides += ["curriculum.structure_steps=5", "curriculum.instance_steps=5"]
    process = run_cli("train", config_path, *overrides, cwd=tmp_path)
    assert "test Smatch, in-domain" in process.stdout, process.stderr
