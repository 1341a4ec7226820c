"""The shape of a score in each part: what the plots of `bin` draw, and the check of training."""

from typing import Any

import numpy as np

from rgsdist.model.scan import PARTS
from rgsdist.stages.binning.filled import Filled

_CURVE_POINTS = 200


def score_curves(filled: Filled, shown: np.ndarray) -> dict[str, Any]:
    """`shown` has the indices of the fine edges that the distributions are drawn with."""
    edges = filled.edges[0]
    curves: dict[str, Any] = {"edges": edges[shown].tolist(), "parts": {}, "ks_p": {}}
    shapes: dict[str, list[tuple[np.ndarray, float]]] = {"signal": [], "background": []}
    for part in range(filled.quoted_part + 1):
        judge, sums = filled.judge(part), filled.part(part)
        signal, background = judge.signal(sums), judge.background(sums)
        roles = {
            "signal": (signal.value, signal.error2),
            "background": (background.signed, background.error2),
        }
        if min(values.sum() for values, _ in roles.values()) <= 0:
            continue
        above = {role: np.r_[np.cumsum(v[::-1])[::-1], 0] for role, (v, _) in roles.items()}
        s, b = (own / own[0] for own in above.values())
        points = _spread(s, b)
        drawn: dict[str, Any] = {"thresholds": edges[points].tolist()}
        drawn["auc"] = float(-np.diff(b) @ (s[1:] + s[:-1]) / 2)
        for role, (values, error2) in roles.items():
            drawn[role] = {
                "yields": np.add.reduceat(values, shown[:-1]).tolist(),
                "errors": np.sqrt(np.add.reduceat(error2, shown[:-1])).tolist(),
                "above": above[role][points].tolist(),
            }
            shapes[role].append((above[role] / above[role][0], error2.sum() / values.sum() ** 2))
        curves["parts"][PARTS[part]] = drawn
    for role, parts in shapes.items():
        if len(parts) == len(PARTS):
            (train, train_variance), (test, test_variance) = parts
            distance = np.abs(train - test).max() / np.sqrt(train_variance + test_variance)
            curves["ks_p"][role] = _kolmogorov(distance)
    return curves


def _spread(s: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Edges that trace both efficiencies, the background's tail included."""
    path = np.cumsum(np.r_[0, abs(np.diff(s)) + abs(np.diff(np.log10(np.maximum(b, 1e-7)))) / 4])
    points = np.searchsorted(path, np.linspace(0, path[-1], _CURVE_POINTS))
    return np.unique(np.minimum(points, len(path) - 1))


def _kolmogorov(distance: float) -> float:
    """The tail probability. SciPy has it, but takes longer to import than `bin` to run."""
    k = np.arange(1, 101)
    return min(float(-2 * (-1.0) ** k @ np.exp(-2 * (k * max(distance, 0.1)) ** 2)), 1.0)
