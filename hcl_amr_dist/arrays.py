"""Array types, and index arithmetic for variable-length segments stored in one flat array."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ArrayOrTensor = Any
"""A NumPy array or a torch tensor."""
type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]


def get_array_namespace(values: ArrayOrTensor) -> Any:
    """Return the `numpy` or the `torch` module, according to the type of `values`."""
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def build_index_range(count: int, reference: ArrayOrTensor) -> ArrayOrTensor:
    return get_array_namespace(reference).arange(count, device=reference.device)


def compute_offsets(lengths: IntArray) -> IntArray:
    """Return the start offset of each segment, followed by the total length."""
    return np.concatenate([[0], lengths.cumsum()])


def concatenate_ranges(starts: IntArray, stops: IntArray) -> IntArray:
    """Concatenate `range(start, stop)` for each start and stop.

    >>> concatenate_ranges(np.array([1, 7]), np.array([3, 10])).tolist()
    [1, 2, 7, 8, 9]
    """
    lengths = stops - starts
    indices = np.repeat(stops - lengths.cumsum(), lengths)
    indices += np.arange(len(indices))
    return indices


def count_occurrences(keys: IntArray) -> IntArray:
    """Return, for each element of `keys`, the number of elements equal to it."""
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse]


def compute_positions(lengths: Array) -> Array:
    """Return each packed token's position in its sequence.

    >>> compute_positions(np.array([2, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    positions: Array = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return positions


def compute_batch_bounds(lengths: Array, budget: int, max_count: int = sys.maxsize) -> list[int]:
    """Return the bounds of consecutive batches within `budget`. A longer example forms its own batch.

    >>> compute_batch_bounds(np.array([4, 5, 4, 20, 4]), 10)
    [0, 2, 3, 4, 5]
    """
    cumulative_lengths = np.concatenate([[0], np.cumsum(lengths)])
    bounds = [0]
    while (start := bounds[-1]) < len(lengths):
        stop = int(cumulative_lengths.searchsorted(cumulative_lengths[start] + budget, side="right")) - 1
        bounds.append(min(max(start + 1, stop), start + max_count))
    return bounds
