"""Climb a figure of merit that needs sums in cells, as the metrics of `[precision]` do.

Around one region, such a figure changes by a fixed amount for each event that comes or goes. With
events reweighted by those amounts, S^2 / (S + B) has the same value and the same slopes, and the
kernel can climb that. For a single cell it is exact.
"""

from dataclasses import replace

import numpy as np

from rgsdist.climbing.stakes import (
    ERROR2,
    STATED,
    VARIANCE,
    YIELD,
    Stakes,
    event_stakes,
    with_metric,
)
from rgsdist.model.region import Region
from rgsdist.model.scan import TRAIN, Scan
from rgsdist.stats import significance
from rgsdist.stats.judge import Judge
from rgsdist.stats.precision import Cells, event_terms, in_cells
from rgsdist.stats.table import TrainingTable

_SUMS_AT_ONCE = 2**20


def cell_columns(scan: Scan) -> tuple[list[str], list[str]]:
    """What the table needs of every sample, and of the signal alone."""
    if not (scan.precision and scan.objective.in_cells):
        return [], []
    return [axis.variable for axis in scan.precision.axes], scan.precision.signal_columns


class CellMerit:
    """The exact figure of merit on the training table, and stakes that stand in for it."""

    def __init__(self, table: TrainingTable, scan: Scan, judge: Judge, cells: Cells) -> None:
        assert scan.precision
        axes, scores = ([table.columns[name] for name in names] for names in cell_columns(scan))
        self._table, self._judge, self._size = table, judge, len(cells) + 1
        self._cells = cells.of_events(axes, len(table))
        with np.errstate(all="ignore"):
            self._terms = np.nan_to_num(event_terms(scan.precision, scores), posinf=0, neginf=0)
        self._plain = event_stakes(table, scan, judge)

    def _sums(self, region: Region) -> np.ndarray:
        """(samples, rows, 3)"""
        rows = np.flatnonzero(self._table.passes(region))
        inside, cells = self._table.take(rows), self._cells[rows]
        by_term = [
            replace(inside, weights=inside.weights * term[rows]).histogram(cells, self._size)
            for term in self._terms
        ]
        return in_cells(np.stack(by_term, axis=-2))

    def score(self, region: Region) -> float:
        judge, sums = self._judge, self._table.by_name(self._sums(region))
        return float(judge.score(judge.signal(sums), judge.background(sums)))

    def _slopes(self, sums: np.ndarray, samples: list[str]) -> np.ndarray:
        """(cells, terms): the change of the figure with each yield of the largest of `samples`."""
        table, judge = self._table, self._judge
        sample = max(table.indices(samples), key=lambda index: sums[index, 0, 0])
        sizes = np.abs(sums[sample, 1:, 0]).reshape(self._size - 1, -1).mean(axis=0)
        nudges = np.tile(1e-6 * sizes + 1e-30, self._size - 1)
        figures, stride = [], max(1, _SUMS_AT_ONCE // sums.size)
        for start in range(0, len(nudges) + 1, stride):
            rows = np.arange(start, min(start + stride, len(nudges) + 1))
            nudged = np.repeat(sums[:, None], len(rows), axis=1)
            nudged[sample, rows - start, rows, 0] += np.append(0, nudges)[rows]
            named = table.by_name(nudged)
            figures.append(judge.figure(judge.signal(named), judge.background(named)))
        changes = np.concatenate(figures)
        slopes = np.nan_to_num(changes[1:] - changes[0]) / nudges * table.shares[sample, TRAIN]
        return np.vstack([slopes.reshape(self._size - 1, -1), np.zeros(len(self._terms))])

    def stakes(self, around: Region) -> Stakes:
        plain, judge, sums = self._plain, self._judge, self._sums(around)
        signal, cells = plain.groups == 0, self._cells[plain.rows]
        rivals = [name for members in judge.rivals.values() for name in members]
        gains = np.einsum(
            "et,te->e", self._slopes(sums, judge.target)[cells], self._terms[:, plain.rows]
        )
        factors = np.where(signal, gains, -self._slopes(sums, rivals)[cells, 0])
        inside = self._table.passes(around)[plain.rows] * plain.values[:, YIELD]
        s, b = np.bincount(~signal, inside, 2)
        gained, lost = np.bincount(~signal, inside * factors, 2)
        if min(s, b, gained, lost) > 0:
            # The slopes of S^2 / (S + B) are f (2 - f) and -f^2, at a purity f.
            purity = np.clip(1 - lost / max(gained - lost, lost), 1e-6, 1 - 1e-6)
            total = b * purity / (1 - purity)  # B stays b, so that the guards keep their meaning
            factors *= np.where(signal, total / gained, b / lost)
        else:
            factors, total = np.ones(len(signal)), s
        values = plain.values * factors[:, None]
        values[:, [VARIANCE, ERROR2]] *= factors[:, None]
        values[:, STATED] = 0
        least = plain.rules.min_yield * total / s if s > 0 else 0.0
        rules = plain.rules._replace(uncertainty=0.0, mc_stat=0.0, min_yield=least)
        return with_metric(
            replace(plain, values=values, rules=rules),
            lambda s, b, _: significance.s_over_sqrt(s, b, s) ** 2,
        )
