"""Writing one record for each input, as PENMAN, JSON Lines or Parquet."""

import base64
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.amr.sentence_splitting import split_sentences
from hcl_amr_dist.batch.formats import OutputFormat
from hcl_amr_dist.batch.inputs import InputItem
from hcl_amr_dist.batch.predictions import Prediction
from hcl_amr_dist.inference.records import Record, rename_input_column
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.progress import format_count
from hcl_amr_dist.redaction import redact_credentials
from hcl_amr_dist.storage.files import replace_invalid_characters
from hcl_amr_dist.storage.outputs import validate_output_suffix
from hcl_amr_dist.storage.reading import ErrorSummary
from hcl_amr_dist.storage.rows import get_table_format

# A pass-through column with one of these names gets the prefix `input_`.
_RESERVED_COLUMNS = {"id", "sentence", "status", "penman", "confidence", "cause", "n_best", "tokens"}
_RESERVED_COLUMNS |= {"warnings", "alignments", "snt", "tok", "snt-json"}


def select_output_format(output: str | None, requested: OutputFormat | None) -> OutputFormat:
    if requested:
        return requested
    advice = "use .amr, .jsonl or .parquet, or name the format with --format"
    validate_output_suffix(output or "", (".jsonl", ".ndjson", ".parquet"), advice)
    return OutputFormat(get_table_format(output or "") or OutputFormat.PENMAN)


def get_passthrough_columns(item: InputItem, options: ParseOptions) -> Record:
    """Return an item's pass-through columns under their output names."""
    output_names = {*_RESERVED_COLUMNS, *item.origin, *(["triples"] if options.triples else [])}
    return {
        rename_input_column(replace_invalid_characters(name), output_names, item.passthrough_columns): value
        for name, value in item.passthrough_columns.items()
    }


class StatusCounter:
    """Builds the output records, and counts their statuses and warnings."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self._errors = ErrorSummary()
        self._multi_sentence_count = 0
        self._doubtful_count = 0
        self._warning_kinds: Counter[str] = Counter()

    def build_records(
        self, pairs: Iterable[tuple[InputItem, Prediction]], options: ParseOptions, is_split: bool
    ) -> Iterator[Record]:
        for item, prediction in pairs:
            item_id = replace_invalid_characters(item.id) if isinstance(item.id, str) else item.id
            record = {"id": item_id, "sentence": replace_invalid_characters(item.sentence), **prediction}
            if item.error:
                cause = replace_invalid_characters(redact_credentials(str(item.error)))
                record |= {"status": item.status, "cause": cause}
                self._errors.add_error(item.error)
            elif not is_split:
                self._multi_sentence_count += len(split_sentences(item.sentence[:10_000])) > 1
            self.statuses[record["status"]] += 1
            self._doubtful_count += bool(record["warnings"])
            self._warning_kinds.update(warning.partition(":")[0] for warning in record["warnings"])
            yield record | item.origin | get_passthrough_columns(item, options)

    def __str__(self) -> str:
        counts = (f"{count:,} {status}" for status, count in self.statuses.most_common())
        lines = [*self._errors.format_lines(), ", ".join(counts) or "The input has no lines."]
        if self._doubtful_count:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self._warning_kinds.most_common())
            lines.append(f"Warnings in {format_count(self._doubtful_count, 'graph')}: {kinds}")
        count = self._multi_sentence_count
        if count:
            inputs = "1 input has" if count == 1 else f"{count:,} inputs have"
            lines.append(f"{inputs} several sentences, which one graph may not cover; --split parses each.")
        return "\n".join(lines)


def write_text_records(records: Iterable[Record], output_format: OutputFormat, file: BinaryIO) -> None:
    for record in records:
        text = (
            _format_penman_entry(record) if output_format is OutputFormat.PENMAN else f"{to_json(record)}\n"
        )
        file.write(text.encode())


def to_json(value: Any, ensure_ascii: bool = True) -> str:
    try:
        return json.dumps(value, allow_nan=False, default=_convert_to_string, ensure_ascii=ensure_ascii)
    except ValueError:
        return json.dumps(_replace_non_finite(value), default=_convert_to_string, ensure_ascii=ensure_ascii)


def convert_to_text(value: Any) -> str:
    value = value if isinstance(value, str | int | float | list | dict) else _convert_to_string(value)
    return replace_invalid_characters(value if isinstance(value, str) else to_json(value, ensure_ascii=False))


def _convert_to_string(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if hasattr(value, "as_py"):  # an Arrow scalar
        return str(value.cast("string"))
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _replace_non_finite(value: Any) -> Any:
    """Return `value` with None for each NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _format_penman_entry(record: Record) -> str:
    fields = dict(record)
    graph = fields.pop("penman")
    sentence = fields.pop("sentence")
    tokens = fields.pop("tokens", None)
    if fields["status"] == "ok":
        del fields["status"]
    if not fields["warnings"]:
        del fields["warnings"]
    fields.pop("alignments", None)  # They are marked in the graph.
    for rank, alternative in enumerate(fields.pop("n_best", [])[1:], 2):
        graph_text = " ".join(map(str.strip, alternative["penman"].split("\n")))
        fields[f"graph-{rank}"] = f"{alternative['confidence']} {graph_text}"
    metadata = {key: convert_to_text(value) for key, value in fields.items() if value is not None}
    sentence_metadata = {"snt": sentence} | ({"tok": " ".join(tokens)} if tokens else {})
    return format_entry({"id": metadata.pop("id", "")} | sentence_metadata | metadata, graph)
