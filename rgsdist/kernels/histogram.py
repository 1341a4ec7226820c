"""The one histogram filler."""

from collections.abc import Sequence

import numpy as np

from rgsdist.kernels.jit import kernel, plain

OUTSIDE = -(2**40)  # an offset that keeps any cell number negative


class Histogram:
    """(sum of w, sum of w^2, entries) per part and cell, in `sums` of shape (parts, *shape, 3)."""

    def __init__(self, parts: int, shape: Sequence[int]) -> None:
        self.sums = np.zeros((parts, *shape, 3))

    def fill(
        self,
        parts: np.ndarray,
        axes: Sequence[tuple[np.ndarray, np.ndarray]],
        weights: np.ndarray,
    ) -> None:
        """Add events. Each axis is (the events' rank codes, the bin of each code).

        An event whose part, or whose bin on any axis, is negative is left out.
        """
        strides = [stride // self.sums.strides[-2] for stride in self.sums.strides[:-1]]
        cells = parts * np.int64(strides[0])
        for (codes, bins), stride in zip(axes, strides[1:], strict=True):
            _shift(codes, np.where(bins < 0, OUTSIDE, bins.astype(np.int64) * stride), cells)
        _fill(cells, plain(weights, float), self.sums.reshape(-1, 3))


@kernel
def _shift(codes: np.ndarray, offsets: np.ndarray, cells: np.ndarray) -> None:
    for event in range(len(cells)):
        cells[event] += offsets[codes[event]]


@kernel
def _fill(cells: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for event in range(len(cells)):
        if cells[event] >= 0:
            cell, weight = np.uint64(cells[event]), weights[event]
            sums[cell, 0] += weight
            sums[cell, 1] += weight * weight
            sums[cell, 2] += 1
