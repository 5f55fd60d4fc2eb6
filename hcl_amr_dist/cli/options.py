"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from hcl_amr_dist.choices import Convention
from hcl_amr_dist.parse_options import MAX_BEAM
from hcl_amr_dist.storage.reading import OnError, ReaderOptions

_READING = "Reading"

ModelArgument = Annotated[
    str,
    Argument(
        metavar="MODEL", help="builtin:en, a directory, a Hugging Face repository or models:/NAME@ALIAS."
    ),
]
DeviceOption = Annotated[str, Option("--device", help="auto, cpu, gpu or cuda:N.")]
PrecisionOption = Annotated[str, Option("--precision", help="auto, int8, bfloat16 or float32.")]
BeamOption = Annotated[int, Option("--beam", min=1, max=MAX_BEAM, help="The beam size.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
ConventionOption = Annotated[
    Convention, Option("--convention", help="amr-evaluation follows the script that most papers cite.")
]
IgnoreWikiOption = Annotated[bool, Option("--ignore-wiki", help="Remove :wiki attributes from all graphs.")]
WorkersOption = Annotated[int | None, Option("--workers", min=1, help="Parse on this many Ray Data actors.")]


def _build_reader_options(
    encoding: Annotated[
        str, Option("--encoding", help="Of files without a byte order mark.", rich_help_panel=_READING)
    ] = "utf-8",
    sentence_key: Annotated[
        str | None,
        Option(
            "--sentence-key", help="The metadata key or column with the sentence.", rich_help_panel=_READING
        ),
    ] = None,
    graph_column: Annotated[
        str | None, Option("--graph-column", help="The column with the graph.", rich_help_panel=_READING)
    ] = None,
    on_error: Annotated[
        OnError | None,
        Option("--on-error", help="Stop at an invalid entry, or list and skip it.", rich_help_panel=_READING),
    ] = None,
) -> ReaderOptions:
    return ReaderOptions(encoding, sentence_key, graph_column, on_error)


def add_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the first parameter of `command`, a `ReaderOptions`, with the flags that set its fields."""
    flags = inspect.signature(_build_reader_options).parameters

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        reader_options = _build_reader_options(*(arguments.pop(name) for name in flags))
        command(reader_options, **arguments)

    _, *parameters = inspect.signature(command).parameters.values()
    run_command.__signature__ = inspect.Signature([*parameters, *flags.values()])  # type: ignore[attr-defined]
    run_command.__annotations__ = command.__annotations__ | _build_reader_options.__annotations__
    return run_command
