"""Loops over the objects of each event. Event `i` holds `values[offsets[i] : offsets[i + 1]]`."""

import numpy as np

from rgsdist.kernels.jit import kernel


@kernel
def sum_lists(values: np.ndarray, offsets: np.ndarray, sums: np.ndarray) -> None:
    """Add up each list from its first value to its last, as ROOT does."""
    for event in range(len(sums)):
        total = sums.dtype.type(0)
        for item in range(np.uint64(offsets[event]), np.uint64(offsets[event + 1])):
            total += values[item]
        sums[event] = total


@kernel
def extreme_of_lists(
    values: np.ndarray, kept: np.ndarray, offsets: np.ndarray, largest: bool, results: np.ndarray
) -> None:
    """The largest or smallest kept value of each list, and 0 where there is none."""
    for event in range(len(results)):
        best, found = results.dtype.type(0), False
        for item in range(np.uint64(offsets[event]), np.uint64(offsets[event + 1])):
            value = values[item]
            better = (value > best if largest else value < best) | (not found)
            best = value if better & kept[item] else best
            found |= kept[item]
        results[event] = best
