"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option

from hcl_amr_dist.choices import Convention
from hcl_amr_dist.parse_options import MAX_BEAM
from hcl_amr_dist.storage.reading import OnError

_READING = "Reading"

EncodingOption = Annotated[
    str, Option("--encoding", help="Of files without a byte order mark.", rich_help_panel=_READING)
]
SentenceKeyOption = Annotated[
    str | None,
    Option("--sentence-key", help="The metadata key or column with the sentence.", rich_help_panel=_READING),
]
GraphColumnOption = Annotated[
    str | None, Option("--graph-column", help="The column with the graph.", rich_help_panel=_READING)
]
OnErrorOption = Annotated[
    OnError | None,
    Option("--on-error", help="Stop at an invalid entry, or list and skip it.", rich_help_panel=_READING),
]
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
