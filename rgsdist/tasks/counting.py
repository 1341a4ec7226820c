"""The pass that counts events for each cut-point.

A task returns `sums` (parts, points, 3), `totals` (parts, 3) before any cut, and `assigned`
(parts), the entries before the selection. The last axis is (sum of w, sum of w^2, entries).
"""

import threading
from collections.abc import Sequence

import numpy as np

from rgsdist.kernels.jit import plain
from rgsdist.kernels.rows import append_rows, rows_of_part, weight_sums
from rgsdist.model.inputs import Catalog
from rgsdist.model.points import CutPoints
from rgsdist.model.scan import PARTS, TEST, TRAIN, Scan
from rgsdist.tasks.chunking import EventChunk, default_chunk_events, event_plan
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.program import Program
from rgsdist.tasks.reading import read_batches
from rgsdist.tasks.recipe import Recipe

_CHUNK_BYTES = 2**28  # of thresholds, at most


class CutChunk:
    """Some cut-points. Each process brings them into the kernel's form once."""

    def __init__(self, points: CutPoints, variables: Sequence[str]) -> None:
        self._points, self._variables = points, tuple(variables)
        self._program: Program | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return CutChunk, (self._points, self._variables)

    @property
    def program(self) -> Program:
        with self._lock:
            self._program = self._program or Program(self._points, self._variables)
        return self._program


def chunk_points(scan: Scan, points: CutPoints) -> int:
    """Cut-points for one task: as many as memory allows, since each chunk rereads the events."""
    size = sum(clause.thresholds.nbytes for clause in points.clauses)
    chunks = max(-(-size // _CHUNK_BYTES), -(-len(points) // 2_000_000))
    return min(len(points), scan.chunks.points or -(-len(points) // chunks))


def count_plan(
    name: str,
    scan: Scan,
    catalog: Catalog,
    points: CutPoints,
    variables: Sequence[str],
    samples: Sequence[str],
) -> Plan:
    """Groups run sample by sample, and within a sample cut-chunk by cut-chunk."""
    size = chunk_points(scan, points)
    chunks = [CutChunk(points.between(i, i + size), variables) for i in range(0, len(points), size)]
    recipes = [Recipe.of(scan, sample, variables) for sample in samples]
    events = scan.chunks.events or default_chunk_events(len(variables), size)
    return event_plan(name, count_chunk, recipes, catalog, chunks, events=events)


def count_chunk(cuts: CutChunk, chunk: EventChunk) -> Arrays:
    program = cuts.program
    # Training events fill these from the front, and held-out ones from the back.
    codes = np.empty((2, len(program.rankers), chunk.entries), program.dtype)
    weights = np.empty((2, chunk.entries))
    front, back, assigned = 0, chunk.entries, np.zeros(len(PARTS), np.int64)
    for batch in read_batches(chunk.recipe, chunk.segments):
        assigned += batch.assigned
        coded = np.empty((len(batch.columns), len(batch.parts)), program.dtype)
        for ranker, column, row in zip(program.rankers, batch.columns, coded, strict=True):
            ranker.encode(column, row)
        doubles = plain(batch.weights, float)
        train, test = rows_of_part(batch.parts, TRAIN), rows_of_part(batch.parts, TEST)
        append_rows(coded, doubles, train, codes[0], weights[0], front)
        front, back = front + len(train), back - len(test)
        append_rows(coded, doubles, test, codes[0], weights[0], back)
    parts = range(front), range(back, chunk.entries)
    totals = [weight_sums(weights[0, part.start : part.stop]) for part in parts]
    sums = [program.count(codes, weights, part) for part in parts]
    return {"sums": np.array(sums), "totals": np.array(totals), "assigned": assigned}
