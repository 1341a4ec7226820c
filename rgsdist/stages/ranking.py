"""Score every counted cut-point on the training part, from the store alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.parser import parse
from rgsdist.model.points import CutPoints
from rgsdist.model.region import Bound
from rgsdist.model.scan import TRAIN, Scan
from rgsdist.model.syntax import COMPARE, unparse
from rgsdist.stages.outcome import Assessor, Outcome
from rgsdist.stages.result import Result
from rgsdist.stats.judge import Judge, Sums, targets
from rgsdist.stats.yields import Background, Yield

_CONSTRAINT = re.compile(r"(.+?)(<=|>=|==|<|>)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
_BLOCK = 8192  # points, so that a metric's intermediate arrays stay in the CPU's cache


@dataclass(frozen=True)
class Scores:
    """Every cut-point for one target, on the training part."""

    assessor: Assessor
    signal: Yield
    background: Background
    allowed: np.ndarray  # by the constraints on thresholds
    values: np.ndarray  # minus infinity where a point may not win

    def leaders(self, count: int) -> list[int]:
        """The best points, without those that pass the same training events as a better one."""
        candidates = np.flatnonzero(self.values > -np.inf)
        if len(candidates) > 1000 * count:
            least = np.partition(self.values[candidates], -1000 * count)[-1000 * count]
            candidates = candidates[self.values[candidates] >= least]
        found: dict[tuple[str, ...], int] = {}
        for point in candidates[np.argsort(-self.values[candidates], kind="stable")]:
            sums = (self.signal.sumw, self.signal.entries, self.background.sumw, self.values)
            found.setdefault(tuple(f"{values[point]:.11g}" for values in sums), int(point))
            if len(found) == count:
                break
        return list(found.values())

    def why_none(self) -> str:
        guards = self.assessor.training.guards(self.signal, self.background)
        clear = {"a threshold outside the constraints": self.allowed, **guards}
        lines = [f"\n  {(~ok).sum():,} have {why}" for why, ok in clear.items() if not ok.all()]
        listed = "".join(lines) or "\n  none has a finite figure of merit"
        return f"Of {len(self.values):,} cut-points, in the training events:{listed}"


def lumi_factors(scan: Scan, lumi: float | None, lumi_scale: float) -> np.ndarray:
    """What (sumw, sumw2, entries) are multiplied by at another luminosity."""
    if lumi is not None:
        if scan.lumi is None or any(s.lumi not in (None, scan.lumi) for s in scan.samples.values()):
            raise InputError(
                "lumi: the scan states no luminosity for all samples to scale from. Give a "
                "factor with --lumi-scale instead."
            )
        lumi_scale *= lumi / scan.lumi
    if not 0 < lumi_scale < np.inf:
        raise InputError("lumi: the luminosity must be a positive number.")
    return np.array([lumi_scale, lumi_scale**2, 1.0])


class Ranking:
    """A result under an objective, a luminosity and constraints. Arguments are those of `best`."""

    def __init__(
        self,
        result: Result,
        *,
        lumi: float | None = None,
        lumi_scale: float = 1.0,
        where: str | Sequence[str] = (),
        **objective: Any,
    ) -> None:
        self.result = result
        self.scan = result.scan.changed(objective=result.scan.objective.changed(**objective))
        self.factors = lumi_factors(self.scan, lumi, lumi_scale)
        self._where = [where] if isinstance(where, str) else list(where)

    def assessors(self) -> list[Assessor]:
        result, counts = self.result, self.result.counts
        in_cells = self.scan.objective.in_cells
        totals = (
            counts.sums_in_cells(prefix="total_") if in_cells else counts.totals
        ) * self.factors
        return [
            Assessor(self.scan, target, result.samples, totals, result.shares)
            for target in targets(self.scan).items()
        ]

    def sums(self, part: int) -> Sums:
        """Reads the sums of all points in one part."""

        def read(samples: Sequence[str]) -> np.ndarray:
            rows = self.result.rows(samples)
            # Zarr copies far faster from a plain index than from a list.
            return self._read(rows[0], part)[None] if len(rows) == 1 else self._read(rows, part)

        return read

    def _read(self, *index: Any) -> np.ndarray:
        counts = self.result.counts
        read = counts.sums_in_cells if self.scan.objective.in_cells else counts.sums
        sums = read(*index)
        return sums if self.factors[0] == 1 else np.multiply(sums, self.factors, out=sums)

    def scores(self) -> Iterator[Scores]:
        """For each target in turn."""
        allowed = np.ones(len(self.result), bool)
        for constraint in self._where:
            allowed &= _satisfies(self.result.points, constraint)
        latest: tuple[Judge, Background] | None = None
        for assessor in self.assessors():
            judge = assessor.training
            if not judge.rivals:
                raise InputError("signal: no sample is left to count as background. Name fewer.")
            if latest is None or latest[0].rivals != judge.rivals:
                latest = judge, judge.background(self.sums(TRAIN))
            signal, background = judge.signal(self.sums(TRAIN)), latest[1]
            values = np.empty(len(allowed))
            for start in range(0, len(values), _BLOCK):
                some = slice(start, start + _BLOCK)
                values[some] = judge.score(signal[some], background[some])
            values[~allowed] = -np.inf
            yield Scores(assessor, signal, background, allowed, values)

    def outcomes(self, chosen: Sequence[tuple[Assessor, int]]) -> list[Outcome]:
        result, points = self.result, sorted({point for _, point in chosen})
        sums = self._read(slice(None), slice(None), points)
        regions = {point: result.region(point) for point in points}
        texts = {point: result.text(region) for point, region in regions.items()}
        outcomes = []
        for assessor, pairs in groupby(chosen, key=lambda pair: pair[0]):
            own = [point for _, point in pairs]
            found = [(regions[point], texts[point], point) for point in own]
            outcomes += assessor.outcomes(found, sums[:, :, np.searchsorted(points, own)])
        return outcomes


def searched_variable(text: str, variables: Sequence[str], key: str) -> str:
    """The variable of the search that a user's text names."""
    if (variable := unparse(parse(text))) not in variables:
        hint = suggestion(variable, variables)
        raise InputError(f"{key}: the search has no cut on {variable!r}. {hint}")
    return variable


def read_constraint(constraint: str, variables: Sequence[str]) -> Bound:
    """What a text such as `njet <= 6` asks of the thresholds on a variable."""
    if (match := _CONSTRAINT.fullmatch(constraint)) is None:
        raise InputError(
            f"where: cannot read {constraint!r}. Write a variable, a comparison and a number, "
            'as in "njet <= 6".'
        )
    return Bound(searched_variable(match[1], variables, "where"), match[2], float(match[3]))


def _satisfies(points: CutPoints, constraint: str) -> np.ndarray:
    """Whether all of each point's thresholds on a variable obey a constraint."""
    variable, comparison, limit = read_constraint(constraint, points.variables)
    allowed = np.ones(len(points), bool)
    for clause in points.clauses:
        values = clause.thresholds[:, [name == variable for name, _ in clause.bounds]]
        obeys = np.isnan(values) | COMPARE[comparison](values, limit)
        allowed[clause.owners[~obeys.all(axis=1)]] = False
    return allowed
