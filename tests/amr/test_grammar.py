from collections import Counter
from dataclasses import replace
from typing import get_args

import numpy as np
import penman
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hcl_amr_dist.amr.linearization import delinearize, linearize
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.amr.token_graph import compute_future_sets, compute_history_mask, gather_decoder_inputs
from hcl_amr_dist.config.schema import HistoryVariant
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.linearizations.pointers import PointerVocabulary
from hcl_amr_dist.model.importers import load_vocabulary
from hcl_amr_dist.model.pointer_attention import find_pointer_pairs
from tests.amr.test_linearization import OPEN
from tests.tiny import ENTRIES, parse_graph

TOKEN_COUNTS = Counter(token for entry in ENTRIES for token in linearize(entry.graph))
SEED = np.array([7])


@pytest.fixture(
    scope="module", params=[("bytes", True), ("bytes", False), ("facebook/bart-base", False)], ids=str
)
def vocabulary(request):
    name, defines_pointers = request.param
    base = (
        PointerVocabulary.build_byte_level()
        if name == "bytes"
        else load_vocabulary(resolve_model_directory(name, include_weights=False), name)
    )
    return replace(
        base.extend_with_corpus(TOKEN_COUNTS, 2),
        has_quoted_concepts=True,
        splits_wiki_titles=name != "bytes",
        defines_pointers=defines_pointers,
    )


def compute_token_mask(grammar, state, pointer_counts, token_budget=None):
    structure = grammar.compute_structure_mask(state, pointer_counts, token_budget)
    text = grammar.compute_text_mask(state, token_budget)
    assert (structure[:, 0] == text.any(axis=1)).all()
    structure[:, 0] = False
    return np.concatenate([text, structure], axis=1)


def assert_grammar_accepts(grammar, sequences):
    """Every token is allowed under a length limit that its sequence exactly reaches."""
    lengths = np.array([len(sequence) for sequence in sequences])
    tokens = np.array([np.pad(sequence, (0, lengths.max() - len(sequence))) for sequence in sequences])
    grammar_state = grammar.create_state(np.zeros(len(lengths)), lengths.max())
    for position in range(lengths.max()):
        assert not grammar_state.is_finished.any()
        token_budget = lengths - position - grammar_state.depths
        mask = compute_token_mask(grammar, grammar_state.states, grammar_state.pointer_counts, token_budget)
        assert mask[np.arange(len(mask)), tokens[:, position]].all()
        grammar.append_tokens(grammar_state, tokens[:, position])
        is_active = lengths > position + 1
        assert (grammar_state.is_finished == ~is_active).all()
        grammar_state = grammar_state.select_rows(is_active)
        tokens = tokens[is_active]
        lengths = lengths[is_active]


def assert_round_trip(vocabulary, path):
    """The decoded graph must have the triples that `penman` reads from the same file."""
    sequences = []
    for entry, reference in zip(read_corpus(path), penman.load(path, encoding="utf-8"), strict=True):
        ids = np.array(vocabulary.encode(linearize(entry.graph)))
        names = [step.target for step in entry.graph.traverse_depth_first() if step.concept]
        decoded = delinearize(vocabulary.decode(ids.tolist()), names)
        assert Counter(penman.decode(decoded.to_penman()).triples) == Counter(reference.triples)
        assert decoded.top == reference.top
        sequences.append(ids)
    assert_grammar_accepts(vocabulary.grammar, sequences)


def test_edge_case_graphs_round_trip(vocabulary, cases_directory):
    assert_round_trip(vocabulary, cases_directory / "graphs.amr")


def test_public_corpora_round_trip(corpora_directory):
    vocabulary = load_vocabulary(
        resolve_model_directory("facebook/bart-base", include_weights=False), ""
    ).extend_with_corpus(TOKEN_COUNTS, 2)
    paths = sorted(corpora_directory.glob("*/*.txt"))
    assert paths
    for path in paths:
        has_quoted_concepts = path.parent.name == "dialogue"  # It has `(c2 / "Baker")`.
        assert_round_trip(replace(vocabulary, has_quoted_concepts=has_quoted_concepts), path)


@settings(max_examples=60)
@given(seed=st.integers(0, 2**32), limit=st.integers(4, 120), closing=st.sampled_from([0.01, 1.0]))
def test_any_path_through_the_grammar_is_a_valid_graph(vocabulary, seed, limit, closing):
    rng = np.random.default_rng(seed)
    grammar = vocabulary.grammar
    layout = vocabulary.layout
    # Each kind of token is equally likely. Subwords that are not alphanumeric are a kind.
    is_symbolic = np.array([not piece.strip().isalnum() for piece in layout.subword_bytes])
    token_weights = np.concatenate(
        [
            np.where(is_symbolic, 1 / is_symbolic.sum(), 1 / (~is_symbolic).sum()),
            np.ones(layout.size - len(is_symbolic)),
        ]
    )
    for kind in (layout.roles, layout.senses):
        token_weights[kind] = 1 / len(kind)
    token_weights[layout.close] = closing
    grammar_state = grammar.create_state(np.array([0]), limit)
    while not grammar_state.is_finished:
        token_budget = limit - (grammar_state.lengths - 1) - grammar_state.depths
        cumulative_weights = np.cumsum(
            compute_token_mask(grammar, grammar_state.states, grammar_state.pointer_counts, token_budget)[0]
            * token_weights
        )
        assert cumulative_weights[-1] > 0
        grammar.append_tokens(
            grammar_state,
            cumulative_weights.searchsorted(rng.random(1) * cumulative_weights[-1], side="right"),
        )

    tokens = vocabulary.decode(grammar_state.tokens[0, 1 : grammar_state.lengths[0]].tolist())
    generated = delinearize(tokens)
    assert linearize(parse_graph(generated.to_penman())) == tokens
    reference = penman.decode(generated.remove_duplicate_edges().to_penman())
    assert reference.variables() == set(generated.nodes)
    assert [concept for _, _, concept in reference.instances()] == [
        node.concept for node in generated.nodes.values()
    ]
    assert penman.decode(penman.encode(reference)).variables() == set(generated.nodes)  # It is connected.


def annotate_graph(amr):
    """Return a graph's ids, annotations and labels, in a vocabulary with one token per concept."""
    tokens = linearize(amr)
    vocabulary = PointerVocabulary.build_byte_level().extend_with_corpus(Counter(tokens), 1)
    ids = np.array(vocabulary.encode(tokens))
    labels = [text for token in tokens for text in [token[1], *[""] * (len(vocabulary.encode([token])) - 1)]]
    return ids, vocabulary.grammar.annotate_sequences([ids])[2], np.array(["<start>", *labels])


def test_each_token_is_attached_by_its_role_to_its_parent():
    _, annotations, labels = annotate_graph(parse_graph("(a / and :op1 (b / boy :quant 2) :op2 b)"))
    results = gather_decoder_inputs(
        labels[None], annotations, np.arange(len(labels)), PointerVocabulary.build_byte_level().layout
    )[0]
    assert [" ".join(row) for row in results[[0, 3, 4, 7, 9, 11, 13, 14]]] == [
        "<start> <start> <start>",
        "and ( <start>",
        ":op1 :op1 and",
        "boy :op1 and",
        "2 :quant boy",
        ") :op1 and",
        "<R1> :op2 and",
        ") ( <start>",
    ]


def format_history(variant, annotations, labels, position):
    return " ".join(
        filter(None, labels[compute_history_mask(variant, annotations, np.array([position]), SEED)[0, 0]])
    )


def test_worked_example_of_history_and_future():
    ids, annotations, labels = annotate_graph(parse_graph(OPEN))
    position = labels.tolist().index("date-entity")
    assert (
        format_history("adjacent", annotations, labels, position)
        == "( <R0> open-01 ( <R1> center ) :time ( <R2> date-entity"
    )
    assert (
        format_history("ancestor", annotations, labels, position) == "( <R0> open-01 :time ( <R2> date-entity"
    )
    assert format_history("adjacent", annotations, labels, position + 1) == "( <R2> date-entity :year"
    assert format_history("adjacent", annotations, labels, 0) == "<start>"
    positions, members = compute_future_sets("adjacent", ids, annotations[0, 1:], 0)
    later = [index for index in range(position, len(ids)) if labels[index + 1] != ":manner"]
    assert " ".join(filter(None, labels[1:][later])) == ":year 2009 ) ( <R3> formal ) )"
    assert members[positions == position - 1].tolist() == sorted(set(ids[later]))


@pytest.mark.parametrize(
    ("path", "node_means", "role_means"),
    [("little-prince/train.txt", [7.91, 7.56], [3.00, 4.41]), ("bio/dev.txt", [8.37, 8.01], [3.00, 4.24])],
)
def test_mean_neighbour_counts_match_the_method(corpora_directory, path, node_means, role_means):
    sequences = [linearize(entry.graph) for entry in read_corpus(corpora_directory / path)]
    vocabulary = PointerVocabulary.build_byte_level().extend_with_corpus(
        Counter(token for tokens in sequences for token in tokens), 1
    )
    rows = []
    for tokens in sequences:
        annotations = vocabulary.grammar.annotate_sequences([np.array(vocabulary.encode(tokens))])[2]
        first_positions = np.cumsum([1, *(len(vocabulary.encode([token])) for token in tokens[:-1])])
        mask = compute_history_mask("adjacent", annotations, first_positions, SEED)[0][:, first_positions]
        rows.append(
            np.column_stack([annotations[0, first_positions, 2], mask.sum(axis=1) - 1, mask.sum(axis=0) - 1])
        )
    counts = np.concatenate(rows)
    assert counts[counts[:, 0] == 0, 1:].mean(axis=0).round(2).tolist() == node_means
    assert counts[counts[:, 0] == 1, 1:].mean(axis=0).round(2).tolist() == role_means


@pytest.mark.parametrize("variant", get_args(HistoryVariant))
def test_incremental_masks_equal_the_full_mask(vocabulary, cases_directory, variant):
    grammar = vocabulary.grammar
    for entry in list(read_corpus(cases_directory / "graphs.amr"))[15:]:
        ids = np.array(vocabulary.encode(linearize(entry.graph)))
        full_mask = compute_history_mask(
            variant, grammar.annotate_sequences([ids])[2], np.arange(len(ids) + 1), SEED
        )[0]
        assert not np.triu(full_mask, 1).any()
        grammar_state = grammar.create_state(np.array([0]), len(ids))
        for position, token in enumerate(ids[:, None], 1):
            grammar.append_tokens(grammar_state, token)
            step = compute_history_mask(
                variant, grammar_state.token_annotations[:, : position + 1], np.array([position]), SEED
            )
            assert (step[0, 0] == full_mask[position, : position + 1]).all()


def test_history_and_future_variants_are_consistent():
    ids, annotations, _ = annotate_graph(ENTRIES[0].graph)
    positions = np.arange(len(ids) + 1)
    masks = {
        variant: compute_history_mask(variant, annotations, positions, SEED)[0]
        for variant in get_args(HistoryVariant)
    }
    assert (masks["adjacent+ancestor"] == masks["adjacent"] | masks["ancestor"]).all()
    assert (masks["all"][1:, 1:] == np.tri(len(ids), dtype=bool)).all()
    assert (masks["random"].sum(axis=1) == masks["adjacent"].sum(axis=1)).all()
    assert (masks["random"] != masks["adjacent"]).any()
    assert (masks["random"] != compute_history_mask("random", annotations, positions, SEED + 1)[0]).any()

    futures = {
        variant: compute_future_sets(variant, ids, annotations[0, 1:], 7)
        for variant in ("adjacent", "random", "all")
    }
    pairs = {variant: set(zip(*results, strict=True)) for variant, results in futures.items()}
    assert pairs["all"] == {(index, later) for index in range(len(ids)) for later in ids[index + 1 :]}
    assert pairs["adjacent"] != pairs["random"] < pairs["all"]
    assert futures["random"][0].tolist() == futures["adjacent"][0].tolist()


def test_special_tokens_in_a_sentence_are_text(vocabulary):
    [ids] = vocabulary.encode_sentences(["a </s> b <pad> <mask> <R0>"])
    assert (
        b"".join(vocabulary.layout.subword_bytes[index] for index in ids[1:-1])
        == b" a </s> b <pad> <mask> <R0>"
    )


@pytest.mark.parametrize("defines_pointers", [False, True])
def test_attachment_and_pointer_attention_find_the_concepts(defines_pointers):
    tokens = linearize(parse_graph("(w / want :ARG0 (b / boy) :ARG1 (g / go :ARG0 b))"))
    vocabulary = PointerVocabulary.build_byte_level().extend_with_corpus(Counter(tokens), 1)
    vocabulary = replace(vocabulary, defines_pointers=defines_pointers)
    layout = vocabulary.layout
    ids = np.array([vocabulary.start_token_id, *vocabulary.encode(tokens)])
    assert len(ids) == 1 + len(tokens) - (0 if defines_pointers else 3)
    annotations = vocabulary.grammar.annotate_sequences([ids[1:]])[2]
    concept_ids = [vocabulary.subword_count + vocabulary.frames.index(name) for name in ("want", "boy", "go")]
    last_role_row = len(ids) - 4
    pairs = find_pointer_pairs(ids, annotations[0, :, 2], 0, layout)
    _, key_rows, logit_indices = pairs[pairs[:, 0] == last_role_row].T
    assert ids[key_rows].tolist() == concept_ids
    columns = logit_indices % (layout.size - layout.text_token_count)
    assert (layout.text_token_count + columns).tolist() == list(layout.pointers[:3])
    inputs = gather_decoder_inputs(ids[None], annotations, np.arange(len(ids)), layout)[0]
    assert inputs[[key_rows[1], last_role_row], 2].tolist() == [concept_ids[0], concept_ids[2]]
