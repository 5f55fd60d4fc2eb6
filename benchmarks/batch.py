"""Batch parsing: the scaling of two Ray Data workers, and memory use against corpus size.

python benchmarks/batch.py speed CORPUS... [--model MODEL]
python benchmarks/batch.py memory
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from hcl_amr_dist import Parser
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

import torch  # isort: skip (after the package, which sets how its threads wait)

COMMAND = [sys.executable, "-m", "hcl_amr_dist", "parse"]


def sample_sentences(corpus: list[str], count: int, max_words: int = sys.maxsize) -> list[str]:
    distinct = dict.fromkeys(entry.sentence for entry in read_corpus(corpus) if entry.sentence)
    sentences = [sentence for sentence in distinct if len(sentence.split()) <= max_words]
    return random.Random(0).sample(sentences, min(count, len(sentences)))


def time_call(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_scaling(model: str, corpus: list[str], directory: Path) -> None:
    """Start-up time is measured as the same command on one short line per worker."""
    sentences = sample_sentences(corpus, 2400)
    torch.set_num_threads(1)
    parser = Parser.load(model)
    parser.parse("Hello.")
    single_throughput = len(sentences) / time_call(parser.parse, sentences)
    del parser

    def run_parse_command(lines: list[str]) -> None:
        text = directory / "in.txt"
        text.write_text("\n".join(lines), encoding="utf-8")
        subprocess.run([*COMMAND, model, text, "-o", directory / "out.amr", "--workers", "2"], check=True)

    startup_seconds = time_call(run_parse_command, ["Yes.", "No."])
    parallel_throughput = len(sentences) / (time_call(run_parse_command, sentences) - startup_seconds)
    print(
        f"one thread: {single_throughput:.1f} sentences/s; "
        f"two workers: {parallel_throughput:.1f}, after {startup_seconds:.0f} s"
    )
    print(f"that is {parallel_throughput / single_throughput / 2:.0%} of twice one thread")


def measure_memory(directory: Path) -> None:
    """Measure the peak total proportional set size of the command and its descendants."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from hcl_amr_dist.model.serialization import save_model
    from tests.tiny import ENTRIES, build_tiny_model, save_tiny_bart

    model = build_tiny_model(save_tiny_bart(directory, hidden_size=16), fused_heads=0)
    model.weights["structure_bias"][2] += 30  # the closing bracket
    model.weights["structure_bias"][3] -= 30
    save_model(model, directory / "model")
    words = " ".join(entry.sentence or "" for entry in ENTRIES).split()
    rng = random.Random(0)
    for count in (100_000, 1_000_000):
        text = directory / "in.txt"
        with text.open("w", encoding="utf-8") as file:
            file.writelines(f"{' '.join(rng.sample(words, 5))}\n" for _ in range(count))
        start_time = time.perf_counter()
        peak = 0
        driver_peak = 0
        options = ["-o", directory / "out.jsonl", "--workers", "2", "--beam", "1"]
        process = psutil.Popen([*COMMAND, directory / "model", text, *options])
        while process.poll() is None:
            with suppress(psutil.Error):
                sizes = [item.memory_full_info().pss for item in (process, *process.children(recursive=True))]
                peak = max(peak, sum(sizes))
                driver_peak = max(driver_peak, sizes[0])
            time.sleep(2)
        assert process.returncode == 0
        seconds = time.perf_counter() - start_time
        print(
            f"{count:,} lines: {seconds:.0f} s, {peak / 2**30:.2f} GiB, "
            f"{driver_peak / 2**30:.2f} in the driver"
        )


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("benchmark", choices=["speed", "memory"])
    argument_parser.add_argument("--model", default=DEFAULT_MODEL)
    argument_parser.add_argument("corpus", nargs="*")
    options = argument_parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.benchmark == "speed":
            measure_scaling(options.model, options.corpus, Path(directory))
        else:
            measure_memory(Path(directory))


if __name__ == "__main__":
    main()
