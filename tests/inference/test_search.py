from itertools import compress
from typing import get_args

import numpy as np
import pytest
import torch

from hcl_amr_dist.amr.linearization import TokenKind
from hcl_amr_dist.config.schema import HistoryVariant
from hcl_amr_dist.data.examples import Example
from hcl_amr_dist.inference.beam_search import BeamSearchConfig
from hcl_amr_dist.model.output_head import compute_log_probabilities, compute_top_k
from tests.forward_pass import build_loss_module, collate_examples, compute_states_and_logits, select_examples
from tests.searching import run_dynamic_search
from tests.tiny import build_tiny_model

MAX_LENGTH = 18


@torch.no_grad()
def compute_next_token_scores(module, source, start_token_id, tokens):
    network = module.network
    grammar = module.grammar
    state = grammar.create_state(np.array([start_token_id]), MAX_LENGTH)
    for token in tokens:
        grammar.append_tokens(state, np.array([token]))
    token_budget = MAX_LENGTH - len(tokens) - state.depths
    states, logits = compute_states_and_logits(
        module, Example(source, start_token_id, np.array([*tokens, 0]))
    )
    mask = torch.tensor(grammar.compute_structure_mask(state.states, state.pointer_counts, token_budget))
    structure = compute_log_probabilities(logits[-1:], mask)[0]
    mask = torch.tensor(grammar.compute_text_mask(state.states, token_budget))
    text = (
        compute_log_probabilities(network.build_text_head(torch.float32)(states[-1:]), mask)[0] + structure[0]
    )
    return torch.cat([text, torch.tensor([-torch.inf]), structure[1:]]).tolist()


def run_reference_search(module, source, start_token_id, beam_size, margin):
    """Score every token of every hypothesis without a cache or batching."""
    layout = module.grammar.layout
    live = [(0.0, [])]
    finished = []
    best_mean_score = -np.inf
    while live:
        candidates = [
            (score + token_score, [*tokens, token])
            for score, tokens in live
            for token, token_score in enumerate(
                compute_next_token_scores(module, source, start_token_id, tokens)
            )
            if token_score > -np.inf
        ]
        best = sorted(candidates, reverse=True)[: beam_size - len(finished)]
        threshold = max(best[0][0], best_mean_score * len(best[0][1])) - margin
        best = [candidate for candidate in best if candidate[0] >= threshold]
        is_finished = [tokens.count(layout.open) == tokens.count(layout.close) for _, tokens in best]
        for score, tokens in compress(best, is_finished):
            finished.append(tokens)
            best_mean_score = max(best_mean_score, score / len(tokens))
        live = list(compress(best, np.logical_not(is_finished)))
    return finished


@pytest.mark.parametrize(("beam_size", "margin"), [(1, np.inf), (3, np.inf), (4, 1.0)])
def test_dynamic_search_equals_the_reference(tiny_bart, beam_size, margin):
    model = build_tiny_model(tiny_bart)
    model.weights["structure_bias"][:2] += 3
    module = build_loss_module(model, future_weight=0)
    vocabulary = model.vocabulary
    sources = [example.source for example in select_examples(model, 5)]
    config = BeamSearchConfig(beam_size, margin)
    results = run_dynamic_search(module.network, vocabulary, sources, np.full(5, MAX_LENGTH), config, 30)
    for source, hypotheses in zip(sources, results, strict=True):
        expected = run_reference_search(module, source, vocabulary.start_token_id, beam_size, margin)
        assert sorted(hypothesis.tokens for hypothesis in hypotheses) == sorted(expected)


@pytest.mark.parametrize(
    ("history", "defines_pointers"),
    [*((history, True) for history in get_args(HistoryVariant)), ("adjacent", False)],
)
def test_cached_decoding_equals_the_training_pass(tiny_bart, history, defines_pointers):
    model = build_tiny_model(tiny_bart, history, defines_pointers=defines_pointers)
    model.weights["structure_bias"][1:3] += torch.tensor([3.0, 1.5])  # Graphs then end before the limit.
    module = build_loss_module(model)
    vocabulary = model.vocabulary
    sources = [example.source for example in select_examples(model)]
    max_lengths = 40 + 5 * np.arange(len(sources))
    results = run_dynamic_search(module.network, vocabulary, sources, max_lengths, BeamSearchConfig(4), 50)
    checked_token_count = 0
    reference_count = 0
    for source, hypotheses in zip(sources, results, strict=True):
        for hypothesis in hypotheses:
            if not hypothesis.is_length_limited:
                example = Example(source, vocabulary.start_token_id, np.array(hypothesis.tokens))
                token_loss = module(collate_examples(module, [example]))[0].item()
                assert hypothesis.log_probability == pytest.approx(-token_loss, abs=1e-3)
                checked_token_count += len(hypothesis.tokens)
                pointers = [
                    token for token in vocabulary.decode(hypothesis.tokens) if token[0] is TokenKind.POINTER
                ]
                reference_count += len(pointers) - len(set(pointers))
    assert checked_token_count > 100 and reference_count > 0


@pytest.mark.parametrize("width", [100, 1280, 5003])
def test_compute_top_k_equals_topk(width):
    values = torch.randn(40, width, generator=torch.Generator().manual_seed(0))
    values[0, -1] = 9
    values[1, :5] = 9 + torch.arange(5)
    torch.testing.assert_close(compute_top_k(values, 5), tuple(values.topk(5)), atol=0, rtol=0)
