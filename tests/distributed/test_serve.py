"""One real server, through HTTP and a browser. The last test stops it."""

import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import psutil
import pytest
import requests

from hcl_amr_dist import Parser, UserError
from hcl_amr_dist.serving import protocol
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.store import TrackingStore
from tests.runs import register_tiny_version
from tests.servers import find_free_port, run_server, wait_until
from tests.tiny import ENTRIES

TOKEN = "test-token"
SENTENCES = [entry.sentence for entry in ENTRIES[:8]]


@pytest.fixture(scope="module")
def server(model_directory, tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("serve"), find_free_port()
    store = TrackingStore.from_output_directory(StoragePath(str(directory / "runs")))

    register_version = partial(register_tiny_version, store, model_directory)
    register_version("0.1")
    command = [sys.executable, "-m", "hcl_amr_dist", "serve", "models:/tiny@champion", "--port", str(port)]
    with run_server(
        [*command, "--reload-seconds", "0.5"],
        directory / "log",
        lambda: "Serving" in (directory / "log").read_text(),
        cwd=directory,
        env=os.environ | {protocol.TOKEN_VARIABLE: TOKEN},
    ) as process:
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{port}", process=process, register_version=register_version
        )


def post(server, **arguments):
    return requests.post(
        f"{server.url}/parse", headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120, **arguments
    )


def test_records_equal_those_of_the_command_line_and_python(server, model_directory, invoke_cli, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(sentences := [*SENTENCES, " "]))
    output = invoke_cli("parse", model_directory, tmp_path / "a.txt", "--format", "jsonl", "--triples").out
    expected, parser = list(map(json.loads, output.splitlines())), Parser.load(model_directory)
    assert [result.to_dict(triples=True) for result in parser.parse(sentences)] == expected
    assert post(server, json={"sentences": sentences, "triples": True}).json() == {
        "model": "models:/tiny/1",
        "results": expected,
    }
    records = post(server, json={"text": (text := " ".join(SENTENCES[:2])), "n_best": 2}).json()["results"]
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


def test_playground_in_a_browser(server):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    from playwright.sync_api import expect, sync_playwright

    text = "<img src=x onerror=alert(1)> 🎉 The boy sleeps."
    record = {"id": "1.1", "sentence": text, "status": "ok", "confidence": 0.9}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 700})
        page.goto(server.url)
        page.get_by_label("English text").fill(text)
        page.get_by_label("Graphs per sentence").select_option("3")
        page.get_by_label("English text").press("Control+Enter")
        expect(page.get_by_role("alert")).to_contain_text("token")
        page.keyboard.type(f"{TOKEN}\n")
        expect(page.locator(".drawing svg")).to_have_count(1, timeout=30_000)
        expect(page.locator(".sentence")).to_have_text(text)
        assert page.locator("img").count() == 0 and page.evaluate("document.body.scrollWidth") <= 375
        first_graph = page.locator(".penman").inner_text()
        page.get_by_role("radio").nth(1).check()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download", exact=True).click()
        assert page.locator(".penman").inner_text() in download.value.path().read_text()
        assert page.locator(".penman").inner_text() != first_graph

        # An untrained model's concepts match no word, so this reply is fixed.
        record |= {"penman": "(s / sleep-01 :ARG0 (b / boy))"}
        page.route("**/parse", lambda route: route.fulfill(json={"model": "fixed", "results": [record]}))
        page.get_by_role("button", name="Parse").click()
        page.locator(".word", has_text="sleeps").focus()
        expect(page.locator(".node.active")).to_have_text("sleep-01")
        page.locator(".node", has_text="boy").hover()
        expect(page.locator(".word.active")).to_have_text("boy")


def test_no_request_is_dropped_by_a_moved_alias_or_a_killed_replica(server):
    def parse_until(version):
        while (reply := post(server, json={"sentences": SENTENCES[:1]}).json())["model"] != version:
            assert reply["results"][0]["penman"]

    with ThreadPoolExecutor(4) as executor:
        clients = [executor.submit(parse_until, "models:/tiny/2") for _ in range(4)]
        server.register_version("0.2")
        for client in clients:
            client.result(60)
    children = psutil.Process(server.process.pid).children(recursive=True)
    [replica] = [child for child in children if "hcl-amr:parser" in " ".join(child.cmdline())]
    replica.kill()
    assert post(server, json={"sentences": SENTENCES[:1]}).json()["results"][0]["penman"]
    assert requests.get(f"{server.url}/ready").json()["model"] == "models:/tiny/2"


def test_interrupt_leaves_no_process(server):
    children = psutil.Process(server.process.pid).children(recursive=True)
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0
    wait_until(
        lambda: not any(child.is_running() and child.status() != "zombie" for child in children), "exit", 10
    )
