"""Lower and upper bounds on Smatch by Lagrangian relaxation, vectorized over a batch of pairs.

Each link's weight is split into two Lagrange multipliers, one per cell. A selected cell scores its
multiplier whether or not the link's other cell is selected, which leaves a linear assignment problem.
Its optimum is an upper bound for any split, and its solution is a mapping, which gives a lower bound.
Each subgradient step moves weight from selected cells to the unselected cells of their links.
The bounds usually converge.
"""

import time
from dataclasses import dataclass
from itertools import count

import numpy as np

from hcl_amr_dist.arrays import BoolArray, FloatArray, IntArray, compute_offsets, concatenate_ranges
from hcl_amr_dist.scoring.assignment import solve_assignment
from hcl_amr_dist.scoring.candidates import Candidates

# The fixed-point weight of one triple. All values are integers, so no bound depends on rounding.
TRIPLE_WEIGHT = 1024
_FINAL_STEP_FACTOR = 0.01


@dataclass(slots=True)
class Bounds:
    """For each pair: the best mapping found, its match count, and an upper bound on the optimum."""

    mappings: list[list[int]]
    lower: IntArray
    upper: IntArray
    cell_values: FloatArray  # (cells,): the last assignment problem, scaled by `TRIPLE_WEIGHT`


@dataclass(frozen=True, slots=True)
class _LagrangeMultipliers:
    """The two multipliers of every link, sorted by cell and group.

    The multipliers of a *group* share a cell and an edge, so at most one of their links can match.
    """

    cell_offsets: IntArray  # (cells + 1,)
    cells: IntArray
    group_keys: IntArray
    partner_indices: IntArray  # The index of the link's other multiplier.
    weights: IntArray

    def gather_groups(self, cells: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return the multiplier indices of `cells`, their group offsets, and each group's maximum weight."""
        indices = concatenate_ranges(self.cell_offsets[cells], self.cell_offsets[cells + 1])
        group_offsets = np.flatnonzero(np.diff(self.group_keys[indices], prepend=-1, append=-1))
        return indices, group_offsets, np.maximum.reduceat(self.weights[indices], group_offsets[:-1])


@dataclass(frozen=True, slots=True)
class _SelectedMultipliers:
    """The multipliers of the selected cells, and their groups."""

    indices: IntArray
    is_matched: BoolArray  # Whether the link's other cell is also selected.
    group_offsets: IntArray  # (groups + 1,)
    max_weights: IntArray  # (groups,): the contribution to the relaxed objective
    mapping_indices: IntArray  # (groups,): the mapping that selects the group's cell

    def sum_by_group(self, values: IntArray | BoolArray) -> IntArray:
        return np.add.reduceat(values, self.group_offsets[:-1])


def compute_bounds(candidates: Candidates, deadline: float) -> Bounds:
    """Tighten each pair's bounds until they are equal, it reaches its iteration limit, or `deadline`."""
    multipliers = _initialize_multipliers(candidates)
    label_match_counts = candidates.label_match_counts
    pair_count = len(candidates.shapes)
    cell_values = np.zeros(len(label_match_counts))
    _update_cell_values(cell_values, np.arange(len(cell_values)), multipliers, label_match_counts)
    value_matrices = _split_into_matrices(cell_values, candidates)
    bounds = Bounds([[]] * pair_count, np.full(pair_count, -1), candidates.upper_bounds.copy(), cell_values)
    # Larger pairs get more iterations, because their integer programs are more expensive.
    iteration_limits = (np.diff(candidates.link_offsets) // 8).clip(30, 1000)
    active_pairs = np.arange(pair_count)
    for iteration in count(1):
        mappings = [solve_assignment(value_matrices[pair_index]) for pair_index in active_pairs.tolist()]
        cells, mapping_indices = _find_selected_cells(candidates, active_pairs, mappings)
        selected = _select_multipliers(multipliers, cells, mapping_indices)
        match_counts = np.bincount(mapping_indices, label_match_counts[cells], len(mappings))
        matched_endpoint_counts = selected.sum_by_group(selected.is_matched)
        match_counts += np.bincount(selected.mapping_indices, matched_endpoint_counts, len(mappings)) // 2
        relaxed_objectives = np.bincount(mapping_indices, cell_values[cells], len(mappings))
        for index in np.flatnonzero(match_counts > bounds.lower[active_pairs]).tolist():
            bounds.mappings[active_pairs[index]] = mappings[index]
            bounds.lower[active_pairs[index]] = match_counts[index]
        lower_bounds = bounds.lower[active_pairs]
        upper_bounds = np.minimum(bounds.upper[active_pairs], relaxed_objectives // TRIPLE_WEIGHT)
        bounds.upper[active_pairs] = upper_bounds
        is_active = (lower_bounds < upper_bounds) & (iteration < iteration_limits[active_pairs])
        if not is_active.any() or time.monotonic() >= deadline:
            break
        # Polyak step size: proportional to the duality gap, with a factor that decays until the limit.
        step_factors = is_active * _FINAL_STEP_FACTOR ** (iteration / iteration_limits[active_pairs])
        step_sizes = step_factors * (relaxed_objectives - TRIPLE_WEIGHT * lower_bounds)
        changed_cells = _apply_subgradient_step(multipliers, selected, step_sizes)
        _update_cell_values(cell_values, changed_cells, multipliers, label_match_counts)
        active_pairs = active_pairs[is_active]
    return bounds


def _split_into_matrices(cell_values: FloatArray, candidates: Candidates) -> list[FloatArray]:
    """Return one (gold, predicted) view of `cell_values` per pair."""
    layouts = zip(candidates.cell_offsets[:-1].tolist(), candidates.shapes.tolist(), strict=True)
    return [
        cell_values[offset : offset + row_count * column_count].reshape(row_count, column_count)
        for offset, (row_count, column_count) in layouts
    ]


def _initialize_multipliers(candidates: Candidates) -> _LagrangeMultipliers:
    """Split each link's weight in favour of a cell with no label match, which is selected less often."""
    link_cells = candidates.link_cells
    link_edges = candidates.link_edges
    degrees = candidates.role_degrees
    # An edge matches at most once. Grouping by the graph with the lower degree gives the tighter bound.
    edge_keys = np.where(degrees[0] <= degrees[1], 2 * link_edges[0], 2 * link_edges[1] + 1)
    group_keys = (link_cells << 32 | edge_keys).ravel()
    order = np.argsort(group_keys)
    inverse_order = np.empty_like(order)
    inverse_order[order] = np.arange(len(order))
    has_label_match = candidates.label_match_counts[link_cells].clip(max=1)
    weights = TRIPLE_WEIGHT // 2 + TRIPLE_WEIGHT // 4 * (has_label_match[::-1] - has_label_match)
    multiplier_counts = np.bincount(link_cells.ravel(), minlength=len(candidates.label_match_counts))
    return _LagrangeMultipliers(
        cell_offsets=compute_offsets(multiplier_counts),
        cells=link_cells.ravel()[order],
        group_keys=group_keys[order],
        partner_indices=np.roll(inverse_order, len(order) // 2)[order],
        weights=weights.ravel()[order],
    )


def _find_selected_cells(
    candidates: Candidates, pair_indices: IntArray, mappings: list[list[int]]
) -> tuple[IntArray, IntArray]:
    """Return the cells that `mappings` select, in ascending order, and the mapping index of each."""
    row_counts, column_counts = candidates.shapes[pair_indices].T
    mapping_indices = np.repeat(np.arange(len(pair_indices)), row_counts)
    rows = concatenate_ranges(np.zeros_like(row_counts), row_counts)
    columns = np.array([column for mapping in mappings for column in mapping])
    offsets = candidates.cell_offsets[pair_indices][mapping_indices]
    cells = offsets + rows * column_counts[mapping_indices] + columns
    is_mapped = columns >= 0
    return cells[is_mapped], mapping_indices[is_mapped]


def _select_multipliers(
    multipliers: _LagrangeMultipliers, cells: IntArray, mapping_indices: IntArray
) -> _SelectedMultipliers:
    indices, group_offsets, max_weights = multipliers.gather_groups(cells)
    is_matched = np.isin(multipliers.cells[multipliers.partner_indices[indices]], cells, kind="table")
    group_cells = multipliers.cells[indices[group_offsets[:-1]]]
    group_mapping_indices = mapping_indices[np.searchsorted(cells, group_cells)]
    return _SelectedMultipliers(indices, is_matched, group_offsets, max_weights, group_mapping_indices)


def _apply_subgradient_step(
    multipliers: _LagrangeMultipliers, selected: _SelectedMultipliers, step_sizes: FloatArray
) -> IntArray:
    """Divide each mapping's step size among its violated groups, and return the cells that changed.

    A group is violated if its maximum weight exceeds the weight of its matched link, or 0 without one.
    """
    weights = multipliers.weights[selected.indices]
    is_violated = selected.max_weights > selected.sum_by_group(weights * selected.is_matched)
    violation_counts = np.bincount(selected.mapping_indices, is_violated, len(step_sizes))
    decrements = np.ceil(step_sizes / violation_counts.clip(1)).astype(np.int64)
    group_limits = selected.max_weights - decrements[selected.mapping_indices] * is_violated
    limits = np.repeat(group_limits, np.diff(selected.group_offsets)).clip(0)
    exceeds_limit = (weights > limits) & ~selected.is_matched
    decreased_indices = selected.indices[exceeds_limit]
    increased_indices = multipliers.partner_indices[decreased_indices]
    multipliers.weights[decreased_indices] = limits[exceeds_limit]
    multipliers.weights[increased_indices] = TRIPLE_WEIGHT - limits[exceeds_limit]
    cells: IntArray = np.sort(multipliers.cells[np.concatenate([decreased_indices, increased_indices])])
    return cells[np.diff(cells, prepend=-1) > 0]


def _update_cell_values(
    cell_values: FloatArray, cells: IntArray, multipliers: _LagrangeMultipliers, label_match_counts: IntArray
) -> None:
    """Set the value of each of `cells` to its label matches plus the maximum weights of its groups."""
    indices, group_offsets, max_weights = multipliers.gather_groups(cells)
    cell_values[cells] = TRIPLE_WEIGHT * label_match_counts[cells]
    np.add.at(cell_values, multipliers.cells[indices[group_offsets[:-1]]], max_weights.astype(float))
