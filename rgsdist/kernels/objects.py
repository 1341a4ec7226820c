"""Loops over the objects of each event. Event `i` holds `values[offsets[i] : offsets[i + 1]]`.

The CPU cannot foresee where a list ends, and each wrong guess costs more than the list. So these
loops take a fixed number of values first. For those past the list's end they read one more value,
the last of `values`, which the caller chooses to change nothing.
"""

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import helper, kernel

_BLOCK = 8
_BYTES = 16


@helper
def _item(values: np.ndarray, place: int, stop: int) -> float:
    return values[np.uint64(lanes.choose(place < stop, place, len(values) - 1))]


@kernel
def sum_lists(values: np.ndarray, offsets: np.ndarray, sums: np.ndarray) -> None:
    """Add up each list from its first value to its last, as ROOT does."""
    for event in range(len(sums)):
        start, stop, total = offsets[event], offsets[event + 1], sums.dtype.type(0)
        for item in range(_BLOCK):
            total += _item(values, start + item, stop)
        place = start + _BLOCK
        while place < stop:
            total += values[np.uint64(place)]
            place += 1
        sums[event] = total


@helper
def _better(value: float, best: float, largest: bool) -> float:
    return (value if value > best else best) if largest else (value if value < best else best)


@helper
def _extremes(values: np.ndarray, offsets: np.ndarray, largest: bool, results: np.ndarray) -> None:
    for event in range(len(results)):
        start, stop, best = offsets[event], offsets[event + 1], values[-1]
        for item in range(_BLOCK):
            best = _better(_item(values, start + item, stop), best, largest)
        place = start + _BLOCK
        while place < stop:
            best = _better(values[np.uint64(place)], best, largest)
            place += 1
        results[event] = best


@kernel
def extreme_of_lists(
    values: np.ndarray, offsets: np.ndarray, largest: bool, results: np.ndarray
) -> None:
    """The largest or smallest value of each list that is not NaN."""
    if largest:
        _extremes(values, offsets, True, results)
    else:
        _extremes(values, offsets, False, results)


@kernel
def count_lists(flags: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
    """How many bytes of each list are not zero. `flags` needs no further value."""
    one = lanes.repeat(np.uint8(1), _BYTES)
    for event in range(len(counts)):
        place, stop, count = offsets[event], offsets[event + 1], 0
        if place + _BYTES <= len(flags):
            taken = min(stop - place, _BYTES)
            found = lanes.at_least(lanes.load(flags, place, _BYTES), one)
            count = lanes.count_bits(found & ((1 << taken) - 1))
            place += taken
        while place < stop:
            count += flags[np.uint64(place)] != 0
            place += 1
        counts[event] = count


@kernel
def keep_where(flags: np.ndarray, values: np.ndarray, other: float, results: np.ndarray) -> None:
    """`np.where` with one constant, without its wrong guesses."""
    for item in range(len(values)):
        value = values[item]
        results[item] = value if flags[item] else other
