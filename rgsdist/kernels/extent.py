"""Leave out the events that an axis cannot hold, and find how far the others reach."""

import numpy as np

from rgsdist.kernels.jit import kernel


@kernel
def admit(
    values: np.ndarray,
    weights: np.ndarray,
    parts: np.ndarray,
    low: float,
    high: float,
    extent: np.ndarray,
    lost: np.ndarray,
) -> None:
    """Set the part of each event outside [low, high] to -1, and add it to `lost`.

    `lost` is (sum of w, sum of w^2, entries). `extent` is (1 + parts, 2): the least and greatest
    value so far of each part, after a row for part -1, which must span everything.
    """
    for event in range(len(values)):
        value, row = values[event], np.uint8(parts[event] + 1)
        if (value >= extent[row, 0]) & (value <= extent[row, 1]):
            continue
        if low <= value <= high:
            extent[row, 0], extent[row, 1] = min(extent[row, 0], value), max(extent[row, 1], value)
        elif row > 0:
            parts[event] = -1
            lost[0] += weights[event]
            lost[1] += weights[event] ** 2
            lost[2] += 1
