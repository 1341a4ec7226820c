"""`rgsdist refine`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from rgsdist.climbing.cells import cell_columns
from rgsdist.climbing.finder import Finder, Found
from rgsdist.climbing.several import covering_regions, disjoint_regions
from rgsdist.climbing.space import Space
from rgsdist.model import limits
from rgsdist.model.cuts import Staircase
from rgsdist.model.errors import InputError
from rgsdist.model.region import Region
from rgsdist.model.scan import Scan
from rgsdist.stages.best import NothingQualifies
from rgsdist.stages.counts import search_of
from rgsdist.stages.outcome import Assessor
from rgsdist.stages.precision import cell_coder
from rgsdist.stages.ranking import Ranking, read_constraint, searched_variable
from rgsdist.stages.refining.refine_quotes import Recount, training_z
from rgsdist.stages.refining.refinement import Refinement, training_figure
from rgsdist.stages.result import open as open_result
from rgsdist.stages.session import open_session
from rgsdist.stages.subject import split_options
from rgsdist.stages.table import training_table
from rgsdist.store.folder import PathLike

_LEADERS = 6
_BOUNDS, _BOUNDS_PER_BOX = 24, 6


@dataclass(frozen=True)
class _Choice:
    """Everything that is fixed for one signal before held-out events are counted."""

    assessor: Assessor
    found: Found
    leader: dict[int, Region]  # the scan's best cut-point, if it has one
    disjoint: list[Region]

    @property
    def regions(self) -> list[Region]:
        return [*self.found.rivals, self.found.unrounded, *self.disjoint, *self.leader.values()]


def refine(
    out: PathLike,
    *,
    boxes: int = 1,
    regions: int = 1,
    cover: int | None = None,
    steps: Mapping[str, float] | None = None,
    within: float = 0.05,
    max_bounds: int | None = None,
    effort: float = 1.0,
    where: str | Sequence[str] = (),
    **options: Any,
) -> Refinement:
    """Climb from a scan's best cut-points to better, rounder and simpler cuts, and save them.

    The result is also a list of outcomes whose first is the answer.

    Parameters
    ----------
    out : a run folder, or a `Result`
    boxes : the most boxes in a union
    regions : the most disjoint regions for each signal, to be fitted together
    cover : the most regions that serve all signals between them
    steps : for some variables, what their thresholds must be multiples of
    within : the share of the figure of merit that the simplest selection may lose
    max_bounds : the most inequalities in a region; by default 24, or 6 for each box if that is more
    effort : a factor on the number of climbs
    where : constraints on thresholds, such as `["njet <= 6"]`
    **options : `lumi`, `lumi_scale` and any key of `[objective]`, as for `best`; and `threads`,
        `cluster`, `scheduler`, `client` and `progress`
    """
    result, (objective, execution) = open_result(out), split_options(options)
    ranking = Ranking(result, where=where, **objective)
    scan, search = ranking.scan, search_of(ranking.scan)
    if max_bounds is None:
        max_bounds = max(_BOUNDS, _BOUNDS_PER_BOX * boxes)
    _check(scan, boxes, regions, cover, within, max_bounds, effort)
    constraints = [where] if isinstance(where, str) else where
    ranges = [read_constraint(text, search.variables) for text in constraints]
    steps = _steps(steps or {}, search.variables)
    leaders = [(scores.assessor, scores.leaders(_LEADERS)) for scores in ranking.scores()]
    with open_session(result.scan, result.folder.path, execution) as session:
        axes, scores = cell_columns(scan)
        table = training_table(session, [*search.variables, *axes], of_signal=scores)
        finder = Finder(
            replace(table, weights=table.weights * ranking.factors[0]),
            scan,
            Space.of(search, boxes, max_bounds, ranges),
            steps,
            max_bounds,
            effort,
            cell_coder(session).cells if scan.objective.in_cells else None,
        )
        in_boxes = replace(finder, space=Space.of(search, 1, 1, ranges))
        choices, refused = [], []
        for assessor, points in leaders:
            starts = [result.region(point) for point in points]
            if (found := finder.find(assessor.training, starts)) is None:
                refused.append(assessor.signal)
                continue
            disjoint = []
            if regions > 1:
                combined = partial(training_z, finder.table, scan, assessor)
                disjoint = disjoint_regions(in_boxes, assessor.training, regions, combined)
            leader = {points[0]: starts[0]} if points else {}
            choices.append(_Choice(assessor, found, leader, disjoint))
        if not choices:
            _refuse(refused, others=False, stepped=bool(steps))
        covering, taken = list[Region](), list[int]()
        if cover:
            judges = [choice.assessor.training for choice in choices]
            covering, taken = covering_regions(
                finder, judges, [c.found.best for c in choices], cover
            )
        every = [region for choice in choices for region in choice.regions]
        recount = Recount(session, ranking, [*every, *covering])
        answers = {
            index: answer
            for index, choice in enumerate(choices)
            if (answer := recount.answer(choice.assessor, choice.found, choice.leader, within))
        }
        refused += [c.assessor.signal for index, c in enumerate(choices) if index not in answers]
        _refuse(refused, others=bool(answers), stepped=bool(steps))
        order = sorted(answers, key=lambda index: -training_figure(answers[index].best))
        refinement = Refinement(
            answers=tuple(answers[i] for i in order),
            disjoint=tuple(
                recount.disjoint(choices[i].assessor, choices[i].disjoint, answers[i].best)
                for i in order
                if regions > 1
            ),
            cover=tuple(
                recount.covered(choices[i].assessor, covering, taken[i], answers[i].best)
                for i in order
                if cover
            ),
            within=within,
            objective=scan.objective.model_dump(mode="json"),
            lumi_scale=float(ranking.factors[0]),
        )
        refinement.save(result.folder)
    return refinement


def _check(
    scan: Scan,
    boxes: int,
    regions: int,
    cover: int | None,
    within: float,
    bounds: int,
    effort: float,
) -> None:
    ranges = {
        "boxes": (boxes, 1, limits.BOXES),
        "regions": (regions, 1, limits.STAIRCASES),  # each veto is counted as one
        "cover": (1 if cover is None else cover, 1, limits.BOXES),
        "max_bounds": (bounds, 1, limits.BOUNDS),
        "within": (within, 0, 0.99),
        "effort": (effort, 0.1, 100),
    }
    for key, (value, least, most) in ranges.items():
        if not least <= value <= most:
            raise InputError(f"{key}: it must lie between {least} and {most}, not {value}.")
        if least == 1 and not isinstance(value, Integral):
            raise InputError(f"{key}: it must be a whole number, not {value}.")
    staircases = sum(isinstance(item, Staircase) for item in search_of(scan).cuts)
    if boxes > 1 and staircases >= limits.STAIRCASES:
        raise InputError("boxes: a union counts as one more staircase than allowed. Leave it out.")
    if regions > 1 and (boxes > 1 or cover):
        raise InputError("regions: disjoint regions are single boxes. Leave out boxes and cover.")
    if regions > 1 and scan.objective.metric not in ("asimov", "asimov_gaussian"):
        raise InputError(
            f"regions: they are combined in a discovery fit, which {scan.objective.metric_name!r} "
            "is not. Add --metric asimov."
        )
    if cover and scan.objective.in_cells:
        raise InputError("cover: it takes no metric of [precision]. Add, say, --metric asimov.")


def _steps(steps: Mapping[str, float], variables: Sequence[str]) -> dict[str, float]:
    for name, step in steps.items():
        if not 1e-100 < step < 1e100:
            raise InputError(f"steps: that of {name!r} must be a positive number, not {step}.")
    return {
        searched_variable(name, variables, "steps"): float(step) for name, step in steps.items()
    }


def _refuse(signals: Sequence[str], *, others: bool, stepped: bool) -> None:
    """Say that no region qualifies for these signals: as a warning if `others` have one."""
    if not signals:
        return
    message = f"no region qualifies for {', '.join(signals)} in the training events."
    if not others:
        raise NothingQualifies(
            f"{message}\nLower --min-effective, --min-background or --min-yield, widen the ranges "
            f"of the thresholds, {'take finer steps, ' * stepped}or add simulated events."
        )
    logging.getLogger("rgsdist").warning("%s", message)
