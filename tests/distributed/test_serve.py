"""A real server through HTTP: one replica without Ray, and two on Ray Serve. The last test stops it."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import psutil
import pytest
import requests

from hcl_amr_dist import Parser, UserError
from hcl_amr_dist.model.serialization import load_model, save_model
from hcl_amr_dist.serving import protocol
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.store import TrackingStore
from tests.runs import register_tiny_version
from tests.servers import find_free_port, run_server, wait_until
from tests.tiny import ENTRIES

TOKEN = "test-token"
SENTENCES = [entry.sentence for entry in ENTRIES[:8]]


@pytest.fixture(scope="module", params=[1, 2])
def server(request, model_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    port = find_free_port()
    log_path = directory / "log"
    store = TrackingStore.from_output_directory(StoragePath(str(directory / "runs")))
    register_tiny_version(store, model_directory, "0.1")
    command = [sys.executable, "-m", "hcl_amr_dist", "serve", "models:/tiny@champion", "--port", str(port)]
    command += ["--replicas", str(request.param), "--reload-seconds", "0.5"]
    environment = os.environ | {protocol.TOKEN_VARIABLE: TOKEN}
    with run_server(
        command, log_path, lambda: "Serving" in log_path.read_text(), cwd=directory, env=environment
    ) as process:
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{port}",
            process=psutil.Process(process.pid),
            wait=process.wait,
            store=store,
            log_path=log_path,
            replica_count=request.param,
        )


def post(server, **arguments):
    return requests.post(
        f"{server.url}/parse", headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120, **arguments
    )


def test_records_equal_those_of_the_command_line_and_python(server, model_directory, invoke_cli, tmp_path):
    sentences = [*SENTENCES, " "]
    (tmp_path / "a.txt").write_text("\n".join(sentences))
    output = invoke_cli("parse", model_directory, tmp_path / "a.txt", "--format", "jsonl", "--triples").out
    expected = list(map(json.loads, output.splitlines()))
    parser = Parser.load(model_directory)
    assert [result.to_dict(triples=True) for result in parser.parse(sentences)] == expected
    assert post(server, json={"sentences": sentences, "triples": True}).json() == {
        "model": "models:/tiny/1",
        "results": expected,
    }
    text = " ".join(SENTENCES[:2])
    records = post(server, json={"text": text, "n_best": 2}).json()["results"]
    assert records == [result.to_dict() for result in parser.parse_text(text, n_best=2)]


def test_invalid_input_fails_alone(server):
    records = post(server, json={"sentences": ["Go.", 7, "\ud800", "x " * 2000]}).json()["results"]
    assert [record["status"] for record in records][1:] == [
        "malformed",
        "undecodable",
        "too-long",
    ] and records[0]["penman"]
    for arguments, expected in (
        ({"data": "{"}, 400),
        ({"json": {"sentences": [], "beam": 0}}, 422),
        ({"json": {"sentences": [""] * 1001}}, 413),
        ({"json": {"text": "x" * protocol.MAX_BODY_BYTES}}, 413),
    ):
        assert post(server, **arguments).status_code == expected
    assert requests.post(f"{server.url}/parse", json={"sentences": []}).status_code == 401
    metrics = requests.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
    assert 'hcl_amr_requests_total{code="413"} 2.0' in metrics
    assert "/parse" in requests.get(f"{server.url}/openapi.json").json()["paths"]


def test_other_address_needs_a_token(invoke_cli, model_directory):
    with pytest.raises(UserError, match=protocol.TOKEN_VARIABLE):
        invoke_cli("serve", model_directory, "--host", "0.0.0.0")


def test_every_socket_listens_on_loopback(server):
    connections = [
        connection
        for process in (server.process, *server.process.children(recursive=True))
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert {connection.laddr.ip.removeprefix("::ffff:") for connection in connections} == {"127.0.0.1"}


def test_alias_skips_an_invalid_version_and_drops_no_request(server, model_directory, tmp_path):
    def parse_until(version):
        while (reply := post(server, json={"sentences": SENTENCES[:1]}).json())["model"] != version:
            assert reply["model"] == "models:/tiny/1" and reply["results"][0]["penman"]

    model = load_model(model_directory)
    save_model(
        replace(model, weights=model.weights | {"memory.bias": model.weights["memory.bias"] / 0}), tmp_path
    )
    with ThreadPoolExecutor(4) as executor:
        clients = [executor.submit(parse_until, "models:/tiny/3") for _ in range(4)]
        register_tiny_version(server.store, tmp_path, "0.2")
        wait_until(lambda: "memory.bias has a NaN" in server.log_path.read_text(), "the rejection")
        register_tiny_version(server.store, model_directory, "0.3")
        for client in clients:
            client.result(60)
    wait_until(
        lambda: "Now serving models:/tiny/3 instead of models:/tiny/1" in server.log_path.read_text(),
        "the log",
    )


def test_killed_replica_drops_no_request(server):
    children = server.process.children(recursive=True)
    replicas = [child for child in children if "hcl-amr:parser" in " ".join(child.cmdline())]
    assert len(replicas) == (2 if server.replica_count == 2 else 0)
    for replica in replicas[:1]:
        replica.kill()
    for _ in range(4):
        assert post(server, json={"sentences": SENTENCES[:1]}).json()["results"][0]["penman"]
    assert requests.get(f"{server.url}/ready").json()["status"] == "ready"


def test_sigterm_leaves_no_process(server):
    children = server.process.children(recursive=True)
    server.process.terminate()
    assert server.wait(60) == 0
    assert "***" not in server.log_path.read_text()
    wait_until(
        lambda: not any(child.is_running() and child.status() != "zombie" for child in children), "exit", 10
    )
