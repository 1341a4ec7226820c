"""The best partition of a row of fine bins, by dynamic programming.

The two significances of `stats/significance` are restated here in a form that vectorises, as
millions of runs of fine bins are judged. Tests hold the two homes equal.
"""

import numpy as np

from rgsdist.kernels.jit import helper, kernel

# The rows of a table of fine bins. Any further rows are yields that must not be negative.
SIGNAL, BACKGROUND, VARIANCE, SUMW, SUMW2, SIGNED = range(6)

_INDEX = 2**16 - 1  # a start rides in the lowest bits of its sum, so that one maximum finds both
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))


@helper
def _log1p(x: float) -> float:
    """ln(1 + x) for x >= 0. A call to the C library would keep the loop scalar."""
    bits = np.float64(1 + x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    reduced = x if exponent == 0 else np.int64(bits - (exponent << 52)).view(np.float64) - 1
    u = reduced / (2 + reduced)
    w = u * u
    w2 = w * w
    even = 1 + w2 * (1 / 5 + w2 * (1 / 9 + w2 * (1 / 13 + w2 * (1 / 17))))
    odd = 1 / 3 + w2 * (1 / 7 + w2 * (1 / 11 + w2 * (1 / 15 + w2 * (1 / 19))))
    return float(np.int32(exponent) * 0.6931471805599453 + 2 * u * (even + w * odd))


@helper
def _gaussian_q(s: float, b: float, v: float) -> float:
    excess = 2 * s / (b + v + np.sqrt((b + v) ** 2 + 4 * s * v))  # relative to the fitted b
    return 2 * (b + v * excess) * ((1 + excess) * _log1p(excess) - excess) + v * excess * excess


@helper
def _poisson_q(s: float, b: float, v: float) -> float:
    pull = v * s / (b * (b + v)) + 1e-100
    observed = (s + b) * _log1p(s * b / (b * b + (s + b) * v))
    return 2 * (observed - s * b / (b + v) * _log1p(pull) / pull)


@kernel
def best_partitions(
    table: np.ndarray, least: np.ndarray, poisson: bool, totals: np.ndarray, starts: np.ndarray
) -> None:
    """Fill `totals[k, j]`, the highest Z^2 of k bins over the first j fine bins.

    `starts[k, j]` is where the last of those bins starts. `totals` arrives as minus infinity,
    with 0 in its corner, and stays so where no bins keep to `least`: (s, b, effective events).
    """
    runs = np.zeros(table.shape)  # from each start to the present end: nothing is subtracted
    q = np.zeros(table.shape[1])
    s, b, v, sumw, sumw2 = runs[SIGNAL], runs[BACKGROUND], runs[VARIANCE], runs[SUMW], runs[SUMW2]
    least_s, least_b, least_effective = least[0], least[1], least[2]
    for end in range(1, table.shape[1] + 1):
        for row in range(len(table)):
            run, added = runs[row], table[row, end - 1]
            for i in range(end):
                run[i] += added
        if poisson:
            for i in range(end):
                q[i] = _poisson_q(s[i], b[i], v[i])
        else:
            for i in range(end):
                q[i] = _gaussian_q(s[i], b[i], v[i])
        for i in range(end):
            allowed = (s[i] >= least_s) & (b[i] >= least_b)
            allowed &= sumw[i] * sumw[i] >= least_effective * sumw2[i]
            q[i] = (q[i] if q[i] > 0 else 0.0) if allowed else -np.inf
        for row in range(SIGNED, len(table)):
            run = runs[row]
            for i in range(end):
                q[i] = q[i] if run[i] >= 0 else -np.inf
        for bins in range(1, min(len(totals), end + 1)):
            before, best = totals[bins - 1], np.int64(-1)
            for i in range(end):  # as integers, since a maximum of floats does not vectorise
                best = max(best, (np.float64(before[i] + q[i]).view(np.int64) & ~_INDEX) | i)
            if best >= 0:
                start = best & _INDEX
                totals[bins, end], starts[bins, end] = before[start] + q[start], start
