"""`hcl-amr evaluate`"""

import json
import logging
import re
from typing import Annotated, cast

from typer import Argument, Option

from hcl_amr_dist.choices import Convention
from hcl_amr_dist.cli.options import (
    BeamOption,
    DeviceOption,
    IgnoreWikiOption,
    JsonOption,
    ModelArgument,
    PrecisionOption,
    WorkersOption,
    add_reader_options,
)
from hcl_amr_dist.cli.parse import open_worker_pool
from hcl_amr_dist.cli.score import print_comparison
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.storage.model_names import is_registry_uri
from hcl_amr_dist.storage.reading import ReaderOptions

logger = logging.getLogger(__name__)


@add_reader_options
def evaluate_parser(
    reader_options: ReaderOptions,
    model: ModelArgument,
    inputs: Annotated[list[str], Argument(metavar="CORPUS...", help="Gold graphs, scored as one corpus.")],
    as_json: JsonOption = False,
    output: Annotated[
        str | None, Option("--output", "-o", help="Also write the predictions, as PENMAN.")
    ] = None,
    log_name: Annotated[
        str | None,
        Option("--log", metavar="NAME", help="Record Smatch on the registered version, as this test set."),
    ] = None,
    show_breakdowns: Annotated[
        bool, Option("--breakdowns", help="Also print Smatch by the graph's shape.")
    ] = False,
    convention: Annotated[
        Convention | None,
        Option("--convention", help="Default: with --log the version's, and else `default`."),
    ] = None,
    ignore_wiki: IgnoreWikiOption = False,
    beam: BeamOption = ParseOptions.beam,
    workers: WorkersOption = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Parse the sentences of a corpus, and score the results against its graphs."""
    from hcl_amr_dist.amr.corpus import format_entry
    from hcl_amr_dist.batch.corpus_predictions import predict_entries
    from hcl_amr_dist.config.schema import NAME_PATTERN
    from hcl_amr_dist.data.catalog import require_corpora
    from hcl_amr_dist.data.prepare import read_held_out
    from hcl_amr_dist.data.selection import CorpusSelection
    from hcl_amr_dist.inference.evaluation import score_held_out
    from hcl_amr_dist.inference.model_resolver import list_model_inputs, resolve_model_directory
    from hcl_amr_dist.scoring.results import Comparison
    from hcl_amr_dist.storage.files import find_files
    from hcl_amr_dist.storage.outputs import (
        open_text_output,
        reserve_standard_output,
        validate_output_path,
        validate_output_suffix,
    )

    if log_name is not None and not (is_registry_uri(model) and re.fullmatch(NAME_PATTERN, log_name)):
        raise UserError("--log needs a models:/ URI, and a name of letters, digits, `.`, `_` and `-`")
    require_corpora(inputs)
    held_out_sets = [read_held_out(CorpusSelection(source, reader_options)) for source in inputs]
    gold = [pair.entry for held_out in held_out_sets for pair in held_out.pairs]
    for message in (message for held_out in held_out_sets for message in held_out.messages):
        logger.warning(message)
    if log_name:
        from hcl_amr_dist.tracking.catalog import find_version, log_test_smatch

        version = find_version(model)
        model = version.uri  # An alias may move during the evaluation.
        # The recorded score has the definition of the scores that training recorded.
        convention = convention or cast(Convention | None, version.settings.get("evaluation.convention"))
        ignore_wiki |= version.settings.get("data.wiki") == "remove"
    directory = resolve_model_directory(model)
    input_paths = [*find_files(inputs), *list_model_inputs(model, directory)]
    validate_output_suffix(output or "", (), "the predictions are PENMAN, so use .amr or .txt")
    validate_output_path(output, input_paths)
    with (
        reserve_standard_output(),
        open_worker_pool(workers, device, precision, joins_cluster=True) as worker_pool,
    ):
        predictions = predict_entries(directory, gold, ParseOptions(beam), worker_pool)
    if output:
        with open_text_output(output, input_paths) as file:
            file.writelines(format_entry(entry.metadata, entry.graph) for entry in predictions)
    scores = score_held_out(
        held_out_sets, predictions, model, convention=convention or "default", ignore_wiki=ignore_wiki
    )
    predicts_wiki = any(entry.graph and entry.graph.has_role(":wiki") for entry in predictions)
    for source, held_out in zip(inputs, held_out_sets, strict=True):
        if predicts_wiki and not held_out.has_wiki:
            logger.info(f"{source} has no :wiki, so the predicted ones are ignored.")
        elif held_out.has_wiki and not predicts_wiki and not ignore_wiki:
            logger.info(f"Only the gold graphs of {source} have :wiki; --ignore-wiki excludes it.")
    if as_json:
        print(json.dumps(scores.to_dict(), indent=2))
    else:
        print_comparison(Comparison([scores], []), show_breakdowns)
    if log_name:
        log_test_smatch(version, log_name, scores.smatch.f1, not scores.smatch.exact)
        logger.info(f"Recorded test_smatch.{log_name} on {model}")
