"""The server on Ray Serve: one ingress deployment for HTTP, in front of the parser's replicas."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from pydantic import BaseModel, ConfigDict, PositiveInt
from ray import serve
from ray.serve.config import HTTPOptions

from hcl_amr_dist.distributed.ray_internals.serve import bind_replica_to_loopback
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.serving.protocol import MAX_PENDING_REQUESTS, ParseTask, read_token

logger = logging.getLogger(__name__)

_APPLICATION_NAME = "hcl-amr"
_ATTEMPT_COUNT = 2  # A request whose replica is lost runs again on another.
_UNLIMITED_REQUESTS = 100_000  # The application enforces its own limit, with status 429.


class ServerSettings(BaseModel):
    """The `args` of a Serve config. Only the command line, on loopback, clears `requires_token`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    replicas: PositiveInt = 1
    cpus_per_replica: PositiveInt = 1
    use_gpu: bool = False
    precision: str = "auto"
    reload_seconds: float = 10
    requires_token: bool = True


class _ParserDeployment:
    def __init__(self, settings: ServerSettings) -> None:
        import torch

        from hcl_amr_dist.serving.replica import ParserReplica

        bind_replica_to_loopback()
        torch.set_num_threads(settings.cpus_per_replica)
        device = "cuda" if settings.use_gpu else "cpu"
        self._replica = ParserReplica(settings.model, device, settings.precision, settings.reload_seconds)

    async def parse_task(self, task: ParseTask) -> dict[str, Any]:
        return await self._replica.parse_task(task)

    async def get_model_version(self) -> str:
        return await self._replica.get_model_version()


class _RemoteBackend:
    """Implements `ParserBackend` through a deployment handle."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    async def parse_task(self, task: ParseTask) -> dict[str, Any]:
        reply: dict[str, Any] = await self._call_replica("parse_task", task)
        return reply

    async def get_model_version(self) -> str:
        return str(await self._call_replica("get_model_version"))

    async def _call_replica(self, method_name: str, *arguments: Any) -> Any:
        for _ in range(_ATTEMPT_COUNT):
            response = getattr(self._handle, method_name).remote(*arguments)
            try:
                return await response
            except ray.exceptions.RayActorError:
                continue
            except asyncio.CancelledError:
                response.cancel()
                raise
        raise ConnectionError("the replica was lost; try again")


@serve.ingress()
class _IngressDeployment:
    def __init__(self, parser: Any, settings: ServerSettings) -> None:
        from hcl_amr_dist.serving.api import ParserApi

        bind_replica_to_loopback()
        token = read_token(settings.requires_token)
        self._api = ParserApi(_RemoteBackend(parser), settings.replicas, token)

    def __serve_build_asgi_app__(self) -> Any:
        return self._api.application


def build_application(settings: ServerSettings) -> Any:
    """Return the application. This is the `import_path` of a Serve config, such as a RayService's."""
    logging_config = {"enable_access_log": False, "log_level": "WARNING"}
    parser = serve.deployment(
        name="parser",
        num_replicas=settings.replicas,
        ray_actor_options={"num_cpus": settings.cpus_per_replica, "num_gpus": int(settings.use_gpu)},
        max_ongoing_requests=2 * MAX_PENDING_REQUESTS,
        health_check_period_s=2,
        logging_config=logging_config,
    )(_ParserDeployment)
    ingress = serve.deployment(
        name="ingress",
        ray_actor_options={"num_cpus": 0},
        max_ongoing_requests=_UNLIMITED_REQUESTS,
        health_check_period_s=2,
        logging_config=logging_config,
    )(_IngressDeployment)
    return ingress.bind(parser.bind(settings), settings)


@contextmanager
def run_server(
    model: str, host: str, port: int, replica_count: int, device: str, **options: Any
) -> Iterator[None]:
    """Serve `model` during the block. `options` are fields of `ServerSettings`."""
    from hcl_amr_dist.config.schema import ClusterConfig
    from hcl_amr_dist.distributed.cluster import (
        connect_to_cluster,
        convert_device_name,
        plan_worker_resources,
    )

    cluster_config = ClusterConfig(workers=replica_count, device=convert_device_name(device))
    with connect_to_cluster(forwards_logs=True):
        if serve.status().proxies:
            raise UserError(
                "Ray Serve already runs on this cluster; add the application to its config instead"
            )
        resources = plan_worker_resources(cluster_config, advice="lower --replicas")
        settings = ServerSettings(
            model=model,
            replicas=replica_count,
            cpus_per_replica=resources.cpus_per_worker,
            use_gpu=resources.use_gpu,
            **options,
        )
        logging.getLogger("ray.serve").setLevel(logging.ERROR)
        try:
            serve.start(
                "HeadOnly",
                HTTPOptions(host=host, port=port),
                logging_config={"log_level": "WARNING", "enable_access_log": False},
            )
            serve.run(build_application(settings), name=_APPLICATION_NAME)
        except RuntimeError as error:
            raise UserError(f"the server did not start: {str(error).strip().splitlines()[-1]}") from error
        else:
            yield
        finally:
            if os.environ.get("RAY_ADDRESS"):  # An embedded cluster ends anyway.
                serve.shutdown()
