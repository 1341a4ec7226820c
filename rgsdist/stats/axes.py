"""Round bin edges that show where a variable's values lie."""

import math
from collections.abc import Sequence

import numpy as np

from rgsdist.stats.round_numbers import round_grid
from rgsdist.stats.sentinels import real_values

_TAIL = 0.005


def round_edges(
    samples: Sequence[np.ndarray], marks: Sequence[float] = (), bins: int = 40
) -> tuple[np.ndarray, np.ndarray]:
    """About `bins` equal bins over the bulk of each sample and all `marks`, and round thresholds.

    A variable that counts gets a bin around each whole number, and those numbers as thresholds.
    """
    finite = [values[real_values(values)] for values in samples]
    bulks = [np.quantile(v, [_TAIL, 1 - _TAIL], method="nearest") for v in finite if len(v)]
    ends = np.clip(np.concatenate([*bulks, np.array(marks, float)]), -1e300, 1e300)
    low, high = (float(ends.min()), float(ends.max())) if len(ends) else (0.0, 1.0)
    counts = bulks and all((values == np.round(values)).all() for values in finite)
    if counts and high - low <= bins and abs(high) < 2**50:
        whole = np.arange(math.floor(low), math.ceil(high) + 1.0)
        return np.unique(np.append(whole - 0.5, whole[-1] + 0.5)), np.unique(whole)
    spread = max(high - low or 1, 1e-9 * abs(high), 1e-290)
    found = round_grid(low, max(high, low + spread), round(1.5 * bins))
    return found, found


def bin_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bin of each value, for equal bins. The two at the ends also take what lies beyond."""
    position = (np.clip(values, edges[0], edges[-1]) - edges[0]) / (edges[1] - edges[0])
    # A value on a round edge belongs above it, however the division rounds.
    return np.minimum((position + 1e-9).astype(np.intp), len(edges) - 2)
