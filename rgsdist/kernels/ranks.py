"""Replace values by their rank among the thresholds.

The counting loops then compare small integers, and are exact for every numeric type.
"""

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import kernel, plain

MISSING = 0  # the code of NaN, below that of every number
_WINDOW = 16  # edges compared at once
_EXACT_IN_DOUBLE = 2**53


def widen(values: np.ndarray) -> np.ndarray:
    """The same numbers, exactly, in the narrowest floating-point type that is sure to hold them."""
    if values.dtype.kind == "f" or values.dtype.itemsize < 8:
        return values.astype(np.result_type(values.dtype, np.float32), copy=False)
    small = max(-int(values.min(initial=0)), int(values.max(initial=0))) <= _EXACT_IN_DOUBLE
    return values.astype(np.float64 if small else np.longdouble)


class Ranker:
    """Codes a value as 1 + the number of `edges` at or below it, and NaN as 0.

    `edges` ascend, in double precision or wider. An edge `e` stands for the test `x >= e`.
    """

    def __init__(self, edges: np.ndarray) -> None:
        self.edges = edges
        self._indices: dict[np.dtype, tuple] = {}

    def codes(self, values: np.ndarray) -> np.ndarray:
        codes = np.empty(len(values), np.uint16 if len(self.edges) + 1 < 2**16 else np.uint32)
        self.encode(values, codes)
        return codes

    def encode(self, values: np.ndarray, codes: np.ndarray) -> None:
        """Fill `codes`, an unsigned array of the same length as `values`."""
        values = widen(values)
        if values.dtype.itemsize > 8:
            ranks = np.searchsorted(self.edges.astype(values.dtype), values, side="right")
            codes[:] = np.where(np.isnan(values), MISSING, ranks + 1)
            return
        if values.dtype not in self._indices:
            self._indices[values.dtype] = _index(self.edges, values.dtype)
        _encode(plain(values), codes, *self._indices[values.dtype])


def _index(edges: np.ndarray, dtype: np.dtype) -> tuple:
    """Equal-width buckets over the edges, so that a rank is a look-up and one comparison."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = edges.astype(dtype)
        rounded = np.where(rounded < edges, np.nextafter(rounded, dtype.type(np.inf)), rounded)
    buckets = len(edges) + 3
    low, high = _spread(rounded)
    # The first and the last bucket lie outside, for the many events beyond all thresholds.
    scale = min((buckets - 3) / (high - low), 1e300) if high > low else 1.0
    low -= 1.5 / scale
    with np.errstate(over="ignore", invalid="ignore"):
        positions = np.fmin(np.fmax((rounded.astype(float) - low) * scale, 0), buckets - 1)
    sizes = np.bincount(positions.astype(np.intp), minlength=buckets)
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.uint32)
    return np.concatenate([rounded, np.full(_WINDOW, np.nan, dtype)]), starts, low, scale


def _spread(edges: np.ndarray) -> tuple[float, float]:
    """The range of the edges, less far outliers, which would leave most buckets empty."""
    if not len(edges):
        return 0.0, 0.0
    picks = edges[[0, len(edges) // 20, -1 - len(edges) // 20, -1]].astype(float)
    lowest, low, high, highest = picks.clip(-1e300, 1e300).tolist()
    return max(lowest, low - 2 * (high - low)), min(highest, high + 2 * (high - low))


@kernel
def _encode(
    values: np.ndarray,
    codes: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
    low: float,
    scale: float,
) -> None:
    if len(edges) <= 2 * _WINDOW:
        few = lanes.load(edges, 0, _WINDOW)
        for event in range(len(values)):
            below = lanes.at_least(lanes.repeat(values[event], _WINDOW), few)
            codes[event] = lanes.count_bits(below) + (values[event] == values[event])
        return
    last = len(starts) - 2.0
    for event in range(len(values)):
        value = values[event]
        position = (value - low) * scale
        position = position if position > 0 else 0.0
        bucket = np.uint32(position if position < last else last)
        first, stop = np.int64(starts[bucket]), np.int64(starts[np.uint32(bucket + 1)])
        while stop - first > _WINDOW:
            middle = (first + stop) >> 1
            above = value >= edges[np.uint64(middle)]
            first, stop = middle if above else first, stop if above else middle
        below = lanes.at_least(lanes.repeat(value, _WINDOW), lanes.load(edges, first, _WINDOW))
        codes[event] = first + lanes.count_bits(below) + 1 if value == value else MISSING
