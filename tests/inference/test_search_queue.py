"""Concurrent calls to one parser, cancellation, and errors in a step."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import torch

from hcl_amr_dist import Parser, UserError
from hcl_amr_dist.inference.dynamic_search import DynamicBeamSearch
from hcl_amr_dist.parse_options import ParseOptions
from tests.servers import wait_until
from tests.tiny import ENTRIES

SENTENCES = [entry.sentence for entry in ENTRIES]
MANY_SENTENCES = [f"{index} {sentence}" for index in range(40) for sentence in SENTENCES]


@pytest.fixture
def parser(model_directory):
    return Parser.load(model_directory)


def intercept_steps(monkeypatch, before_step):
    run_step = DynamicBeamSearch.run_step

    def run_intercepted_step(search):
        before_step(search)
        run_step(search)

    monkeypatch.setattr(DynamicBeamSearch, "run_step", run_intercepted_step)


@pytest.mark.parametrize("beam_sizes", [(5,), (1, 5)])
def test_concurrent_results_equal_sequential_results(parser, beam_sizes):
    sentences = ["", *SENTENCES[:7]]
    beams = [beam_sizes[index % len(beam_sizes)] for index in range(len(sentences))]
    with ThreadPoolExecutor(len(sentences)) as executor:
        results = list(executor.map(parser.parse, sentences, beams))
    assert results == list(map(parser.parse, sentences, beams, strict=True))


def test_calls_with_different_options_share_a_step(parser, monkeypatch):
    release_event = threading.Event()
    beam_sizes_by_step = []

    def record_step(search):
        release_event.wait()
        beam_sizes_by_step.append({request.config.beam_size for request in search.active_requests})

    intercept_steps(monkeypatch, record_step)
    calls = [parser.submit_sentences(["Go."], ParseOptions(beam)) for beam in (1, 2, 3)]
    release_event.set()
    assert all(call.collect_results()[0].penman for call in calls)
    assert {1, 2, 3} in beam_sizes_by_step


def test_small_call_overtakes_a_large_one_whose_cancellation_ends_the_threads(parser):
    thread_count = threading.active_count()
    expected = parser.parse("It rained.", 2, 3)
    large_call = parser.submit_sentences(MANY_SENTENCES, ParseOptions())
    assert parser.parse("It rained.", 2, 3) == expected
    cancelled_count = sum(request.future.cancel() for request in large_call.distinct_requests)
    assert cancelled_count > len(MANY_SENTENCES) // 2
    wait_until(lambda: threading.active_count() <= thread_count, "the end of the workers")
    assert parser.parse("It rained.", 2, 3) == expected


def test_failed_step_fails_only_the_requests_of_its_batch(parser, monkeypatch):
    errors = [MemoryError()]

    def raise_once(search):
        if errors:
            raise errors.pop()

    intercept_steps(monkeypatch, raise_once)
    call = parser.submit_sentences(MANY_SENTENCES[:200], ParseOptions(1))
    futures = [request.future for request in call.distinct_requests]
    wait(futures)
    assert 0 < sum(future.exception() is not None for future in futures) < 100
    with pytest.raises(MemoryError):
        call.collect_results()
    assert parser.parse("Go.").penman


@pytest.mark.parametrize("fitting_batch_size", [64, 0])
def test_out_of_memory_halves_the_batch_and_loses_no_sentence(parser, monkeypatch, fitting_batch_size):
    expected = parser.parse(SENTENCES[:4])
    batch_sizes = []

    def exhaust_memory(search):
        batch_sizes.append(search._batch_tokens)
        if search._batch_tokens > fitting_batch_size:
            raise torch.OutOfMemoryError

    intercept_steps(monkeypatch, exhaust_memory)
    parser.queue._is_cpu = False
    parser.queue._reset_workers()
    if fitting_batch_size:
        assert parser.parse(SENTENCES[:4]) == expected
        assert list(dict.fromkeys(batch_sizes)) == [2048, 1024, 512, 256, 128, 64]
    else:
        with pytest.raises(UserError, match="lower the beam"):
            parser.parse(SENTENCES[:4])


def test_callers_inference_mode_does_not_reach_the_search(parser):
    with torch.inference_mode():
        result = parser.parse("Go.")
    assert parser.parse("Go.") == result
