"""The pass that collects training events, thinned to a bounded number for each sample.

A task returns one array for each column (`0`, `1`, ...), `weights`, `importance` and `priority`,
all by event; `floor`, the highest priority that was dropped; and `assigned`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rgsdist.kernels.ranks import widen
from rgsdist.kernels.rows import rows_of_part
from rgsdist.model.inputs import Catalog
from rgsdist.model.scan import PARTS, TRAIN
from rgsdist.stats.thinning import Guide, heaviness, priority_floor, rarity
from rgsdist.tasks.chunking import EventChunk, event_plan
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.reading import Batch, read_batches
from rgsdist.tasks.recipe import Recipe

_NOT_BY_EVENT = ("floor", "room", "assigned")


@dataclass(frozen=True)
class Quota:
    """The most events of each sample that may not fit, and which of them matter most."""

    room: Mapping[str, int]
    guide: Guide | None = None


def table_plan(
    name: str, recipes: Sequence[Recipe], catalog: Catalog, quota: Quota, events: int | None
) -> Plan:
    return event_plan(name, collect_events, recipes, catalog, [quota], events=events, combine=_both)


def collect_events(quota: Quota, chunk: EventChunk) -> Arrays:
    room = quota.room.get(chunk.recipe.sample)
    names = [*map(str, range(len(chunk.recipe.columns))), "weights", "importance", "priority"]
    pieces = [
        {name: np.empty(0, np.float32) for name in names}
        | {
            "floor": np.zeros(1),
            "room": np.array([room or np.inf]),
            "assigned": np.zeros(len(PARTS), np.int64),
        }
    ]
    for batch in read_batches(chunk.recipe, chunk.segments):
        values = _training_events(batch, quota.guide, thinned=room is not None)
        pieces.append(pieces[0] | dict(zip(names, values, strict=True), assigned=batch.assigned))
    return _both(*pieces)


def _training_events(batch: Batch, guide: Guide | None, *, thinned: bool) -> list[np.ndarray]:
    rows = rows_of_part(batch.parts, TRAIN).astype(np.intp)
    widened = [widen(values.take(rows)) for values in (*batch.columns, batch.weights)]
    *columns, weights = (v.astype(float) if v.itemsize > 8 else v for v in widened)
    if not thinned:
        return [*columns, weights, np.empty(0, np.float32), np.empty(0, np.float32)]
    importance = heaviness(weights)
    if guide:
        importance *= rarity(guide.likeness(columns, len(rows)))
    uniform = 1 - batch.random_numbers("table").take(rows)
    return [*columns, weights, importance, (importance / uniform).astype(np.float32)]


def _both(*pieces: Arrays) -> Arrays:
    room, floor = pieces[0]["room"], max(piece["floor"][0] for piece in pieces)
    if np.isfinite(room[0]):
        priorities = np.concatenate([piece["priority"] for piece in pieces])
        floor = max(floor, priority_floor(priorities, int(room[0])))
    kept = [np.flatnonzero(p["priority"] > np.float32(floor)) if floor else ... for p in pieces]
    return {
        name: np.concatenate([piece[name][rows] for piece, rows in zip(pieces, kept, strict=True)])
        for name in pieces[0]
        if name not in _NOT_BY_EVENT
    } | {
        "floor": np.array([floor]),
        "room": room,
        "assigned": np.sum([piece["assigned"] for piece in pieces], axis=0),
    }
