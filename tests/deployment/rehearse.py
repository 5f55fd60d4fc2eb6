"""Run the servers of infra/ and the Slurm script as plain processes, and use them as a client would.

    sudo .venv/bin/python -m tests.deployment.rehearse [services] [slurm]

It needs root, `ip`, `ss`, `socat`, PostgreSQL, SeaweedFS's `weed`, and
`uv sync --group services`. Everything runs in a network namespace that has only loopback, so
the scripts keep their own ports.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
import yaml

from tests.deployment.files import ROOT, generate_secrets
from tests.servers import run_server, wait_until
from tests.two_nodes import kill_namespace_processes, run_command

# Like Slurm's, it runs a step and then kills all of the step's processes.
SRUN = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift; done
if [[ $* != *--head* ]]; then
  export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1  # A second node refuses to start without it.
  set -- "$@" --node-ip-address=127.0.0.2
fi
setsid "$@" --object-store-memory=100000000 &
step=$!
trap 'pgrep --session $step | xargs -r kill -KILL' EXIT
wait
"""
# A stub of `hcl-amr` that uses the cluster as training does.
COMMAND = """#!/usr/bin/env python
import sys
from tests.deployment.rehearse import run_on_slurm
run_on_slurm(sys.argv[1:])
"""


def build_port_probe(port):
    return lambda: socket.create_connection(("127.0.0.1", port), 1).close() or True


def get_http_status(url, **headers):
    try:
        return urlopen(Request(url, headers=headers)).status
    except HTTPError as error:
        return error.code


def list_open_ports():
    """Return the ports that are reachable from another machine."""
    lines = run_command("ss", "-Hltn", capture_output=True, text=True).stdout.splitlines()
    addresses = [line.split()[3].rpartition(":") for line in lines]
    return {int(port) for host, _, port in addresses if "127.0.0.1" not in host and host != "[::1]"}


@contextmanager
def run_postgres(root, password):
    """Run PostgreSQL configured as in the `postgres` image."""
    tools = Path(run_command("pg_config", "--bindir", capture_output=True, text=True).stdout.strip())
    home = root / "postgres"
    home.mkdir()
    (home / "password").write_text(password)
    shutil.chown(home, "nobody")
    process_options = {"user": "nobody", "cwd": home}
    init_options = [
        "--username=mlflow",
        "--pwfile=password",
        "--auth-host=scram-sha-256",
        "--auth-local=trust",
    ]
    run_command(tools / "initdb", *init_options, "data", stdout=subprocess.DEVNULL, **process_options)
    is_ready = lambda: subprocess.run([tools / "pg_isready", "-qh", home]).returncode == 0  # noqa: E731
    with run_server(
        [tools / "postgres", "-D", "data", "-k", home], root / "postgres.log", is_ready, **process_options
    ):
        run_command(tools / "createdb", "-h", home, "-U", "mlflow", "mlflow")
        yield


@contextmanager
def run_service(name, root, secrets, port):
    """Run a Compose service's command and environment, with loopback for the other services' hosts."""
    settings = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"][name]
    local_values = {
        "postgres": "127.0.0.1",
        "http://s3:8333": "http://127.0.0.1:8333",
        "/data": str(root / "s3"),
    }
    command = [
        local_values.get(word, word).replace("/opt/services", f"{ROOT}/infra/services")
        for word in settings["command"]
    ]
    environment = {
        key: secrets[value[2:].partition(":")[0]]
        if value.startswith("${")
        else local_values.get(value, value)
        for key, value in settings["environment"].items()
        if value
    }
    is_ready = (
        build_port_probe(port)
        if name == "s3"
        else lambda: get_http_status(f"http://127.0.0.1:{port}/health") == 200
    )
    log = root / f"{name}.log"
    with run_server(command, log, is_ready, env=os.environ | environment, cwd=root) as process:
        yield
        process.terminate()
        process.wait(30)
    assert not any(value in log.read_text() for key, value in secrets.items() if key != "AWS_ACCESS_KEY_ID")


def rehearse_services(root):
    import psycopg2

    from hcl_amr_dist.storage.paths import StoragePath
    from hcl_amr_dist.tracking import registry
    from hcl_amr_dist.tracking.store import StoreError, TrackingStore

    secrets, client = generate_secrets(root)
    (root / "s3").mkdir()
    model = root / "model"
    model.mkdir()
    weights = os.urandom(50_000_000)
    (model / "weights").write_bytes(weights)
    store = TrackingStore(client["MLFLOW_TRACKING_URI"])
    bucket = StoragePath("s3://amr/runs/model")

    @contextmanager
    def run_services():
        with run_service("s3", root, secrets, 8333), run_service("mlflow", root, secrets, 5000):
            yield

    with run_postgres(root, secrets["POSTGRES_PASSWORD"]):
        with run_services(), pytest.MonkeyPatch.context() as patch:
            assert list_open_ports() == {5000, 8333}, list_open_ports()
            for path in ("", "api/2.0/mlflow/experiments/search", "api/2.0/mlflow-artifacts/artifacts"):
                assert get_http_status(f"{store.uri}/{path}") == 401
            assert get_http_status(f"{client['AWS_ENDPOINT_URL']}/amr") == 403
            with pytest.raises(psycopg2.OperationalError, match="password"):
                psycopg2.connect(host="127.0.0.1", user="mlflow")
            for key, value in (client | {"MLFLOW_TRACKING_PASSWORD": "mistyped"}).items():
                patch.setenv(key, value)
            with pytest.raises(StoreError, match="401"), store.open_client() as mlflow:
                mlflow.search_experiments()
            print("MLflow, S3 and PostgreSQL refuse a client without credentials")

            patch.setenv("MLFLOW_TRACKING_PASSWORD", client["MLFLOW_TRACKING_PASSWORD"])
            with store.open_client() as mlflow:
                run_id = mlflow.create_run(mlflow.create_experiment("tiny")).info.run_id
                mlflow.log_metric(run_id, "loss", 1.5)
            registry.register_model_version(
                store, run_id, "tiny", model, {"dev_smatch": "0.5", "dev_sha256": "0"}
            )
            StoragePath(str(model)).copy_to(bucket)
        with run_services(), pytest.MonkeyPatch.context() as patch:
            for key, value in client.items():
                patch.setenv(key, value)
            assert (
                registry.fetch_model_directory("models:/tiny@champion") / "weights"
            ).read_bytes() == weights
            with bucket.open_directory_for_reading() as directory:
                assert (directory / "weights").read_bytes() == weights
            assert StoragePath("s3://amr/artifacts").list_names()
            print("A registered model and a stored directory are intact after a restart")


def run_on_slurm(arguments):
    import ray

    from hcl_amr_dist.distributed.cluster import connect_to_cluster

    assert arguments == ["train", "a b.yaml"]
    jobs = f"http://127.0.0.1:{int(os.environ['RAY_ADDRESS'].partition(':')[2]) + 1}/api/jobs/"
    assert wait_until(lambda: get_http_status(jobs), "the Jobs API") == 401
    assert get_http_status(jobs, Authorization=f"Bearer {os.environ['RAY_AUTH_TOKEN']}") == 200
    with connect_to_cluster():
        for node in ray.nodes():
            node_selector = {"ray.io/node-id": node["NodeID"]}
            assert ray.get(ray.remote(lambda: 1).options(label_selector=node_selector).remote())
        sys.exit(40 + len(ray.nodes()))


def rehearse_slurm(root):
    tools = root / "bin"
    tools.mkdir()
    for name, text in {"srun": SRUN, "hcl-amr": COMMAND}.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    allocation = {
        "PATH": f"{tools}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "RAY_TMPDIR": str(root),
        "SLURMD_NODENAME": "localhost",
        "SLURM_CPUS_PER_TASK": "1",
        "SLURM_JOB_ID": "7",
        "SLURM_JOB_NUM_NODES": "2",
        "HEAD_IP": "127.0.0.1",
    }
    command = [ROOT / "cluster/slurm.sh", "train", "a b.yaml"]
    process = subprocess.run(
        command, env=os.environ | allocation, capture_output=True, text=True, timeout=400
    )
    assert process.returncode == 42, process.stdout + process.stderr
    wait_until(lambda: not run_command("ss", "-Hltn", capture_output=True).stdout, "Ray to end", 10)
    print("The Slurm script joins two nodes behind a token, passes on the exit status, and ends Ray")


def main():
    rehearsals = {"services": rehearse_services, "slurm": rehearse_slurm}
    root = os.environ.get("REHEARSAL_DIRECTORY")
    if root:
        for name in sys.argv[1:] or rehearsals:
            rehearsals[name](Path(root))
        return
    namespace = f"hcl-amr-{os.getpid()}"
    with tempfile.TemporaryDirectory() as root, ExitStack() as stack:
        Path(root).chmod(0o755)  # PostgreSQL runs as another user.
        Path(root, "ray_bootstrap_config.yaml").write_text("{}")
        run_command("ip", "netns", "add", namespace)
        stack.callback(run_command, "ip", "netns", "delete", namespace)
        stack.callback(kill_namespace_processes, namespace)
        run_command("ip", "-n", namespace, "link", "set", "lo", "up")
        environment = {
            "REHEARSAL_DIRECTORY": root,
            "HOME": root,
            "XDG_CACHE_HOME": root,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        }
        command = [sys.executable, "-um", "tests.deployment.rehearse", *sys.argv[1:]]
        run_command("ip", "netns", "exec", namespace, *command, env=os.environ | environment)


if __name__ == "__main__":
    main()
