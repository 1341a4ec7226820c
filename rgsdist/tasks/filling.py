"""Fill histograms whose edges depend on the events, while reading each event once.

A first pass brings some events of each sample to the driver, which takes the edges from the
training ones and fills them in. A second pass fills the other events.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rgsdist.kernels.extent import admit
from rgsdist.kernels.histogram import Histogram
from rgsdist.kernels.jit import plain
from rgsdist.kernels.ranks import Ranker
from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.inputs import InputFile, Segment
from rgsdist.model.scan import PARTS
from rgsdist.stats.spacing import Axis
from rgsdist.tasks.chunking import EventChunk
from rgsdist.tasks.plan import Arrays, Plan, Task, digest
from rgsdist.tasks.reading import Batch, read_batches

# The axes of each histogram. A recipe has one column for each axis, in this order.
Layout = Sequence[Sequence[Axis]]
# Ranges [start, stop) of a sample's entries, counted through its files: ascending and apart.
Ranges = list[tuple[int, int]]

_LARGEST_WINDOW = 2_000_000  # entries; a larger basket is cut
_BLOCK = 65_536  # events that are filled at once, within the CPU's cache


def windows(files: Sequence[InputFile], count: int, entries: int) -> Ranges:
    """Up to `count` ranges of whole baskets, spread over a sample, of at least `entries` each."""
    offsets = np.cumsum([0, *(file.entries for file in files)])
    own = [range(0, f.entries, entries) if f.location.in_memory else f.boundaries for f in files]
    cuts = np.unique(np.concatenate([offsets, *map(np.add, own, offsets)]))
    total = int(offsets[-1])
    if total <= count * entries:
        return [(0, total)]
    # Large baskets give more events than were asked for, so fewer windows do.
    count = int(np.clip(5 * count * entries * (len(cuts) - 1) // total, 1, count))
    ranges: Ranges = []
    for wanted in np.linspace(0, total - entries, count).astype(int):
        start = int(cuts[np.searchsorted(cuts, wanted, "right") - 1])
        stop = int(cuts[np.searchsorted(cuts, start + entries)])
        ranges.append((start, min(stop, start + max(entries, _LARGEST_WINDOW))))
    return outside(outside(ranges, total), total)


def outside(ranges: Ranges, total: int) -> Ranges:
    """The entries below `total` that are in none of `ranges`, which may overlap."""
    gaps, reached = [], 0
    for start, stop in [*sorted(ranges), (total, total)]:
        if start > reached:
            gaps.append((reached, start))
        reached = max(reached, stop)
    return gaps


def restricted(plan: Plan, ranges: Mapping[str, Ranges]) -> Plan:
    """A plan over whole samples, cut down to some ranges of each. Other samples drop out."""
    groups = [
        replace(group, tasks=tasks)
        for group in plan.groups
        if (tasks := list(_restricted_tasks(group.tasks, ranges.get(group.sample, []))))
    ]
    return replace(plan, groups=groups)


def _restricted_tasks(tasks: Iterable[Task], ranges: Ranges) -> Iterator[Task]:
    offset = 0
    for task in tasks:
        kept, places = [], []
        for segment in task.argument.segments:
            shift, end = segment.start - offset, offset + segment.stop - segment.start
            for start, stop in ranges:
                if (start := max(start, offset)) < (stop := min(stop, end)):
                    kept.append(Segment(segment.file, start + shift, stop + shift))
                    places.append((start, stop))
            offset = end
        if kept:
            chunk = replace(task.argument, segments=tuple(kept))
            yield replace(task, argument=chunk, key=digest(task.key, places), events=chunk.entries)


def _floats(values: np.ndarray) -> np.ndarray:
    return plain(values, np.float32 if values.dtype == np.float32 else np.float64)


def _events(batch: Batch) -> Arrays:
    """The columns are named by their place. Rejected events go if they are many."""
    events = {str(place): column for place, column in enumerate(batch.columns)}
    events |= {"weights": batch.weights, "parts": batch.parts}
    if 2 * np.count_nonzero(selected := batch.parts >= 0) < len(selected):
        rows = np.flatnonzero(selected)
        events = {name: values.take(rows) for name, values in events.items()}
    return events | {"assigned": batch.assigned[None]}


def take_events(_: None, chunk: EventChunk) -> Arrays:
    batches = [_events(batch) for batch in read_batches(chunk.recipe, chunk.segments)]
    return {name: np.concatenate([events[name] for events in batches]) for name in batches[0]}


def fill_histograms(layout: Layout, chunk: EventChunk) -> Arrays:
    return fill_events(layout, map(_events, read_batches(chunk.recipe, chunk.segments)))


def fill_events(layout: Layout, batches: Iterable[Arrays]) -> Arrays:
    """For histogram n: `sums n`, `extent n` as (axes, parts, 2), and `lost n` for no bin."""
    fillers = [_Filler(axes) for axes in layout]
    assigned = np.zeros(len(PARTS), np.int64)
    for events in batches:
        assigned += events["assigned"].sum(axis=0)
        for start in range(0, len(events["parts"]), _BLOCK):
            block = {name: values[start : start + _BLOCK] for name, values in events.items()}
            columns = (_floats(block[str(place)]) for place in range(len(block)))
            for filler in fillers:
                own = [next(columns) for _ in filler.axes]
                filler.fill(own, plain(block["weights"], float), block["parts"].copy())
    result: Arrays = {"assigned": assigned}
    for n, filler in enumerate(fillers):
        result[f"sums {n}"], result[f"lost {n}"] = filler.histogram.sums, filler.lost
        result[f"extent {n}"] = filler.extent[:, 1:]
    return result


def combine_fills(left: Arrays, right: Arrays) -> Arrays:
    def both(name: str) -> np.ndarray:
        if not name.startswith("extent"):
            return left[name] + right[name]
        return np.where([True, False], *(f(left[name], right[name]) for f in (np.fmin, np.fmax)))

    return {name: both(name) for name in left}


def check_cells(shape: Sequence[int]) -> None:
    if (cells := np.prod(shape, dtype=float)) > limits.HISTOGRAM_CELLS:
        raise InputError(
            f"a histogram of {cells:,.0f} cells is past the limit of {limits.HISTOGRAM_CELLS:,}. "
            "Use fewer bins or fewer variables."
        )


class _Filler:
    def __init__(self, axes: Sequence[Axis]) -> None:
        check_cells(shape := [len(axis.edges) + 1 for axis in axes])
        self.axes, self.histogram = axes, Histogram(len(PARTS), shape)
        self.lost = np.zeros(3)
        self.extent = np.tile([np.inf, -np.inf], (len(axes), 1 + len(PARTS), 1))
        self.extent[:, 0] *= -1
        self._rankers = [Ranker(np.array(axis.edges, float)) for axis in axes]

    def fill(self, columns: list[np.ndarray], weights: np.ndarray, parts: np.ndarray) -> None:
        located = []
        for place, (axis, column) in enumerate(zip(self.axes, columns, strict=True)):
            admit(column, weights, parts, *axis.span, self.extent[place], self.lost)
            bins = np.arange(-1, len(axis.edges) + 1)  # of each code
            located.append((self._rankers[place].codes(column), bins))
        self.histogram.fill(parts, located, weights)
