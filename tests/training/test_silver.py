"""Silver corpora, mixed `:wiki` conventions, the corpus cache, inheritance and the dry run."""

from dataclasses import replace

import numpy as np
import pytest

from hcl_amr_dist import UserError
from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.config import load_config
from hcl_amr_dist.data import cache, prepare
from hcl_amr_dist.data.curriculum import CurriculumSchedule
from hcl_amr_dist.model.serialization import save_model
from hcl_amr_dist.training.inputs import prepare_training_inputs
from tests.tiny import ENTRIES, parse_graph, write_config

LINKED_GRAPH = '(c / city :wiki "New_York" :name (n / name :op1 "New" :op2 "York"))'


@pytest.fixture
def prepare_inputs(tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart)
    return lambda *overrides: prepare_training_inputs(load_config(config_path, overrides))


def collect_rows_by_stage(inputs):
    schedule = CurriculumSchedule(inputs.sizes, inputs.config.curriculum, inputs.config.training)
    rows = {}
    for update, examples in map(schedule.get_update, range(1, len(schedule) + 1)):
        rows.setdefault(update.episode.stage, []).extend(examples.tolist())
    return rows


def test_silver_graphs_are_filtered_and_occur_only_in_their_stage(prepare_inputs, tmp_path):
    confidences = ["0.9"] * 20 + ["0.1"] * 4
    silver = tmp_path / "silver.amr"
    silver.write_text(
        "".join(
            format_entry({"snt": entry.sentence.upper(), "confidence": confidence}, entry.graph)
            for entry, confidence in zip(ENTRIES, confidences, strict=True)
        )
    )
    inputs = prepare_inputs(f"data.silver={silver}", "data.min_confidence=0.5")
    assert inputs.silver_count == 8  # Twelve sentences are in the dev set.
    rows = {stage: [row for row, _ in examples] for stage, examples in collect_rows_by_stage(inputs).items()}
    assert list(rows) == ["structure", "instance", "silver", "final"]
    assert sorted(rows.pop("silver")) == list(range(20)) and max(map(max, rows.values())) < 12


def test_authors_variant_omits_the_first_and_last_layers(prepare_inputs):
    inputs = prepare_inputs("curriculum.variant=authors-code", "training.count_padding=true")
    examples = collect_rows_by_stage(inputs)["structure"]
    tokenizer = inputs.vocabulary.tokenizer
    assert examples and all(2 <= depth <= ENTRIES[row].graph.depth - 2 for row, depth in examples)
    row, depth = examples[0]
    prompts = [
        tokenizer.decode(inputs.examples.get_example(inputs.vocabulary, row, value).source)
        for value in (0, depth)
    ]
    assert prompts == [f" {ENTRIES[row].sentence} parse to {value} layers" for value in ("all", depth)]


def test_names_of_an_unlinked_corpus_are_marked(prepare_inputs, tmp_path):
    graph = parse_graph(LINKED_GRAPH)
    for name, variant in (("linked", graph), ("unlinked", graph.remove_wiki())):
        (tmp_path / name).write_text(format_entry({"snt": "New York"}, variant))
    inputs = prepare_inputs(f"data.train=[{tmp_path}/linked, {tmp_path}/unlinked]")
    decode = inputs.vocabulary.tokenizer.decode
    assert [decode(inputs.examples.sources[row]) for row in (0, 1)] == [" New York", " [unlinked] New York"]
    assert " New York" in decode(inputs.examples.targets[0])  # The title has the sentence's subwords.
    assert inputs.vocabulary.decode(inputs.examples.targets[0].tolist()) == linearize(graph)


def test_cached_corpus_equals_the_prepared_one(prepare_inputs, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_MIN_SECONDS_TO_CACHE", 0)
    expected = prepare_inputs("data.variants=2")
    with monkeypatch.context() as patch:
        patch.setattr(prepare, "_map_chunks", None)
        cached = prepare_inputs("data.variants=2")
    assert (cached.hashes, cached.vocabulary) == (expected.hashes, expected.vocabulary)
    assert cached.examples.targets.values.tolist() == expected.examples.targets.values.tolist()
    corpus = tmp_path / "corpus.amr"
    corpus.write_text(corpus.read_text().replace(":ARG0", ":ARG1", 1))
    assert (
        prepare_inputs("data.variants=2").examples.targets[0].tolist()
        != expected.examples.targets[0].tolist()
    )


def test_fine_tuning_inherits_the_architecture(prepare_inputs, tmp_path):
    parent = prepare_inputs(
        "model.attachment=false",
        "model.define_pointers=false",
        "data.branch_order=written",
        "evaluation.coverage_penalty=0",
    )
    save_model(parent.build_initial_model(), tmp_path / "parent")
    child = prepare_inputs(f"model={{pretrained: {tmp_path}/parent}}")
    assert child.config.get_fingerprint_settings() == parent.config.get_fingerprint_settings()
    assert child.vocabulary == parent.vocabulary and not child.vocabulary.defines_pointers


def test_quoted_concepts_need_one_in_the_corpus(prepare_inputs):
    for is_allowed in (False, True):
        vocabulary = replace(prepare_inputs().vocabulary, has_quoted_concepts=is_allowed)
        layout = vocabulary.layout
        space = vocabulary.layout.subword_bytes.index(b" ")
        for content, expected in (
            ([], False),
            ([space], False),
            ([space, layout.subword_bytes.index(b"a")], is_allowed),
        ):
            tokens = [
                layout.open,
                layout.pointers[0],
                layout.open_quote,
                *content,
                layout.close_quote,
                layout.close,
            ]
            state = vocabulary.grammar.create_state(np.zeros(1), len(tokens))
            for token in tokens:
                vocabulary.grammar.append_tokens(state, np.array([token]))
            assert state.is_finished[0] == expected


def test_dry_run_prints_the_schedule_and_writes_nothing(invoke_cli, tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart)
    output = invoke_cli("train", config_path, "--dry-run").out
    assert not (tmp_path / "runs").exists() and "estimated time" in output
    inputs = prepare_training_inputs(load_config(config_path))
    [total_row] = [line.split() for line in output.splitlines() if line.startswith("total")]
    assert int(total_row[2]) == len(
        CurriculumSchedule(inputs.sizes, inputs.config.curriculum, inputs.config.training)
    )


def test_dry_run_checks_the_column_of_the_distillation_text(invoke_cli, tiny_bart, tmp_path, cases_directory):
    distillation = {"teachers": "builtin:en", "text": str(cases_directory / "silent-errors/tickets.csv")}
    config_path = write_config(tmp_path, tiny_bart, distillation=distillation)
    with pytest.raises(UserError, match=r"with distillation\.column: ticket, body, priority"):
        invoke_cli("train", config_path, "--dry-run")
    assert "estimated time" in invoke_cli("train", config_path, "distillation.column=body", "--dry-run").out


def test_silver_graphs_with_warnings_are_excluded_on_request(prepare_inputs, tmp_path):
    silver = tmp_path / "silver.amr"
    silver.write_text(
        "".join(format_entry({"snt": f"{count} cats"}, "(c / cat :quant 7)") for count in (7, 8, 9))
    )
    assert prepare_inputs(f"data.silver={silver}").silver_count == 3
    assert prepare_inputs(f"data.silver={silver}", "data.drop_doubtful=true").silver_count == 1


def test_value_normalization_is_stored_and_inherited(prepare_inputs, tmp_path):
    save_model(prepare_inputs("model.normalize_values=true").build_initial_model(), tmp_path / "parent")
    vocabulary = prepare_inputs(f"model={{pretrained: {tmp_path}/parent}}").vocabulary
    [source] = vocabulary.encode_sentences(["It costs $2.5\n million."])
    assert vocabulary.tokenizer.decode(source).strip() == "It costs $2.5 million | 2500000."
