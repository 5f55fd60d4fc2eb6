"""The server with one replica in this process, without Ray."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Thread

import uvicorn

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.serving.api import ParserApi
from hcl_amr_dist.serving.replica import ParserReplica

_SHUTDOWN_TIMEOUT_SECONDS = 20


def open_listener(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise `UserError` with the cause."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}") from error


@contextmanager
def run_local_server(replica: ParserReplica, listener: socket.socket, token: str | None) -> Iterator[None]:
    """Serve `replica` during the block. Pending requests then get `_SHUTDOWN_TIMEOUT_SECONDS` to finish."""
    config = uvicorn.Config(
        ParserApi(replica, token=token).application,
        log_level="warning",
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=[[listener]], daemon=True)
    with closing(replica):
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()
