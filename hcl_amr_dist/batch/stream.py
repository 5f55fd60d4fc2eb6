"""Parsing to standard output, with each result written as soon as it is available."""

import logging
import sys
from dataclasses import replace
from itertools import tee

from hcl_amr_dist.batch.formats import InputFormat, OutputFormat
from hcl_amr_dist.batch.inputs import InputFiles
from hcl_amr_dist.batch.outputs import StatusCounter, write_text_records
from hcl_amr_dist.batch.predictions import get_parser_input, predict_sentences
from hcl_amr_dist.batch.workers import LocalWorkerPool
from hcl_amr_dist.inference.model_resolver import list_model_inputs, resolve_model_directory
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.files import STDIN
from hcl_amr_dist.storage.outputs import validate_output_path

logger = logging.getLogger(__name__)


def parse_stream(
    model: str,
    inputs: InputFiles,
    output_format: OutputFormat,
    options: ParseOptions,
    worker_pool: LocalWorkerPool,
) -> StatusCounter:
    directory = resolve_model_directory(model)
    validate_output_path(None, [*inputs.paths, *list_model_inputs(model, directory)])
    parser = worker_pool.load_parser(directory)
    status_counter = StatusCounter()
    is_interactive = list(inputs.paths) == [STDIN] and sys.stdin.isatty()
    if is_interactive:
        inputs = replace(inputs, format=inputs.format or InputFormat.TEXT)
        logger.info("Type one sentence on each line. Ctrl-D ends the input.")
    items, lookahead = tee(inputs)
    sentences = map(get_parser_input, lookahead)
    groups = ([sentence] for sentence in sentences) if is_interactive else [sentences]  # no batching
    predictions = (prediction for group in groups for prediction in predict_sentences(parser, group, options))
    with StatusLine() as status:
        for record_count, record in enumerate(
            status_counter.build_records(
                zip(items, predictions, strict=True), options, inputs.splits_sentences
            ),
            1,
        ):
            write_text_records([record], output_format, sys.stdout.buffer)
            sys.stdout.buffer.flush()
            if not is_interactive and not sys.stdout.isatty():
                status.show(f"Parsed {record_count:,} sentences")
    return status_counter
