"""The linear assignment problem on a rectangular matrix of values."""

import lap  # type: ignore[import-untyped, unused-ignore]
import numpy as np

from hcl_amr_dist.arrays import FloatArray
from hcl_amr_dist.scoring.triples import invert_mapping


def solve_assignment(values: FloatArray) -> list[int]:
    """Return each row's column, or -1, in an assignment of maximum total value."""
    row_count, column_count = values.shape
    if row_count > 4 * column_count + 20:
        return invert_mapping(solve_assignment(values.T), row_count)
    if column_count > 4 * row_count + 20:
        # The solver pads to a square matrix, and each row needs only its `row_count` best columns.
        top_columns = np.unique(np.argsort(-values, kind="stable")[:, :row_count])
        if len(top_columns) < column_count:
            return [int(top_columns[column]) for column in solve_assignment(values[:, top_columns])]
    costs = np.zeros((max(row_count, column_count),) * 2)
    np.negative(values, out=costs[:row_count, :column_count])
    columns: list[int] = lap.lapjv(costs, return_cost=False)[0].tolist()
    if row_count <= column_count:
        return columns[:row_count]
    return [column if column < column_count else -1 for column in columns]


def compute_max_marginals(values: FloatArray) -> FloatArray:
    """Return, for each cell, the maximum total value of an assignment that includes it.

    Forcing a row into another row's column starts an alternating path of reassigned rows, which ends in
    the vacated column or in an unassigned one. Floyd-Warshall finds the paths of minimum loss.

    >>> compute_max_marginals(np.array([[5.0, 1.0, 0.0], [4.0, 3.0, 0.0]])).tolist()
    [[8.0, 5.0, 4.0], [5.0, 8.0, 5.0]]
    """
    row_count, column_count = values.shape
    if row_count > column_count:
        return compute_max_marginals(values.T).T
    mapping = solve_assignment(values)
    dummy_row = row_count  # Holds every unassigned column, and moves to any column without loss.
    row_by_column = np.full(column_count, dummy_row)
    row_by_column[mapping] = np.arange(row_count)
    assigned_values = values[np.arange(row_count), mapping]
    losses = assigned_values[:, None] - values
    distances = np.zeros((row_count + 1, row_count + 1))
    distances[:row_count, :row_count] = losses[:, mapping]
    distances[:row_count, dummy_row] = losses[:, row_by_column == dummy_row].min(axis=1, initial=np.inf)
    for pivot in range(row_count + 1):
        np.minimum(distances, distances[:, pivot, None] + distances[pivot], out=distances)
    max_marginals: FloatArray = assigned_values.sum() - losses - distances[row_by_column, :row_count].T
    return max_marginals
