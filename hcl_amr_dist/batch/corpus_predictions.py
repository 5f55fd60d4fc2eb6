"""Parsing a labelled corpus on a worker pool, for scoring."""

import json
from collections.abc import Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path

from hcl_amr_dist.amr.corpus import Entry
from hcl_amr_dist.amr.notation import parse_graphs
from hcl_amr_dist.batch.workers import ChunkTask, WorkerPool
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.progress import StatusLine

_CHUNK_SIZE = {False: 200, True: 4000}  # sentences, by whether a GPU is used


def predict_entries(
    model_directory: Path, gold: Sequence[Entry], options: ParseOptions, worker_pool: WorkerPool
) -> list[Entry]:
    """Return the prediction for each gold entry's sentence."""
    chunks = list(batched(gold, _CHUNK_SIZE[worker_pool.start_workers()[1]], strict=False))
    tasks = (
        ChunkTask(str(index), [entry.sentence or "" for entry in chunk]) for index, chunk in enumerate(chunks)
    )
    predictions = {}
    with StatusLine() as status, closing(worker_pool.run_tasks(model_directory, options, tasks)) as finished:
        for key, text in finished:
            predictions[int(key)] = json.loads(text)
            status.show(f"Parsed {sum(map(len, predictions.values())):,} of {len(gold):,} sentences")
    entries: list[Entry] = []
    for index, chunk in enumerate(chunks):
        for entry, prediction in zip(chunk, predictions[index], strict=True):
            metadata = {"id": entry.id or str(len(entries) + 1), "snt": entry.sentence or ""}
            metadata |= {} if prediction["status"] == "ok" else {"status": prediction["status"]}
            graphs = [graph for _, graph in parse_graphs(prediction["penman"] or "")]
            entries.append(Entry(entry.path, entry.line, metadata, graphs[0] if graphs else None))
    return entries
