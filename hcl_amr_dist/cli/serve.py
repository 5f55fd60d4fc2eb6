"""`hcl-amr serve`"""

import logging
import os
import signal
from contextlib import AbstractContextManager, suppress
from typing import Annotated

from typer import Option

from hcl_amr_dist.cli.options import DeviceOption, ModelArgument, PrecisionOption
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL, is_builtin_name, is_registry_uri
from hcl_amr_dist.storage.paths import is_loopback_host

logger = logging.getLogger(__name__)


def serve_parser(
    model: ModelArgument = DEFAULT_MODEL,
    port: Annotated[int, Option("--port", min=1, max=65535)] = 8000,
    host: Annotated[
        str, Option("--host", help="Any address but loopback needs HCL_AMR_TOKEN.")
    ] = "127.0.0.1",
    replicas: Annotated[
        int, Option("--replicas", min=1, help="They share the CPUs, or take a GPU each.")
    ] = 1,
    reload_seconds: Annotated[
        float, Option("--reload-seconds", min=0, help="How often an alias is resolved again. 0 disables it.")
    ] = 10,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Serve a parser over HTTP, with a playground page, until Ctrl-C."""
    for stop_signal in (signal.SIGINT, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        _start_server(model, host, port, replicas, device, precision, reload_seconds),
    ):
        logger.info(f"Serving {model} at http://{f'[{host}]' if ':' in host else host}:{port}")
        while True:
            signal.pause()


def _start_server(
    model: str, host: str, port: int, replica_count: int, device: str, precision: str, reload_seconds: float
) -> AbstractContextManager[None]:
    """Serve one replica in this process, unless `RAY_ADDRESS` is set. Several need Ray Serve."""
    from hcl_amr_dist.inference.model_resolver import resolve_model_directory
    from hcl_amr_dist.inference.parser import validate_precision
    from hcl_amr_dist.model.serialization import load_model
    from hcl_amr_dist.serving.local_server import open_listener, run_local_server
    from hcl_amr_dist.serving.protocol import read_token
    from hcl_amr_dist.serving.replica import ParserReplica

    validate_precision(precision)
    token = read_token(is_required=not is_loopback_host(host))
    open_listener(host, port).close()  # This reports an unavailable port before the model is loaded.
    logger.info("Starting the server")
    if replica_count == 1 and not os.environ.get("RAY_ADDRESS"):
        replica = ParserReplica(model, device, precision, reload_seconds)
        return run_local_server(replica, open_listener(host, port), token)

    from hcl_amr_dist.distributed.serve_application import run_server

    directory = resolve_model_directory(model)
    load_model(directory)  # An invalid model is reported before Ray starts.
    name = model if is_registry_uri(model) or is_builtin_name(model) else str(directory.resolve())
    options = {"precision": precision, "reload_seconds": reload_seconds, "requires_token": bool(token)}
    return run_server(name, host, port, replica_count, device, **options)
