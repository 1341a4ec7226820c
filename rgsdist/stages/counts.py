"""Draw cut-points and count them, in a session."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from rgsdist.model.errors import InputError
from rgsdist.model.points import CutPoints
from rgsdist.model.region import Region
from rgsdist.model.scan import Scan
from rgsdist.model.search import Search
from rgsdist.stages.precision import cell_coder
from rgsdist.stages.session import Session
from rgsdist.store.counts import SampleCounts
from rgsdist.tasks import counting, drawing, grids, seeds
from rgsdist.tasks.cell_counting import cell_count_plan
from rgsdist.tasks.plan import Plan


def search_of(scan: Scan) -> Search:
    if scan.search is None:
        raise InputError(
            'search: the scan has no [search] table. Add one, such as cuts = ["x >", "y auto"].'
        )
    return scan.search


def draw_points(session: Session) -> CutPoints:
    scan, search = session.record.scan, search_of(session.record.scan)
    if search.grid:
        return drawing.grid_points(search)
    drawn = session.run(seeds.seed_plan(scan, search, session.record.catalog), keep=True)
    return drawing.random_points(search, [sample["values"] for sample in drawn])


def search_plan(session: Session, points: CutPoints) -> Plan:
    """The plan that counts the search's cut-points for every simulated sample."""
    scan, catalog = session.record.scan, session.record.catalog
    search = search_of(scan)
    if scan.precision:
        coder = cell_coder(session)
        return cell_count_plan("count", scan, catalog, points, search.variables, coder)
    if search.grid:
        return grids.grid_plan(scan, search, catalog, scan.simulated)
    return counting.count_plan("count", scan, catalog, points, search.variables, scan.simulated)


def run_counts(session: Session, plan: Plan) -> Iterator[SampleCounts]:
    """Run a counting plan now, and give the normalised sums of each of its samples in turn."""
    results, search = session.run(plan), session.record.scan.search
    samples = list(dict.fromkeys(group.sample for group in plan.groups))

    def assemble(sample: str) -> SampleCounts:
        chunks = list(islice(results, len(plan.groups) // len(samples)))
        pieces = [chunk["sums"] for chunk in chunks]
        sums = np.concatenate(pieces, axis=1) if len(pieces) > 1 else pieces[0]
        if search and plan.function is grids.fill_grid:
            sums = grids.accumulate(search, sums)
        return SampleCounts(
            session.normalised(sample, sums),
            session.normalised(sample, chunks[0]["totals"]),
            session.shares(sample, chunks[0]["assigned"]),
        )

    return map(assemble, samples)


def count_regions(
    session: Session, name: str, regions: Sequence[Region], *, in_cells: bool = False
) -> list[SampleCounts]:
    """Count any regions exactly, for each simulated sample.

    With `in_cells`, sums and totals are those that `objective.in_cells` asks for.
    """
    scan, catalog = session.record.scan, session.record.catalog
    points = CutPoints.from_regions(regions)
    if in_cells:
        plan = cell_count_plan(name, scan, catalog, points, points.variables, cell_coder(session))
    else:
        plan = counting.count_plan(name, scan, catalog, points, points.variables, scan.simulated)
    return list(run_counts(session, plan))
