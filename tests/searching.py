"""Running a beam search to completion, without the queue's threads."""

from collections import deque

from hcl_amr_dist.inference.beam_search import SearchRequest
from hcl_amr_dist.inference.dynamic_search import DynamicBeamSearch


def run_search(search, sources, max_lengths, config):
    """Return each source's hypotheses."""
    requests = [
        SearchRequest(source, int(max_length), config)
        for source, max_length in zip(sources, max_lengths, strict=True)
    ]
    queued_requests = deque(requests)
    while queued_requests or search.active_requests:
        while queued_requests and search.admit_request(queued_requests[0]):
            queued_requests.popleft()
        search.run_step()
    return [request.future.result(0) for request in requests]


def run_dynamic_search(network, vocabulary, sources, max_lengths, config, batch_tokens=1024):
    return run_search(DynamicBeamSearch(network, vocabulary, batch_tokens), sources, max_lengths, config)
