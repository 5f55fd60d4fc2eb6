"""The GPU tests, and then training and parsing on one GPU against transformers and CTranslate2.

    python benchmarks/gpu.py --train CORPUS... --parse CORPUS [--output results.jsonl]

Both sides fine-tune the same BART on the same token ids, with equal sentences per update, and then parse
with the resulting model. Each result is printed, and appended to the output, as soon as it is measured.
"""

import argparse
import gc
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import gpu_peers
import torch

from hcl_amr_dist import Parser
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.config import Config
from hcl_amr_dist.model.serialization import load_model
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.events import Event, MetricsReported
from hcl_amr_dist.training.inputs import TrainingInputs, prepare_training_inputs
from hcl_amr_dist.training.run_directory import RunDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.local_trainer import build_local_trainer

STAGES = ("tests", "training", "parsing", "peers", "memory")
TEST_PATHS = (
    "gpu",
    "model/test_cuda_attention.py",
    "inference/test_static_search.py",
    "training/test_loss.py",
    "training/test_optimizer.py",
    "training/test_trainer.py",
)
AMR2_TRAINING_TOKENS = 36_521 * 75 * 40  # sentences, target tokens per sentence, epochs
WARMUP_UPDATES = 20
MEMORY_LIMIT_BYTES = 11e9  # A 12 GB card, less the CUDA context and NCCL's buffers.

type Recorder = Callable[..., None]


def run_tests(record: Recorder) -> None:
    root = Path(__file__).parents[1]
    command = [sys.executable, "-m", "pytest", "--quiet", "--numprocesses", "4"]
    status = subprocess.run([*command, *(root / "tests" / path for path in TEST_PATHS)], cwd=root).returncode
    record("tests", exit_status=status)
    if status:
        sys.exit(status)


def prepare_inputs(options: argparse.Namespace, **training_settings: Any) -> TrainingInputs:
    settings = {
        "name": "benchmark",
        "data": {"train": options.train, "dev": "sample:dev"},
        "model": {"pretrained": options.pretrained},
        "curriculum": {"structure_steps": 20, "instance_steps": 20, "epochs": options.epochs},
        "training": {"batch_tokens": 512, "batches_per_update": options.batches_per_update}
        | training_settings,
        "evaluation": {"every": options.epochs},
    }
    return prepare_training_inputs(Config.model_validate(settings))


def run_training(
    inputs: TrainingInputs, run_directory: RunDirectory, device: torch.device, max_updates: int | None = None
) -> list[dict[str, float]]:
    """Return each update's metrics."""
    history = []

    def handle_event(event: Event) -> None:
        if isinstance(event, MetricsReported) and "loss" in event.metrics:
            history.append(event.metrics)
            if len(history) == max_updates:
                raise StopIteration

    with suppress(StopIteration):
        build_local_trainer(inputs, run_directory, device, handle_event).train(checkpoint_after_stage=False)
    return history


def summarize_training(history: list[dict[str, float]]) -> dict[str, float]:
    """Summarize the epochs. The curricula's updates come first, and serve as the warm-up."""
    timed = [metrics for metrics in history[WARMUP_UPDATES:] if metrics["stage"] == 2]
    seconds = sum(metrics["seconds"] for metrics in timed)
    sentence_count = sum(metrics["sentences_per_second"] * metrics["seconds"] for metrics in timed)
    token_count = sum(metrics["tokens_per_second"] * metrics["seconds"] for metrics in timed)
    return {
        "updates": len(timed),
        "sentences_per_update": sentence_count / len(timed),
        "sentences_per_second": sentence_count / seconds,
        "amr2_minutes": AMR2_TRAINING_TOKENS / (token_count / seconds) / 60,
        "warmup_seconds": sum(metrics["seconds"] for metrics in history) - seconds,
        "final_token_loss": statistics.fmean(metrics["token_loss"] for metrics in timed[-10:]),
    }


def measure_parsing(model_directory: Path, sentences: list[str], device: torch.device) -> dict[str, float]:
    """The first call includes capturing the CUDA graphs, and the later ones do not."""
    model = load_model(model_directory)
    parser = Parser(model, device)
    durations = []
    for _ in range(4):
        start_time = time.perf_counter()
        results = parser.parse(sentences)
        durations.append(time.perf_counter() - start_time)
    latencies = []
    for sentence in sentences[:20]:
        start_time = time.perf_counter()
        parser.parse(sentence)
        latencies.append(time.perf_counter() - start_time)
    lengths = [len(model.vocabulary.encode(linearize(result.amr))) for result in results if result.amr]
    return {
        "sentences_per_second": len(sentences) / statistics.median(durations[1:]),
        "first_call_sentences_per_second": len(sentences) / durations[0],
        "single_sentence_seconds": statistics.median(latencies),
        "mean_output_tokens": statistics.fmean(lengths),
    }


def measure_memory(
    options: argparse.Namespace, run_directory: RunDirectory, device: torch.device
) -> dict[str, float]:
    """Train with the default micro-batch size while the allocator is limited to a 12 GB card's memory."""
    total_bytes = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(MEMORY_LIMIT_BYTES / total_bytes)
    torch.cuda.reset_peak_memory_stats()
    inputs = prepare_inputs(options, compile=False, optimizer="radam")
    history = run_training(inputs, run_directory, device, max_updates=50)
    other_bytes = total_bytes - torch.cuda.mem_get_info()[0] - torch.cuda.memory_reserved()
    return {
        "peak_allocated_gb": torch.cuda.max_memory_allocated() / 1e9,
        "peak_reserved_gb": torch.cuda.max_memory_reserved() / 1e9,
        "context_gb": other_bytes / 1e9,
        "sentences_per_second": summarize_training(history)["sentences_per_second"],
    }


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def run_benchmarks(options: argparse.Namespace, directory: str, record: Recorder) -> None:
    device = torch.device(options.device)
    if "training" in options.stages:
        inputs = prepare_inputs(options, compile=True)
        corpus = inputs.examples
        run_directory = RunDirectory(StoragePath(f"{directory}/run"))
        record(
            "corpus", source_tokens=corpus.sources.lengths.mean(), target_tokens=corpus.targets.lengths.mean()
        )
        training = summarize_training(run_training(inputs, run_directory, device))
        record("training", **training)
        release_memory()
        sentences = [entry.sentence for entry in read_corpus(options.parse)]
        if "parsing" in options.stages:
            record("parsing", **measure_parsing(Path(str(run_directory.model_path)), sentences, device))
            release_memory()
        if "peers" in options.stages:
            gpu_peers.measure_peers(inputs, training["sentences_per_update"], sentences, device, record)
            release_memory()
    if "memory" in options.stages:
        record("memory", **measure_memory(options, RunDirectory(StoragePath(f"{directory}/memory")), device))


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--train", nargs="+", required=True)
    argument_parser.add_argument("--parse", required=True, help="a corpus whose sentences are parsed")
    argument_parser.add_argument("--pretrained", default="facebook/bart-large")
    argument_parser.add_argument("--epochs", type=int, default=3)
    argument_parser.add_argument("--batches-per-update", type=int, default=20, help="of 512 target tokens")
    argument_parser.add_argument(
        "--stages", nargs="+", choices=STAGES, default=STAGES, help="parsing and peers need training"
    )
    argument_parser.add_argument("--device", default="cuda")
    argument_parser.add_argument("--output", type=Path, default=Path("gpu-results.jsonl"))
    options = argument_parser.parse_args()
    start_time = time.perf_counter()

    def record(name: str, **values: float) -> None:
        values["elapsed_seconds"] = time.perf_counter() - start_time
        line = json.dumps({"name": name} | {key: round(float(value), 3) for key, value in values.items()})
        with options.output.open("a") as file:
            print(line, file=file)
        print(line, flush=True)

    if "tests" in options.stages:
        run_tests(record)
    with tempfile.TemporaryDirectory() as directory:
        run_benchmarks(options, directory, record)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
