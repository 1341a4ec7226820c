"""`rgsdist plan`."""

import time
from dataclasses import dataclass, replace
from typing import Unpack

from rgsdist.model.inputs import Segment
from rgsdist.model.scan import PARTS
from rgsdist.model.scan_file import ScanLike, load_scan
from rgsdist.scheduler.execution import Execution
from rgsdist.stages.counts import draw_points, search_of, search_plan
from rgsdist.stages.precision import cell_coder
from rgsdist.stages.session import open_session
from rgsdist.tasks.chunking import EventChunk
from rgsdist.tasks.plan import Plan

_TRIAL_EVENTS = 200_000
_PROCESS_BYTES = 250 * 2**20  # Python with its libraries


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    files: dict[str, int]
    events: dict[str, int]
    points: int
    cut_chunks: int
    tasks: int
    memory_bytes: int  # for each thread or worker
    store_bytes: int  # before compression
    core_seconds: float  # rough


def plan(scan: ScanLike, **execution: Unpack[Execution]) -> Estimate:
    """Check a scan against its files, and say what running it would take. Writes nothing."""
    loaded = load_scan(scan)
    search = search_of(loaded)
    with open_session(loaded, None, execution) as session:
        points = draw_points(session)
        work = search_plan(session, points)
        in_cells = loaded.precision and len(cell_coder(session).cells) * len(loaded.precision.terms)
    catalog = {name: session.record.catalog[name] for name in loaded.simulated}
    chunks = len(work.groups) // len(catalog)
    thresholds = sum(clause.thresholds.nbytes for clause in points.clauses)
    sums = len(points) * (1 + (in_cells or 0)) * len(PARTS) * 3 * 8
    events = max(task.events for group in work.groups for task in group.tasks)
    per_event = 0 if search.grid else 8 * len(search.variables) + 20
    return Estimate(
        files={name: len(files) for name, files in catalog.items()},
        events={name: sum(file.entries for file in files) for name, files in catalog.items()},
        points=len(points),
        cut_chunks=chunks,
        tasks=work.size,
        memory_bytes=_PROCESS_BYTES + events * per_event + (4 * thresholds + 4 * sums) // chunks,
        store_bytes=thresholds + sums * len(catalog),
        core_seconds=_core_seconds(work),
    )


def _core_seconds(work: Plan) -> float:
    """Time a few events of the largest sample, and scale up. Pruning makes this an upper bound."""
    group = max(work.groups, key=lambda group: sum(task.events for task in group.tasks))
    chunk: EventChunk = group.tasks[0].argument
    if not chunk.segments:
        return 0.0
    first = chunk.segments[0]

    def seconds(events: int) -> float:
        segment = Segment(first.file, first.start, first.start + events)
        began = time.perf_counter()
        work.function(group.shared, replace(chunk, segments=(segment,)))
        return time.perf_counter() - began

    events = min(first.stop - first.start, _TRIAL_EVENTS)
    seconds(min(events, 10))  # loads the compiled code
    total = sum(task.events for group in work.groups for task in group.tasks)
    return seconds(events) * total / events
