"""Test a few events against the cut-points that their bounding box leaves undecided.

Each event of a block becomes one bit, and the weights of the set bits come from tables.
"""

from typing import NamedTuple

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import aligned, helper

BLOCK = 256  # events tested at once
SIDES = 16  # bounds compared at once; a step's row of thresholds is padded to a multiple of it
ALL_SIDES = (1 << SIDES) - 1
AHEAD = 24  # steps between asking for a row of thresholds and using it
_WORDS = BLOCK // 64
_TILE = 2048  # points whose bits are kept at once

# An entry of a list of steps packs (point, clause, row of thresholds). A list ends with END.
CLAUSE_SHIFT = 32
POINT_SHIFT = 36
ROW_MASK = (1 << CLAUSE_SHIFT) - 1
END = -1


class Scratch(NamedTuple):
    block: np.ndarray  # (sides + 1, BLOCK); the last row is zero for real events
    tables: np.ndarray  # for each byte of a block's bits, (sumw, sumw2) by the byte's value
    bits: np.ndarray  # (points, words): the events that pass
    points: np.ndarray
    partial: np.ndarray  # (points, 2)
    unmet: np.ndarray  # see `find_unmet`


def make_scratch(steps: int, width: int, dtype: np.dtype) -> Scratch:
    return Scratch(
        aligned((width + 1, BLOCK), dtype),
        aligned((BLOCK // 8, 256, 2), float),
        aligned((_TILE, _WORDS), np.int64),
        aligned((_TILE,), np.int64),
        aligned((_TILE, 2), float),
        aligned((width // SIDES, steps), np.uint16),
    )


@helper
def find_unmet(
    steps: np.ndarray, thresholds: np.ndarray, corner: np.ndarray, unmet: np.ndarray
) -> None:
    """For each step, the sides on which `corner` falls short: a bit each, in (chunks, steps).

    Only those sides need a test. Knowing them early makes the branches on them cheap.
    """
    width = thresholds.shape[1]
    for chunk in range(width // SIDES):
        values, masks = lanes.load(corner, chunk * SIDES, SIDES), unmet[chunk]
        for index in range(len(steps) - 1):
            coming = steps[np.uint64(min(index + AHEAD, len(steps) - 1))]
            lanes.prefetch(thresholds, (coming & ROW_MASK) * width)
            wanted = lanes.load(
                thresholds, (steps[index] & ROW_MASK) * width + chunk * SIDES, SIDES
            )
            masks[index] = ALL_SIDES ^ lanes.at_least(values, wanted)


@helper
def _tabulate(weights: np.ndarray, tables: np.ndarray) -> None:
    for byte in range((len(weights) + 63) // 64 * 8):
        base = 512 * byte
        for bit in range(8):
            event = np.uint64(8 * byte + bit)
            weight = weights[event] if event < len(weights) else 0.0
            tables[byte, 1 << bit, 0], tables[byte, 1 << bit, 1] = weight, weight * weight
            # The subsets with this event are those without it, plus its own sums.
            upper = base + (2 << bit)
            own = lanes.load(tables, upper, 2)
            if bit == 1:
                lanes.store(tables, upper + 2, lanes.add(own, lanes.load(tables, base + 2, 2)))
            for start in range(0, 2 << bit if bit > 1 else 0, 8):
                without = lanes.load(tables, base + start, 8)
                lanes.store(tables, upper + start, lanes.add(without, lanes.tile(own, 4)))


@helper
def _test(
    steps: np.ndarray, index: int, thresholds: np.ndarray, scratch: Scratch
) -> tuple[int, int]:
    """Fill `scratch.bits` from step `index` on. Return the next step, and the points filled."""
    block, width = scratch.block, thresholds.shape[1]
    real = lanes.zero_bits(lanes.load(block, width * BLOCK, BLOCK))
    passing, clause, filled = real, lanes.repeat(np.int64(0), _WORDS), 0
    while index < len(steps) - 1 and filled < _TILE:
        step = steps[np.uint64(index)]
        row = step & ROW_MASK
        shortfall = lanes.repeat(block.dtype.type(0), BLOCK)
        for first in range(0, width, SIDES):
            unmet = np.int64(scratch.unmet[np.uint64(first) // np.uint64(SIDES), np.uint64(index)])
            while unmet:
                side = first + lanes.lowest_bit(unmet)
                unmet &= unmet - 1
                threshold = lanes.repeat(thresholds[np.uint64(row), np.uint64(side)], BLOCK)
                values = lanes.load(block, side * BLOCK, BLOCK)
                shortfall = lanes.either(shortfall, lanes.excess(threshold, values))
        clause = lanes.either(clause, lanes.zero_bits(shortfall))
        so_far = lanes.both(passing, clause)
        lanes.store(scratch.bits, filled * _WORDS, so_far)
        scratch.points[np.uint64(filled)] = step >> POINT_SHIFT

        index += 1
        change = step ^ steps[np.uint64(index)]
        clause_goes_on = lanes.repeat(-np.int64(change >> CLAUSE_SHIFT == 0), _WORDS)
        point_ends = change >> POINT_SHIFT != 0
        passing = lanes.both(passing, lanes.either(clause, clause_goes_on))
        passing = lanes.both(
            real, lanes.either(passing, lanes.repeat(-np.int64(point_ends), _WORDS))
        )
        clause = lanes.both(clause, clause_goes_on)
        filled += point_ends
    return index, filled


@helper
def _add_passing(scratch: Scratch, filled: int, words: int, sums: np.ndarray) -> None:
    bits, points, partial, tables = scratch.bits, scratch.points, scratch.partial, scratch.tables
    hit = 0
    for index in range(filled):  # most points pass no event here
        some = 0
        for word in range(_WORDS):
            some |= bits[index, word]
        lanes.store(bits, hit * _WORDS, lanes.load(bits, index * _WORDS, _WORDS))
        lanes.store(partial, 2 * hit, lanes.repeat(0.0, 2))
        points[np.uint64(hit)] = points[index]
        hit += some != 0
    for word in range(words):  # word by word, so that its tables stay in the fastest cache
        for index in range(hit):
            lanes.prefetch(sums, 3 * points[index])
            passing, total = bits[index, word], lanes.load(partial, 2 * index, 2)
            for byte in range(8):
                entry = 256 * (8 * word + byte) + ((passing >> 8 * byte) & 255)
                total = lanes.add(total, lanes.load(tables, 2 * entry, 2))
            lanes.store(partial, 2 * index, total)
    for index in range(hit):
        entries = 0
        for word in range(_WORDS):
            entries += lanes.count_bits(bits[index, word])
        point = np.uint64(points[index])
        sums[point, 0] += partial[index, 0]
        sums[point, 1] += partial[index, 1]
        sums[point, 2] += entries


@helper
def count_block(
    scratch: Scratch,
    weights: np.ndarray,
    steps: np.ndarray,
    thresholds: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add the events in `scratch.block` to `sums` for each cut-point in `steps`."""
    _tabulate(weights, scratch.tables)
    index = 0
    while index < len(steps) - 1:
        index, filled = _test(steps, index, thresholds, scratch)
        _add_passing(scratch, filled, (len(weights) + 63) // 64, sums)
