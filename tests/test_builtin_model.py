"""`builtin:en` on real sentences. The first run downloads facebook/bart-base."""

import json
import os
import re
from pathlib import Path

import pandas as pd
import penman
import pytest

from hcl_amr_dist import Parser, UserError, score
from hcl_amr_dist.config import load_config
from hcl_amr_dist.data.catalog import find_public_corpora
from hcl_amr_dist.data.prepare import read_held_out
from hcl_amr_dist.data.selection import CorpusSelection
from hcl_amr_dist.distributed.job_package import JobPackage
from hcl_amr_dist.inference.evaluation import score_held_out
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.integrations.ray_data import ParserPredictor
from hcl_amr_dist.storage.model_names import find_builtin_directory
from hcl_amr_dist.tracking.pyfunc_export import save_pyfunc_model
from hcl_amr_dist.training.inputs import prepare_training_inputs

ROOT = Path(__file__).parents[1]
SENTENCE = "The boy wants to go."
GRAPH = "(w / want-01 :ARG0 (b / boy) :ARG1 (g / go-02 :ARG0 b))"


@pytest.fixture(scope="module")
def parser():
    return Parser.load()


def compute_smatch(parser, source, transform=str):
    gold = read_held_out(CorpusSelection(str(source)))
    results = parser.parse([transform(pair.sentence) for pair in gold.pairs])
    return score_held_out([gold], results, "builtin:en", fine_grained=False).smatch.f1


def is_expected_graph(text):
    return score(GRAPH, text, fine_grained=False).smatch.f1 == 1


def test_command_without_arguments_parses_offline(run_cli, parser):
    process = run_cli(
        "parse", input=f"{SENTENCE}\n", env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": os.devnull}
    )
    assert is_expected_graph(penman.encode(penman.decode(process.stdout))), process.stderr


def test_smatch_on_little_prince_dev_holds(parser, corpora_directory):
    assert compute_smatch(parser, corpora_directory / "little-prince/dev.txt") >= 0.72


@pytest.mark.parametrize(
    ("transform", "min_smatch"), [(str, 0.92), (lambda text: text.lower().rstrip(".?!"), 0.92)]
)
def test_smatch_on_the_sample_holds(parser, transform, min_smatch):
    assert compute_smatch(parser, "sample:dev", transform) >= min_smatch


def test_integrations_default_to_it():
    pipeline = pytest.importorskip("spacy").blank("en")
    pipeline.add_pipe("hcl_amr")
    assert is_expected_graph(next(pipeline(SENTENCE).sents)._.amr)
    assert is_expected_graph(ParserPredictor()(pd.DataFrame({"text": [SENTENCE]}))["penman"][0].as_py())


def test_fine_tuning_inherits_its_settings_and_licences(tmp_path):
    overrides = ["model={pretrained: 'builtin:en'}", "data.variants=0", f"output={tmp_path}"]
    inputs = prepare_training_inputs(load_config("sample:quickstart", overrides))
    assert (inputs.config.model.pretrained, inputs.config.model.fused_heads) == ("builtin:en", 4)
    assert "little-prince" in inputs.provenance


def test_card_names_its_jobs_and_their_corpora_which_allow_commercial_use(invoke_cli):
    card = invoke_cli("models", "show", "builtin:en").out
    configs = [load_config(ROOT / path) for path in re.findall(r"jobs/builtin-en/\S+\.yaml", card)]
    corpora = find_public_corpora(
        path for config in configs for path in (*config.data.train, *config.data.silver)
    )
    provenance = json.loads((find_builtin_directory("builtin:en") / "parser.json").read_text())["provenance"]
    assert corpora and {corpus.name for corpus in corpora} == provenance.keys()
    for corpus in corpora:
        assert f"github.com/{corpus.repository}" in card
        assert not re.search("-NC|MSR", corpus.licence)


def test_export_is_a_model_directory_with_the_card(invoke_cli, tmp_path):
    invoke_cli("models", "export", "builtin:en", tmp_path)
    expected_names = {"README.md", *(path.name for path in resolve_model_directory("builtin:en").iterdir())}
    assert {path.name for path in tmp_path.iterdir()} == expected_names


def test_weights_fit_the_limit_and_are_in_no_copy_of_the_code(model_directory, tmp_path):
    def count_bytes(directory):
        return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())

    assert count_bytes(find_builtin_directory("builtin:en")) <= 50e6
    save_pyfunc_model(model_directory, tmp_path / "registered")
    package = JobPackage(tmp_path / "job", upload_files=True)
    assert not package.python_packages and package.add_model("builtin:en") == "builtin:en"
    assert package.python_packages and count_bytes(tmp_path) < 15e6


def test_unknown_name_lists_the_models():
    with pytest.raises(UserError, match="the built-in models are: builtin:en"):
        Parser.load("builtin:fr")
