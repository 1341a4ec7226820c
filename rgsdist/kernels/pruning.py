"""Count events for very many cut-points without testing each pair.

Events are split recursively, and each node carries the steps that are still undecided for it. A
cut-point that contains the node's bounding box takes the node's sums; one that misses it is
dropped. Only what remains at the leaves is tested event by event. Where steps outnumber events,
it is the list that is split.

Everything is in rank codes. A *side* is a column, as it is or with its bits flipped for upper
bounds. A *step* passes if every side is at least its threshold; a *clause* is an OR of steps,
and a cut-point is an AND of clauses.
"""

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import helper, kernel
from rgsdist.kernels.leaves import (
    AHEAD,
    BLOCK,
    CLAUSE_SHIFT,
    END,
    POINT_SHIFT,
    ROW_MASK,
    SIDES,
    Scratch,
    count_block,
    find_unmet,
)
from rgsdist.kernels.rows import gather, sum_weights

_LEAF_EVENTS = 4 * BLOCK
_LEAF_STEPS = 24  # with so few left, testing them costs less than another split
LONG_LIST = 8192  # steps; a longer list is halved if it outnumbers the events
_SAMPLE = 32


@helper
def _bounding_box(
    codes: np.ndarray, start: int, stop: int, sides: np.ndarray, box: np.ndarray
) -> None:
    """Fill `box` with the lowest and the highest value of each side."""
    low = high = box[0, 0]
    for side in range(len(sides)):
        column, flip = sides[side, 0], sides[side, 1]
        if side == 0 or column != sides[side - 1, 0]:
            values = codes[column, start:stop]
            low = high = values[0]
            for event in range(len(values)):
                low, high = min(low, values[event]), max(high, values[event])
        box[0, side], box[1, side] = min(low ^ flip, high ^ flip), max(low ^ flip, high ^ flip)


@helper
def _compare_with_box(
    steps: np.ndarray, thresholds: np.ndarray, box: np.ndarray, verdicts: np.ndarray
) -> None:
    """For each step, how many of the box's two corners pass it."""
    width = thresholds.shape[1]
    for first in range(0, width, SIDES):
        lowest, highest = lanes.load(box, first, SIDES), lanes.load(box, width + first, SIDES)
        for index in range(len(steps) - 1):
            coming = steps[np.uint64(min(index + AHEAD, len(steps) - 1))]
            lanes.prefetch(thresholds, (coming & ROW_MASK) * width)
            wanted = lanes.load(thresholds, (steps[index] & ROW_MASK) * width + first, SIDES)
            # Adding one to a mask of all the sides carries into the next bit.
            verdict = (lanes.at_least(lowest, wanted) + 1) >> SIDES
            verdict += (lanes.at_least(highest, wanted) + 1) >> SIDES
            verdicts[index] = min(verdict, verdicts[index]) if first else verdict


@helper
def _decide(
    steps: np.ndarray, verdicts: np.ndarray, kept: np.ndarray, whole: np.ndarray
) -> tuple[int, int]:
    """Copy undecided steps to `kept`, and points that hold the box to `whole`. Return how many.

    Outcomes are as good as random, so this is written as selections, not branches.
    """
    n_kept = n_whole = clause_start = point_start = 0
    clause_holds = point_misses = False
    for index in range(len(steps) - 1):
        step = steps[index]
        change = step ^ steps[index + 1]
        clause_ends, point_ends = change >> CLAUSE_SHIFT != 0, change >> POINT_SHIFT != 0

        kept[np.uint64(n_kept)] = step
        n_kept += verdicts[index] > 0
        clause_holds |= verdicts[index] > 1
        point_misses |= clause_ends & (n_kept == clause_start) & (not clause_holds)
        n_kept = lanes.choose(clause_holds, clause_start, n_kept)
        n_kept = lanes.choose(point_misses, point_start, n_kept)
        whole[np.uint64(n_whole)] = step >> POINT_SHIFT
        n_whole += point_ends & (not point_misses) & (n_kept == point_start)

        clause_start = lanes.choose(clause_ends, n_kept, clause_start)
        point_start = lanes.choose(point_ends, n_kept, point_start)
        clause_holds &= not clause_ends
        point_misses &= not point_ends
    kept[n_kept] = END
    return n_kept, n_whole


@helper
def _add_node(weights: np.ndarray, points: np.ndarray, sums: np.ndarray) -> None:
    sumw, sumw2, entries = sum_weights(weights)
    for index in range(len(points)):
        point = np.uint64(points[index])
        sums[point, 0] += sumw
        sums[point, 1] += sumw2
        sums[point, 2] += entries


@helper
def _choose_split(
    codes: np.ndarray,
    start: int,
    stop: int,
    sides: np.ndarray,
    steps: np.ndarray,
    thresholds: np.ndarray,
    lowest: np.ndarray,
    sample: np.ndarray,
) -> tuple[int, int]:
    """The side and threshold that settle the most pairs in a sample of events and steps."""
    best_score, best_side, best_value = -1, 0, 0
    for side in range(len(sides)):
        for pick in range(_SAMPLE):
            event = start + (stop - start) * (2 * pick + 1) // (2 * _SAMPLE)
            step = steps[(len(steps) - 1) * (2 * pick + 1) // (2 * _SAMPLE)]
            sample[0, pick] = codes[sides[side, 0], event] ^ sides[side, 1]
            sample[1, pick] = thresholds[step & ROW_MASK, side]
        values, wanted = lanes.load(sample, 0, _SAMPLE), lanes.load(sample, _SAMPLE, _SAMPLE)
        met = lanes.count_bits(lanes.at_least(lanes.repeat(lowest[side], _SAMPLE), wanted))
        for pick in range(_SAMPLE):
            candidate = lanes.repeat(sample[1, pick], _SAMPLE)
            above = lanes.count_bits(lanes.at_least(values, candidate))
            dropped = lanes.count_bits(lanes.at_least(wanted, candidate))
            eased = lanes.count_bits(lanes.at_least(candidate, wanted)) - met
            # Below the split, tighter steps are dropped. Above, looser ones lose just one bound.
            score = 2 * (_SAMPLE - above) * dropped + above * eased
            if sample[1, pick] > lowest[side] and score > best_score:
                best_score, best_side, best_value = score, side, sample[1, pick]
    return best_side, best_value


@helper
def _order_by_split(values: np.ndarray, flip: int, threshold: int, order: np.ndarray) -> int:
    """List the events below the threshold from the front, the others from the back."""
    below, back = 0, len(values) - 1
    for event in range(len(values)):
        order[np.uint64(below)] = order[np.uint64(back - event + below)] = event
        below += (values[event] ^ flip) < threshold
    return below


@helper
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):  # slice assignment takes seconds to compile
        target[index] = source[index]


@helper
def _fill_block(
    codes: np.ndarray, start: int, stop: int, sides: np.ndarray, block: np.ndarray
) -> None:
    """Copy events into `block`, side by side. Its last row is zero for real events."""
    for side in range(len(sides)):
        values, flip, row = codes[sides[side, 0], start:stop], sides[side, 1], block[side]
        for event in range(len(values)):
            row[event] = values[event] ^ flip
    for event in range(BLOCK):
        block[-1, event] = event >= stop - start


@kernel
def count(
    codes: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    sides: np.ndarray,
    steps: np.ndarray,
    thresholds: np.ndarray,
    sums: np.ndarray,
    scratch: Scratch,
) -> None:
    """Add (sum of w, sum of w^2, entries) of the passing events to `sums` (points, 3).

    The events are `start` up to `stop` of `codes[0]` (columns, events) and of `weights[0]`. That
    range of both arrays is overwritten: a split moves events between `[0]` and `[1]`.
    `sides` has rows of (column, bits to flip). `thresholds` is (rows, padded sides), and `steps`
    lists its rows by point and clause, packed as `leaves` describes.
    """
    width = thresholds.shape[1]
    box = np.zeros((2, width), codes.dtype)
    sample = np.zeros((2, _SAMPLE), codes.dtype)
    order = np.empty(stop - start, np.uint32)
    verdicts = np.empty(len(steps), np.uint8)
    whole = np.empty(len(sums) + 1, np.int64)
    # The lists of the nodes that wait, one after another.
    lists = np.empty(4 * len(steps), np.int64)
    _copy(steps, lists)

    # (events from, to, the half that holds them, list from, to, whether they are needed again)
    pending = [(start, stop, 0, 0, len(steps), False)]
    while pending:
        start, stop, half, first, last, reused = pending.pop()
        if 2 * last - first > len(lists):
            longer = np.empty(2 * len(lists), np.int64)
            _copy(lists[:last], longer)
            lists = longer
        here, heavy = codes[half], weights[half]
        _bounding_box(here, start, stop, sides, box)
        # A node that is the last to use its parent's list overwrites it.
        own = last if pending and pending[-1][3] == first else first
        _compare_with_box(lists[first:last], thresholds, box, verdicts)
        n_kept, n_whole = _decide(lists[first:last], verdicts, lists[own:], whole)
        if n_whole:
            _add_node(heavy[start:stop], whole[:n_whole], sums)
        kept, end = lists[own : own + n_kept + 1], own + n_kept + 1

        if n_kept > max(LONG_LIST, stop - start):
            # Similar points lie together, so each half gets splits that suit it, and fits a cache.
            middle = own + n_kept // 2
            while (lists[middle] ^ lists[middle - 1]) >> POINT_SHIFT == 0:
                middle += 1
            pending.append((start, stop, half, own, middle + 1, reused))
            pending.append((start, stop, half, middle, end, True))
        elif stop - start > _LEAF_EVENTS and n_kept > _LEAF_STEPS:
            side, value = _choose_split(here, start, stop, sides, kept, thresholds, box[0], sample)
            values, moves = here[sides[side, 0], start:stop], order[: stop - start]
            middle = start + _order_by_split(values, sides[side, 1], value, moves)
            for column in range(len(here)):
                gather(here[column, start:stop], moves, codes[1 - half, column, start:stop])
            gather(heavy[start:stop], moves, weights[1 - half, start:stop])
            lower = (start, middle, 1 - half, own, end, reused)
            upper = (middle, stop, 1 - half, own, end, reused)
            # The smaller child goes first, so that only log2(events) lists ever wait.
            pending.append(upper if middle - start < stop - middle else lower)
            pending.append(lower if middle - start < stop - middle else upper)
        else:
            find_unmet(kept, thresholds, box[0], scratch.unmet)
            for begin in range(start, stop if n_kept else start, BLOCK):
                until = min(begin + BLOCK, stop)
                _fill_block(here, begin, until, sides, scratch.block)
                count_block(scratch, heavy[begin:until], kept, thresholds, sums)
            if reused:  # both halves must then hold these events
                for column in range(len(here)):
                    _copy(here[column, start:stop], codes[1 - half, column, start:stop])
                _copy(heavy[start:stop], weights[1 - half, start:stop])
