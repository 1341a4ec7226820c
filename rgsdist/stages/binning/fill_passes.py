"""Run the passes of `tasks/filling`, or find their result in the run folder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from rgsdist.model.scan import TRAIN
from rgsdist.stages.session import Session
from rgsdist.stats.round_numbers import round_grid
from rgsdist.stats.spacing import Axis
from rgsdist.store.ledger import Entry
from rgsdist.tasks import filling
from rgsdist.tasks.chunking import event_plan
from rgsdist.tasks.filling import Layout, Ranges
from rgsdist.tasks.plan import Arrays, Combine, Plan, digest, join
from rgsdist.tasks.recipe import Recipe

_WINDOWS = 32  # in all samples together
_WINDOW_ENTRIES = (25_000, 400_000, 6_400_000)  # the next size is tried if too few events pass
_ENOUGH_EVENTS, _MOST_EVENTS = 2_000, 100_000  # of each role, to take edges from


class Passes:
    """`roles` has the signal's samples and the background's."""

    def __init__(
        self, session: Session, recipes: Sequence[Recipe], roles: Sequence[Sequence[str]]
    ) -> None:
        self._session, self._recipes, self._roles = session, recipes, roles
        self._files = {recipe.sample: session.record.catalog[recipe.sample] for recipe in recipes}
        self._totals = {name: sum(f.entries for f in files) for name, files in self._files.items()}
        self._taken: dict[str, Ranges] = {name: [] for name in self._files}
        self._events: dict[str, list[Arrays]] = {name: [] for name in self._files}
        self._taking = self._plan("pilot", filling.take_events, None, join)

    def _plan(
        self, name: str, function: Callable[..., Arrays], shared: object, combine: Combine
    ) -> Plan:
        record = self._session.record
        events = record.scan.chunks.events
        return event_plan(
            name, function, self._recipes, record.catalog, [shared], events=events, combine=combine
        )

    def kept_or_filled(self, layout: Layout) -> Arrays:
        """The results of `fill_events`, stacked by sample, and the `edges n axis` of each axis."""
        folder = self._session.folder
        if folder is None:
            return self._filled(layout)
        wholes = [group.key(0, len(group.tasks)) for group in self._taking.groups]
        entry = Entry(0, 0, 0, digest(wholes, layout, self._roles))
        ledger = folder.ledger("histograms")
        if (arrays := ledger.read(entry)) is None:
            ledger.write(entry, arrays := self._filled(layout))
            passes = ["fill", *(f"pilot{size}" for size in _WINDOW_ENTRIES)]
            folder.discard(*(folder.work / name for name in passes))
        return arrays

    def _filled(self, wanted: Layout) -> Arrays:
        layout = self._settled(wanted)
        seen = {name: filling.fill_events(layout, self._events.pop(name)) for name in self._files}
        results = self._with_the_rest(layout, seen)
        finer = [
            [
                self._finer(n, place, axis, layout[n][place], seen, results)
                for place, axis in enumerate(axes)
            ]
            for n, axes in enumerate(wanted)
        ]
        if finer != layout:
            layout, self._taken = finer, {name: [] for name in self._files}
            results = self._with_the_rest(
                layout, dict.fromkeys(seen, filling.fill_events(layout, []))
            )
        each = list(results.values())
        arrays = {key: np.array([result[key] for result in each]) for key in each[0]}
        for n, axes in enumerate(layout):
            for place, axis in enumerate(axes):
                arrays[f"edges {n} {place}"] = np.array([axis.span[0], *axis.edges, axis.span[1]])
        return arrays

    def _settled(self, layout: Layout) -> Layout:
        axes = list(chain.from_iterable(layout))
        for size in _WINDOW_ENTRIES * any(axis.spacing != "given" for axis in axes):
            roles = [role for role in self._roles if self._trained(role) < _ENOUGH_EVENTS]
            if scarce := list(chain.from_iterable(roles)):
                self._take(scarce, size)
        settled = (
            axis.settled(*(self._training_values(role, column) for role in self._roles))
            for column, axis in enumerate(axes)
        )
        return [list(islice(settled, len(own))) for own in layout]

    def _with_the_rest(self, layout: Layout, results: dict[str, Arrays]) -> dict[str, Arrays]:
        plan = self._plan("fill", filling.fill_histograms, layout, filling.combine_fills)
        plan = filling.restricted(plan, {name: self._left(name, []) for name in self._files})
        return results | {
            group.sample: filling.combine_fills(results[group.sample], result)
            for group, result in zip(plan.groups, self._session.run(plan), strict=True)
        }

    def _finer(
        self, n: int, place: int, wanted: Axis, axis: Axis, *fills: dict[str, Arrays]
    ) -> Axis:
        """With more edges where the first pass missed much signal, as in a file sorted by score."""
        if wanted.spacing != "fine":
            return axis

        def shares(results: dict[str, Arrays]) -> np.ndarray:
            entries = np.sum([results[s][f"sums {n}"][TRAIN, ..., 2] for s in self._roles[0]], 0)
            counts = np.moveaxis(entries, place, 0).reshape(len(axis.edges) + 1, -1).sum(axis=1)
            return np.asarray(counts / max(counts.sum(), 1))

        seen, found = map(shares, fills)
        extents = np.array([fills[1][name][f"extent {n}"][place, TRAIN] for name in self._roles[0]])
        edges = np.r_[extents[:, 0].min(), axis.edges, extents[:, 1].max()]
        more = [
            round_grid(edges[cell], edges[cell + 1], int(found[cell] * wanted.bins))
            for cell in np.flatnonzero((found > 20 / wanted.bins) & (found > 4 * seen))
        ]
        return axis.with_more(np.concatenate([[], *more]))

    def _left(self, sample: str, unwanted: Ranges) -> Ranges:
        return filling.outside(self._taken[sample] + unwanted, self._totals[sample])

    def _take(self, samples: Sequence[str], size: int) -> None:
        count, ranges = int(np.clip(_WINDOWS // len(self._files), 2, 8)), {}
        for name in samples:
            wanted = filling.windows(self._files[name], count, size)
            ranges[name] = self._left(name, filling.outside(wanted, self._totals[name]))
            self._taken[name] += ranges[name]
        plan = filling.restricted(replace(self._taking, name=f"pilot{size}"), ranges)
        for group, events in zip(plan.groups, self._session.run(plan), strict=True):
            self._events[group.sample].append(events)

    def _trained(self, samples: Sequence[str]) -> int:
        taken = (events for name in samples for events in self._events[name])
        return sum(int(np.count_nonzero(events["parts"] == TRAIN)) for events in taken)

    def _training_values(self, samples: Sequence[str], column: int) -> np.ndarray:
        step = self._trained(samples) // _MOST_EVENTS + 1
        values = [
            events[str(column)][::step].compress(events["parts"][::step] == TRAIN)
            for name in samples
            for events in self._events[name]
        ]
        return np.concatenate([np.empty(0, np.float32), *values])
