"""Parsing a pandas column."""

from typing import Any

import pandas as pd

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.integrations.columns import ColumnOptions, parse_cells, select_text_column


def parse_dataframe(
    parser: Parser, data: pd.DataFrame | pd.Series, column: Any = None, **options: Any
) -> pd.DataFrame:
    """Return the results under the index of `data`, so that they can be joined to it.

    `options` are `split`, `beam`, `n_best`, `align` and `triples`. With `split`, index labels repeat.
    """
    series = data if isinstance(data, pd.Series) else data[select_text_column(list(data.columns), column)]
    if isinstance(series, pd.DataFrame):
        raise UserError(f"several columns are named `{series.columns[0]}`")
    cells = series.astype(object).where(series.notna(), None).tolist()
    positions, table = parse_cells(parser, cells, ColumnOptions(**options))
    return pd.DataFrame(table.to_pydict(), data.index[positions])
