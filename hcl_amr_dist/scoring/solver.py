"""The integer program for a pair whose bounds did not converge, pruned and solved by branch and bound."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import highspy
import numpy as np
from highspy import HighsModelStatus

from hcl_amr_dist.arrays import FloatArray, IntArray, compute_offsets
from hcl_amr_dist.scoring.assignment import compute_max_marginals, solve_assignment
from hcl_amr_dist.scoring.candidates import Candidates
from hcl_amr_dist.scoring.relaxation import TRIPLE_WEIGHT, Bounds

_OBJECTIVE_TOLERANCE = 1e-3
_INTEGRALITY_TOLERANCE = 1e-6


class _UnsolvedProgramError(Exception):
    """The deadline passed, or HiGHS proved neither an optimum nor infeasibility."""


class _ConstraintBlock(NamedTuple):
    """Sparse constraints in coordinate format. Entries with equal `row_keys` form one row."""

    row_keys: IntArray
    columns: IntArray
    coefficients: FloatArray
    upper_bound: float


def close_optimality_gap(
    candidates: Candidates, bounds: Bounds, pair_index: int, timeout_seconds: float
) -> None:
    """Tighten one pair's `bounds` in place, until they are equal or `timeout_seconds` elapse."""
    deadline = time.monotonic() + timeout_seconds
    shape = tuple(candidates.shapes[pair_index])
    cell_slice = slice(*candidates.cell_offsets[pair_index : pair_index + 2])
    link_slice = slice(*candidates.link_offsets[pair_index : pair_index + 2])
    label_match_counts = candidates.label_match_counts[cell_slice]
    link_cells = candidates.link_cells[:, link_slice] - cell_slice.start

    def update_incumbent(mapping: list[int]) -> None:
        is_selected = (np.array(mapping)[:, None] == np.arange(shape[1])).ravel()
        match_count = label_match_counts[is_selected].sum() + is_selected[link_cells].all(axis=0).sum()
        if match_count > bounds.lower[pair_index]:
            bounds.mappings[pair_index] = mapping
            bounds.lower[pair_index] = match_count

    cell_upper_bounds = compute_max_marginals(bounds.cell_values[cell_slice].reshape(shape)) / TRIPLE_WEIGHT
    update_incumbent(_build_greedy_mapping(cell_upper_bounds, label_match_counts, link_cells))
    link_edges = candidates.link_edges[:, link_slice]

    def search_for_target(target: int) -> None:
        # Prune the cells and links that cannot be part of a mapping with `target` matches.
        cell_mask = cell_upper_bounds.ravel() >= target
        link_mask = cell_mask[link_cells].all(axis=0)
        links = link_cells[:, link_mask]
        cells = np.union1d(np.flatnonzero(cell_mask & (label_match_counts > 0)), links)
        if not len(cells):
            return
        highs = _build_program(cells, shape[1], label_match_counts[cells], links, link_edges[:, link_mask])
        for cell_values in _generate_solutions(highs, len(cells), target, deadline):
            solution = np.zeros(shape)
            solution.flat[cells] = cell_values
            update_incumbent(solve_assignment((TRIPLE_WEIGHT * solution).round()))
            update_incumbent(_build_greedy_mapping(solution, label_match_counts, link_cells))
            if bounds.lower[pair_index] == target:
                return

    # The upper bound is usually attained, and the program for a higher target is much smaller.
    with suppress(_UnsolvedProgramError):
        while (target := bounds.upper[pair_index]) > bounds.lower[pair_index]:
            search_for_target(target)
            if bounds.lower[pair_index] < target:
                bounds.upper[pair_index] -= 1


def _generate_solutions(
    highs: highspy.Highs, cell_count: int, target: int, deadline: float
) -> Iterator[FloatArray]:
    """Yield cell values by depth-first branch and bound. One attains `target`, if that is possible."""
    columns = np.arange(cell_count, dtype=np.int32)
    pending = [(np.zeros(cell_count), np.ones(cell_count))]
    while pending:
        lower_limits, upper_limits = pending.pop()
        highs.changeColsBounds(cell_count, columns, lower_limits, upper_limits)
        remaining_seconds = deadline - time.monotonic()
        if remaining_seconds <= 0:
            raise _UnsolvedProgramError
        highs.setOptionValue("time_limit", highs.getRunTime() + remaining_seconds)
        highs.run()
        if highs.getModelStatus() == HighsModelStatus.kInfeasible:
            continue
        if highs.getModelStatus() != HighsModelStatus.kOptimal:
            raise _UnsolvedProgramError
        solution = highs.getSolution()
        values = np.array(solution.col_value[:cell_count])
        yield values
        slack = highs.getObjectiveValue() + _OBJECTIVE_TOLERANCE - target
        is_fractional = np.abs(values - values.round()) > _INTEGRALITY_TOLERANCE
        if slack < 0 or not is_fractional.any():
            continue
        # Selecting a cell lowers the objective by at least its reduced cost.
        is_excluded = (values == 0) & (np.abs(solution.col_dual[:cell_count]) > slack)
        upper_limits = upper_limits * ~is_excluded
        is_branch = columns == (values * is_fractional).argmax()
        pending += (lower_limits, upper_limits * ~is_branch), (lower_limits + is_branch, upper_limits)


def _build_greedy_mapping(
    cell_scores: FloatArray, label_match_counts: IntArray, link_cells: IntArray
) -> list[int]:
    """Repeatedly select the cell of highest priority, and raise the priority of the cells linked to it.

    If many variables have the same labels, the upper bound converges long before the relaxation finds
    a mapping that attains it. This heuristic finds connected mappings.
    """
    row_count, column_count = cell_scores.shape
    endpoint_cells = link_cells.ravel()
    neighbour_offsets = compute_offsets(np.bincount(endpoint_cells, minlength=len(label_match_counts)))
    neighbours = link_cells[::-1].ravel()[np.argsort(endpoint_cells, kind="stable")]
    priorities = cell_scores.ravel() + label_match_counts
    priority_matrix = priorities.reshape(row_count, column_count)
    mapping = [-1] * row_count
    for _ in range(min(row_count, column_count)):
        cell = int(priorities.argmax())
        row, column = divmod(cell, column_count)
        mapping[row] = column
        priority_matrix[row] = -np.inf
        priority_matrix[:, column] = -np.inf
        np.add.at(priorities, neighbours[neighbour_offsets[cell] : neighbour_offsets[cell + 1]], 1)
    return mapping


def _build_program(
    cells: IntArray,
    predicted_variable_count: int,
    label_match_counts: IntArray,
    link_cells: IntArray,
    link_edges: IntArray,
) -> highspy.Highs:
    """Build the linear program, with one column in [0, 1] for each cell and then for each link."""
    highs = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("presolve", "off")  # On a pruned program, presolve costs more time than it saves.
    # The programs are highly degenerate. HiGHS removes the perturbation before it reports an optimum.
    highs.setOptionValue("dual_simplex_cost_perturbation_multiplier", 1000.0)
    highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
    objective = np.concatenate([label_match_counts, np.ones(link_cells.shape[1])])
    column_count = len(objective)
    highs.addVars(column_count, np.zeros(column_count), np.ones(column_count))
    highs.changeColsCost(column_count, np.arange(column_count, dtype=np.int32), objective)
    for block in _build_constraints(cells, predicted_variable_count, link_cells, link_edges):
        _add_constraints(highs, block)
    return highs


def _build_constraints(
    cells: IntArray, predicted_variable_count: int, link_cells: IntArray, link_edges: IntArray
) -> list[_ConstraintBlock]:
    # Each gold and each predicted variable occurs in at most one selected cell.
    blocks = [
        _ConstraintBlock(variables, np.arange(len(cells)), np.ones(len(cells)), upper_bound=1.0)
        for variables in np.divmod(cells, predicted_variable_count)
    ]
    # The links that share a cell and an edge sum to at most the value of that cell.
    link_columns = len(cells) + np.arange(link_cells.shape[1])
    for endpoint_columns in np.searchsorted(cells, link_cells):
        for edges in link_edges:
            link_keys = endpoint_columns << 32 | edges
            group_keys = np.unique(link_keys)
            block = _ConstraintBlock(
                row_keys=np.concatenate([link_keys, group_keys]),
                columns=np.concatenate([link_columns, group_keys >> 32]),
                coefficients=np.repeat([1.0, -1.0], [len(link_keys), len(group_keys)]),
                upper_bound=0.0,
            )
            blocks.append(block)
    return blocks


def _add_constraints(highs: highspy.Highs, block: _ConstraintBlock) -> None:
    order = np.argsort(block.row_keys, kind="stable")
    _, row_lengths = np.unique(block.row_keys, return_counts=True)
    row_count = len(row_lengths)
    highs.addRows(
        row_count,
        np.full(row_count, -np.inf),
        np.full(row_count, block.upper_bound),
        len(order),
        compute_offsets(row_lengths)[:-1].astype(np.int32),
        block.columns[order].astype(np.int32),
        block.coefficients[order],
    )
