"""Test a few events against the cut-points that their bounding box leaves undecided.

A block of events becomes one bit each, and the weights of the set bits come from tables.
"""

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import helper

BLOCK = 256  # events tested at once
SIDES = 16  # bounds compared at once; a step's row of thresholds is padded to a multiple of it
_WORDS = BLOCK // 64
_GROUP = 4  # events that share one table of subset sums
_SUBSETS = 1 << _GROUP
TABLE_SIZE = 2 * _SUBSETS * BLOCK // _GROUP

# An entry of a list of steps packs (point, clause, row of thresholds). A list ends with END.
CLAUSE_SHIFT = 32
POINT_SHIFT = 36
ROW_MASK = (1 << CLAUSE_SHIFT) - 1
END = -1
ALL_SIDES = (1 << SIDES) - 1


@helper
def _tabulate(weights: np.ndarray, tables: np.ndarray) -> None:
    """For each group of events, (sum of w, sum of w^2) over each of its subsets."""
    for group in range((len(weights) + _GROUP - 1) // _GROUP):
        base = 2 * _SUBSETS * group
        for member in range(_GROUP):
            event = np.uint64(group * _GROUP + member)
            weight = weights[event] if event < len(weights) else 0.0
            alone = base + (2 << member)
            tables[np.uint64(alone)], tables[np.uint64(alone + 1)] = weight, weight * weight
            pair = lanes.load(tables, alone, 2)
            for subset in range(1, 1 << member):
                others = lanes.load(tables, base + 2 * subset, 2)
                lanes.store(tables, alone + 2 * subset, lanes.add(others, pair))


@helper
def _add_passing(passing: np.ndarray, tables: np.ndarray, sums: np.ndarray, point: int) -> None:
    even, odd = lanes.load(sums, 3 * point, 2), lanes.repeat(0.0, 2)
    entries = 0
    for word in range(_WORDS):
        bits = lanes.pick(passing, word)
        entries += lanes.count_bits(bits)
        partial = lanes.repeat(-0.0, 2)
        for group in range(64 // _GROUP):
            subset = (bits >> (_GROUP * group)) & (_SUBSETS - 1)
            table = _SUBSETS * (word * (64 // _GROUP) + group)
            even, partial = partial, lanes.add(even, lanes.load(tables, 2 * (table + subset), 2))
        odd = lanes.add(odd, partial)
    lanes.store(sums, 3 * point, lanes.add(even, odd))
    sums[np.uint64(point), 2] += entries


@helper
def count_block(
    block: np.ndarray,
    weights: np.ndarray,
    lowest: np.ndarray,
    steps: np.ndarray,
    thresholds: np.ndarray,
    tables: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the events of `block` (sides, BLOCK) to `sums` for each cut-point in `steps`.

    Only the first `len(weights)` events are real. Bounds that `lowest` meets are skipped.
    """
    _tabulate(weights, tables)
    width = thresholds.shape[1]
    real = lanes.zero_bits(lanes.load(block, width * BLOCK, BLOCK))
    nothing = lanes.repeat(np.int64(0), _WORDS)
    passing, clause = real, nothing
    for index in range(len(steps) - 1):
        step = steps[index]
        row = step & ROW_MASK
        shortfall = lanes.repeat(block.dtype.type(0), BLOCK)
        for first in range(0, width, SIDES):
            wanted = lanes.load(thresholds, row * width + first, SIDES)
            unmet = ALL_SIDES ^ lanes.at_least(lanes.load(lowest, first, SIDES), wanted)
            while unmet:
                side = first + lanes.lowest_bit(unmet)
                unmet &= unmet - 1
                threshold = lanes.repeat(thresholds[np.uint64(row), np.uint64(side)], BLOCK)
                values = lanes.load(block, side * BLOCK, BLOCK)
                shortfall = lanes.either(shortfall, lanes.excess(threshold, values))
        clause = lanes.either(clause, lanes.zero_bits(shortfall))
        change = step ^ steps[index + 1]
        if change >> CLAUSE_SHIFT:
            passing, clause = lanes.both(passing, clause), nothing
            if change >> POINT_SHIFT:
                _add_passing(passing, tables, sums, step >> POINT_SHIFT)
                passing = real
