"""Scalability: preparing a large corpus, and sharding it over many ranks.

    python benchmarks/scale.py "$AMR_CORPORA"

The corpus repeats the public training corpora, each copy with its own name and number, so that the
number of distinct words grows with it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil

from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.curriculum import CorpusSizes, CurriculumSchedule
from hcl_amr_dist.data.examples import RaggedArray

SOURCES = ["little-prince/train.txt", "bio/train-part.txt", "qald/train.txt", "dialogue/all.txt"]
WORLD_SIZE = 256
BATCH_TOKENS = 2048
UPDATE_COUNT = 320


def write_corpus(corpora: Path, path: Path, graph_count: int) -> None:
    entries = read_corpus([corpora / source for source in SOURCES])
    texts = [(entry.sentence, entry.graph.to_penman()[:-1]) for entry in entries if entry.graph]
    with path.open("w", encoding="utf-8") as file:
        for number, (sentence, graph) in enumerate(islice(cycle(texts), graph_count)):
            file.write(f'# ::id {number}\n# ::snt Z{number}: {sentence}\n{graph} :li "Z{number}")\n\n')


def build_config(corpus: str) -> Config:
    return Config.model_validate(
        {
            "name": "scale",
            "data": {"train": corpus, "dev": "sample:dev"},
            "curriculum": {"structure_steps": 0, "instance_steps": 0, "epochs": 3},
            "training": {"batch_tokens": BATCH_TOKENS, "batches_per_update": WORLD_SIZE},
        }
    )


def prepare_corpus(corpus: str) -> None:
    """Run everything between `hcl-amr train` and the first update's examples, with bart-base."""
    from hcl_amr_dist.training.inputs import prepare_training_inputs

    config = build_config(corpus)
    inputs = prepare_training_inputs(config)
    CurriculumSchedule(inputs.sizes, config.curriculum, config.training).shard_update(1, WORLD_SIZE)
    lengths, subgraph_lengths, weights = inputs.sizes
    array_bytes = sum(part.values.nbytes + part.ends.nbytes for part in vars(inputs.examples).values())
    np.savez(
        f"{corpus}.npz",
        lengths,
        subgraph_lengths.values,
        subgraph_lengths.ends,
        weights,
        [array_bytes, inputs.examples.targets.lengths.mean()],
    )


def measure_preparation(corpus: Path) -> tuple[float, float]:
    """Return the seconds, and the peak memory of all processes in GiB, with shared pages counted once."""
    start_time = time.perf_counter()
    peak = 0
    process = psutil.Popen([sys.executable, __file__, "--prepare", str(corpus)], stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            peak = max(
                peak,
                sum(child.memory_full_info().pss for child in [process, *process.children(recursive=True)]),
            )
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.5)
    if process.returncode:
        sys.exit(f"preparing {corpus} failed")
    return time.perf_counter() - start_time, peak / 2**30


def measure_sharding(sizes: CorpusSizes) -> None:
    """Request every rank's batches from the real actor, as that many workers would."""
    from hcl_amr_dist.distributed.cluster import connect_to_cluster
    from hcl_amr_dist.distributed.curriculum_actor import CurriculumClient

    config = build_config("unused")
    schedule = CurriculumSchedule(sizes, config.curriculum, config.training)
    with connect_to_cluster():
        curriculum = CurriculumClient(sizes, config)
        curriculum.count_updates()
        start_time = time.perf_counter()
        iterators = [curriculum.iterate_batches(1, rank, WORLD_SIZE, None) for rank in range(WORLD_SIZE)]
        updates = list(islice(zip(*iterators, strict=True), UPDATE_COUNT))
        seconds = time.perf_counter() - start_time
        for iterator in iterators:  # No request may be pending at shutdown.
            list(iterator)
    imbalance: Counter[bool] = Counter()
    for rank_batches in updates:
        loads = np.array(
            [
                schedule.compute_costs(np.concatenate(rank_batch.microbatches)).sum()
                for rank_batch in rank_batches
            ]
        )
        is_last = rank_batches[0].update.ends_episode
        imbalance[is_last] = max(imbalance[is_last], np.abs(loads / loads.mean() - 1).max())
    print(
        f"{WORLD_SIZE} ranks of {BATCH_TOKENS} tokens: "
        f"{len(updates) / seconds:.0f} updates/s, over {len(updates)}"
    )
    print(f"maximum load imbalance: {imbalance[False]:.1%}; in an epoch's last update: {imbalance[True]:.1%}")


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("corpora", type=Path)
    argument_parser.add_argument("--graphs", type=int, nargs="+", default=[100_000, 1_000_000])
    argument_parser.add_argument("--prepare", action="store_true", help=argparse.SUPPRESS)
    options = argument_parser.parse_args()
    if options.prepare:
        prepare_corpus(str(options.corpora))
        return
    with tempfile.TemporaryDirectory() as directory:
        corpus = Path(directory, "corpus.amr")
        for graph_count in options.graphs:
            write_corpus(options.corpora, corpus, graph_count)
            seconds, memory = measure_preparation(corpus)
            lengths, subgraph_lengths, ends, weights, (array_bytes, tokens) = np.load(
                f"{corpus}.npz"
            ).values()
            print(
                f"{graph_count:,} graphs of {tokens:.0f} target tokens: {seconds:.0f} s, "
                f"{memory:.2f} GiB at the peak, {array_bytes / 2**30:.2f} GiB of arrays",
                flush=True,
            )
    measure_sharding(CorpusSizes(lengths, RaggedArray(subgraph_lengths, ends), weights))


if __name__ == "__main__":
    main()
