"""Spot the numbers that stand for "no value", such as -999."""

import re

import numpy as np

_NINES = re.compile(r"-9(9+|9*\.9+)|999+")
_LEAST_REPEATS = 3


def likely_sentinels(values: np.ndarray) -> dict[float, float]:
    """Each likely sentinel, with its share of `values`.

    That is a run of nines, or a repeated round number, which lies far outside the other values or
    is the only negative one. A spike at zero is left alone: it is too often a real value.
    """
    if values.dtype.kind not in "if":
        return {}
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    found: dict[int, float] = {}
    repeated = np.flatnonzero(counts >= _LEAST_REPEATS)
    spikes = repeated[np.argsort(-counts[repeated])[:5]].tolist()
    for place in dict.fromkeys([0, len(distinct) - 1, 1, *spikes]):
        if 0 <= place < len(distinct):
            value = float(str(distinct[place]))  # -99.9, also from single precision
            others = np.delete(distinct, [place, *found]).astype(float)
            if _stands_out(value, counts[place] / counts.sum(), counts[place], others):
                found[place] = int(value) if value.is_integer() and abs(value) < 1e15 else value
    return {value: float(counts[place] / values.size) for place, value in found.items()}


def real_values(values: np.ndarray) -> np.ndarray:
    """Which values an axis should span: the finite ones, without a far sentinel such as -999."""
    far = [value for value in likely_sentinels(values) if abs(value) >= 99]
    return np.asarray(np.isfinite(values) & ~np.isin(values, np.array(far, values.dtype)))


def _stands_out(value: float, share: float, count: int, others: np.ndarray) -> bool:
    nines = bool(_NINES.fullmatch(f"{value:.15g}"))
    if not len(others):
        return nines
    continuous = len(others) > 10 and bool((others != np.round(others)).any())
    spike = continuous and count >= _LEAST_REPEATS and share > 0.002
    far = max(others[0] - value, value - others[-1]) > max(others[-1] - others[0], 5)
    lone_negative = value < 0 <= others[0]
    if nines:
        return bool(far or lone_negative or (spike and share > 5 / len(others)))
    return bool(spike and value and value == round(value) and (far or lone_negative))
