"""`hcl-amr inspect`"""

import json
from itertools import islice
from typing import Annotated, Any

import typer

from hcl_amr_dist.cli.options import (
    JsonOption,
    add_reader_options,
)
from hcl_amr_dist.cli.printing import print_table
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.progress import format_count
from hcl_amr_dist.storage.reading import ErrorSummary, ReaderOptions

_MAX_LISTED_OVERLAPS = 50
_MAX_LISTED_FRAMES = 10


@add_reader_options
def run_inspection(
    reader_options: ReaderOptions,
    corpus: Annotated[
        list[str],
        typer.Argument(
            metavar="CORPUS...", help="Files, directories or globs. Pass every split to detect overlap."
        ),
    ],
    as_json: JsonOption = False,
    model: Annotated[
        str | None, typer.Option("--model", help="Measure lengths with the tokenizer of this model or BART.")
    ] = None,
    round_trip: Annotated[
        str | None,
        typer.Option(
            "--round-trip", metavar="OUTPUT", help="Write each graph after tokenizing and decoding."
        ),
    ] = None,
) -> None:
    """Validate a corpus and print its statistics. Errors are listed, and set exit status 1."""
    from hcl_amr_dist.data.inspection import inspect_corpus, open_corpus, write_round_trip
    from hcl_amr_dist.linearizations.pointers import PointerVocabulary
    from hcl_amr_dist.storage.files import find_files
    from hcl_amr_dist.storage.outputs import open_text_output, validate_output_path, validate_output_suffix

    paths = find_files(corpus)
    vocabulary = None
    input_paths = list(paths)
    if model:
        from hcl_amr_dist.inference.model_resolver import resolve_model_directory
        from hcl_amr_dist.model.importers import load_vocabulary

        directory = resolve_model_directory(model, include_weights=False)
        vocabulary = load_vocabulary(directory, model)
        input_paths += find_files(directory)
    validate_output_suffix(round_trip or "", (), "--round-trip writes PENMAN, so use .amr or .txt")
    validate_output_path(round_trip, input_paths)
    read_blocks = open_corpus(paths, reader_options)
    report = inspect_corpus(read_blocks, vocabulary)
    statistics = report.to_dict()
    if as_json:
        print(json.dumps(statistics, indent=2))
    else:
        _print_tables(statistics)
    if round_trip and report.files and (report.is_fully_parsed or reader_options.on_error == "skip"):
        with open_text_output(round_trip, input_paths) as file:
            write_round_trip(
                read_blocks, report.fit_vocabulary(vocabulary or PointerVocabulary.build_byte_level()), file
            )
    for note in [] if as_json else ErrorSummary(report.notes).format_lines():
        print(f"note: {note}")
    errors = ErrorSummary(report.errors)
    if reader_options.on_error == "skip" and report.files and report.is_every_file_read:
        errors.log_skipped()
    elif errors.count:
        raise UserError("\n".join([format_count(errors.count, "error"), *errors.format_lines()]))


def _print_tables(statistics: dict[str, Any]) -> None:
    if not statistics["graphs"]:
        return
    print_table(f"{statistics['graphs']:,} graphs", ["file", "graphs"], statistics["files"].items())
    print()
    sizes = [(name.replace("_", " "), *summary.values()) for name, summary in statistics["lengths"].items()]
    print_table("Sizes", ["", "mean", "median", "95%", "largest"], sizes)
    print()
    buckets = [list(bucket.values()) for bucket in statistics["buckets"]]
    print_table(
        "Curriculum", ["depth", "graphs", "structure pool", "instance pool"], buckets, text_column_count=0
    )
    for noun in ("frame", "argument"):
        counts = statistics[f"unknown_{noun}s"]
        listed = [f"{name} ({count:,})" for name, count in islice(counts.items(), _MAX_LISTED_FRAMES)]
        if listed:
            suffix = ", ...; --json lists all" if len(counts) > len(listed) else ""
            print(f"note: PropBank lacks {format_count(len(counts), noun)}: {', '.join(listed)}{suffix}")
    for shared in statistics["shared_sentences"][:_MAX_LISTED_OVERLAPS]:
        files = shared["files"]
        lines = shared["lines"]
        names = (
            f"{', '.join(files[:2])} and {len(files) - 2:,} more files"
            if len(files) > 3
            else " and ".join(files)
        )
        examples = ", ".join(" = ".join(map(str, numbers[:3])) for numbers in lines[:5])
        ellipsis = ", ..." if len(lines) > 5 else ""
        print(f"note: {names} share {format_count(len(lines), 'sentence')} (lines {examples}{ellipsis})")
    unlisted_count = len(statistics["shared_sentences"]) - _MAX_LISTED_OVERLAPS
    if unlisted_count > 0:
        print(f"note: {unlisted_count:,} more groups of files share sentences; --json lists them")
