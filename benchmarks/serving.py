"""The server's throughput and latency, against `Parser.parse` and `mlflow models serve`, and its overload.

python benchmarks/serving.py speed CORPUS [--sentences N] [--model MODEL]
python benchmarks/serving.py overload CORPUS [--seconds N] [--model MODEL]
"""

import argparse
import json
import os
import random
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import psutil
import requests
from batch import sample_sentences, time_call

from hcl_amr_dist import Parser
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.serving.protocol import TIMEOUT_SECONDS
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL
from hcl_amr_dist.tracking.pyfunc_export import save_pyfunc_model

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.servers import find_free_port, run_server

CLIENT_COUNT = 16
OVERLOAD_CLIENT_COUNT = 200


@contextmanager
def start_server(arguments: list[str], ready_path: str) -> Iterator[tuple[int, psutil.Process]]:
    """Yield the server's port and process."""
    port = find_free_port()
    with (
        tempfile.NamedTemporaryFile() as log,
        run_server(
            [sys.executable, "-m", *arguments, "--port", str(port)],
            Path(log.name),
            lambda: urlopen(f"http://127.0.0.1:{port}{ready_path}"),
            env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        ) as process,
    ):
        yield port, psutil.Process(process.pid)
        process.terminate()
        process.wait()


def measure_clients(
    name: str, send: Callable[[str], str], sentences: list[str], client_count: int
) -> tuple[float, list[str]]:
    def time_request(sentence: str) -> tuple[float, str]:
        start_time = time.perf_counter()
        graph = send(sentence)
        return time.perf_counter() - start_time, graph

    send("Hello.")
    start_time = time.perf_counter()
    with ThreadPoolExecutor(client_count) as executor:
        latencies, graphs = zip(*executor.map(time_request, sentences), strict=True)
    throughput = len(sentences) / (time.perf_counter() - start_time)
    (median, tail) = np.quantile(latencies, [0.5, 0.99])
    print(
        f"{name}, {client_count} clients: {throughput:.2f} sentences/s, p50 {median:.2f} s, p99 {tail:.2f} s",
        flush=True,
    )
    return throughput, list(graphs)


@contextmanager
def create_pyfunc_model(model: str) -> Iterator[str]:
    """Yield a temporary directory with `model` as the registry would store it."""
    with tempfile.TemporaryDirectory() as directory:
        save_pyfunc_model(resolve_model_directory(model), Path(directory))
        yield directory


def measure_speed(model: str, sentences: list[str]) -> None:
    parser = Parser.load(model)
    expected = []
    parser.parse("Hello.")
    baseline = len(sentences) / time_call(
        lambda: expected.extend(result.penman for result in parser.parse(sentences))
    )
    print(f"Parser.parse: {baseline:.2f} sentences/s")
    with start_server(["hcl_amr_dist", "serve", model], "/ready") as (port, _):

        def send(sentence: str) -> str:
            reply = requests.post(f"http://127.0.0.1:{port}/parse", json={"sentences": [sentence]}).json()
            return reply["results"][0]["penman"]

        measure_clients("serve", send, sentences[:40], 1)
        throughput, graphs = measure_clients("serve", send, sentences, CLIENT_COUNT)
    same_count = sum(graph == other for graph, other in zip(graphs, expected, strict=True))
    print(
        f"that is {throughput / baseline:.0%} of Parser.parse; {same_count} of {len(graphs)} graphs are equal"
    )
    peer_command = ["mlflow", "models", "serve", "--env-manager", "local", "-m"]
    with (
        create_pyfunc_model(model) as pyfunc_directory,
        start_server([*peer_command, pyfunc_directory], "/ping") as (port, _),
    ):

        def send(sentence: str) -> str:
            reply = requests.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": [sentence]}).json()
            return reply["predictions"][0]["penman"]

        peer_throughput, _ = measure_clients("mlflow models serve", send, sentences[:64], CLIENT_COUNT)
    print(f"serve has {throughput / peer_throughput:.1f} times its throughput")


def run_overload_client(port: int, sentences: list[str], deadline: float, seed: int) -> Counter[str]:
    """Send valid, oversized, malformed and abandoned requests, and count their outcomes."""
    rng = random.Random(seed)
    outcomes = Counter[str]()
    while time.monotonic() < deadline:
        batch = rng.sample(sentences, rng.choice([1, 1, 1, 2, 10]))
        body = json.dumps({"sentences": batch})
        kind = rng.choices(["valid", "malformed", "oversized", "disconnect"], [7, 1, 0.3, 1])[0]
        if kind == "disconnect":
            with socket.create_connection(("127.0.0.1", port)) as connection:
                head = f"POST /parse HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
                connection.sendall((head + body[: rng.choice([5, len(body)])]).encode())
                time.sleep(0.2)
            outcome = "closed"
        else:
            data = {"valid": body, "malformed": body[:-2], "oversized": body.ljust(2 << 20)}[kind]
            try:
                response = requests.post(f"http://127.0.0.1:{port}/parse", data, timeout=TIMEOUT_SECONDS + 60)
                is_complete = (
                    not response.ok or [record["sentence"] for record in response.json()["results"]] == batch
                )
                outcome = str(response.status_code) if is_complete else "wrong results"
                if response.ok:
                    outcome += f" within {response.elapsed.total_seconds() // 60 + 1:.0f} min"
            except requests.RequestException as error:
                outcome = type(error).__name__
        outcomes[f"{kind}: {outcome}"] += 1
        time.sleep(0 if outcome.startswith("200") else 5)
    return outcomes


def measure_total_memory(process: psutil.Process) -> float:
    """Return the proportional set size of a process and its descendants, in GiB."""
    total_bytes = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            total_bytes += member.memory_full_info().pss
    return total_bytes / 2**30


def measure_overload(model: str, sentences: list[str], seconds: float) -> None:
    with (
        start_server(["hcl_amr_dist", "serve", model, "--replicas", "2"], "/ready") as (port, process),
        ThreadPoolExecutor(OVERLOAD_CLIENT_COUNT) as executor,
    ):
        deadline = time.monotonic() + seconds
        clients = [
            executor.submit(run_overload_client, port, sentences, deadline, seed)
            for seed in range(OVERLOAD_CLIENT_COUNT)
        ]
        for sample_number in range(1, 11):
            time.sleep(seconds / 10)
            print(
                f"{sample_number * seconds / 10:.0f} s: {measure_total_memory(process):.2f} GiB", flush=True
            )
            if sample_number == 3:
                next(
                    child
                    for child in process.children(recursive=True)
                    if ":parser" in " ".join(child.cmdline())
                ).kill()
                print("killed one replica")
        print(dict(sorted(sum((client.result() for client in clients), Counter()).items())))


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("benchmark", choices=["speed", "overload"])
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("corpus", nargs="+")
    argument_parser.add_argument("--sentences", type=int, default=400)
    argument_parser.add_argument("--seconds", type=float, default=600)
    options = argument_parser.parse_args()
    sentences = sample_sentences(options.corpus, options.sentences)
    if options.benchmark == "speed":
        measure_speed(options.model, sentences)
    else:
        measure_overload(options.model, sentences, options.seconds)


if __name__ == "__main__":
    main()
