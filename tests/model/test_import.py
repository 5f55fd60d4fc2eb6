"""Importing an amrlib model: the same search as transformers, and always a valid graph."""

import io
import json
import os
import shutil
import tarfile

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

from hcl_amr_dist import Parser, UserError, linearizations, score
from hcl_amr_dist.amr.concept_linearization import format_concept_text, parse_concept_text
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.config import load_config
from hcl_amr_dist.inference.beam_search import BeamSearchConfig
from hcl_amr_dist.inference.model_import import import_model
from hcl_amr_dist.inference.static_search import StaticBeamSearch
from hcl_amr_dist.linearizations.amrlib import AmrlibVocabulary
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.serialization import load_model, save_model
from hcl_amr_dist.storage.hashing import hash_file
from hcl_amr_dist.training.inputs import prepare_training_inputs
from tests.file_server import serve_files
from tests.forward_pass import collate_examples
from tests.searching import run_dynamic_search, run_search
from tests.tiny import ENTRIES, parse_graph, write_config


@pytest.fixture(scope="module")
def amrlib_directory(tiny_bart, tmp_path_factory):
    """It is laid out as amrlib's releases: pickled weights, and a tokenizer that is only named."""
    directory = tmp_path_factory.mktemp("release") / "model_parse_xfm"
    directory.mkdir()
    config = json.loads((tiny_bart / "config.json").read_text())
    config |= {"task_specific_params": {"parse_amr": {"model_name_or_path": str(tiny_bart)}}, "num_beams": 4}
    (directory / "config.json").write_text(json.dumps(config))
    torch.save(load_file(tiny_bart / "model.safetensors"), directory / "pytorch_model.bin")
    return directory


def pack_archive(directory, name):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.add(directory, name)
    return buffer.getvalue()


def test_graphs_round_trip_as_text():
    graphs = [entry.graph for entry in read_corpus("sample:train")]
    decoded = [parse_concept_text(format_concept_text(linearize(graph))) for graph in graphs]
    assert not any(is_repaired for _, is_repaired in decoded)
    assert score(graphs, [graph for graph, _ in decoded], fine_grained=False).smatch.f1 == 1


@settings(max_examples=500)
@given(
    st.lists(
        st.sampled_from([*'()/"\\~#:\n\0 ', " ( ", " ) ", " :ARG0 ", " cat", " cat_1", " 7 ", " c ", '""'])
    )
)
def test_any_text_gives_a_valid_graph(parts):
    graph = parse_concept_text("".join(parts)).graph
    assert parse_graph(graph.to_penman()) == graph


@pytest.mark.parametrize(
    ("text", "is_repaired"),
    [
        ("( go-02 :ARG0 ( boy ) )", False),
        ("( go-02 :ARG0 ( boy", True),
        ("( go-02 ) :ARG0 ( boy )", True),
        ("( go-02 :ARG0 ( boy ) ) )", True),
        ("( go-02 now :ARG0 ( boy ) :time )", True),
    ],
)
def test_a_loss_or_a_guess_counts_as_a_repair(text, is_repaired):
    assert parse_concept_text(text) == (parse_graph("(g / go-02 :ARG0 (b / boy))"), is_repaired)


def test_concept_that_is_opened_twice_is_a_repair():
    assert parse_concept_text("( see-01 :ARG0 ( cat ) :ARG1 ( cat :mod ( old ) ) )").is_repaired


def test_mode_stays_a_constant_beside_a_concept_of_its_name(cases_directory):
    graph, is_repaired = parse_concept_text(
        (cases_directory / "text-and-formats/mode-after-concept/output.txt").read_text()
    )
    assert graph.nodes[graph.top].branches[-1] == (":mode", "imperative") and not is_repaired


def test_several_checkpoints_are_listed_and_the_outermost_model_is_hashed(amrlib_directory, tmp_path):
    for name in ("checkpoint-300", "checkpoint-900"):
        shutil.copytree(amrlib_directory, tmp_path / name)
    (tmp_path / "checkpoint-900/optimizer.pt").write_bytes(bytes(1 << 22))
    with pytest.raises(UserError, match=r"several models.*checkpoint-300, checkpoint-900"):
        import_model(str(tmp_path))
    shutil.copytree(amrlib_directory, tmp_path, dirs_exist_ok=True)
    assert import_model(str(tmp_path)).provenance["source_sha256"] == hash_file(
        tmp_path / "pytorch_model.bin"
    )


def test_known_archive_must_have_its_pinned_hash(amrlib_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with serve_files({"/large": pack_archive(amrlib_directory, "model")}) as (url, _):
        release = AmrlibVocabulary.releases["parse_xfm_bart_large"]._replace(url=f"{url}/large")
        monkeypatch.setitem(AmrlibVocabulary.releases, "parse_xfm_bart_large", release)
        with pytest.raises(UserError, match=r"but 2fcfe211\w+ is expected"):
            import_model("parse_xfm_bart_large")


def test_amrlib_directory_is_not_loaded_but_named(amrlib_directory):
    with pytest.raises(UserError, match=r"the amrlib format.*hcl-amr models import"):
        Parser.load(amrlib_directory)


def test_download_resumes_and_the_model_is_registered(invoke_cli, amrlib_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with serve_files({"/model.tar.gz": pack_archive(amrlib_directory, "model")}, True) as (url, offsets):
        output = invoke_cli(
            "models",
            "import",
            f"{url}/model.tar.gz?X-Amz-Signature=B",
            "-o",
            "imported",
            "--name",
            "imported",
        ).out
    assert offsets[0] == 0 < offsets[1] and "model: models:/imported/1\n" in output
    assert load_model(tmp_path / "imported").provenance["source"] == f"{url}/model.tar.gz"
    result = Parser.load("imported").parse("The boy wants to go.")
    assert result.graph and result == Parser.load("models:/imported@champion").parse(result.sentence)
    invoke_cli("models", "export", "imported", "exported")
    assert (
        load_model(tmp_path / "imported").provenance["source_sha256"]
        in (tmp_path / "exported/README.md").read_text()
    )


def test_unsafe_sources_are_rejected(amrlib_directory, tmp_path):
    (tmp_path / "escape.tar.gz").write_bytes(pack_archive(amrlib_directory, "../escaped"))
    with pytest.raises(UserError, match="cannot extract"):
        import_model(str(tmp_path / "escape.tar.gz"))

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    directory = shutil.copytree(amrlib_directory, tmp_path / "pickled")
    torch.save({"weight": Payload()}, directory / "pytorch_model.bin")
    with pytest.raises(UserError, match="cannot load"):
        import_model(str(directory))
    assert not (tmp_path / "executed").exists()


def test_both_searches_equal_transformers(amrlib_directory, tiny_bart, kernel_device):
    model = import_model(str(amrlib_directory))
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bart)
    sentences = [entry.sentence for entry in ENTRIES[:2]]
    sources = list(map(np.array, model.vocabulary.encode_sentences(sentences)))
    reference = transformers.BartForConditionalGeneration.from_pretrained(tiny_bart)
    expected = [
        reference.generate(**tokenizer(sentence, return_tensors="pt"), max_new_tokens=6, min_new_tokens=1)[
            0, 1:
        ].tolist()
        for sentence in sentences
    ]
    network = Network.from_weights(model.architecture, model.weights).eval()
    max_lengths = np.full(2, 6)
    dynamic = run_dynamic_search(network, model.vocabulary, sources, max_lengths, BeamSearchConfig(1))
    search = StaticBeamSearch(network.to(kernel_device), model.vocabulary, 2)
    static = run_search(search, sources, max_lengths, BeamSearchConfig(1))
    assert (
        [dynamic[index][0].tokens for index in (0, 1)]
        == [static[index][0].tokens for index in (0, 1)]
        == expected
    )


def test_fine_tuning_keeps_the_linearization(amrlib_directory, tiny_bart, tmp_path):
    save_model(import_model(str(amrlib_directory)), tmp_path / "imported")
    path = write_config(tmp_path, tiny_bart)
    overrides = [f"model={{pretrained: {tmp_path}/imported}}"]
    inputs = prepare_training_inputs(load_config(path, [*overrides, "loss.label_smoothing=0"]))
    module = inputs.build_module(inputs.build_initial_model(), torch.device("cpu")).eval()
    example = inputs.examples.get_example(inputs.vocabulary, 0)
    reference = transformers.BartForConditionalGeneration.from_pretrained(tiny_bart)
    expected = reference(
        torch.tensor(example.source).long()[None], labels=torch.tensor(example.target).long()[None]
    ).loss
    loss = module(collate_examples(module, [example]))[0] / len(example.target)
    assert loss.item() == pytest.approx(expected.item(), abs=1e-3)
    with pytest.raises(UserError, match=r"needs model\.fused_heads=0"):
        prepare_training_inputs(load_config(path, [*overrides, "model.fused_heads=2"]))


NEW_FORMAT_MODULE = """
from hcl_amr_dist.amr.grammar_tables import build_text_grammar
from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.amr.linearization import DecodedGraph
from hcl_amr_dist.linearizations.base import PublishedVocabulary


class LengthVocabulary(PublishedVocabulary):
    linearization = "length"
    has_token_graph = False
    source_prefix = " "
    max_length_ratio = 1
    checkpoint_marker = "length.txt beside it"

    @classmethod
    def is_checkpoint(cls, directory):
        return (directory / "length.txt").exists()

    @property
    def grammar(self):
        return build_text_grammar(self.text_token_count, self.start_token_id)

    def encode(self, tokens):
        return [self.start_token_id]

    def decode_graph(self, ids):
        return DecodedGraph(Graph("t", {"t": Node("token", [(":quant", str(len(ids)))])}))
"""


def test_one_module_adds_a_published_format(tiny_bart, tmp_path, monkeypatch):
    checkpoint_directory = shutil.copytree(tiny_bart, tmp_path / "checkpoint")
    (checkpoint_directory / "length.txt").touch()
    with pytest.raises(UserError, match="not a published BART parser"):
        import_model(str(checkpoint_directory))
    (tmp_path / "modules").mkdir()
    (tmp_path / "modules/length.py").write_text(NEW_FORMAT_MODULE)
    monkeypatch.setattr(linearizations, "__path__", [*linearizations.__path__, str(tmp_path / "modules")])
    save_model(import_model(str(checkpoint_directory)), tmp_path / "imported")
    assert Parser.load(tmp_path / "imported").parse("Go.").penman.startswith("(t / token")
