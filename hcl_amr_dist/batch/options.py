"""A parse job's options. The command line imports this module, so it has no heavy imports."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any


class InputFormat(StrEnum):
    TEXT = "text"
    PARAGRAPHS = "paragraphs"
    JSONL = "jsonl"
    CSV = "csv"
    PLAIN_TSV = "plain-tsv"
    QUOTED_TSV = "quoted-tsv"
    PARQUET = "parquet"
    AMR = "amr"


class OutputFormat(StrEnum):
    PENMAN = "penman"
    JSONL = "jsonl"
    PARQUET = "parquet"


@dataclass(frozen=True)
class ParseOptions:
    """The options that affect a result. The field names are stored, and hashed into chunk keys."""

    beam: int = 5
    n_best: int = 1
    align: bool = False
    triples: bool = False
    precision: str = "auto"

    def to_record(self) -> dict[str, Any]:
        """Return the stored options. Those that format version 1 lacked appear only when they are set."""
        record, defaults = asdict(self), asdict(ParseOptions())
        return {
            key: record[key]
            for key in record
            if key in ("beam", "n_best", "align") or record[key] != defaults[key]
        }
