"""The GPU's search against the CPU's. Without a GPU it runs on the CPU, with no CUDA graph."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from hcl_amr_dist import UserError
from hcl_amr_dist.inference import scheduler, static_beams
from hcl_amr_dist.inference.beam_search import BeamSearchConfig
from hcl_amr_dist.inference.dynamic_search import run_dynamic_search
from hcl_amr_dist.inference.static_search import StaticBeamSearch
from tests.forward_pass import build_network, select_examples
from tests.paged_attention import compute_reference_attention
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
    return build_network(model), model.vocabulary, [example.source for example in select_examples(model, 10)]


def collect_results(search, *arguments):
    results = []
    search(*arguments, lambda *result: results.append(result))
    assert sorted(index for index, _ in results) == list(range(len(arguments[0])))
    return [hypotheses for _, hypotheses in sorted(results)]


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
    search = StaticBeamSearch(network.to(kernel_device), vocabulary, config, max_batch_size)
    assert_same_hypotheses(collect_results(search.search_sources, sources, MAX_LENGTHS), expected)
    assert_same_hypotheses(collect_results(search.search_sources, sources[:1], MAX_LENGTHS[:1]), expected[:1])


def test_step_compiles_to_one_graph_that_equals_eager(tiny_bart, kernel_device):
    """A CUDA graph also requires that no shape or branch depends on a tensor's values."""
    network, vocabulary, sources = build_search_inputs(tiny_bart)
    config, sources, max_lengths, graphs = BeamSearchConfig(3), sources[:2], MAX_LENGTHS[1:3], []
    expected = run_dynamic_search(network, vocabulary, sources, max_lengths, config)

    def record_graph(graph, example_inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    search = StaticBeamSearch(network.to(kernel_device), vocabulary, config, 8)
    search._beams.caches = [cache.new_empty(1000, *cache.shape[1:]) for cache in search._beams.caches]
    search._beams.run_step = torch.compile(search._beams.run_step, fullgraph=True, backend=record_graph)
    assert_same_hypotheses(collect_results(search.search_sources, sources, max_lengths), expected)
    assert len(graphs) == 1


def test_scheduler_reuses_its_search_unless_the_config_changes_or_it_raised(tiny_bart, kernel_device):
    network, vocabulary, sources = build_search_inputs(tiny_bart)
    search_scheduler = scheduler.SearchScheduler(network.to(kernel_device), vocabulary)
    search_scheduler._uses_static_search = True

    def run_search(beam_size, handle_finished=lambda *result: None):
        search_scheduler._search_on_gpu(
            sources[:1], MAX_LENGTHS[:1], BeamSearchConfig(beam_size), 8, handle_finished
        )
        return search_scheduler._static_search

    assert run_search(2) is run_search(2) is not run_search(3)
    with pytest.raises(ZeroDivisionError):
        run_search(3, lambda *result: 1 / 0)
    assert search_scheduler._static_search is None


@pytest.mark.parametrize("fitting_batch_size", [16, 0])
def test_out_of_memory_halves_the_batch_and_loses_no_source(tiny_bart, monkeypatch, fitting_batch_size):
    network, vocabulary, sources = build_search_inputs(tiny_bart)
    batch_sizes = []

    def search_on_gpu(self, sources, max_lengths, config, batch_size, handle_finished):
        batch_sizes.append(batch_size)
        for position, source in reversed(list(enumerate(sources))):
            handle_finished(position, source.tolist())
            if batch_size > fitting_batch_size:
                raise torch.OutOfMemoryError

    monkeypatch.setattr(scheduler.SearchScheduler, "_search_on_gpu", search_on_gpu)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    search = scheduler.SearchScheduler(network.to("meta"), vocabulary).search_sources
    if fitting_batch_size:
        assert collect_results(search, sources, BeamSearchConfig(5)) == [
            source.tolist() for source in sources
        ]
        assert batch_sizes == [2048, 1024, 512, 256, 128, 64, 32, 16]
    else:
        with pytest.raises(UserError, match="lower the beam"):
            collect_results(search, sources, BeamSearchConfig(5))
