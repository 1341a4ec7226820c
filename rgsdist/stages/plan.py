"""`rgsdist plan`."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from rgsdist.model.scan import Scan
from rgsdist.model.scan_file import ScanLike, load_scan
from rgsdist.scheduler.execution import Execution, check_execution, site_of
from rgsdist.stages.capacity import plan_within_capacity
from rgsdist.stages.counts import search_of
from rgsdist.stages.session import open_session
from rgsdist.store.folder import PathLike
from rgsdist.tasks.chunking import EventChunk
from rgsdist.tasks.plan import Group, Plan

_FIRST_TRIAL_EVENTS = 8_000
_TRIAL_SECONDS = 0.2
_TRIALS_OF_A_ROLE = 2
_STORE_BYTES_PER_SECOND = 1.5e8


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    files: dict[str, int]
    events: dict[str, int]
    points: int
    cut_chunks: int
    tasks: int
    memory_bytes: int  # for a worker with one thread
    thread_bytes: int  # for each further thread
    driver_bytes: int
    store_bytes: int  # before compression
    core_seconds: float  # of counting and storing; rough
    cores: int | None = None  # of the site's jobs, as far as the tasks can use them
    job_script: str | None = None


def plan(scan: ScanLike, out: PathLike = ".", **execution: Unpack[Execution]) -> Estimate:
    """Check a scan against its files and the memory and disk, and say what it would take.

    `out` only tells which disk the run will go to. With a site file as `cluster`, no job is
    submitted: the files are opened here, and the estimate holds the job script.
    """
    loaded = load_scan(scan)
    search_of(loaded)
    check_execution(execution)
    script = None
    if site := site_of(execution):
        from rgsdist.scheduler.clusters import job_scripts

        script, execution = job_scripts(site), execution | Execution(cluster=None)
    with open_session(loaded, None, execution) as session:
        points, work, needs = plan_within_capacity(session, Path(out), site)
    catalog = {name: session.record.catalog[name] for name in loaded.simulated}
    return Estimate(
        files={name: len(files) for name, files in catalog.items()},
        events={name: sum(file.entries for file in files) for name, files in catalog.items()},
        points=len(points),
        cut_chunks=len(work.groups) // len(catalog),
        tasks=work.size,
        memory_bytes=needs.worker(1),
        thread_bytes=needs.thread,
        driver_bytes=needs.worker(0) - needs.process + needs.driver,
        store_bytes=needs.store,
        core_seconds=_counting_seconds(loaded, work) + needs.store / _STORE_BYTES_PER_SECOND,
        cores=min(site.jobs * site.cores, work.size) if site else None,
        job_script=script,
    )


def _counting_seconds(scan: Scan, work: Plan) -> float:
    """Time the largest samples of each role: signal costs far more, as it lies among the cuts."""
    seconds = 0.0
    for role in ("signal", "background"):
        groups = [group for group in work.groups if scan.samples[group.sample].role == role]
        first = [group for group in groups if group.cut_chunk == 0 and group.tasks[0].events]
        tried = sorted(first, key=_events)[-_TRIALS_OF_A_ROLE:]
        if tried:
            per_event = sum(_events(g) * _task_seconds(work, g) / g.tasks[0].events for g in tried)
            seconds += per_event / sum(map(_events, tried)) * sum(map(_events, groups))
    return seconds


def _events(group: Group) -> int:
    return sum(task.events for task in group.tasks)


def _task_seconds(work: Plan, group: Group) -> float:
    """Run ever more of a group's first task, and extrapolate to all of it."""
    chunk: EventChunk = group.tasks[0].argument

    def seconds(events: int) -> float:
        began = time.perf_counter()
        work.function(group.shared, _beginning(chunk, events))
        return time.perf_counter() - began

    events = min(_FIRST_TRIAL_EVENTS, chunk.entries)
    seconds(10)  # loads the compiled code, and prepares the cut-points
    earlier = taken = seconds(events)
    growth = 1.0
    while events < chunk.entries and (growth == 1 or taken < _TRIAL_SECONDS):
        growth = min(4, chunk.entries / events)
        events = round(events * growth)
        earlier, taken = taken, seconds(events)
    if events == chunk.entries:
        return taken
    # Pruning makes time grow more slowly than the events, until reading them takes over.
    power = min(max(math.log(taken / earlier, growth), 0.65), 1.0)
    return float(taken * (chunk.entries / events) ** power)


def _beginning(chunk: EventChunk, events: int) -> EventChunk:
    segments = []
    for segment in chunk.segments:
        if events > 0:
            segments.append(replace(segment, stop=min(segment.stop, segment.start + events)))
        events -= segment.stop - segment.start
    return replace(chunk, segments=tuple(segments))
