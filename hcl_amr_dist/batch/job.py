"""A resumable parse job: validate the input, parse the missing chunks, and write the output."""

import hashlib
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from hcl_amr_dist.batch.chunk_store import (
    ChunkStore,
    JobHeader,
    build_options_record,
    estimate_cost,
    split_into_chunks,
)
from hcl_amr_dist.batch.formats import OutputFormat
from hcl_amr_dist.batch.inputs import InputFiles
from hcl_amr_dist.batch.outputs import StatusCounter, write_text_records
from hcl_amr_dist.batch.predictions import get_parser_input
from hcl_amr_dist.batch.workers import ChunkTask, WorkerPool
from hcl_amr_dist.inference.model_resolver import (
    list_model_inputs,
    pin_model_version,
    resolve_model_directory,
)
from hcl_amr_dist.inference.records import Record
from hcl_amr_dist.model.serialization import hash_model_directory, load_model
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.files import is_stream, open_bytes
from hcl_amr_dist.storage.model_names import is_alias
from hcl_amr_dist.storage.outputs import open_binary_output, reserve_standard_output, validate_output_path
from hcl_amr_dist.storage.paths import StoragePath

logger = logging.getLogger(__name__)

# A chunk's characters times parameters, by whether a GPU is used: under a minute of work.
_CHUNK_COST = {False: 5.5e12, True: 1e14}


@dataclass(frozen=True)
class _InputStatistics:
    row_count: int
    cost: int
    sha256: str


def parse_files(
    model: str,
    inputs: InputFiles,
    output: str | None,
    output_format: OutputFormat,
    options: ParseOptions,
    worker_pool: WorkerPool,
) -> StatusCounter:
    """Parse `inputs` to `output`, and return the status counts.

    A job without `output`, or with a pipe as its output, is not resumable.
    """
    validate_output_path(output, inputs.paths)
    with ExitStack() as stack:
        status = stack.enter_context(StatusLine())
        standard_output = stack.enter_context(reserve_standard_output())
        stack.callback(worker_pool.close)  # Ray may print until it has stopped.
        is_resumable = output is not None and not is_stream(output)
        if is_resumable:
            chunk_store = ChunkStore(StoragePath.from_location(output or "").with_suffix(".partial"))
        else:
            chunk_store = ChunkStore(StoragePath(stack.enter_context(tempfile.TemporaryDirectory())))
        chunk_store.validate_directory()
        stack.enter_context(chunk_store.path.acquire_lock(f"another process is writing {output}"))
        stack.callback(_delete_if_empty, chunk_store)
        directory = chunk_store.path.local_path
        if directory and is_resumable and Path(output or "").exists():
            directory.chmod(0o700)  # The output that it replaces may be private.
        inputs = _copy_piped_inputs(inputs, chunk_store, stack)
        statistics = _scan_inputs(inputs, status)
        header, directory = _start_job(chunk_store, model, options, statistics, worker_pool)
        validate_output_path(output, list_model_inputs(model, directory))
        _parse_missing_chunks(
            chunk_store, header, inputs, options, statistics, worker_pool, directory, status
        )
        status_counter = StatusCounter()
        pairs = chain.from_iterable(
            zip(chunk.items, chunk_store.load_chunk(chunk), strict=True)
            for chunk in split_into_chunks(inputs, header)
        )
        staging_directory = chunk_store.path.local_path if is_resumable else None
        file = (
            standard_output
            if output is None
            else stack.enter_context(open_binary_output(output, staging_directory))
        )
        _write_records(
            _report_write_progress(
                status_counter.build_records(pairs, options, inputs.splits_sentences), statistics, status
            ),
            output_format,
            inputs,
            options,
            file,
        )
    chunk_store.path.delete()
    return status_counter


def _delete_if_empty(chunk_store: ChunkStore) -> None:
    if not chunk_store.list_keys():
        chunk_store.path.delete()


def _copy_piped_inputs(inputs: InputFiles, chunk_store: ChunkStore, stack: ExitStack) -> InputFiles:
    """Copy piped inputs, and exclude the chunk store's own files if a glob matched them."""
    paths = [
        path
        for path in inputs.paths
        if not StoragePath.from_location(path).uri.startswith(f"{chunk_store.path.uri}/")
    ]
    copies = {}
    for index, path in enumerate(filter(is_stream, dict.fromkeys(paths))):
        directory = chunk_store.path.local_path or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        copy = directory / f"input-{index}"
        with open_bytes(path) as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        copies[path] = str(copy)
    return replace(inputs, paths=paths, copies=copies)


def _scan_inputs(inputs: InputFiles, status: StatusLine) -> _InputStatistics:
    """Read the whole input once, so that an error in the last file is raised before parsing starts."""
    row_count = 0
    cost = 0
    digest = hashlib.sha256()
    for row_count, item in enumerate(inputs, 1):
        cost += estimate_cost(item)
        digest.update(get_parser_input(item).encode(errors="surrogatepass") + b"\xff")
        if not row_count % 1000:
            status.show(f"Checking the input: {row_count:,} sentences")
    return _InputStatistics(row_count, cost, digest.hexdigest())


def _start_job(
    chunk_store: ChunkStore,
    name: str,
    options: ParseOptions,
    statistics: _InputStatistics,
    worker_pool: WorkerPool,
) -> tuple[JobHeader, Path]:
    """Store the job's header, and return it with the model directory. A resumed job keeps its chunks."""
    previous = chunk_store.load_header()
    resolved_model = name
    if is_alias(name):
        resolved_model = (
            previous.resolved_model if previous and previous.model == name else pin_model_version(name)
        )
        logger.info(f"{name} is {resolved_model} for this job")
    directory = resolve_model_directory(resolved_model)
    model = load_model(directory)
    model_hash = hash_model_directory(directory)
    stored_options = build_options_record(options, worker_pool.precision)
    if previous and previous.model_sha256 == model_hash and previous.options == stored_options:
        chunk_size = previous.chunk_size
        if previous.input_sha256 != statistics.sha256:
            logger.info("The input has changed since the last attempt, so the changed chunks are reparsed.")
    else:
        if previous:
            subject = "The options have" if previous.model_sha256 == model_hash else "The model has"
            logger.info(f"{subject} changed since the last attempt, so the job restarts.")
            (chunk_store.path / "parts").delete()
        parameter_count = sum(weight.numel() for weight in model.weights.values())
        chunk_size = _choose_chunk_size(parameter_count, options, statistics.cost, worker_pool)
    header = JobHeader(name, resolved_model, model_hash, stored_options, statistics.sha256, chunk_size)
    chunk_store.save_header(header)
    return header, directory


def _choose_chunk_size(
    parameter_count: int, options: ParseOptions, total_cost: int, worker_pool: WorkerPool
) -> int:
    worker_count, use_gpu = worker_pool.start_workers()
    relative_search_cost = max(options.beam, options.n_best, 5) / 5 * min(options.n_best, 2)
    chunk_size = int(_CHUNK_COST[use_gpu] / parameter_count / relative_search_cost)
    if worker_count == 1:
        return chunk_size
    # Equally many chunks per worker, and at least two, balance the load.
    chunks_per_worker = max(2, -(-total_cost // (chunk_size * worker_count)))
    return total_cost // (worker_count * chunks_per_worker) + 1


def _parse_missing_chunks(
    chunk_store: ChunkStore,
    header: JobHeader,
    inputs: InputFiles,
    options: ParseOptions,
    statistics: _InputStatistics,
    worker_pool: WorkerPool,
    directory: Path,
    status: StatusLine,
) -> None:
    part_keys = chunk_store.list_keys()
    stored_keys = set[str]()
    pending = dict[str, tuple[int, int]]()
    row_count = 0
    cost = 0
    for chunk in split_into_chunks(inputs, header) if part_keys else ():
        if chunk.key in part_keys and chunk_store.has_valid_chunk(chunk):
            stored_keys.add(chunk.key)
            row_count = row_count + len(chunk.items)
            cost = cost + sum(map(estimate_cost, chunk.items))
    if row_count:
        logger.info(f"Resuming with {row_count:,} of {statistics.row_count:,} sentences done")

    def iterate_tasks() -> Iterator[ChunkTask]:
        for chunk in split_into_chunks(inputs, header):
            if chunk.key not in stored_keys:
                stored_keys.add(chunk.key)
                pending[chunk.key] = len(chunk.items), sum(map(estimate_cost, chunk.items))
                yield ChunkTask(chunk.key, chunk.sentences)

    status.show("Parsing", cost, statistics.cost)
    with closing(worker_pool.run_tasks(directory, options, iterate_tasks())) as finished:
        for key, predictions in finished:
            chunk_store.save_chunk(key, predictions)
            chunk_row_count, chunk_cost = pending.pop(key, (0, 0))
            row_count += chunk_row_count
            cost += chunk_cost
            status.show(f"Parsed {row_count:,} of {statistics.row_count:,} sentences", cost, statistics.cost)


def _report_write_progress(
    records: Iterator[Record], statistics: _InputStatistics, status: StatusLine
) -> Iterator[Record]:
    for index, record in enumerate(records, 1):
        if not index % 1000:
            status.show(f"Writing {index:,} of {statistics.row_count:,} results")
        yield record


def _write_records(
    records: Iterator[Record],
    output_format: OutputFormat,
    inputs: InputFiles,
    options: ParseOptions,
    file: BinaryIO,
) -> None:
    if output_format is OutputFormat.PARQUET:
        from hcl_amr_dist.batch.parquet import write_parquet

        write_parquet(records, inputs, options, file)
    else:
        write_text_records(records, output_format, file)
