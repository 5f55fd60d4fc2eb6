"""Private parts of Ray Serve."""

from typing import Any

import ray
from ray._common.tls_utils import add_port_to_grpc_server
from ray.serve._private import replica

from hcl_amr_dist.storage.paths import is_loopback_host


def bind_replica_to_loopback() -> None:
    """On a node that is bound to loopback, keep this replica's gRPC server off the other interfaces.

    Call this in a deployment's constructor, after which Ray binds that server to `[::]`.
    """
    node_address = ray.util.get_node_ip_address()

    def add_loopback_port(server: Any, _: str) -> Any:
        return add_port_to_grpc_server(server, f"{node_address}:0")

    if is_loopback_host(node_address):
        vars(replica)["add_port_to_grpc_server"] = add_loopback_port
