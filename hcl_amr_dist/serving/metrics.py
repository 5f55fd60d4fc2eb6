"""The server's Prometheus metrics."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import HTTPException
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

_LATENCY_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class ServerMetrics:
    def __init__(self) -> None:
        registry = CollectorRegistry()
        self._registry = registry
        self._requests = Counter(
            "hcl_amr_requests", "Parse requests by HTTP status", ["code"], registry=registry
        )
        self._sentences = Counter("hcl_amr_sentences", "Results", ["model", "status"], registry=registry)
        self._pending = Gauge("hcl_amr_pending_requests", "Parse requests in progress", registry=registry)
        self._latency = Histogram(
            "hcl_amr_request_seconds",
            "Latency of successful requests",
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )

    @contextmanager
    def track_request(self) -> Iterator[None]:
        code = 499  # nginx's code for a client that disconnected
        start_time = time.perf_counter()
        try:
            with self._pending.track_inprogress():
                yield
            code = 200
            self._latency.observe(time.perf_counter() - start_time)
        except Exception as error:
            code = error.status_code if isinstance(error, HTTPException) else 500
            raise
        finally:
            self._requests.labels(code).inc()

    def count_results(self, reply: dict[str, Any]) -> None:
        for record in reply["results"]:
            self._sentences.labels(reply["model"], record["status"]).inc()

    def format_text(self) -> bytes:
        return generate_latest(self._registry)
