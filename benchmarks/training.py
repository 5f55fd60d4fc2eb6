"""An epoch of training against a transformers loop with equal sentences, threads and batch size.

    python benchmarks/training.py "$AMR_CORPORA/little-prince/train.txt"

This package runs the final stage of a real run through Ray and DeepSpeed, with all four parts on. Both
sides are timed after a warm-up, and with the same allocator settings.
"""

import argparse
import multiprocessing
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import peer
import torch
from peak import measure_peak_throughput
from torch.utils.flop_counter import FlopCounterMode

from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.distributed.supervisor import WORKER_ENVIRONMENT
from hcl_amr_dist.distributed.training import train
from hcl_amr_dist.model.attention import BlockDiagonalMask
from hcl_amr_dist.model.hardware import move_to_device, select_compute_dtype
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.inputs import prepare_training_inputs
from hcl_amr_dist.training.loss import JointLoss
from hcl_amr_dist.training.run_directory import RunDirectory

WARMUP_UPDATES = 4


def measure_own_training(
    directory: Path, pretrained: str, precision: str, sentences: int
) -> tuple[float, int, float]:
    """Return sentences per second, the epoch's updates, and matrix operations per second."""
    settings = {
        "name": "speed",
        "output": str(directory),
        "data": {"train": str(directory / "train.amr"), "dev": str(directory / "dev.amr")},
        "model": {"pretrained": pretrained},
        "curriculum": {"structure_steps": 1, "instance_steps": 1, "epochs": 1},
        "training": {"precision": precision},
    }
    config = Config.model_validate(settings)
    run_directory = RunDirectory(StoragePath(train(config).model_directory).parent)
    updates = [metrics for _, metrics in run_directory.load_history() if "seconds" in metrics]
    wait_seconds = sum(metrics["seconds"] * metrics["dealer_wait_share"] for metrics in updates)
    print(
        f"waiting for the curriculum actor: "
        f"{wait_seconds / sum(metrics['seconds'] for metrics in updates):.2%} of the time"
    )
    seconds = [metrics["seconds"] for metrics in updates if metrics["stage"] == 2]
    tokens = sum(
        metrics["seconds"] * metrics["tokens_per_second"] for metrics in updates if metrics["stage"] == 2
    )
    return sentences / sum(seconds), len(seconds), tokens * count_operations_per_token(config) / sum(seconds)


def count_operations_per_token(config: Config) -> float:
    """Count a forward pass of 16 examples. The backward pass has twice as many operations."""
    inputs = prepare_training_inputs(config)
    model = inputs.build_initial_model()
    grammar = inputs.vocabulary.grammar
    module = JointLoss(
        Network.from_weights(model.architecture, model.weights),
        grammar,
        config.loss,
        inputs.target_ids,
        torch.float32,
    )
    examples = [inputs.examples.get_example(inputs.vocabulary, row) for row in range(16)]
    batch = move_to_device(
        module.build_collator(BlockDiagonalMask).collate_examples(examples), torch.device("cpu")
    )
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        module(batch)
    return 3 * counter.get_total_flops() / sum(len(example.target) for example in examples)


def measure_peer_training(corpus: str, pretrained: str, recipe: peer.Recipe, max_updates: int) -> float:
    """Return sentences per second over an epoch, or over `max_updates` that span the batch sizes."""
    model, _, pairs = peer.load_peer(pretrained, corpus, recipe)
    batches = peer.build_epoch_batches(pairs, recipe, seed=0)
    by_size = sorted(batches, key=lambda batch: -len(batch) * max(len(target) for _, target in batch))
    if max_updates < len(batches):
        batches = [
            by_size[len(by_size) * (2 * index + 1) // (2 * max_updates)] for index in range(max_updates)
        ]
    warmup_batches = by_size[:WARMUP_UPDATES] if max_updates >= len(by_size) else batches[:1]
    seconds = list(peer.time_updates(model, warmup_batches + batches, recipe))[len(warmup_batches) :]
    return sum(map(len, batches)) / sum(seconds)


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("corpus")
    argument_parser.add_argument("--pretrained", default="facebook/bart-base")
    argument_parser.add_argument("--precision", default="auto", choices=["auto", "float32", "bfloat16"])
    argument_parser.add_argument("--sentences", type=int, default=400, help="a seeded sample of the corpus")
    argument_parser.add_argument(
        "--recipe-updates", type=int, default=4, help="how much of amrlib's slow recipe to time"
    )
    options = argument_parser.parse_args()
    entries = list(read_corpus(options.corpus))
    entries = random.Random(0).sample(entries, min(options.sentences, len(entries)))
    dtype = select_compute_dtype(options.precision, torch.device("cpu"))
    with tempfile.TemporaryDirectory() as directory:
        for name, part in (("train", entries), ("dev", entries[:1])):
            text = "".join(format_entry(entry.metadata, entry.graph) for entry in part)
            Path(directory, f"{name}.amr").write_text(text, encoding="utf-8")
        throughput, updates, rate = measure_own_training(
            Path(directory), options.pretrained, options.precision, len(entries)
        )
        sentences_per_update = len(entries) / updates
        print(
            f"hcl-amr-dist, {dtype}, {sentences_per_update:.1f} sentences per update: "
            f"{throughput:.1f} sentences/s",
            flush=True,
        )
        peak_rate = measure_peak_throughput(dtype)
        print(
            f"matrix products: {rate / 1e9:.0f} GFLOP/s, "
            f"{rate / peak_rate:.0%} of the peak of {peak_rate / 1e9:.0f}"
        )
        os.environ.update(WORKER_ENVIRONMENT)
        for name, recipe, max_updates in (
            (f"tuned loop, {dtype}", peer.Recipe(True, dtype, sentences_per_update), len(entries)),
            (
                "amrlib's recipe",
                peer.Recipe(False, torch.float32, sentences_per_update),
                options.recipe_updates,
            ),
        ):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                peer_throughput = process.submit(
                    measure_peer_training, f"{directory}/train.amr", options.pretrained, recipe, max_updates
                ).result()
            print(
                f"{name}: {peer_throughput:.1f} sentences/s; speedup {throughput / peer_throughput:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
