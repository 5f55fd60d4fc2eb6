"""Jobs submitted to a real cluster on loopback that requires a token."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import requests
from platformdirs import user_cache_dir

from hcl_amr_dist import Parser
from tests.runs import open_mlflow_client
from tests.servers import find_free_port, run_server, wait_until
from tests.tiny import ENTRIES, write_config

TOKEN = secrets.token_hex(16)
BIN = Path(sys.executable).parent


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    port = find_free_port()
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(home),
        "XDG_CACHE_HOME": user_cache_dir(),
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "RAY_AUTH_TOKEN": TOKEN,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": f"http://127.0.0.1:{find_free_port()}",
        "GLOO_SOCKET_IFNAME": "lo",
        "RAY_worker_niceness": "0",
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    }

    def is_ready():
        reply = requests.get(
            f"{url}/nodes?view=summary", headers={"Authorization": f"Bearer {TOKEN}"}, timeout=5
        )
        return reply.ok and reply.json()["data"]["summary"]

    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as short_directory:  # Socket paths are limited in length.
        command = [BIN / "ray", "start", "--head", "--block", "--num-cpus=2", f"--temp-dir={short_directory}"]
        command += [
            f"--port={find_free_port()}",
            f"--dashboard-port={port}",
            f"--ray-client-server-port={find_free_port()}",
        ]
        command += [f"--dashboard-agent-listen-port={find_free_port()}", "--object-store-memory=300000000"]
        with run_server(command, home / "log", is_ready, env=environment, cwd=home):
            yield url


@pytest.fixture
def run_submit(run_cli, address, tmp_path):
    def run_submit(*arguments, address=address, **environment):
        environment = os.environ | {"RAY_AUTH_TOKEN": TOKEN} | environment
        process = run_cli("submit", "--address", address, *arguments, env=environment, cwd=tmp_path)
        assert TOKEN not in process.stdout + process.stderr
        assert "Traceback" not in process.stdout + process.stderr, process.stdout + process.stderr
        return process

    return run_submit


def test_train_and_then_parse_with_the_registered_model(run_submit, address, tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart)
    trained = run_submit("train", config_path.name, "data.train=corp*.amr")
    assert trained.returncode == 0, trained.stdout + trained.stderr
    assert "model: models:/tiny/1" in trained.stdout
    [run] = open_mlflow_client(config_path).search_runs(
        [open_mlflow_client(config_path).get_experiment_by_name("tiny").experiment_id]
    )
    assert run.data.params["data.train"] == f"{tmp_path}/corp*.amr"
    assert TOKEN not in str(run.to_dictionary())

    sentences = [entry.sentence for entry in ENTRIES[:5]]
    (tmp_path / "it's $HOME.txt").write_text("\n".join(sentences))
    arguments = [
        "parse",
        "models:/tiny@champion",
        "it's $HOME.txt",
        "-o",
        tmp_path / "out.jsonl",
        "--beam",
        1,
    ]
    parsed = run_submit(*arguments, MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/runs/mlflow.db")
    assert parsed.returncode == 0, parsed.stdout + parsed.stderr
    expected = Parser.load(next(tmp_path.glob("runs/tiny/*/model"))).parse(sentences, 1)
    actual = [json.loads(line)["penman"] for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert actual == [result.penman for result in expected]
    evaluated = run_submit(
        "evaluate",
        "models:/tiny@champion",
        "corp*.amr",
        MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/runs/mlflow.db",
    )
    assert "Smatch 95% confidence interval" in evaluated.stdout, evaluated.stdout + evaluated.stderr
    assert (
        TOKEN not in requests.get(f"{address}/api/jobs/", headers={"Authorization": f"Bearer {TOKEN}"}).text
    )


def test_builtin_model_parses_on_the_cluster(run_submit, tmp_path):
    (tmp_path / "in.txt").write_text("The boy wants to go.\n")
    process = run_submit("parse", "builtin:en", "in.txt", "-o", tmp_path / "out.jsonl")
    assert process.returncode == 0, process.stdout + process.stderr
    assert "want-01" in json.loads((tmp_path / "out.jsonl").read_text())["penman"]


@pytest.mark.long
def test_a_sweep_is_detached_stopped_and_resumed(run_submit, tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart, 4, sweep={"seeds": [0, 1], "concurrent": 2})
    corpus = tmp_path / "corpus.amr"
    text = corpus.read_text()
    name = run_submit("--detach", "tune", config_path).stdout.strip()
    corpus.unlink()  # The job has its own copy.
    wait_until(lambda: list(tmp_path.glob("runs/tiny/sweep-*/trials/*/owner.json")), "a trial")
    corpus.write_text(text)
    assert "is still running" in run_submit("tune", config_path).stderr
    assert "status: running" in run_submit("show", name).stdout
    assert "status: stopped" in run_submit("stop", name).stdout
    followed = run_submit("follow", name)
    assert followed.returncode != 0
    assert "Running 2 trials" in followed.stdout

    resumed = run_submit("tune", config_path)
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr
    assert "Resuming after" in resumed.stdout
    assert "2 finished" in resumed.stdout
    assert name in run_submit("list").stdout


def test_the_self_check_passes(run_submit, tiny_bart, tmp_path):
    process = run_submit("self-check", write_config(tmp_path, tiny_bart, 6, cluster={"workers": 2}))
    assert process.returncode == 0, process.stdout + process.stderr
    assert process.stdout.count(" passed ") == 4
    assert not list((tmp_path / "runs").iterdir())


@pytest.mark.long
def test_ray_job_submit_works_and_its_working_directory_is_rejected(address, tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart, 4)

    def submit_with_ray(*overrides):
        command = [BIN / "ray", "job", "submit", "--address", address, "--working-dir", tmp_path, "--"]
        command += ["hcl-amr", "train", config_path.name, *overrides]
        environment = os.environ | {"RAY_AUTH_TOKEN": TOKEN}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300).stdout

    assert "`output` would be deleted" in submit_with_ray("output=runs")
    assert "model: models:/tiny/1" in submit_with_ray()


def test_failed_job_reports_its_status_and_cause(run_submit, tiny_bart, tmp_path):
    process = run_submit("train", write_config(tmp_path, tiny_bart), "data.dev=${ONLY_ON_THE_NODES}/dev.amr")
    assert process.returncode == 1
    assert "ONLY_ON_THE_NODES, which is not set" in process.stdout


class OldRayVersionHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"version": "4", "ray_version": "2.9.0"}')


def test_invalid_submissions_are_rejected_before_a_job_starts(run_submit, tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart)
    initial_jobs = run_submit("list").stdout
    (tmp_path / "tickets.csv").write_text("ticket,body\n1,Go.\n")
    with (tmp_path / "large.amr").open("wb") as large:
        large.truncate(100 << 20)
    with HTTPServer(("127.0.0.1", 0), OldRayVersionHandler) as old_server:
        Thread(target=old_server.serve_forever, daemon=True).start()
        process_by_message = {
            "did you mean `curriculum.epochs`": run_submit("train", config_path, "epochs=1"),
            "nowhere.amr: no such file": run_submit("train", config_path, "data.dev=nowhere.amr"),
            "output `runs` would be deleted": run_submit("train", config_path, "output=runs"),
            "would be overwritten": run_submit(
                "parse", "models:/tiny/1", config_path.name, "-o", config_path
            ),
            "over 95 MiB": run_submit("train", config_path, "data.train=large.amr"),
            "could not resolve models:/tiny/1": run_submit("evaluate", "models:/tiny/1", "corpus.amr"),
            "with distillation.column: ticket, body": run_submit(
                "train", config_path, "distillation={teachers: 'builtin:en', text: tickets.csv}"
            ),
            "-o is needed": run_submit("parse", "models:/tiny/1", config_path),
            "sqlite:///my.db would be deleted": run_submit(
                "train", config_path, MLFLOW_TRACKING_URI="sqlite:///my.db"
            ),
            "contains credentials": run_submit(
                "train", config_path, MLFLOW_TRACKING_URI=f"postgresql://a:{TOKEN}@127.0.0.1/b"
            ),
            "refused the token": run_submit("train", config_path, RAY_AUTH_TOKEN="wrong"),
            "no Ray dashboard answers": run_submit(
                "train", config_path, address=f"127.0.0.1:{find_free_port()}"
            ),
            "the cluster runs Ray 2.9.0": run_submit(
                "train", config_path, address=f"127.0.0.1:{old_server.server_port}"
            ),
            "has no job `nothing`": run_submit("stop", "nothing"),
        }
        old_server.shutdown()
    for message, process in process_by_message.items():
        assert process.returncode == 1
        assert message in process.stderr
    assert run_submit("list").stdout == initial_jobs
