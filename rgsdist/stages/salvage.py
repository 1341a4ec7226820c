"""Take what is intact from a damaged store, so that only the rest is recounted."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rgsdist.model.points import CutPoints
from rgsdist.stages.counts import run_counts
from rgsdist.stages.session import Session
from rgsdist.store.counts import Counts, DamagedStore, SampleCounts
from rgsdist.store.folder import RunFolder
from rgsdist.tasks.plan import Plan


def count_what_is_missing(
    session: Session, folder: RunFolder, points: CutPoints, plan: Plan
) -> Iterator[SampleCounts]:
    """The counts of each simulated sample in turn."""
    samples, intact = session.record.scan.simulated, dict[str, int]()
    with suppress(DamagedStore):
        if folder.damaged.exists() and _same((old := Counts(folder.damaged)).points, points):
            for row, name in enumerate(old.read("sample")):
                with suppress(DamagedStore):
                    old.of_sample(row)
                    intact[name] = row
    groups = [group for group in plan.groups if group.sample not in intact]
    counted = run_counts(session, replace(plan, groups=groups))
    return (old.of_sample(intact[name]) if name in intact else next(counted) for name in samples)


def _same(these: CutPoints, those: CutPoints) -> bool:
    return all(
        np.array_equal(a.offsets, b.offsets)
        and np.array_equal(a.thresholds, b.thresholds, equal_nan=True)
        for a, b in zip(these.clauses, those.clauses, strict=True)
    )
