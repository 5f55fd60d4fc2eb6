"""A predictor for `ray.data.Dataset.map_batches`."""

from typing import Any

import pyarrow as pa

from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.inference.records import rename_input_column
from hcl_amr_dist.integrations.columns import ColumnOptions, parse_cells, select_text_column
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL


class ParserPredictor:
    """Adds the results' columns to a batch of any format. An input column with such a name gets `input_`."""

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        column: str | None = None,
        device: str = "auto",
        precision: str = "auto",
        **options: Any,
    ) -> None:
        """`options` are `split`, `beam`, `n_best`, `align` and `triples`."""
        self._column = column
        self._options = ColumnOptions(**options)
        self._parser = Parser.load(model, device=device, precision=precision)

    def __call__(self, batch: Any) -> pa.Table:
        if isinstance(batch, dict):
            batch = {
                name: pa.array(values if values.ndim == 1 else values.tolist(), from_pandas=True)
                for name, values in batch.items()
            }
        table = pa.table(batch)
        column = select_text_column(table.column_names, self._column)
        positions, results = parse_cells(self._parser, table[column].to_pylist(), self._options)
        if column == "sentence" and not self._options.split:
            table = table.drop_columns(column)
        for index, name in enumerate(table.column_names):
            output_name = rename_input_column(name, results.column_names, table.column_names)
            results = results.add_column(
                index, output_name, table[name].take(pa.array(positions, pa.int64()))
            )
        return results
