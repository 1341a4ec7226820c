"""The best figure of merit so far, for the dashboard. It reads no held-out event."""

from typing import TYPE_CHECKING

import numpy as np

from rgsdist.model.scan import TRAIN
from rgsdist.scheduler.board import Leader
from rgsdist.scheduler.fold import Fold
from rgsdist.stats.judge import SYMBOLS, Judge, Sums, targets
from rgsdist.tasks import grids
from rgsdist.tasks.plan import Arrays, Span

if TYPE_CHECKING:
    from rgsdist.stages.session import Session

_SHOWN = 3
_MOST_BYTES = 2**29  # of sums to hold at once


def leaders(session: "Session", fold: Fold) -> list[Leader]:
    """For the first signals, the best point of the first cut-chunk, as if all events were in."""
    plan = fold.plan
    if plan.name != "count" or not all(session.record.catalog.values()):  # or a sample is missing
        return []
    scan = session.record.scan
    finished: dict[str, list[Span]] = {}
    for span in fold.finished:
        if plan.groups[span.group].cut_chunk == 0:
            finished.setdefault(plan.groups[span.group].sample, []).append(span)
    shown = list(targets(scan).items())[:_SHOWN]
    needed = {*scan.with_role("background"), *(name for _, names in shown for name in names)}
    if any(scan.samples[name].role == "background" for _, names in shown for name in names):
        needed = set(scan.simulated)
    sums, totals, shares = {}, {}, {}
    for sample in needed:
        if (result := _combined(fold, finished.get(sample, []))) is None:
            return []
        too_large = result["sums"].nbytes * len(needed) > _MOST_BYTES
        if too_large or (scan.split and not result["assigned"].all()):
            return []
        counted = result["sums"]
        if scan.search and plan.function is grids.fill_grid:
            counted = grids.accumulate(scan.search, counted.copy())
        sums[sample] = session.normalised(sample, counted[TRAIN])
        totals[sample] = session.normalised(sample, result["totals"][TRAIN])
        # The events so far are one more share of the sample, just as the training part is.
        entries = sum(file.entries for file in session.record.catalog[sample])
        share_read = result["assigned"].sum() / entries if entries else 1.0
        shares[sample] = session.shares(sample, result["assigned"])[TRAIN] * share_read
    metric = scan.objective.metric
    symbol = SYMBOLS.get(metric if isinstance(metric, str) else "custom", "Z")
    found = []
    for signal, members in shown:
        judge = Judge(scan, members, shares, _by_name(totals))
        if not judge.rivals:
            continue
        part = _by_name(sums)
        scores = judge.score(judge.signal(part), judge.background(part))
        if np.isfinite(best := scores.max()):
            found.append(Leader(signal, symbol, float(best), int(scores.argmax())))
    return found


def _by_name(sums: dict[str, np.ndarray]) -> Sums:
    return lambda names: np.array([sums[name] for name in names])


def _combined(fold: Fold, spans: list[Span]) -> Arrays | None:
    total = None
    for span in spans:
        if (result := fold.peek(span)) is not None:
            total = result if total is None else fold.plan.combine(total, result)
    return total
