"""Coordinate ascent on regions.

A region is an AND of clauses, each an OR of steps. Its state is an array (steps, variables, 2) of
indices into the ladders of lower and of upper thresholds, where 0 is no bound and higher is
tighter. A step that starts with `UNUSED` is no part of the region, nor is a clause of such steps.

For one variable of one step, the events that only this variable decides are histogrammed. Running
sums then give every window's yields, and a table made in Python gives their figure of merit.
"""

from typing import NamedTuple

import numpy as np

from rgsdist.kernels import lanes
from rgsdist.kernels.jit import helper, kernel

UNUSED = -1
FORBIDDEN = -1e4  # regions that break a guard score below this, and higher the nearer they come
CHANNELS = 4  # yield, MC variance, stated uncertainty, squared error
SPACING = 0.3  # between the nodes of the table of merit, in natural logarithms
_TINY = 1e-300


class Events(NamedTuple):
    """Padded to whole words of 64 events. Group 0 is the signal; each other is floored at zero."""

    codes: np.ndarray  # (variables, events), uint16
    groups: np.ndarray  # uint16
    values: np.ndarray  # (events, CHANNELS)


class Ladders(NamedTuple):
    clauses: np.ndarray  # of each step, ascending
    codes: np.ndarray  # (clauses, variables, 2, rungs): the lowest and the highest that pass
    allowed: np.ndarray  # likewise
    rungs: np.ndarray  # (clauses, variables); 1 where the clause does not cut on the variable
    tied: np.ndarray  # (clauses, variables): the two bounds are one `==`


class Rules(NamedTuple):
    log_s: float  # at the first node of the table, whose third axis is ln(1 + v / b)
    log_b: float
    groups: float
    uncertainty: float
    mc_stat: float
    min_yield: float
    min_background: float
    min_effective: float  # of b^2 / MC variance
    guarded_signal: float  # 1 if the signal counts towards those two guards
    event_weight: float  # of a typical background event near the signal
    optimism: float = 0.0  # background events that a bound dodges by luck, per cube root of all
    price: float = 0.0  # of a bound, in score
    max_bounds: float = np.inf
    tilt: float = 0.0  # the score is ln(merit / s^tilt)
    keep_bounds: float = 0.0  # 1 if no bound and no step may be dropped
    scale: float = 1.0  # on every event
    coarse: float = 20.0  # rungs tried before closing in on the best


@helper
def _interpolate(table: np.ndarray, x: float, y: float, z: float) -> float:
    """Trilinear, and carried on in straight lines past the ends."""
    i = np.uint64(min(max(x, 0.0), table.shape[0] - 2.0))
    j = np.uint64(min(max(y, 0.0), table.shape[1] - 2.0))
    k = np.uint64(min(max(z, 0.0), table.shape[2] - 2.0))
    x, y, z, one = x - i, y - j, z - k, np.uint64(1)
    value = 0.0
    for a, along_s in ((i, 1 - x), (i + one, x)):
        for b, along_b in ((j, 1 - y), (j + one, y)):
            value += along_s * along_b * ((1 - z) * table[a, b, k] + z * table[a, b, k + one])
    return value


@helper
def _score(
    below: np.ndarray,
    low: int,
    stop: int,
    base: np.ndarray,
    bounds: int,
    rules: Rules,
    table: np.ndarray,
) -> tuple[float, float]:
    """The score and the signal of `base` plus the codes from `low` up to `stop`."""
    width = len(base)
    low, stop = low * width, stop * width
    s = s_variance = s_error2 = b = signed = variance = stated2 = error2 = 0.0
    for at in range(0, width, CHANNELS):
        inside = lanes.subtract(
            lanes.load(below, stop + at, CHANNELS), lanes.load(below, low + at, CHANNELS)
        )
        sums = lanes.multiply(
            lanes.add(inside, lanes.load(base, at, CHANNELS)), lanes.repeat(rules.scale, CHANNELS)
        )
        if at == 0:
            s, s_variance, s_error2 = lanes.pick(sums, 0), lanes.pick(sums, 1), lanes.pick(sums, 3)
        else:
            b += max(lanes.pick(sums, 0), 0.0)
            signed += lanes.pick(sums, 0)
            variance += lanes.pick(sums, 1)
            stated2 += max(lanes.pick(sums, 2), 0.0) ** 2
            error2 += lanes.pick(sums, 3)
    guarded = signed + rules.guarded_signal * s
    needed2 = rules.min_effective * (variance + rules.guarded_signal * s_variance)
    if not (s > 0 and s_error2 > 0 and guarded > 0):
        return 3 * FORBIDDEN, 0.0
    if (
        (s < rules.min_yield)
        | (guarded < rules.min_background)
        | (guarded * guarded < needed2)
        | (bounds > rules.max_bounds)
    ):
        nearness = min(s / rules.min_yield, 1.0) + min(guarded / rules.min_background, 1.0)
        nearness += min(guarded * guarded / max(needed2, _TINY), 1.0)
        return 2 * FORBIDDEN + nearness - max(bounds - rules.max_bounds, 0.0), s
    # Each bound is placed where the training events happen to favour it. Take that luck back.
    luck, typical = rules.optimism * bounds, rules.event_weight
    weight = (error2 + typical * typical) / (b + typical)
    fair_b = b + luck * weight * _cube_root((b + typical) / weight) + _TINY
    fair_s = s / (1 + luck * _cube_root(s_error2 / (s * s)) ** 2)
    growth = fair_b / max(b, _TINY) if b > 0 else 0.0
    over_b = rules.uncertainty**2 * fair_b + stated2 * growth * growth / fair_b
    over_b += rules.mc_stat * variance * growth / fair_b
    log_s = _log(fair_s)
    merit = _interpolate(
        table,
        (log_s - rules.log_s) * (1 / SPACING),
        (_log(fair_b) - rules.log_b) * (1 / SPACING),
        _log(1 + over_b) * (1 / SPACING),
    )
    return max(merit - rules.tilt * log_s - rules.price * bounds, FORBIDDEN / 2), s


@helper
def _log(x: float) -> float:
    """To 2e-6, in plain arithmetic: quick, and with the same bits on every machine."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor between 1/sqrt(2) and sqrt(2)
    factor = np.int64(bits - (exponent << 52)).view(np.float64)
    t = (factor - 1) / (factor + 1)
    return exponent * 0.6931471805599453 + t * (2 + t * t * (2 / 3 + t * t * 0.4))


@helper
def _cube_root(x: float) -> float:
    """To 3%, and rising with x."""
    return np.int64(np.float64(x).view(np.int64) // 3 + 0x2A9F7893782DA1CE).view(np.float64)


@helper
def _narrow(
    mask: np.ndarray, codes: np.ndarray, rungs: np.ndarray, step: np.ndarray, skipped: int
) -> None:
    """Clear the bits of events that fail a bound of `step`, other than on `skipped`."""
    for variable in range(len(step)):
        if variable != skipped and (step[variable, 0] | step[variable, 1]):
            low = lanes.repeat(max(rungs[variable, 0, step[variable, 0]], np.uint16(1)), 64)
            high = lanes.repeat(rungs[variable, 1, step[variable, 1]], 64)
            first = variable * codes.shape[1]
            for word in range(len(mask)):
                some = lanes.load(codes, first + 64 * word, 64)
                mask[word] &= lanes.at_least(some, low) & lanes.at_least(high, some)


@helper
def _fill(
    sums: np.ndarray, mask: np.ndarray, events: Events, variable: int, width: int, first: int
) -> None:
    """Add the masked events to `sums[first + code * width + group * CHANNELS]`."""
    codes, groups, values = events.codes, events.groups, events.values
    for word in range(len(mask)):
        bits = mask[word]
        while bits:
            event = np.uint64(64 * word + lanes.lowest_bit(bits))
            bits &= bits - 1
            at = first + np.int64(codes[variable, event]) * width
            at += np.int64(groups[event]) * CHANNELS
            value = lanes.load(values, np.int64(event) * CHANNELS, CHANNELS)
            lanes.store(sums, at, lanes.add(lanes.load(sums, at, CHANNELS), value))


@helper
def _bounds(step: np.ndarray, tied: np.ndarray) -> int:
    count = 0
    for variable in range(len(step)):
        count += int(step[variable, 0] > 0) + int(step[variable, 1] > 0 and not tied[variable])
    return count


@helper
def _best_window(
    below: np.ndarray,
    base: np.ndarray,
    codes: np.ndarray,
    allowed: np.ndarray,
    rungs: int,
    tied: bool,
    movable: np.ndarray,
    window: np.ndarray,
    others: int,
    kept: float,
    rules: Rules,
    table: np.ndarray,
) -> float:
    """Move `window` to the best that keeps a share `kept` of the signal, and give its score."""
    stride = 1 if tied else max(1, int(rungs / rules.coarse))
    best, least = -np.inf, 0.0
    for phase in range(6 if rungs > 1 else 1):
        lower, upper = int(window[0]), int(window[1])
        first, stop, by = lower, lower + 1, 1
        first_up, stop_up, by_up = upper, upper + 1, 1
        if phase == 1 and movable[0] and movable[1] and not tied:  # both at once, coarsely
            by = by_up = max(1, rungs // 8)
            first, stop, first_up, stop_up = 0, rungs, 0, rungs
        elif phase == 2 and movable[0]:
            first, stop, by = 0, rungs, stride
        elif phase == 3 and movable[1] and not tied:
            first_up, stop_up, by_up = 0, rungs, stride
        elif phase == 4 and movable[0] and stride > 1 and (lower or not allowed[0, 0]):
            first, stop = max(1, lower - stride + 1), min(rungs, lower + stride)
        elif phase == 5 and movable[1] and stride > 1 and (upper or not allowed[1, 0]):
            first_up, stop_up = max(1, upper - stride + 1), min(rungs, upper + stride)
        elif phase:
            continue
        for i in range(first, stop, by):
            for tried in range(first_up, stop_up, by_up):
                j = (rungs - i) % rungs if tied else tried
                lost = rules.keep_bounds and ((lower and not i) or (upper and not j))
                if phase and (lost or not (allowed[0, i] and allowed[1, j])):
                    continue
                low, high = max(int(codes[0, i]), int(j > 0)), int(codes[1, j])
                if phase and low > high:
                    break
                bounds = others + int(i > 0) + int(j > 0 and not tied)
                score, s = _score(below, low, max(low, high + 1), base, bounds, rules, table)
                if phase == 0:
                    least = kept * s
                elif s < least:
                    break
                if score > best + 1e-10:
                    best, window[0], window[1] = score, i, j
    return best


@kernel
def climb(
    events: Events,
    ladders: Ladders,
    rules: Rules,
    table: np.ndarray,
    states: np.ndarray,
    masks: np.ndarray,
    movable: np.ndarray,
    patience: np.ndarray,
    firsts: np.ndarray,
    sweeps: int,
    scores: np.ndarray,
) -> None:
    """Climb from each of `states` in place, on the events of its mask. With no sweep, only score.

    Only the bounds marked in `movable` change, and a move keeps at least the share `patience` of
    the signal. `firsts` has the step and the variable to begin with.
    """
    steps, variables, words = states.shape[1], states.shape[2], masks.shape[1]
    width = int(rules.groups) * CHANNELS
    inside = np.empty((steps, words), np.int64)
    open_, decided, mask = np.empty(words, np.int64), np.empty(words, np.int64), masks[0].copy()
    base, below = np.empty(width), np.empty((ladders.codes.max() + 2) * width)
    clauses, rung_codes = ladders.clauses, ladders.codes
    for start in range(len(states)):
        state, active = states[start], masks[start % len(masks)]
        score, total, live, calm = -np.inf, 0, 0, 0
        for step in range(steps):
            if state[step, 0, 0] != UNUSED:
                total += _bounds(state[step], ladders.tied[clauses[step]])
                live += 1
        stale = -1  # the one step whose mask is out of date; at first all are
        for visit in range(max(sweeps, 1) * steps):
            step = (firsts[start, 0] + visit) % steps
            if state[step, 0, 0] == UNUSED:
                continue
            clause, siblings, cuts = clauses[step], 0, False
            for word in range(words):
                open_[word], decided[word], mask[word] = active[word], 0, 0
            # `open_`: events that pass the other clauses. `decided`: those in a sibling step.
            for other in range(steps if live > 1 else 0):
                row = inside[other]
                if state[other, 0, 0] != UNUSED:
                    if stale == other or stale < 0:
                        for word in range(words):
                            row[word] = -1
                        _narrow(row, events.codes, rung_codes[clauses[other]], state[other], -1)
                    if other != step:
                        union = decided if clauses[other] == clause else mask
                        siblings += clauses[other] == clause
                        cuts |= clauses[other] != clause
                        for word in range(words):
                            union[word] |= row[word]
                last = other + 1 == steps or clauses[other + 1] != clauses[other]
                if last and cuts:
                    cuts = False
                    for word in range(words):
                        open_[word], mask[word] = open_[word] & mask[word], 0
            stale = step
            for at in range(width):
                base[at] = 0.0
            if siblings:
                for word in range(words):
                    mask[word] = open_[word] & decided[word]
                    open_[word] &= ~decided[word]
                _fill(base, mask, events, 0, 0, 0)
            calm += 1
            for turn in range(variables if sweeps else 1):
                variable = (firsts[start, 1] + turn) % variables
                moves = sweeps and (movable[step, variable, 0] or movable[step, variable, 1])
                rungs = ladders.rungs[clause, variable] if moves else 1
                if rungs == 1 and score > -np.inf:
                    continue
                for word in range(words):
                    mask[word] = open_[word]
                _narrow(mask, events.codes, rung_codes[clause], state[step], variable)
                size = (np.int64(rung_codes[clause, variable, 1, 0]) + 2) * width
                for at in range(size):
                    below[np.uint64(at)] = 0.0
                _fill(below, mask, events, variable, width, width)
                for group in range(0, width, CHANNELS):
                    running = lanes.repeat(0.0, CHANNELS)
                    for at in range(group, size, width):
                        running = lanes.add(running, lanes.load(below, at, CHANNELS))
                        lanes.store(below, at, running)
                window, tied = state[step, variable], ladders.tied[clause, variable]
                lower, upper = window[0], window[1]
                others = total - int(lower > 0) - int(upper > 0 and not tied)
                score = _best_window(
                    below,
                    base,
                    rung_codes[clause, variable],
                    ladders.allowed[clause, variable],
                    rungs,
                    tied,
                    movable[step, variable],
                    window,
                    others,
                    patience[start],
                    rules,
                    table,
                )
                total = others + int(window[0] > 0) + int(window[1] > 0 and not tied)
                if window[0] != lower or window[1] != upper:
                    calm = 0
            if sweeps and siblings and not rules.keep_bounds:
                others = total - _bounds(state[step], ladders.tied[clause])
                without = _score(below, 0, 0, base, others, rules, table)[0]
                if without >= score:
                    state[step, 0, 0], score, total, live, calm = (
                        UNUSED,
                        without,
                        others,
                        live - 1,
                        0,
                    )
            if calm >= live or not sweeps:
                break
        scores[start] = score
