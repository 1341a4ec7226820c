"""The cells of a scan with `[precision]`."""

import numpy as np

from rgsdist.stages.session import Session
from rgsdist.stats.precision import Cells
from rgsdist.tasks.cell_counting import CellCoder
from rgsdist.tasks.recipe import Recipe
from rgsdist.tasks.table import Quota, table_plan

_EVENTS = 100_000  # of signal, to place the edges by


def cell_coder(session: Session) -> CellCoder:
    """Cells chosen from the signal's training events. Every stage of a run gets the same."""
    scan, catalog = session.record.scan, session.record.catalog
    precision, signals = scan.precision, scan.with_role("signal")
    assert precision
    variables = [*(axis.variable for axis in precision.axes), *precision.all_scores.values()]
    recipes = [Recipe.of(scan, sample, variables) for sample in signals]
    quota = Quota(dict.fromkeys(signals, max(1000, _EVENTS // len(signals))))
    plan = table_plan("cells", recipes, catalog, quota, scan.chunks.events)
    results = list(session.run(plan, keep=True))
    *columns, weights = (
        np.concatenate([result[key] for result in results], dtype=float)
        for key in [*map(str, range(len(variables))), "weights"]
    )
    axes = len(precision.axes)
    cells = Cells.choose(precision, columns[:axes], weights, np.array(columns[axes:]))
    return CellCoder(precision, cells, tuple(signals))
