"""The GPU's search against the CPU's. Without a GPU it runs on the CPU, with no CUDA graph."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hcl_amr_dist.inference import static_beams
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, SearchRequest
from hcl_amr_dist.inference.static_search import StaticBeamSearch
from tests.forward_pass import build_network, select_examples
from tests.paged_attention import compute_reference_attention
from tests.searching import run_dynamic_search, run_search
from tests.tiny import build_tiny_model

MAX_LENGTHS = 9 + 8 * np.arange(10)


@pytest.fixture(autouse=True)
def replace_interpreted_kernel(kernel_device, monkeypatch):
    """Interpreting the paged kernel for every step would take minutes. It has its own test."""

    @torch.library.custom_op("hcl_amr_dist_tests::paged_attention", mutates_args=())
    def compute_attention(
        queries: torch.Tensor, cache: torch.Tensor, slot_table: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        return compute_reference_attention(queries, cache, slot_table, lengths).contiguous()

    compute_attention.register_fake(lambda queries, *_: queries.new_empty(queries.flatten(1).shape))
    if kernel_device.type == "cpu":
        monkeypatch.setattr(static_beams, "compute_paged_attention", compute_attention)


def build_search_inputs(tiny_bart, history="adjacent", fused_heads=2):
    model = build_tiny_model(tiny_bart, history, fused_heads)
    model.weights["structure_bias"][:3] += torch.tensor([3.0, 3.0, -1.5])  # for graphs of varied lengths
    vocabulary = replace(model.vocabulary, frame_penalty=2.0)
    return build_network(model), vocabulary, [example.source for example in select_examples(model, 10)]


def assert_same_hypotheses(actual_results, expected_results):
    for actual_hypotheses, expected_hypotheses in zip(actual_results, expected_results, strict=True):
        for actual, expected in zip(actual_hypotheses, expected_hypotheses, strict=True):
            assert (actual.tokens, actual.is_length_limited) == (expected.tokens, expected.is_length_limited)
            assert actual.confidence == pytest.approx(expected.confidence, rel=1e-3)


@pytest.mark.parametrize(
    ("history", "fused_heads", "beam_size", "margin", "max_batch_size"),
    [
        ("adjacent", 2, 1, np.inf, 8),
        ("adjacent", 2, 5, np.inf, 16),
        ("all", 2, 4, 1.0, 16),
        ("adjacent", 0, 3, 4.0, 64),
    ],
)
def test_static_search_equals_dynamic_search(
    tiny_bart, kernel_device, history, fused_heads, beam_size, margin, max_batch_size
):
    """With these batch sizes, sentences wait for a beam, beams wait for a step, and the cache grows."""
    network, vocabulary, sources = build_search_inputs(tiny_bart, history, fused_heads)
    config = BeamSearchConfig(beam_size, margin)
    expected = run_dynamic_search(network, vocabulary, sources, MAX_LENGTHS, config)
    lengths = [len(hypothesis.tokens) for hypotheses in expected for hypothesis in hypotheses]
    assert min(lengths) < 16 and max(lengths) > 64
    search = StaticBeamSearch(network.to(kernel_device), vocabulary, max_batch_size)
    assert_same_hypotheses(run_search(search, sources, MAX_LENGTHS, config), expected)
    assert_same_hypotheses(run_search(search, sources[:1], MAX_LENGTHS[:1], config), expected[:1])


def test_step_compiles_to_one_graph_that_equals_eager(tiny_bart, kernel_device):
    """A CUDA graph also requires that no shape or branch depends on a tensor's values."""
    network, vocabulary, sources = build_search_inputs(tiny_bart)
    config = BeamSearchConfig(3)
    sources = sources[:2]
    max_lengths = MAX_LENGTHS[1:3]
    graphs = []
    expected = run_dynamic_search(network, vocabulary, sources, max_lengths, config)

    def record_graph(graph, example_inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    search = StaticBeamSearch(network.to(kernel_device), vocabulary, 8)
    search._allocate_beams(config)
    search._beams.caches = [cache.new_empty(1000, *cache.shape[1:]) for cache in search._beams.caches]
    search._beams.run_step = torch.compile(search._beams.run_step, fullgraph=True, backend=record_graph)
    assert_same_hypotheses(run_search(search, sources, max_lengths, config), expected)
    assert len(graphs) == 1


def test_request_with_another_config_waits_until_the_beams_are_free(tiny_bart, kernel_device):
    network, vocabulary, sources = build_search_inputs(tiny_bart)
    configs = [BeamSearchConfig(2), BeamSearchConfig(3)]
    expected = [run_dynamic_search(network, vocabulary, sources[:1], [17], config)[0] for config in configs]
    requests = [SearchRequest(sources[0], 17, config) for config in configs]
    search = StaticBeamSearch(network.to(kernel_device), vocabulary, 8)
    assert search.admit_request(requests[0])
    assert not search.admit_request(requests[1])
    while not search.admit_request(requests[1]):
        search.run_step()
    while search.active_requests:
        search.run_step()
    assert_same_hypotheses([request.future.result(0) for request in requests], expected)
