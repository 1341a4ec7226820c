"""What the dashboard page shows. The driver's thread writes it, and the web server's reads it."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rgsdist.scheduler.fold import Fold
from rgsdist.scheduler.progress import Progress

_COLUMNS, _ROWS = 96, 12  # of one sample's map; a cell may stand for many tasks
_WATCHED_SECONDS = 10.0
_LOAD = 0.05  # the share of the driver's time that the page may take


@dataclass(frozen=True)
class SampleView:
    name: str
    done: int
    total: int
    cells: list[list[float]]  # the finished share, by cut-chunk and event-chunk


@dataclass(frozen=True)
class Leader:
    """The best cut-point so far for one signal."""

    signal: str
    symbol: str
    value: float
    point: int


@dataclass(frozen=True)
class View:
    progress: Progress
    rates: tuple[tuple[float, float], ...] = ()  # (seconds since the pass began, events a second)
    samples: tuple[SampleView, ...] = ()
    leaders: tuple[Leader, ...] = ()


class Board:
    def __init__(self, address: str, tunnel: str) -> None:
        self.address, self.tunnel = address, tunnel
        self._view: View | None = None
        self._rates: deque[tuple[float, float]] = deque(maxlen=1800)
        self._began = self._next_at = 0.0
        self._looked_at = -np.inf

    def look(self) -> View | None:
        self._looked_at = time.monotonic()
        return self._view

    def update(self, progress: Progress, fold: Fold, leaders: Callable[[], list[Leader]]) -> None:
        now = time.monotonic()
        if self._view is None or self._view.progress.name != progress.name:
            self._view, self._began, self._next_at = View(progress), now, now
            self._rates.clear()
        if not self._rates or now - self._began - self._rates[-1][0] >= 1:
            self._rates.append((now - self._began, progress.rate))
        view = replace(self._view, progress=progress, rates=tuple(self._rates))
        if now - self._looked_at < _WATCHED_SECONDS and now >= self._next_at:
            view = replace(view, samples=_samples(fold), leaders=tuple(leaders()))
            self._next_at = now + max(0.5, (time.monotonic() - now) / _LOAD)
        self._view = view


def _samples(fold: Fold) -> tuple[SampleView, ...]:
    finished = [np.zeros(len(group.tasks)) for group in fold.plan.groups]
    for span in fold.finished:
        finished[span.group][span.start : span.stop] = 1
    rows: dict[str, list[np.ndarray]] = {}
    for group, row in zip(fold.plan.groups, finished, strict=True):
        rows.setdefault(group.sample, []).append(row)
    views = []
    for sample, tasks in rows.items():
        cells = _coarse(np.array([_coarse(row, _COLUMNS) for row in tasks]), _ROWS)
        done, total = int(sum(map(np.sum, tasks))), sum(map(len, tasks))
        views.append(SampleView(sample, done, total, cells.round(2).tolist()))
    return tuple(views)


def _coarse(values: np.ndarray, most: int) -> np.ndarray:
    return np.array([part.mean(axis=0) for part in np.array_split(values, min(most, len(values)))])
