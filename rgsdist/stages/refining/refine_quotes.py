"""Recount the regions that `refine` has chosen, and work out what is quoted about them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rgsdist.climbing.finder import Found
from rgsdist.model.errors import InputError
from rgsdist.model.region import Region
from rgsdist.model.scan import TRAIN, Scan
from rgsdist.stages.counts import count_regions
from rgsdist.stages.exporting.fit_model import of_regions
from rgsdist.stages.outcome import Assessor, Outcome
from rgsdist.stages.ranking import Ranking
from rgsdist.stages.refining.refinement import Answer, Covered, Disjoint, loss, training_figure
from rgsdist.stages.session import Session
from rgsdist.stats.table import TrainingTable


class Recount:
    """The exact sums of some regions, from one pass over all events."""

    def __init__(self, session: Session, ranking: Ranking, regions: Sequence[Region]) -> None:
        self._scan, self._result = ranking.scan, ranking.result
        self._places = {region: place for place, region in enumerate(dict.fromkeys(regions))}
        in_cells = self._scan.objective.in_cells
        counts = count_regions(session, "refine", list(self._places), in_cells=in_cells)
        self._sums = np.array([sample.sums for sample in counts]) * ranking.factors
        self._totals = np.array([sample.totals for sample in counts]) * ranking.factors
        self._outcomes: dict[tuple[str, Region], Outcome] = {}

    def outcome(self, assessor: Assessor, region: Region) -> Outcome:
        if (key := (assessor.signal, region)) not in self._outcomes:
            sums = self._sums[:, :, self._places[region]]
            self._outcomes[key] = assessor.outcome(region, self._result.text(region), sums)
        return self._outcomes[key]

    def answer(
        self, assessor: Assessor, found: Found, leader: Mapping[int, Region], within: float
    ) -> Answer | None:
        """None if no region obeys the guards, which a thinned table has only estimated."""
        judge, sums = assessor.training, assessor.part_of(self._sums, TRAIN)
        scores = judge.score(judge.signal(sums), judge.background(sums))
        score = {region: scores[self._places[region]] for region in found.rivals}
        if score[best := found.best] == -np.inf:
            best = max(score, key=score.__getitem__)
            if score[best] == -np.inf:
                return None
        front: list[Region] = []
        for region in sorted(score, key=lambda region: (len(region.bounds), -score[region])):
            simpler = len(region.bounds) < len(best.bounds)
            if simpler and score[region] > (score[front[-1]] if front else -np.inf):
                front.append(region)
        outcomes = [self.outcome(assessor, region) for region in (*front, best)]
        top = training_figure(outcomes[-1])
        return Answer(
            best=outcomes[-1],
            unrounded=self.outcome(assessor, found.unrounded if best == found.best else best),
            simplest=next(o for o in outcomes if training_figure(o) >= top - within * abs(top)),
            # The list is ordered by the training figure, and must begin with the answer.
            front=(*(o for o in outcomes if score[o.region] < score[best]), outcomes[-1]),
            scan=next(
                (replace(self.outcome(assessor, r), point=p) for p, r in leader.items()), None
            ),
            steps=found.steps if best == found.best else {},
        )

    def disjoint(self, assessor: Assessor, regions: Sequence[Region], single: Outcome) -> Disjoint:
        regions = regions or [single.region]
        outcomes = [self.outcome(assessor, region) for region in regions]
        sums = [self._sums[:, TRAIN, self._places[region]] for region in regions]
        samples, shares = self._result.samples, self._result.shares
        trained = _in_training(self._scan, assessor, samples, shares, self._totals[:, TRAIN], sums)
        z = _combined(outcomes, self._scan)
        return Disjoint(
            regions=tuple(outcomes),
            z=z,
            z_error=None if z is None else _combined_error(outcomes, self._scan, z),
            train_z=_combined(trained, self._scan),
            single_z=_combined([single], self._scan),
        )

    def covered(
        self, assessor: Assessor, regions: Sequence[Region], place: int, own: Outcome
    ) -> Covered:
        outcome = self.outcome(assessor, regions[place])
        return Covered(
            region=place,
            outcome=outcome,
            own=own,
            loss=loss(outcome.z, own.z),
            train_loss=loss(outcome.train_z, own.train_z),
        )


def training_z(
    table: TrainingTable, scan: Scan, assessor: Assessor, regions: Sequence[Region]
) -> float:
    """The combined significance of disjoint regions, on the training table."""
    sums = [table.sums(table.passes(region)) for region in regions]
    outcomes = _in_training(scan, assessor, table.samples, table.shares, table.totals, sums)
    return _combined(outcomes, scan) or 0.0


def _in_training(
    scan: Scan,
    assessor: Assessor,
    samples: Sequence[str],
    shares: np.ndarray,
    totals: np.ndarray,
    sums: Sequence[np.ndarray],
) -> list[Outcome]:
    """Outcomes that quote the training part. `totals` and each of `sums` are (samples, 3)."""
    target = assessor.signal, assessor.training.target
    both = Assessor(scan, target, samples, np.stack([totals] * 2, 1), shares[:, [TRAIN] * 2])
    return [both.outcome(Region(), "", np.stack([own] * 2, 1)) for own in sums]


def _combined(outcomes: Sequence[Outcome], scan: Scan) -> float | None:
    """The significance of the very model that `export` writes."""
    try:
        model = of_regions(outcomes, scan)[0]
    except InputError:  # no region has both signal and background
        return None
    return model.z(model.constraint)


def _combined_error(outcomes: Sequence[Outcome], scan: Scan, z: float) -> float:
    """To first order in each region's signal and background."""
    changes, step = [], 1e-3
    for place, outcome in enumerate(outcomes):
        for is_signal in (True, False):
            own = {k: y for k, y in outcome.yields.items() if (y.role == "signal") == is_signal}
            if (total := sum(y.value for y in own.values())) > 0:
                factor = 1 + step * math.hypot(*(y.error for y in own.values())) / total
                moved = {
                    name: replace(y, value=y.value * factor, mc_variance=y.mc_variance * factor)
                    for name, y in own.items()
                }
                nudged = list(outcomes)
                nudged[place] = replace(outcome, yields=outcome.yields | moved)
                changes.append(((_combined(nudged, scan) or z) - z) / step)
    return math.hypot(*changes)
