"""Histograms of a scan's samples, filled through the driver and kept in the run folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.scan import TEST, TRAIN, Scan
from rgsdist.stages.session import Session
from rgsdist.stages.subject import one_target
from rgsdist.stats.judge import Judge, Sums, rivals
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


@dataclass(frozen=True)
class Filled:
    """One histogram for each sample, at the luminosity, for the study of one signal."""

    scan: Scan
    target: tuple[str, list[str]]
    variables: list[str]
    edges: list[np.ndarray]  # of each axis. They owe nothing to held-out events.
    ends: list[tuple[float, float]]  # outer edges that take in the held-out events too
    sums: dict[str, np.ndarray]  # (parts, *bins, 3)
    shares: dict[str, np.ndarray]  # (parts,)
    warnings: list[str]
    from_events: bool = True

    @property
    def quoted_part(self) -> int:
        return TEST if self.scan.holds_out else TRAIN

    def part(self, part: int) -> Sums:
        shape = (-1, *(len(own) - 1 for own in self.edges), 3)
        return lambda samples: np.reshape([self.sums[name][part] for name in samples], shape)

    def judge(self, part: int) -> Judge:
        def totals(samples: Sequence[str]) -> np.ndarray:
            return np.reshape([self.sums[n][part].reshape(-1, 3).sum(0) for n in samples], (-1, 3))

        shares = {name: float(own[part]) for name, own in self.shares.items()}
        return Judge(self.scan, self.target[1], shares, totals)

    def pooled(self) -> "Filled":
        """All events as one part, for where nothing is chosen."""
        return replace(
            self,
            scan=self.scan.changed(holdout=0, split=None),
            sums={name: sums.sum(axis=0, keepdims=True) for name, sums in self.sums.items()},
            shares=dict.fromkeys(self.sums, np.ones(1)),
        )


def any_target(
    scan: Scan, objective: Mapping[str, Any], signal: str | None = None
) -> tuple[Scan, tuple[str, list[str]]]:
    """`one_target`; for a scan without a signal, a target of no samples."""
    if scan.with_role("signal") or scan.objective.signal or objective.get("signal"):
        return one_target(scan, objective, signal)
    return scan.changed(objective=scan.objective.changed(**objective)), ("", [])


def fill(
    session: Session,
    scan: Scan,
    target: tuple[str, list[str]],
    layout: Layout,
    within: str | None = None,
    *,
    data: bool = False,
) -> list[Filled]:
    """A `Filled` for each histogram of `layout`. `scan` is the session's, under any objective."""
    backgrounds = list(chain.from_iterable(rivals(scan, target[1]).values()))
    samples = [*target[1], *backgrounds, *scan.with_role("data") * data]
    variables = [axis.variable for axes in layout for axis in axes]
    recipes = [Recipe.of(scan, name, variables, within=within) for name in samples]
    arrays = _Passes(session, recipes, (target[1], backgrounds)).kept_or_filled(layout)
    shares = {
        name: session.shares(name, assigned)
        for name, assigned in zip(samples, arrays["assigned"], strict=True)
    }
    filled = []
    for n, axes in enumerate(layout):
        sums, lost = arrays[f"sums {n}"], arrays[f"lost {n}"]
        edges, ends = [], []
        for place, axis in enumerate(axes):
            own = arrays[f"edges {n} {place}"]
            if Axis(axis.variable, "given", span=(own[0], own[-1])).is_open:
                own, sums, outer = _closed(own, sums, place + 2, arrays[f"extent {n}"][:, place])
            else:
                outer = float(own[0]), float(own[-1])
            edges.append(own)
            ends.append(outer)
        normalised = {s: session.normalised(s, x) for s, x in zip(samples, sums, strict=True)}
        warnings = _losses(axes, samples, sums, lost)
        names = [axis.variable for axis in axes]
        filled.append(Filled(scan, target, names, edges, ends, normalised, shares, warnings))
    return filled


def _closed(
    edges: np.ndarray, sums: np.ndarray, axis: int, extents: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """Give an open axis round ends that enclose the training events, and merge what lies beyond."""

    def enclosing(extent: np.ndarray) -> np.ndarray:
        low, high = extent[..., 0].min(), extent[..., 1].max()
        return round_grid(low, high, 10)[[0, -1]] if low <= high else np.array([0.0, 1.0])

    low, high = enclosing(extents[:, TRAIN])
    inner = np.flatnonzero((low < edges) & (edges < high))
    least, greatest = enclosing(extents)
    outer = (
        least if extents[..., 0].min() < low else low,
        greatest if extents[..., 1].max() > high else high,
    )
    merged = np.add.reduceat(sums, np.r_[0, inner], axis=axis)
    return np.r_[low, edges[inner], high], merged, (float(outer[0]), float(outer[1]))


def _losses(
    axes: Sequence[Axis], samples: Sequence[str], sums: np.ndarray, lost: np.ndarray
) -> list[str]:
    kept = sums[..., 2].reshape(len(samples), -1).sum(axis=1)
    rows = zip(samples, lost[:, 2], kept, strict=True)
    shares = [f"{gone:,.0f} of {gone + n:,.0f} of {name}" for name, gone, n in rows if gone]
    if not shares:
        return []
    bounded = any(not axis.is_open or axis.spacing == "even" for axis in axes)
    return [
        f"Events whose {' or '.join(axis.variable for axis in axes)} is missing"
        f"{', out of range' if bounded else ''} or infinite are in no bin: "
        f"{', '.join(shares[:8])}{', and more' if shares[8:] else ''}."
    ]


class _Passes:
    """The two passes of `tasks/filling`. `roles` has the signal's samples and the background's."""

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

    def _filled(self, layout: Layout) -> Arrays:
        axes = list(chain.from_iterable(layout))
        for size in _WINDOW_ENTRIES * any(axis.spacing != "given" for axis in axes):
            roles = [role for role in self._roles if self._trained(role) < _ENOUGH_EVENTS]
            if scarce := list(chain.from_iterable(roles)):
                self._take(scarce, size)
        settled = (
            axis.settled(*(self._training_values(role, column) for role in self._roles))
            for column, axis in enumerate(axes)
        )
        layout = [list(islice(settled, len(own))) for own in layout]
        for own in layout:
            check_cells([len(axis.edges) + 1 for axis in own])
        plan = self._plan("fill", filling.fill_histograms, layout, filling.combine_fills)
        plan = filling.restricted(plan, {name: self._left(name, []) for name in self._files})
        results = {
            name: filling.fill_events(layout, self._events.pop(name)) for name in self._files
        }
        for group, result in zip(plan.groups, self._session.run(plan), strict=True):
            results[group.sample] = filling.combine_fills(results[group.sample], result)
        each = list(results.values())
        arrays = {key: np.array([result[key] for result in each]) for key in each[0]}
        for n, own in enumerate(layout):
            for place, axis in enumerate(own):
                arrays[f"edges {n} {place}"] = np.array([axis.span[0], *axis.edges, axis.span[1]])
        return arrays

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


def check_cells(shape: Sequence[int]) -> None:
    if (cells := np.prod(shape, dtype=float)) > limits.HISTOGRAM_CELLS:
        raise InputError(
            f"a histogram of {cells:,.0f} cells is past the limit of {limits.HISTOGRAM_CELLS:,}. "
            "Use fewer bins or fewer variables."
        )
