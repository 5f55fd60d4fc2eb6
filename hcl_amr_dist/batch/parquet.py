"""Writing records as Parquet, whose columns and types must be known before the first row."""

from collections.abc import Iterable
from itertools import batched
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from hcl_amr_dist.batch.formats import InputFormat
from hcl_amr_dist.batch.inputs import InputFiles, InputItem
from hcl_amr_dist.batch.outputs import convert_to_text, get_passthrough_columns
from hcl_amr_dist.inference.records import Record, build_arrow_types
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.storage.rows import find_columns, open_parquet_file

_ROW_GROUP_SIZE = 8192  # rows
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def write_parquet(
    records: Iterable[Record], inputs: InputFiles, options: ParseOptions, file: BinaryIO
) -> None:
    """Write `records`. Each column keeps its type, or is text if its values have no common type."""
    string_type = pa.string()
    inferred_types = _infer_column_types(inputs, options)
    types = {"id": inferred_types.pop("id", string_type)}
    types |= build_arrow_types(options) | {"cause": string_type}
    types |= inferred_types
    schema = pa.schema({name: arrow_type or string_type for name, arrow_type in types.items()})
    with ParquetWriter(file, schema) as writer:
        for group in batched(records, _ROW_GROUP_SIZE, strict=False):
            columns = {name: [record.get(name) for record in group] for name in types}
            for name in (name for name in types if types[name] is None):
                columns[name] = [None if value is None else convert_to_text(value) for value in columns[name]]
            writer.write_table(pa.table(columns, schema))


def _infer_column_types(inputs: InputFiles, options: ParseOptions) -> dict[str, Any]:
    """Return the types of the id and the pass-through columns, with None where only text fits."""
    declared_types = _read_declared_types(inputs, options)
    types = dict[str, Any]()
    rows = ({"id": item.id, **item.origin, **get_passthrough_columns(item, options)} for item in inputs)
    inexact_columns = set()  # A float, even in a later row, must not convert these to float64.
    for group in batched(rows, _ROW_GROUP_SIZE, strict=False):
        for name in dict.fromkeys(name for row in group for name in row):
            values = [row.get(name) for row in group]
            try:
                array = pa.array(values, declared_types.get(name))
                previous_type = types.get(name, array.type)
                types[name] = None if previous_type is None else _unify_types(name, previous_type, array.type)
            except _CONVERSION_ERRORS:
                types[name] = None
            if any(map(_is_changed_by_float, values)):
                inexact_columns.add(name)
    for name in inexact_columns:
        if "double" in str(types[name]) and name not in declared_types:
            types[name] = None
    return types


def _is_changed_by_float(value: Any) -> bool:
    """Return whether `value` is or contains a Boolean, or an integer that float64 would round."""
    if isinstance(value, list | dict):
        return any(map(_is_changed_by_float, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bool) or (isinstance(value, int) and abs(value) > 2**53)


def _read_declared_types(inputs: InputFiles, options: ParseOptions) -> dict[str, Any]:
    """Return the column types that all Parquet inputs declare. Python values cannot tell int32 from int64."""
    arrow_types: dict[str, set[Any]] = {}
    origin = next(iter(inputs), InputItem("")).origin
    for path in inputs.paths:
        if inputs.get_declared_format(path) != InputFormat.PARQUET:
            return {}
        with open_parquet_file(inputs.copies.get(path, path)) as file:
            columns = {field.name: field.type for field in file.schema_arrow}
        id_columns = find_columns(columns, [inputs.id_column or "id"])[:1]
        id_type = {"id": columns[id_columns[0]]} if id_columns and not inputs.splits_sentences else {}
        if id_columns and not inputs.id_column:
            del columns[id_columns[0]]
        item = InputItem("", None, columns, origin)
        for name, arrow_type in (id_type | get_passthrough_columns(item, options)).items():
            arrow_types.setdefault(name, set()).add(arrow_type)
    return {name: seen.pop() for name, seen in arrow_types.items() if len(seen) == 1}


def _unify_types(name: str, *arrow_types: Any) -> Any:
    schema = pa.unify_schemas(
        [pa.schema({name: arrow_type}) for arrow_type in arrow_types], promote_options="permissive"
    )
    ParquetWriter(pa.BufferOutputStream(), schema).close()  # Rejects types such as an empty struct.
    return schema.types[0]
