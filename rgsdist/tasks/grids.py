"""Count a regular grid as a histogram and running sums, at a cost of events + cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rgsdist.kernels.histogram import Histogram
from rgsdist.kernels.jit import plain
from rgsdist.kernels.ranks import MISSING, Ranker
from rgsdist.model.inputs import Catalog
from rgsdist.model.scan import PARTS, Scan
from rgsdist.model.search import Search
from rgsdist.tasks.chunking import EventChunk, default_chunk_events, event_plan
from rgsdist.tasks.drawing import grid_axis
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.program import edges
from rgsdist.tasks.reading import read_batches
from rgsdist.tasks.recipe import Recipe


@dataclass(frozen=True)
class _Axis:
    """An event falls in the bin of the tightest threshold that it passes."""

    comparison: str
    thresholds: np.ndarray

    @cached_property
    def ascending(self) -> np.ndarray:
        return np.unique(self.thresholds)

    def coding(self) -> tuple[Ranker, np.ndarray]:
        """How to code values, and the bin of each code; negative where none is passed."""
        sides = [edge for _, edge in edges(self.comparison, self.ascending)]
        ranker = Ranker(np.stack(sides, axis=1).ravel())
        passed = np.arange(len(ranker.edges) + 2) - 1  # edges at or below a value of each code
        bins = {
            ">": passed - 1,
            "<": np.where(passed < len(self.ascending), passed, -1),
            "=": np.where(passed % 2, passed // 2, -1),
        }[self.comparison[0]]
        bins[MISSING] = -1
        return ranker, bins


def _axes(search: Search) -> list[_Axis]:
    return [
        _Axis(cut.comparisons[0], grid_axis(cut, search.grid[cut.cut])) for cut in search.all_cuts
    ]


def grid_plan(scan: Scan, search: Search, catalog: Catalog, samples: Sequence[str]) -> Plan:
    """Tasks return what `counting`'s do, but `sums` is a histogram: see `accumulate`."""
    variables = [cut.variable for cut in search.all_cuts]
    recipes = [Recipe.of(scan, sample, variables) for sample in samples]
    events = scan.chunks.events or default_chunk_events(0, search.size)
    return event_plan("count", fill_grid, recipes, catalog, [_axes(search)], events=events)


def fill_grid(axes: Sequence[_Axis], chunk: EventChunk) -> Arrays:
    codings = [axis.coding() for axis in axes]
    cells = Histogram(len(PARTS), [len(axis.ascending) for axis in axes])
    totals = Histogram(len(PARTS), [])
    assigned = np.zeros(len(PARTS), np.int64)
    for batch in read_batches(chunk.recipe, chunk.segments):
        assigned += batch.assigned
        coded = [
            (ranker.codes(column), bins)
            for (ranker, bins), column in zip(codings, batch.columns, strict=True)
        ]
        weights = np.asarray(batch.weights, float)
        cells.fill(batch.parts, coded, weights)
        totals.fill(batch.parts, [], weights)
    return {"sums": cells.sums, "totals": totals.sums, "assigned": assigned}


def accumulate(search: Search, sums: np.ndarray) -> np.ndarray:
    """From the histogram, which is overwritten, to (parts, points, 3) as in `grid_points`."""
    sums = plain(sums)  # what dask delivers may be read-only
    for index, axis in enumerate(_axes(search), start=1):
        if axis.comparison != "==":
            tightest_first = np.flip(sums, index) if axis.comparison[0] == ">" else sums
            np.cumsum(tightest_first, index, out=tightest_first)
        if not np.array_equal(axis.thresholds, axis.ascending):
            sums = sums.take(np.searchsorted(axis.ascending, axis.thresholds), index)
    return sums.reshape(len(PARTS), -1, 3)
