"""The time and peak memory of every interface, each in a new process, by the number of sentences.

    python benchmarks/interfaces.py CORPUS... [--counts 1 100 10000] [--interfaces NAME...] [--model MODEL]

"total" includes starting the process and loading the model. "parsing" is the call alone, where there is one.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path

import psutil

from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

IN_PROCESS_INTERFACES = ("python", "mlflow", "server", "pandas", "spacy", "ray-data")
INTERFACES = ("cli", "batch-job", *IN_PROCESS_INTERFACES)


@contextmanager
def open_interface(name: str, model: str) -> Iterator[Callable[[list[str]], object]]:
    if name == "server":
        import requests
        from serving import start_server

        with start_server(["hcl_amr_dist", "serve", model], "/ready") as (port, _):
            yield lambda sentences: [
                requests.post(f"http://127.0.0.1:{port}/parse", json={"sentences": batch}).raise_for_status()
                for batch in batched(sentences, 1000, strict=False)
            ]
    elif name == "ray-data":
        from hcl_amr_dist.distributed.cluster import connect_to_cluster

        with connect_to_cluster():
            yield lambda sentences: parse_ray_dataset(model, sentences)
    else:
        yield load_interface(name, model)


def load_interface(name: str, model: str) -> Callable[[list[str]], object]:
    """For the interface `mlflow`, `model` is the directory of a pyfunc model."""
    from hcl_amr_dist import Parser

    if name == "mlflow":
        import hcl_amr_dist.tracking  # noqa: F401 (it disables MLflow's telemetry)

        import mlflow  # isort: skip

        return mlflow.pyfunc.load_model(model).predict
    if name == "spacy":
        import spacy

        pipeline = spacy.blank("en")
        pipeline.add_pipe("hcl_amr", config={"model": model})
        return lambda sentences: list(pipeline.pipe(sentences))
    parser = Parser.load(model)
    if name == "pandas":
        import pandas as pd

        from hcl_amr_dist.integrations.pandas import parse_dataframe

        return lambda sentences: parse_dataframe(parser, pd.Series(sentences))
    return parser.parse


def parse_ray_dataset(model: str, sentences: list[str]) -> object:
    """This includes starting the actor, which loads the model."""
    import ray.data

    from hcl_amr_dist.inference.model_resolver import resolve_model_directory
    from hcl_amr_dist.integrations.ray_data import ParserPredictor

    return (
        ray.data.from_items([{"text": sentence} for sentence in sentences], override_num_blocks=1)
        .map_batches(
            ParserPredictor,
            fn_constructor_args=[str(resolve_model_directory(model))],
            batch_size=1024,
            compute=ray.data.ActorPoolStrategy(size=1),
            num_cpus=ray.cluster_resources()["CPU"],
        )
        .take_all()
    )


def measure_interface(name: str, model: str, input_path: Path) -> str:
    timing_path = input_path.with_suffix(".seconds")
    parse = ["-m", "hcl_amr_dist", "parse", model, input_path]
    timing_path.write_text("")
    arguments = {
        "cli": parse,
        "batch-job": [*parse, "-o", input_path.with_suffix(".amr"), "--workers", "1"],
    }.get(name, [__file__, input_path, "--model", model, "--child", name])
    from serving import measure_total_memory

    start_time = time.perf_counter()
    peak_memory = 0.0
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak_memory = max(peak_memory, measure_total_memory(process))
            process.wait(1)
    assert not process.returncode, f"{name} failed"
    return f"{time.perf_counter() - start_time:.1f} | {timing_path.read_text()} | {peak_memory:.2f}"


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("corpus", nargs="+")
    argument_parser.add_argument("--counts", type=int, nargs="+", default=[1, 100, 10_000])
    argument_parser.add_argument("--max-words", type=int, default=sys.maxsize, help="of a sampled sentence")
    argument_parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    argument_parser.add_argument("--child", choices=IN_PROCESS_INTERFACES, help=argparse.SUPPRESS)
    options = argument_parser.parse_args()
    if options.child:
        input_path = Path(options.corpus[0])
        with open_interface(options.child, options.model) as parse:
            start_time = time.perf_counter()
            parse(input_path.read_text().split("\n"))
            input_path.with_suffix(".seconds").write_text(f"{time.perf_counter() - start_time:.1f}")
        return
    from batch import sample_sentences
    from serving import create_pyfunc_model

    print("| sentences | interface | total s | parsing s | GiB |")
    with tempfile.TemporaryDirectory() as directory, create_pyfunc_model(options.model) as pyfunc_directory:
        for count in options.counts:
            sentences = sample_sentences(options.corpus, count, options.max_words)
            input_path = Path(directory, "input.txt")
            input_path.write_text("\n".join(sentences))
            for name in options.interfaces:
                model = pyfunc_directory if name == "mlflow" else options.model
                print(
                    f"| {len(sentences)} | {name} | {measure_interface(name, model, input_path)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
