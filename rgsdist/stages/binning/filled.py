"""Histograms of a scan's samples, filled through the driver and kept in the run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from rgsdist.model.scan import TEST, TRAIN, Scan
from rgsdist.stages.binning.fill_passes import Passes
from rgsdist.stages.session import Session
from rgsdist.stages.subject import one_target
from rgsdist.stats.judge import Judge, Sums, rivals
from rgsdist.stats.round_numbers import round_grid
from rgsdist.stats.spacing import Axis
from rgsdist.tasks.filling import Layout
from rgsdist.tasks.recipe import Recipe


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

    def printed_edges(self, axis: int) -> list[float]:
        low, high = self.ends[axis]
        return [low, *self.edges[axis][1:-1].tolist(), high]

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
    arrays = Passes(session, recipes, (target[1], backgrounds)).kept_or_filled(layout)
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
        if low < 0 < high:  # each to its own scale, as one may be a sentinel
            return np.array([round_grid(low, 0, 5)[0], round_grid(0, high, 5)[-1]])
        return round_grid(low, high, 5)[[0, -1]] if low <= high else np.array([0.0, 1.0])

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
