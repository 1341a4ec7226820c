"""The counting pass of a scan with `[precision]`: the same kernel, for each cell and term.

Tasks return what `counting`'s do, but as sums in cells: see `stats.precision`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rgsdist.kernels.histogram import Histogram
from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.inputs import Catalog
from rgsdist.model.points import CutPoints
from rgsdist.model.precision import Precision
from rgsdist.model.scan import PARTS, Scan
from rgsdist.stats.precision import Cells, event_terms, in_cells
from rgsdist.tasks.chunking import EventChunk, default_chunk_events, event_plan
from rgsdist.tasks.counting import CutChunk, chunk_points
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.reading import REJECTED, Batch, read_batches
from rgsdist.tasks.recipe import Recipe


@dataclass(frozen=True)
class CellCoder:
    """Gives events their cell and their terms, from columns at the end of a recipe."""

    precision: Precision
    cells: Cells
    signals: tuple[str, ...]

    def __reduce__(self) -> tuple:
        # As plain data: the set of a model's given keys pickles differently in each process.
        return _coder, (self.precision.model_dump(), self.cells, self.signals)

    def columns(self, sample: str) -> list[str]:
        scores = self.precision.signal_columns if sample in self.signals else []
        return [*(axis.variable for axis in self.precision.axes), *scores]

    def code(self, sample: str, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The cell of each event, and (terms, events) times its weight."""
        own = batch.columns[len(batch.columns) - len(self.columns(sample)) :]
        axes, weights = len(self.cells.edges), np.asarray(batch.weights, float)
        cells = self.cells.of_events(own[:axes], len(weights))
        if sample not in self.signals:
            return cells, weights[None]
        fitted = (batch.parts != REJECTED) & (cells < len(self.cells))
        with np.errstate(all="ignore"):
            terms = event_terms(self.precision, own[axes:]) * weights
        terms[1:, ~fitted] = 0
        if not np.isfinite(terms[1:]).all():
            term, entry = np.argwhere(~np.isfinite(terms[1:]))[0]
            raise InputError(
                f"{batch.segment.file.location.path}: precision: {self.precision.terms[term + 1]} "
                f"has no finite value in entry {batch.segment.start + entry}. Mend the score, or "
                "leave such events out with `selection`."
            )
        return cells, terms


def _coder(precision: dict, cells: Cells, signals: tuple[str, ...]) -> CellCoder:
    return CellCoder(Precision(**precision), cells, signals)


class CellHistogram:
    """A `Histogram` of sums in cells. Its weights are what `CellCoder.code` gives."""

    def __init__(self, coder: CellCoder, parts: int, shape: Sequence[int]) -> None:
        self._bins = np.arange(len(coder.cells) + 1)
        self._terms = [Histogram(parts, [*shape, len(self._bins)]) for _ in coder.precision.terms]

    def fill(
        self,
        parts: np.ndarray,
        axes: Sequence[tuple[np.ndarray, np.ndarray]],
        cells: np.ndarray,
        terms: np.ndarray,
    ) -> None:
        for histogram, weights in zip(self._terms, terms, strict=False):
            histogram.fill(parts, [*axes, (cells, self._bins)], weights)

    @property
    def sums(self) -> np.ndarray:
        return in_cells(np.stack([histogram.sums for histogram in self._terms], axis=-2))


def cell_count_plan(
    name: str,
    scan: Scan,
    catalog: Catalog,
    points: CutPoints,
    variables: Sequence[str],
    coder: CellCoder,
) -> Plan:
    """Like `count_plan`, for all simulated samples."""
    rows = len(coder.cells) * len(coder.precision.terms)
    if len(points) * rows > limits.CELL_SUMS:
        raise InputError(
            f"search.points: {len(points):,} points with {rows:,} sums each are past the limit of "
            f"{limits.CELL_SUMS:,} for [precision]. Use at most {limits.CELL_SUMS // rows:,} "
            "points, or fewer cells."
        )
    size = chunk_points(scan, points)
    chunks = [CutChunk(points.between(i, i + size), variables) for i in range(0, len(points), size)]
    recipes = [Recipe.of(scan, name, [*variables, *coder.columns(name)]) for name in scan.simulated]
    events = scan.chunks.events or default_chunk_events(
        len(variables) + 2 * len(coder.precision.terms)
    )
    shared = [(chunk, coder) for chunk in chunks]
    return event_plan(name, count_in_cells, recipes, catalog, shared, events=events)


def count_in_cells(shared: tuple[CutChunk, CellCoder], chunk: EventChunk) -> Arrays:
    program, coder = shared[0].program, shared[1]
    size = len(coder.cells) + 1
    totals, assigned = CellHistogram(coder, len(PARTS), []), np.zeros(len(PARTS), np.int64)
    pieces = []
    for batch in read_batches(chunk.recipe, chunk.segments):
        assigned += batch.assigned
        cells, terms = coder.code(chunk.recipe.sample, batch)
        totals.fill(batch.parts, [], cells, terms)
        rows = np.flatnonzero(batch.parts != REJECTED)
        codes = np.empty((len(program.rankers), len(rows)), program.dtype)
        for ranker, column, row in zip(program.rankers, batch.columns, codes, strict=False):
            ranker.encode(column[rows], row)
        groups = batch.parts[rows].astype(np.uint16) * np.uint16(size) + cells[rows]
        pieces.append((groups, codes, terms.take(rows, axis=1)))
    sums = np.zeros((len(PARTS), size, len(coder.precision.terms), program.size, 3))
    if pieces:
        groups, codes, terms = (np.concatenate(p, axis=-1) for p in zip(*pieces, strict=True))
        order = np.argsort(groups, kind="stable")
        stops = np.bincount(groups, minlength=len(PARTS) * size).cumsum()
        for group, rows in enumerate(np.split(order, stops[:-1])):
            own = codes.take(rows, axis=1)
            for term, weights in enumerate(terms.take(rows, axis=1)):
                # The kernel reorders its events, so each term gets a copy, and room to work in.
                counted = program.count(
                    np.array([own, own]), np.array([weights, weights]), range(len(rows))
                )
                sums[*divmod(group, size), term] = counted
    return {"sums": in_cells(np.moveaxis(sums, 3, 1)), "totals": totals.sums, "assigned": assigned}
