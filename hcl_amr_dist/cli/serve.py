"""`hcl-amr serve`"""

import logging
import signal
from contextlib import suppress
from typing import Annotated

from typer import Option

from hcl_amr_dist.cli.options import DeviceOption, ModelArgument, PrecisionOption
from hcl_amr_dist.storage.builtin_models import DEFAULT_MODEL, is_builtin_name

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
    from hcl_amr_dist.distributed.serve_application import run_server
    from hcl_amr_dist.inference.model_resolver import resolve_model_directory
    from hcl_amr_dist.inference.parser import validate_precision
    from hcl_amr_dist.model.serialization import load_model

    validate_precision(precision)
    load_model(directory := resolve_model_directory(model))  # An error is reported before Ray starts.
    name = model if model.startswith("models:") or is_builtin_name(model) else str(directory.resolve())
    for stop_signal in (signal.SIGINT, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    logger.info("Starting the server")
    with (
        suppress(KeyboardInterrupt),
        run_server(name, host, port, replicas, device, precision=precision, reload_seconds=reload_seconds),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # This replaces Ray's handler.
        logger.info(f"Serving {model} at http://{f'[{host}]' if ':' in host else host}:{port}")
        while True:
            signal.pause()
