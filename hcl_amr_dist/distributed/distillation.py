"""Producing a run's silver corpus: its teachers parse unlabelled text on Ray Data."""

import logging
from collections.abc import Iterator
from itertools import batched
from typing import Any

from hcl_amr_dist.amr.corpus import Entry, format_entry
from hcl_amr_dist.amr.graph_warnings import find_warnings
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.batch.distillation_text import open_distillation_text
from hcl_amr_dist.batch.formats import OutputFormat
from hcl_amr_dist.batch.job import parse_files
from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.catalog import require_corpora
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.model_resolver import resolve_model_directory
from hcl_amr_dist.model.serialization import hash_model_directory
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.scoring.metrics import score_pairs
from hcl_amr_dist.storage.files import hash_input
from hcl_amr_dist.storage.model_names import is_registry_uri
from hcl_amr_dist.storage.outputs import open_text_output
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.registry import qualify_training_input
from hcl_amr_dist.training.input_identity import compute_digest

logger = logging.getLogger(__name__)

_AGREEMENT_BATCH_SIZE = 250  # sentences
_AGREEMENT_TIMEOUT_SECONDS = 2.0


def run_distillation(config: Config) -> dict[str, Any]:
    """Return the settings that add the silver corpus. Finished steps are reused, and parsing resumes."""
    settings = config.distillation
    data = config.data
    if not settings.teachers:
        return {}
    from hcl_amr_dist.distributed.inference_pool import RayWorkerPool

    require_corpora([*data.sources, *settings.text])
    output_directory = StoragePath.from_location(config.output)
    directory = output_directory / config.name / "silver"
    inputs = open_distillation_text(config, settings.text)
    input_identity = [
        list(map(hash_input, inputs.paths)),
        data.encoding,
        settings.column or data.sentence_key,
    ]
    outputs = []
    for teacher in settings.teachers:
        name = qualify_training_input(teacher, output_directory) if is_registry_uri(teacher) else teacher
        model_directory = resolve_model_directory(name)
        output = (
            directory / f"{compute_digest([hash_model_directory(model_directory), input_identity])}.jsonl.gz"
        )
        if output.name not in directory.list_names():
            logger.info(f"Parsing distillation.text with {teacher}")
            with RayWorkerPool(config.cluster.workers, config.cluster.device) as pool:
                statuses = parse_files(
                    str(model_directory), inputs, output.uri, OutputFormat.JSONL, ParseOptions(), pool
                )
            logger.info(str(statuses))
        outputs.append(output)
    selection = [[output.name for output in outputs], settings.min_agreement]
    corpus = directory / f"{compute_digest(selection)}.amr.gz"  # A run from before `drop_doubtful` keeps it.
    if config.is_set("distillation.drop_doubtful") or corpus.name not in directory.list_names():
        corpus = directory / f"{compute_digest([*selection, settings.drop_doubtful])}.amr.gz"
    if corpus.name not in directory.list_names():
        with open_text_output(corpus.uri, []) as file:
            for entry in _select_entries(outputs, settings.min_agreement, settings.drop_doubtful):
                file.write(
                    format_entry({key: entry.metadata[key] for key in ("snt", "confidence")}, entry.graph)
                )
    return {"data.silver": data.silver | {corpus.uri: settings.weight}}


def _select_entries(
    outputs: list[StoragePath], min_agreement: float, drops_doubtful: bool
) -> Iterator[Entry]:
    """Yield the first teacher's intact graphs whose Smatch with every other teacher's is high enough."""
    rows = zip(*(read_corpus(output.uri) for output in outputs), strict=True)
    total_count = 0
    selected_count = 0
    with StatusLine() as status:
        for batch in batched(rows, _AGREEMENT_BATCH_SIZE, strict=False):
            total_count += len(batch)
            selected = [row for row in batch if row[0].metadata["status"] == "ok"]
            selected = [row for row in selected if not (drops_doubtful and _has_warnings(row[0]))]
            for index in range(1, len(outputs)):
                graphs = [[entry.graph and entry.graph.remove_wiki() for entry in row] for row in selected]
                matches, _ = score_pairs(
                    [(row[0], row[index]) for row in graphs], False, _AGREEMENT_TIMEOUT_SECONDS
                )
                selected = [
                    row
                    for row, match in zip(selected, matches, strict=True)
                    if match.counts.f1 >= min_agreement
                ]
            selected_count += len(selected)
            status.show(f"Filtered {total_count:,} silver graphs")
            yield from (row[0] for row in selected)
    if not selected_count:
        raise UserError(
            f"none of the teacher's {total_count:,} results has the status ok and passes "
            f"distillation.drop_doubtful={str(drops_doubtful).lower()} "
            f"and distillation.min_agreement={min_agreement}"
        )
    logger.info(f"Kept {selected_count:,} of the teacher's {total_count:,} results")


def _has_warnings(entry: Entry) -> bool:
    return bool(entry.graph and find_warnings(entry.graph, entry.sentence or ""))
