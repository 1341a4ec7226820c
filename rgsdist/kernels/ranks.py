"""Replace values by their rank among the thresholds.

The counting loops then compare small integers, and are exact for every numeric type.
"""

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import aligned, kernel, plain

MISSING = 0  # the code of NaN, below that of every number
_FAN = 16  # edges compared at once
_BLOCK = 4096  # values that go down the tree together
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
        self._trees: dict[np.dtype, tuple[np.ndarray, int]] = {}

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
        if values.dtype not in self._trees:
            self._trees[values.dtype] = _search_tree(self.edges, values.dtype)
        _encode(plain(values), codes, *self._trees[values.dtype])


def _search_tree(edges: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, int]:
    """The levels of a tree, from the root down, for values of `dtype`; and their number.

    Unlike buckets, a tree costs the same whether edges pile up or follow a heavy tail.
    """
    with np.errstate(over="ignore", under="ignore"):
        near = edges.astype(dtype)
        near = np.where(near < edges, np.nextafter(near, dtype.type(np.inf)), near)
    depth = next(depth for depth in range(1, 9) if _FAN**depth > len(edges))
    tree = aligned((sum(_FAN ** (level + 1) for level in range(depth)),), dtype)
    leaves = tree[-(_FAN**depth) :]
    leaves[: len(near)], leaves[len(near) :] = near, np.nan
    start = 0
    for level in range(1, depth):
        step = _FAN ** (depth - level)
        tree[start : start + _FAN**level] = leaves[step - 1 :: step]
        start += _FAN**level
    return tree, depth


@kernel
def _encode(values: np.ndarray, codes: np.ndarray, tree: np.ndarray, depth: int) -> None:
    for start in range(0, len(values), _BLOCK):
        some, ranks = values[start : start + _BLOCK], codes[start : start + _BLOCK]
        for event in range(len(some)):
            ranks[event] = 0
        level = 0
        for _ in range(depth):  # a level at a time, so that no value waits for its own last step
            for event in range(len(some)):
                first = np.int64(ranks[event]) * _FAN
                edges = lanes.load(tree, level + first, _FAN)
                below = lanes.at_least(lanes.repeat(some[event], _FAN), edges)
                ranks[event] = first + lanes.count_bits(below)
            level = (level + 1) * _FAN
        for event in range(len(some)):
            ranks[event] += some[event] == some[event]  # NaN is below every edge, and stays 0
