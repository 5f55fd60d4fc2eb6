"""A parse job's file formats. The command line imports this module, so it has no heavy imports."""

from enum import StrEnum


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
