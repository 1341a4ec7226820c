"""Unpack the lists in a ROOT basket."""

import numpy as np

from rgsdist.kernels.jit import kernel


@kernel
def drop_headers(data: np.ndarray, sizes: np.ndarray, header: int, values: np.ndarray) -> None:
    """`data` has, for each event, `header` bytes and then its `sizes` bytes of values."""
    source = target = np.uint64(0)  # unsigned, so that numba need not handle negative indices
    for size in sizes:
        source += np.uint64(header)
        for byte in range(np.uint64(size)):
            values[target + byte] = data[source + byte]
        source += np.uint64(size)
        target += np.uint64(size)
