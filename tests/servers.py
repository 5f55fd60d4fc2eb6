"""Servers for tests. A subprocess is killed together with its process group."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.request import urlopen

_POLL_INTERVAL_SECONDS = 0.1
_MLFLOW_SERVER_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


class SilentHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serve_http(handler_class):
    """Yield the URL of a loopback server that runs in a thread."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_class) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, description, timeout_seconds=120):
    """Poll `condition` and return its first truthy result. An `OSError` counts as false."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        with suppress(OSError):
            result = condition()
            if result:
                return result
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s waiting for {description}"
        time.sleep(_POLL_INTERVAL_SECONDS)


@contextmanager
def run_server(command, log_path, is_ready, **popen_options):
    """Run `command` for the duration of the block, which starts once `is_ready()` is true."""
    with log_path.open("a") as log_file:
        process = subprocess.Popen(
            command, stdout=log_file, stderr=log_file, start_new_session=True, **popen_options
        )
    try:
        wait_until(lambda: process.poll() is not None or is_ready(), command)
        assert process.poll() is None, log_path.read_text()
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run_mlflow_server(host, port, database_uri, artifact_root, log_path):
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", host, "--port", str(port)]
    command += ["--backend-store-uri", database_uri, "--artifacts-destination", artifact_root]
    return run_server(
        command,
        log_path,
        lambda: urlopen(f"http://{host}:{port}/health").read(),
        env=os.environ | _MLFLOW_SERVER_ENVIRONMENT,
    )
