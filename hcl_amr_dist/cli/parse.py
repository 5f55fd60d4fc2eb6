"""`hcl-amr parse`"""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hcl_amr_dist.batch.formats import InputFormat, OutputFormat
from hcl_amr_dist.cli.options import (
    BeamOption,
    DeviceOption,
    ModelArgument,
    PrecisionOption,
    WorkersOption,
    add_reader_options,
)
from hcl_amr_dist.parse_options import MAX_BEAM, ParseOptions
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL
from hcl_amr_dist.storage.reading import ReaderOptions

if TYPE_CHECKING:
    from hcl_amr_dist.batch.workers import WorkerPool

logger = logging.getLogger(__name__)


@add_reader_options
def parse_sentences(
    reader_options: ReaderOptions,
    model: ModelArgument = DEFAULT_MODEL,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="[INPUT]...", help="Files, directories, globs or URIs. Default: standard input."),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", help="A file or URI. Default: standard output.")
    ] = None,
    output_format: Annotated[
        OutputFormat | None, Option("--format", help="Default: by OUTPUT's extension, else penman.")
    ] = None,
    input_format: Annotated[
        InputFormat | None,
        Option("--input-format", help="Default: by the extension and the first lines, else text."),
    ] = None,
    column: Annotated[
        str | None, Option("--column", help="The column with the sentences. Default: sentence, snt or text.")
    ] = None,
    id_column: Annotated[
        str | None, Option("--id-column", help="The column that identifies a row. Default: id.")
    ] = None,
    split: Annotated[bool, Option("--split", help="Split each line or row into sentences.")] = False,
    beam: BeamOption = ParseOptions.beam,
    n_best: Annotated[
        int, Option("--n-best", min=1, max=MAX_BEAM, help="The maximum graphs per sentence.")
    ] = 1,
    align: Annotated[bool, Option("--align", help="Add word alignments.")] = False,
    triples: Annotated[bool, Option("--triples", help="Add each graph's triples.")] = False,
    workers: WorkersOption = None,
    address: Annotated[
        str | None, Option("--address", help="A Ray cluster to join. Default: RAY_ADDRESS.")
    ] = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Parse sentences. Every input gets one result, in order. With -o, the job is resumable."""
    from hcl_amr_dist.batch.inputs import InputFiles
    from hcl_amr_dist.batch.outputs import select_output_format
    from hcl_amr_dist.storage.files import STDIN, find_files

    sources = InputFiles(find_files(inputs or STDIN), input_format, column, split, id_column, reader_options)
    output = None if output == STDIN else output
    output_format = select_output_format(output, output_format)
    options = ParseOptions(beam, n_best, align, triples)

    from hcl_amr_dist.batch.job import parse_files
    from hcl_amr_dist.batch.stream import parse_stream
    from hcl_amr_dist.batch.workers import LocalWorkerPool

    if address:
        os.environ["RAY_ADDRESS"] = address
    with open_worker_pool(workers, device, precision, joins_cluster=bool(address or output)) as pool:
        if isinstance(pool, LocalWorkerPool) and not output and output_format is not OutputFormat.PARQUET:
            status_counter = parse_stream(model, sources, output_format, options, pool)
        else:
            status_counter = parse_files(model, sources, output, output_format, options, pool)
    logger.info(str(status_counter))


def open_worker_pool(
    worker_count: int | None, device: str, precision: str, joins_cluster: bool
) -> AbstractContextManager[WorkerPool]:
    """Use Ray if `worker_count` is set, or with `joins_cluster` if `RAY_ADDRESS` is."""
    from hcl_amr_dist.batch.workers import LocalWorkerPool

    if worker_count or (joins_cluster and os.environ.get("RAY_ADDRESS")):
        from hcl_amr_dist.distributed.inference_pool import RayWorkerPool

        return RayWorkerPool(worker_count, device, precision)
    return nullcontext(LocalWorkerPool(device, precision))
