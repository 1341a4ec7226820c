"""The axes of a histogram of events, and how their edges follow from training events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rgsdist.stats.axes import round_edges
from rgsdist.stats.round_numbers import round_grid, roundest_between

LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True, slots=True)
class Axis:
    """A variable in about `bins` bins. Events outside `span` are left out; both ends belong to it.

    fine : candidates for a binning: quantiles, closer in the tails, round steps, and `edges`
    tails : a few quantiles of the background, spread so that each tail has its own
    even : equal round steps over the bulk
    given : `edges`, which are the inner ones
    """

    variable: str
    spacing: Literal["fine", "tails", "even", "given"]
    bins: int = 0
    span: tuple[float, float] = (-LARGEST, LARGEST)
    edges: tuple[float, ...] = ()

    @classmethod
    def with_edges(cls, variable: str, edges: Sequence[float]) -> "Axis":
        return cls(variable, "given", span=(edges[0], edges[-1]), edges=tuple(edges[1:-1]))

    @property
    def is_open(self) -> bool:
        return self.span == (-LARGEST, LARGEST)

    def settled(self, signal: np.ndarray, background: np.ndarray) -> "Axis":
        """The axis with given edges, from the values of some training events."""
        low, high = self.span
        roles = [np.sort(x) for x in (signal, background)]
        roles = [x[(x >= np.float64(low)) & (x <= np.float64(high))] for x in roles]
        roles = [x for x in roles if len(x)]
        if self.spacing == "given" or not roles:
            inner = np.empty(0)
        elif self.spacing == "even":
            return Axis.with_edges(self.variable, round_edges(roles, bins=self.bins)[0].tolist())
        elif self.spacing == "tails":
            inner = _tails(roles[-1], self.bins)
        else:
            inner = _fine(roles, self.bins)
        return self.with_more(inner)

    def with_more(self, edges: np.ndarray) -> "Axis":
        """The axis with given edges: its own, and those of `edges` that lie within its span."""
        inner = np.union1d(self.edges, edges)
        inner = inner[(self.span[0] < inner) & (inner < self.span[1])]
        return Axis(self.variable, "given", span=self.span, edges=tuple(inner.tolist()))


def _quantiles(ordered: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return ordered[np.round(levels * (len(ordered) - 1)).astype(int)].astype(float)


def _logistic_levels(events: float, count: int) -> np.ndarray:
    """Levels from 1 in `events` to as far from the top, evenly spaced in log odds."""
    return 1 / (1 + float(events) ** np.linspace(1, -1, count))


def _between(marks: np.ndarray) -> np.ndarray:
    marks = np.unique(marks)
    return roundest_between(marks[:-1], marks[1:])


@np.errstate(over="ignore", invalid="ignore")
def _fine(roles: list[np.ndarray], bins: int) -> np.ndarray:
    marks = []
    for ordered, share in zip(roles, (0.35, 0.1), strict=False):  # the signal decides most edges
        even = np.linspace(0, 1, max(int(share * bins), 2))
        marks.append(_quantiles(ordered, np.r_[even, _logistic_levels(len(ordered), bins // 10)]))
    low, high = min(x[0] for x in marks), max(x.max() for x in marks)
    # Events that were not looked at may lie further out.
    reach = (high - low or abs(high) or 1.0) * 2.0 ** np.linspace(-6, 10, bins // 50)
    marks += [np.nan_to_num(low - reach), np.nan_to_num(high + reach)]
    return np.unique(np.r_[_between(np.concatenate(marks)), round_grid(low, high, bins // 2)])


def _tails(ordered: np.ndarray, bins: int) -> np.ndarray:
    reach = max(min(len(ordered) / 20, 2.0 ** min(bins, 13)), 2 * bins)
    return _between(_quantiles(ordered, _logistic_levels(reach, bins)))
