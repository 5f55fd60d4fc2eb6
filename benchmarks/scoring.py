"""Scoring speed on one core, compared with the `smatch` package and amrlib.

    pip install --no-deps amrlib
    python benchmarks/scoring.py GOLD PREDICTED [--pairs N]

PREDICTED is a parser's output. All timings include reading the files. The exit status is 1 if a
performance target is not met.
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import smatch
from amrlib.evaluate.smatch_enhanced import compute_scores  # type: ignore[import-untyped]

from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.scoring import score

type GraphPair = tuple[Graph, Graph]  # (gold, predicted)


class Timing(NamedTuple):
    cpu_seconds: float  # Includes child processes.
    wall_seconds: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.3f} / {self.wall_seconds:.3f}"


class BenchmarkCase(NamedTuple):
    title: str
    run_scorer: Callable[[], object]
    run_baseline: Callable[[], object]
    min_speedup: int


def read_clocks() -> Timing:
    times = os.times()
    return Timing(time.process_time() + times.children_user + times.children_system, time.perf_counter())


def measure_median_time(operation: Callable[[], object], repeat_count: int) -> Timing:
    cpu_durations = []
    wall_durations = []
    for _ in range(repeat_count):
        start = read_clocks()
        with contextlib.redirect_stdout(io.StringIO()):
            operation()
        end = read_clocks()
        cpu_durations.append(end.cpu_seconds - start.cpu_seconds)
        wall_durations.append(end.wall_seconds - start.wall_seconds)
    return Timing(statistics.median(cpu_durations), statistics.median(wall_durations))


def write_pairs(pairs: Sequence[GraphPair], output_directory: Path) -> tuple[Path, Path]:
    paths = output_directory / "gold.txt", output_directory / "predicted.txt"
    for index, path in enumerate(paths):
        path.write_text("".join(format_entry({}, pair[index]) for pair in pairs), encoding="utf-8")
    return paths


def run_smatch_package(gold_path: Path, predicted_path: Path) -> None:
    with (
        predicted_path.open(encoding="utf-8") as predicted_file,
        gold_path.open(encoding="utf-8") as gold_file,
    ):
        list(smatch.score_amr_pairs(predicted_file, gold_file))


def run_script(script_name: str, *arguments: str | Path) -> None:
    subprocess.run([Path(sys.executable).with_name(script_name), *arguments], check=True, capture_output=True)


def compare_with_baselines(gold_path: Path, predicted_path: Path) -> bool:
    """Print a table of timings. Return whether every pair is solved and every speedup target is met."""
    cases = [
        BenchmarkCase(
            "Smatch, against the smatch package",
            lambda: score(gold_path, predicted_path, fine_grained=False),
            lambda: run_smatch_package(gold_path, predicted_path),
            min_speedup=5,
        ),
        BenchmarkCase(
            "nine metrics, against amrlib",
            lambda: score(gold_path, predicted_path),
            lambda: compute_scores(predicted_path, gold_path),
            min_speedup=5,
        ),
        BenchmarkCase(
            "the CLI, against smatch.py",
            lambda: run_script("hcl-amr", "score", "--json", gold_path, predicted_path),
            lambda: run_script("smatch.py", "-f", predicted_path, gold_path),
            min_speedup=2,
        ),
    ]
    scores = score(gold_path, predicted_path)
    summary = f"Smatch {scores.smatch.f1:.4f}, {len(scores.unsolved)} unsolved"
    print(f"{len(scores.pairs)} pairs, {summary}")
    print(f"{'CPU / wall seconds':38}{'hcl-amr':>17}{'baseline':>19}{'speedup':>17}  target")
    meets_targets = not scores.unsolved
    for case in cases:
        timing = measure_median_time(case.run_scorer, repeat_count=3)
        baseline_timing = measure_median_time(case.run_baseline, repeat_count=1)
        cpu_speedup = baseline_timing.cpu_seconds / timing.cpu_seconds
        speedups = f"{cpu_speedup:.1f} / {baseline_timing.wall_seconds / timing.wall_seconds:.1f}"
        row = f"{case.title:38}{timing!s:>17}{baseline_timing!s:>19}{speedups:>17}"
        print(f"{row}  {case.min_speedup}", flush=True)
        meets_targets &= cpu_speedup >= case.min_speedup
    return meets_targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("gold")
    parser.add_argument("predicted")
    parser.add_argument("--pairs", type=int, default=500, help="the maximum size of the seeded sample")
    arguments = parser.parse_args()
    # amrlib uses a process pool. `os.times` omits the workers of the default start method, `forkserver`.
    multiprocessing.set_start_method("fork")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    entry_pairs = zip(read_corpus(arguments.gold), read_corpus(arguments.predicted), strict=True)
    pairs = [
        (gold.graph, predicted.graph) for gold, predicted in entry_pairs if gold.graph and predicted.graph
    ]
    sample = random.Random(0).sample(pairs, min(arguments.pairs, len(pairs)))
    with tempfile.TemporaryDirectory() as directory:
        meets_targets = compare_with_baselines(*write_pairs(sample, Path(directory)))
    sys.exit(0 if meets_targets else "A performance target was not met.")


if __name__ == "__main__":
    main()
