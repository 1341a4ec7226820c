"""Keep a bounded number of events, and above all the background that looks like signal.

This is the priority sampling of Duffield, Lund and Thorup: an event's priority is its importance
over a uniform number, and the highest are kept. Weighted by the inverse of their chance, they give
sums without bias, however poor the importance is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rgsdist.kernels.ranks import Ranker

_TAILS = np.array([0.001, 0.005, 0.02, 0.06, 0.14, 0.25, 0.37])
_QUANTILES = np.concatenate([_TAILS, [0.5], 1 - _TAILS[::-1]])
_PILOT_EVENTS = 8192


@dataclass(frozen=True)
class Guide:
    """Where the signal lies: coarse edges for each variable, and its share of each rank code."""

    edges: list[np.ndarray]
    shares: list[np.ndarray]

    @classmethod
    def of(cls, signal: Sequence[np.ndarray]) -> "Guide":
        pilots = [_pilot(column) for column in signal]
        known = [np.sort(pilot[np.isfinite(pilot)]).astype(float) for pilot in pilots]
        edges = [np.unique(v[(_QUANTILES * len(v)).astype(int)]) if len(v) else v for v in known]
        return cls(
            edges, [_shares(Ranker(e).codes(p), e) for e, p in zip(edges, pilots, strict=True)]
        )

    def likeness(
        self, columns: Sequence[np.ndarray], events: int, background: Any = ...
    ) -> np.ndarray:
        """ln of signal over the rows `background`, as if the variables were independent."""
        score = np.zeros(events, np.float32)
        for edges, shares, column in zip(self.edges, self.shares, columns, strict=False):
            codes = Ranker(edges).codes(column)
            ratios = shares / _shares(_pilot(codes[background]), edges)
            score += np.log(ratios).astype(np.float32).take(codes)
        return score


def rarity(scores: np.ndarray) -> np.ndarray:
    """About the inverse of the share of events that score higher.

    As an importance, it keeps equally many events for each factor of two in rejection.
    """
    tails = len(scores) >> np.arange(1, max(1, min(15, len(scores).bit_length() - 3)))
    steps = np.sort(scores)[len(scores) - tails].astype(float)
    return np.ldexp(np.float32(0.5), Ranker(steps).codes(scores))


def _pilot(values: np.ndarray) -> np.ndarray:
    return values[:: max(1, len(values) // _PILOT_EVENTS)]


def _shares(codes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes, minlength=len(edges) + 2) + 0.5
    return counts / counts.sum()


def heaviness(weights: np.ndarray) -> np.ndarray:
    """A factor on the importance, so that rare large weights are kept."""
    sizes = np.abs(weights).astype(np.float32)
    typical = 2 * float(sizes.mean()) if sizes.any() else 1.0
    return np.maximum(sizes / np.float32(typical), 1)


def priority_floor(priorities: np.ndarray, events: int) -> float:
    """The highest priority that is dropped if `events` are kept; zero if all fit."""
    if len(priorities) <= events:
        return 0.0
    return float(np.partition(priorities, -events - 1)[-events - 1])


def copies(importance: np.ndarray, floor: float) -> np.ndarray:
    """How many events each kept one stands for."""
    return np.maximum(floor / importance.astype(float), 1)
