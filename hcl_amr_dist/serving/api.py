"""The HTTP interface: authentication, admission control, metrics and the playground's files."""

import asyncio
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from hcl_amr_dist.amr.alignment import Alignment, align_graph
from hcl_amr_dist.amr.graph import INSTANCE_ROLE, GraphElement
from hcl_amr_dist.amr.notation import parse_graphs
from hcl_amr_dist.amr.sentence_splitting import split_sentences
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.serving import protocol
from hcl_amr_dist.serving.metrics import ServerMetrics
from hcl_amr_dist.serving.protocol import DrawRequest, ParserBackend, ParseReply, ParseRequest, ParseTask
from hcl_amr_dist.storage.paths import is_loopback_host
from hcl_amr_dist.visualization.rendering import assign_node_ids, describe_size_limit, draw_graph

_PAGE_FILES = {"/": "text/html", "/playground.css": "text/css", "/playground.js": "text/javascript"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_READINESS_TIMEOUT_SECONDS = 3


class ParserApi:
    """`application` is the ASGI application. A `token` protects /parse, /draw and /metrics."""

    def __init__(self, backend: ParserBackend, replica_count: int = 1, token: str | None = None) -> None:
        self._backend = backend
        self._replica_count = replica_count
        self._token = token
        self._metrics = ServerMetrics()
        self._drawing_lock = asyncio.Lock()
        self._request_count = 0
        self._sentence_count = 0
        # The interactive documentation pages load scripts from other hosts, so they are disabled.
        self.application = FastAPI(
            title="hcl-amr-dist", version=version("hcl-amr-dist"), docs_url=None, redoc_url=None
        )
        router = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])
        router.post("/parse", response_model=ParseReply, openapi_extra=_describe_body(ParseRequest))(
            self.parse_sentences
        )
        router.post("/draw", openapi_extra=_describe_body(DrawRequest))(self.draw_graph)
        router.get("/metrics")(self.get_metrics)
        self.application.include_router(router)
        self.application.get("/health")(self.check_health)
        self.application.get("/ready")(self.check_readiness)
        for path in _PAGE_FILES:
            self.application.get(path, include_in_schema=False)(_get_page_file)

    async def parse_sentences(self, request: Request) -> Response:
        """Parse sentences, or split a text and parse it. 413 and 429 mean that a limit was exceeded."""
        with self._metrics.track_request():
            self._authorize(request)
            body = await _read_body(request, ParseRequest)
            with self._reserve_capacity(1, 0):
                spans = None if body.text is None else await asyncio.to_thread(split_sentences, body.text)
                sentences = body.sentences or [(body.text or "")[start:end] for start, end in spans or []]
                if len(sentences) > protocol.MAX_SENTENCES_PER_REQUEST:
                    raise HTTPException(
                        413, f"a request may have {protocol.MAX_SENTENCES_PER_REQUEST:,} sentences"
                    )
                with self._reserve_capacity(
                    0, len(sentences) if len(sentences) > protocol.SMALL_REQUEST_SENTENCES else 0
                ):
                    reply = await self._run_task(ParseTask(sentences, spans, body.options))
            self._metrics.count_results(reply)
            return Response(json.dumps(reply), media_type="application/json")

    async def draw_graph(self, request: Request) -> dict[str, Any]:
        """Return a graph's `svg`, the `variables` of its classes `v0`, `v1`..., and its `alignments`.

        An alignment's `node` is the class of the concept or constant that it aligns.
        """
        self._authorize(request)
        body = await _read_body(request, DrawRequest)
        with self._reserve_capacity(1, 0):
            async with self._drawing_lock:  # Graphviz is not thread-safe.
                return await asyncio.to_thread(_draw_and_align, body)

    async def get_metrics(self, request: Request) -> Response:
        """Return the Prometheus metrics."""
        self._authorize(request)
        return Response(self._metrics.format_text(), media_type="text/plain; version=0.0.4")

    async def check_health(self) -> dict[str, str]:
        """Succeed if the server is running."""
        return {"status": "ok"}

    async def check_readiness(self) -> dict[str, str]:
        """Succeed if a replica has loaded the model."""
        try:
            async with asyncio.timeout(_READINESS_TIMEOUT_SECONDS):
                return {"status": "ready", "model": await self._backend.get_model_version()}
        except TimeoutError, ConnectionError:
            raise HTTPException(503, "no replica is ready") from None

    async def _run_task(self, task: ParseTask) -> dict[str, Any]:
        try:
            async with asyncio.timeout(protocol.TIMEOUT_SECONDS):
                return await self._backend.parse_task(task)
        except TimeoutError:
            raise HTTPException(504, f"no result within {protocol.TIMEOUT_SECONDS} s") from None
        except ConnectionError as error:
            raise HTTPException(503, str(error), {"Retry-After": "5"}) from None

    def _authorize(self, request: Request) -> None:
        if self._token:
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode(), self._token.encode()):
                raise HTTPException(
                    401, "send the header `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
                )
            return
        # A web page from another site must not reach a server on loopback through the user's browser.
        origin = request.headers.get("Origin")
        if not is_loopback_host(request.url.hostname) or (
            origin and origin.partition("://")[2] != request.url.netloc
        ):
            raise HTTPException(403, "without a token, only this machine's own clients are served")

    @contextmanager
    def _reserve_capacity(self, request_count: int, sentence_count: int) -> Iterator[None]:
        has_requests = (
            self._request_count + request_count <= protocol.MAX_PENDING_REQUESTS * self._replica_count
        )
        has_sentences = (
            self._sentence_count + sentence_count <= protocol.MAX_PENDING_SENTENCES * self._replica_count
        )
        if not (has_requests and has_sentences):
            raise HTTPException(429, "the queue is full; try again later", {"Retry-After": "1"})
        self._request_count += request_count
        self._sentence_count += sentence_count
        try:
            yield
        finally:
            self._request_count -= request_count
            self._sentence_count -= sentence_count


def _describe_body(model: type[BaseModel]) -> dict[str, Any]:
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": model.model_json_schema()}},
        }
    }


async def _read_body[Body: BaseModel](request: Request, model: type[Body]) -> Body:
    """Return the validated body, or raise `HTTPException`.

    FastAPI would read a body of any size, and reject a whole request for one unpaired surrogate.
    """
    content = bytearray()
    size_error = HTTPException(413, f"a request may have {protocol.MAX_BODY_BYTES:,} bytes")
    if int(request.headers.get("Content-Length", 0)) > protocol.MAX_BODY_BYTES:
        raise size_error
    try:
        async for block in request.stream():
            content = content + block
            if len(content) > protocol.MAX_BODY_BYTES:
                raise size_error
        return model.model_validate(json.loads(content))
    except ValidationError as error:
        causes = (
            f"{'.'.join(map(str, cause['loc'])) or 'body'}: {cause['msg']}" for cause in error.errors()[:5]
        )
        raise HTTPException(422, "; ".join(causes).encode(errors="replace").decode()[:1000]) from None
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise HTTPException(
            400, f"the body is not valid JSON: {getattr(error, 'msg', type(error).__name__)}"
        ) from None


def _draw_and_align(body: DrawRequest) -> dict[str, Any]:
    try:
        graphs = [graph for _, graph in parse_graphs(body.penman, "penman")]
    except UserError as error:
        raise HTTPException(422, str(error)) from None
    if len(graphs) != 1:
        raise HTTPException(422, f"expected one graph, got {len(graphs)}")
    graph = graphs[0]
    cause = describe_size_limit(graph)
    if cause:
        raise HTTPException(413, f"cannot draw the graph: {cause}")
    node_ids = assign_node_ids(graph)
    alignments = [
        asdict(alignment) | {"node": node_ids[_get_aligned_element(alignment)]}
        for alignment in align_graph(graph, body.sentence).alignments
    ]
    return {"svg": draw_graph(graph), "variables": list(graph.nodes), "alignments": alignments}


def _get_aligned_element(alignment: Alignment) -> GraphElement:
    if alignment.role is None:
        return alignment.variable, INSTANCE_ROLE, ""
    return alignment.variable, alignment.role, alignment.label


async def _get_page_file(request: Request) -> Response:
    path = request.scope["route"].path
    content = (Path(__file__).parent / "playground" / (path[1:] or "index.html")).read_bytes()
    return Response(content, media_type=_PAGE_FILES[path], headers=_PAGE_HEADERS)
