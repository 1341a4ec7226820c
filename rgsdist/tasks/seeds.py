"""The pass that draws the training events whose values become thresholds."""

from functools import partial

import numpy as np

from rgsdist.kernels.ranks import widen
from rgsdist.model.inputs import Catalog
from rgsdist.model.scan import TRAIN, Scan
from rgsdist.model.search import Search
from rgsdist.tasks.chunking import EventChunk, event_plan
from rgsdist.tasks.plan import Arrays, Plan, join
from rgsdist.tasks.reading import read_batches
from rgsdist.tasks.recipe import Recipe

_FEWEST_SEEDS = 10_000  # enough for a cut's allowed range to hold some


def seed_sources(scan: Scan, search: Search) -> list[str]:
    """The samples, and the files outside any sample, that cut-points come from."""
    names = search.points_from or scan.objective.signal * (not scan.with_role("signal"))
    chosen = [sample for name in names for sample in scan.members(name) or [name]]
    return sorted(set(chosen or scan.with_role("signal")))


def seed_plan(scan: Scan, search: Search, catalog: Catalog) -> Plan:
    """Each event gets a random number from the seed, and those with the lowest are drawn.

    That is a uniform sample of all files, whatever the chunking.
    """
    recipes = [Recipe.of(scan, name, search.variables) for name in seed_sources(scan, search)]
    each = -(-max(search.points, _FEWEST_SEEDS) // len(recipes))
    return event_plan(
        "seeds",
        draw_seeds,
        recipes,
        catalog,
        [(search.seed, each)],
        events=scan.chunks.events,
        combine=partial(_lowest_of_both, each),
    )


def draw_seeds(shared: tuple[int, int], chunk: EventChunk) -> Arrays:
    seed, wanted = shared
    drawn = {"order": np.empty(0), "values": np.empty((0, len(chunk.recipe.columns)))}
    for batch in read_batches(chunk.recipe, chunk.segments):
        order = batch.random_numbers(f"seeds {seed}")
        limit = drawn["order"][-1] if len(drawn["order"]) == wanted else 1.0
        rows = np.flatnonzero((batch.parts == TRAIN) & (order <= limit))
        if len(rows) > wanted:
            rows = rows[np.argpartition(order[rows], wanted)[:wanted]]
        values = np.stack([widen(column[rows]) for column in batch.columns], axis=1)
        drawn = _lowest_of_both(wanted, drawn, {"order": order[rows], "values": values})
    return drawn


def _lowest_of_both(wanted: int, left: Arrays, right: Arrays) -> Arrays:
    both = join(left, right)
    rows = np.argsort(both["order"])
    if (np.diff(both["order"][rows]) == 0).any():  # files that share a base name
        rows = np.lexsort([*both["values"].T, both["order"]])
    return {name: array[rows[:wanted]] for name, array in both.items()}
