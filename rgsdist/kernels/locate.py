"""Find each event's bin among edges that are spread in any way.

`ranks` looks values up in equal-width buckets, which takes ten times as long when edges pile up
at the ends of a score or follow a heavy tail. A search tree costs the same whatever they do.
"""

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import kernel

_FAN = 16  # edges compared at once


def search_tree(edges: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, int]:
    """The levels of a tree, from the root down, for values of `dtype`; and their number."""
    with np.errstate(over="ignore", under="ignore"):
        near = edges.astype(dtype)
        near = np.where(near < edges, np.nextafter(near, dtype.type(np.inf)), near)
    depth = next(depth for depth in range(1, 9) if _FAN**depth > len(edges))
    leaves = np.pad(near, (0, _FAN**depth - len(edges)), constant_values=np.nan)
    steps = [_FAN**level for level in reversed(range(depth))]
    return np.concatenate([leaves[step - 1 :: step] for step in steps]), depth


@kernel
def locate(values: np.ndarray, tree: np.ndarray, depth: int, bins: np.ndarray) -> None:
    """Set `bins` to the number of edges at or below each value."""
    bins[:] = 0
    level = 0
    for _ in range(depth):  # a level at a time, so that no event waits for its own last step
        for event in range(len(values)):
            first = np.int64(bins[event]) * _FAN
            edges = lanes.load(tree, level + first, _FAN)
            below = lanes.at_least(lanes.repeat(values[event], _FAN), edges)
            bins[event] = first + lanes.count_bits(below)
        level = (level + 1) * _FAN
