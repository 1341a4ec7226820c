"""Per-event hashing, and moving events between arrays."""

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import helper, kernel


@kernel
def _scramble(key: np.uint64, start: int, numbers: np.ndarray) -> None:
    # The SplitMix64 generator of Steele, Lea and Flood, read at the entry number.
    for index in range(len(numbers)):
        state = key + np.uint64(start + index + 1) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        numbers[index] = np.int64((state ^ (state >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


def entry_numbers(key: int, start: int, stop: int) -> np.ndarray:
    """A number in [0, 1) for each entry, uniform, and fixed by `key` and the entry alone."""
    numbers = np.empty(stop - start)
    _scramble(np.uint64(key), start, numbers)
    return numbers


@helper
def gather(source: np.ndarray, rows: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(rows)):
        target[index] = source[rows[index]]


@helper
def sum_weights(weights: np.ndarray) -> tuple[float, float, float]:
    firsts = seconds = lanes.repeat(0.0, 8)
    full = len(weights) - len(weights) % 8
    for start in range(0, full, 8):
        some = lanes.load(weights, start, 8)
        firsts, seconds = lanes.add(firsts, some), lanes.add(seconds, lanes.multiply(some, some))
    sumw = sumw2 = 0.0
    for lane in range(8):
        rest = weights[full + lane] if full + lane < len(weights) else 0.0
        sumw += lanes.pick(firsts, lane) + rest
        sumw2 += lanes.pick(seconds, lane) + rest * rest
    return sumw, sumw2, float(len(weights))


@kernel
def weight_sums(weights: np.ndarray) -> tuple[float, float, float]:
    """(sum of w, sum of w^2, entries), with the same bits on every CPU."""
    return sum_weights(weights)


@kernel
def _find(parts: np.ndarray, part: int, rows: np.ndarray) -> int:
    found = 0
    for event in range(len(parts)):
        rows[np.uint64(found)] = event
        found += parts[event] == part
    return found


def rows_of_part(parts: np.ndarray, part: int) -> np.ndarray:
    rows = np.empty(len(parts), np.uint32)
    return rows[: _find(parts, part, rows)]


@kernel
def append_rows(
    codes: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    all_codes: np.ndarray,
    all_weights: np.ndarray,
    start: int,
) -> None:
    """Copy the events `rows` into the longer arrays, from `start` on."""
    for column in range(len(codes)):
        gather(codes[column], rows, all_codes[column, start:])
    gather(weights, rows, all_weights[start:])


@kernel
def undominated(steps: np.ndarray, kept: np.ndarray) -> None:
    """Mark the steps of each staircase that no other step contains.

    `steps` is (points, steps, bounds), where a lower number is looser; `kept` is (points, steps).
    """
    front = np.empty(steps.shape[1], np.uint64)
    for point in range(len(steps)):
        size = 0
        for step in range(steps.shape[1]):
            covered, remaining = False, 0
            for index in range(size):
                other = front[index]
                inside = outside = True
                for bound in range(steps.shape[2]):
                    inside &= steps[point, step, bound] >= steps[point, other, bound]
                    outside &= steps[point, step, bound] <= steps[point, other, bound]
                covered |= inside
                front[np.uint64(remaining)] = other
                remaining += inside | (not outside)
            front[np.uint64(remaining)] = step
            size = remaining + (not covered)
        for index in range(size):
            kept[point, front[index]] = True
