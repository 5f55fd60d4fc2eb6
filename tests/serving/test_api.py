"""Admission control, through a real HTTP server in front of a backend that the test releases."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Thread

import pytest
import requests
import uvicorn

from hcl_amr_dist.serving import protocol
from hcl_amr_dist.serving.api import ParserApi
from tests.servers import find_free_port, wait_until


class BlockedBackend:
    def __init__(self):
        self.task_count = 0
        self.is_released = False

    async def parse_task(self, task):
        self.task_count += 1
        while len(task.sentences) > 1 and not self.is_released:
            await asyncio.sleep(0.01)
        return {"model": "blocked", "results": []}


@pytest.fixture
def backend():
    backend = BlockedBackend()
    port = find_free_port()
    server = uvicorn.Server(uvicorn.Config(ParserApi(backend).application, port=port, log_level="error"))
    Thread(target=server.run, daemon=True).start()
    wait_until(lambda: server.started, "the server")
    backend.url = f"http://127.0.0.1:{port}/parse"
    yield backend
    backend.is_released = True
    server.should_exit = True


def test_full_queue_refuses_large_requests_and_admits_small_ones(backend):
    def get_status(sentence_count):
        return requests.post(
            backend.url, json={"sentences": ["Go."] * sentence_count}, timeout=30
        ).status_code

    with ThreadPoolExecutor() as executor:
        accepted = [executor.submit(get_status, protocol.MAX_PENDING_SENTENCES // 2) for _ in range(2)]
        wait_until(lambda: backend.task_count == 2, "both requests")
        statuses = [get_status(5), get_status(1)]
        backend.is_released = True
    assert [*statuses, *(request.result() for request in accepted), get_status(5)] == [
        429,
        200,
        200,
        200,
        200,
    ]


@pytest.mark.parametrize("headers", [{"Host": "site.example"}, {"Origin": "https://site.example"}])
def test_other_sites_are_refused_without_a_token(backend, headers):
    assert requests.post(backend.url, json={"sentences": []}, headers=headers).status_code == 403
