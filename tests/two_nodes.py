"""Train across two Ray nodes that share no disk, and lose the second one on the way.

    sudo .venv/bin/python -m tests.two_nodes

It needs root, `ip`, PostgreSQL, SeaweedFS's `weed` on PATH, and `uv sync --group services`.
Each node is a network namespace with no route but the one to the other. The first also runs the S3
store and the MLflow server, which is down for part of the run.
"""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from tests.servers import run_mlflow_server, run_server, wait_until

HEAD_ADDRESS = "10.77.0.1"
SECOND_ADDRESS = "10.77.0.2"
BIN = Path(sys.executable).parent


def run_command(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


def build_port_probe(port):
    return lambda: socket.create_connection((HEAD_ADDRESS, port), 1).close() or True


def kill_namespace_processes(namespace):
    for pid in run_command("ip", "netns", "pids", namespace, capture_output=True).stdout.split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


@contextmanager
def create_namespaces():
    names = [f"hcl-amr-{os.getpid()}-{number}" for number in (1, 2)]
    with ExitStack() as stack:
        for name in names:
            run_command("ip", "netns", "add", name)
            stack.callback(run_command, "ip", "netns", "delete", name)
            stack.callback(kill_namespace_processes, name)
        run_command(
            "ip", "-n", names[0], "link", "add", "eth0", "type", "veth", "peer", "eth0", "netns", names[1]
        )
        for name, address in zip(names, (HEAD_ADDRESS, SECOND_ADDRESS), strict=True):
            run_command("ip", "-n", name, "address", "add", f"{address}/24", "dev", "eth0")
            for link in ("lo", "eth0"):
                run_command("ip", "-n", name, "link", "set", link, "up")
        yield names


def build_environment(root):
    (root / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(root),
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",  # Listen on the namespace's interface too.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
        "GLOO_SOCKET_IFNAME": "eth0",
        "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{HEAD_ADDRESS}:8333",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def start_storage(stack, root):
    import boto3

    (root / "s3").mkdir()
    weed = [
        "weed",
        "server",
        "-s3",
        f"-ip={HEAD_ADDRESS}",
        f"-dir={root}/s3",
        "-master.volumeSizeLimitMB=256",
    ]
    stack.enter_context(
        run_server([*weed, "-master.telemetry=false"], root / "s3.log", build_port_probe(8333))
    )
    boto3.client("s3").create_bucket(Bucket="amr")

    tools = Path(run_command("pg_config", "--bindir", capture_output=True, text=True).stdout.strip())
    data = root / "postgres"
    data.mkdir()
    shutil.chown(data, "postgres")
    run_command(tools / "initdb", "--auth=trust", data, user="postgres", cwd=data, stdout=subprocess.DEVNULL)
    is_ready = lambda: subprocess.run([tools / "pg_isready", "-qh", "127.0.0.1"]).returncode == 0  # noqa: E731
    postgres = [tools / "postgres", "-D", data, "-k", data, "-h", "127.0.0.1"]
    stack.enter_context(run_server(postgres, root / "postgres.log", is_ready, user="postgres", cwd=data))


def start_ray(stack, root, second_namespace):
    node = [BIN / "ray", "start", "--block", "--num-cpus=1", "--object-store-memory=300000000"]
    head = [
        *node,
        "--head",
        f"--node-ip-address={HEAD_ADDRESS}",
        "--include-dashboard=false",
        f"--temp-dir={root}/ray",
    ]
    build_start_probe = lambda log: lambda: "Ray runtime started" in log.read_text()  # noqa: E731
    stack.enter_context(run_server(head, root / "head.log", build_start_probe(root / "head.log")))
    # An empty file system is mounted over the temporary directory, so this node sees none of the head's
    # files.
    isolated = [
        "ip",
        "netns",
        "exec",
        second_namespace,
        "sh",
        "-c",
        'mount -t tmpfs tmpfs "$0" && exec "$@"',
        root,
    ]
    joined = [*isolated, *node, f"--address={HEAD_ADDRESS}:6379", f"--node-ip-address={SECOND_ADDRESS}"]
    stack.enter_context(run_server(joined, root / "second.log", build_start_probe(root / "second.log")))


def run_on_head(root, second_namespace):
    import boto3

    from tests.runs import load_metric_values
    from tests.tiny import ENTRIES, save_tiny_bart, write_config

    settings = {
        "model": {"dropout": 0},
        "curriculum": {"epochs": 60},
        "training": {"checkpoint_seconds": 2, "learning_rate": 1e-4},
    }
    config_path = write_config(root / "job", save_tiny_bart(root), **settings)
    run_tracking_server = partial(
        run_mlflow_server,
        HEAD_ADDRESS,
        5000,
        "postgresql+psycopg2://postgres@127.0.0.1/postgres",
        "s3://amr/artifacts",
        root / "mlflow.log",
    )
    cluster_environment = os.environ | {
        "RAY_ADDRESS": f"{HEAD_ADDRESS}:6379",
        "MLFLOW_TRACKING_URI": f"http://{HEAD_ADDRESS}:5000",
    }
    remote = ["output=s3://amr/runs", "data.train=s3://amr/corpus/*.amr", "data.dev=s3://amr/corpus/all.amr"]
    log = root / "train.log"

    def wait_for_message(text):
        wait_until(lambda: text in log.read_text() or training.poll() is not None, text, 400)
        assert text in log.read_text(), log.read_text()

    with ExitStack() as stack:
        start_storage(stack, root)
        boto3.client("s3").upload_file(str(config_path.with_name("corpus.amr")), "amr", "corpus/all.amr")
        start_ray(stack, root, second_namespace)
        with run_tracking_server():
            command = [BIN / "hcl-amr", "train", config_path, *remote, "cluster.workers=2"]
            training = stack.enter_context(run_server(command, log, lambda: True, env=cluster_environment))
            wait_for_message("Saved")
        print("Stopped the MLflow server", flush=True)
        wait_for_message("metrics are buffered")
        run_command("ip", "-n", second_namespace, "link", "set", "eth0", "down")
        kill_namespace_processes(second_namespace)
        print("Cut off and killed the second node", flush=True)
        with run_tracking_server():
            wait_for_message("Starting 1 worker")
            wait_for_message("Resuming from update")
            assert training.wait(400) == 0, log.read_text()
            print(log.read_text())
            run_command(
                BIN / "hcl-amr",
                "parse",
                "models:/tiny@champion",
                input=ENTRIES[0].sentence,
                text=True,
                env=cluster_environment,
            )
            losses = load_logged_losses(cluster_environment["MLFLOW_TRACKING_URI"])
    run_command(
        BIN / "hcl-amr",
        "train",
        config_path,
        capture_output=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    expected = load_metric_values(next(config_path.parent.glob("runs/tiny/*/model")))
    errors = [abs(loss - other) for loss, other in zip(losses, expected, strict=True)]
    # Rounding depends on the world size, and grows slowly. Lost state would differ immediately.
    checked_update_count = int(re.search(r"Resuming from update (\d+)", log.read_text())[1]) + 10
    print(
        f"The loss is an uninterrupted worker's to {max(errors[:checked_update_count]):.0e} "
        f"up to update {checked_update_count},"
    )
    print(f"ten after the resume, and to {max(errors):.0e} over all {len(errors)}.")
    assert max(errors[:checked_update_count]) < 1e-4


def load_logged_losses(uri):
    from hcl_amr_dist.tracking.store import TrackingStore

    with TrackingStore(uri).open_client() as client:
        [version] = client.search_model_versions()
        return [
            value
            for _, value in sorted(
                (metric.step, metric.value) for metric in client.get_metric_history(version.run_id, "loss")
            )
        ]


def main():
    if len(sys.argv) == 3:
        run_on_head(Path(sys.argv[1]), sys.argv[2])
        return
    with tempfile.TemporaryDirectory() as root, create_namespaces() as (head, second_namespace):
        Path(root).chmod(0o755)  # PostgreSQL runs as its own user.
        head_command = [sys.executable, "-m", "tests.two_nodes", root, second_namespace]
        run_command(
            "ip",
            "netns",
            "exec",
            head,
            *head_command,
            env=os.environ | build_environment(Path(root)) | {"PYTHONUNBUFFERED": "1"},
        )


if __name__ == "__main__":
    main()
