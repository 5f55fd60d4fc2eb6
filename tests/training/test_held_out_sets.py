"""Dev and test sets are disjoint from the training data and from each other, and are scored in one way."""

import json
import shutil
from dataclasses import replace

import pytest

from hcl_amr_dist import UserError
from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.config import load_config
from hcl_amr_dist.data.prepare import read_held_out
from hcl_amr_dist.data.selection import CorpusSelection
from hcl_amr_dist.inference.evaluation import score_held_out
from hcl_amr_dist.training.inputs import prepare_training_inputs
from tests.tiny import ENTRIES, write_config


@pytest.fixture
def prepare_inputs(tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart, 24)

    def prepare_with_data(**data):
        data = {"train": str(tmp_path / "corpus.amr")} | data
        return prepare_training_inputs(load_config(config_path, [f"data={json.dumps(data)}"]))

    return prepare_with_data


def write_corpus(path, entries):
    path.write_text("".join(format_entry(entry.metadata, entry.graph) for entry in entries))
    return str(path)


def test_dev_and_test_sets_of_one_corpus_are_disjoint(prepare_inputs, tmp_path):
    corpus = str(tmp_path / "corpus.amr")
    inputs = prepare_inputs(dev=corpus, test={"own": corpus}, set_aside=4)
    ids = [[pair.entry.id for pair in part.pairs] for part in (inputs.dev_sets[0], inputs.test_sets["own"])]
    assert ids == [[entry.id for entry in part] for part in (ENTRIES[16:20], ENTRIES[20:])]
    assert len(inputs.examples) == 16


def test_overlap_is_excluded_by_default_and_otherwise_reported(prepare_inputs, tmp_path, capfd):
    retokenized = replace(ENTRIES[2], metadata={"snt": ENTRIES[2].sentence.upper().replace(".", " .")})
    held_out = {
        "dev": write_corpus(tmp_path / "dev.amr", ENTRIES[:2]),
        "test": write_corpus(tmp_path / "test.amr", [retokenized]),
    }
    assert len(prepare_inputs(**held_out).examples) == 21
    assert "Excluded 3 entries whose sentence is in a dev or test set" in capfd.readouterr().err
    assert len(prepare_inputs(**held_out, remove_overlap=False).examples) == 24
    assert "Training on 3 entries whose sentence is in a dev or test set" in capfd.readouterr().err


def test_equal_sets_are_rejected(prepare_inputs, tmp_path):
    with pytest.raises(UserError, match=r"no graphs outside the dev and test sets; use data\.set_aside"):
        prepare_inputs(dev=str(tmp_path / "corpus.amr"))
    dev = write_corpus(tmp_path / "dev.amr", ENTRIES[:4])
    with pytest.raises(UserError, match=r"4 of the 4 sentences of data\.test\.test are also in data\.dev"):
        prepare_inputs(dev=dev, test=str(shutil.copy(dev, tmp_path / "test.amr")))


def test_predicted_wiki_counts_only_on_a_set_that_annotates_it(tmp_path):
    (tmp_path / "linked.amr").write_text(
        '# ::snt Oslo\n(c / city :wiki "Oslo")\n\n# ::snt A city\n(c / city)'
    )
    (tmp_path / "unlinked.amr").write_text("# ::snt Oslo\n(c / city)")
    held_out_sets = [
        read_held_out(CorpusSelection(str(tmp_path / name))) for name in ("linked.amr", "unlinked.amr")
    ]
    scores = score_held_out(held_out_sets, ['(c / city :wiki "Oslo")'] * 3, "model")
    assert [(pair.smatch.gold, pair.smatch.predicted) for pair in scores.pairs] == [(3, 3), (2, 3), (2, 2)]
