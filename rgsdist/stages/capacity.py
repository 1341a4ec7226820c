"""What a scan needs of memory and disk, and the refusal of one that would not fit."""

import logging
import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rgsdist.model import limits
from rgsdist.model.cuts import Cut, Staircase
from rgsdist.model.errors import InputError
from rgsdist.model.points import CutPoints
from rgsdist.model.scan import PARTS
from rgsdist.model.search import Search
from rgsdist.model.site import Site, size_in_bytes
from rgsdist.scheduler.execution import site_of, uses_dask
from rgsdist.scheduler.machine import memory_room
from rgsdist.scheduler.workers import available_cores
from rgsdist.stages.counts import draw_points, search_of, search_plan
from rgsdist.stages.precision import cell_coder
from rgsdist.stages.session import Session
from rgsdist.tasks.plan import Plan

_PROCESS_BYTES = 250 * 2**20  # Python with its libraries
_SMALLER = "Use fewer points or steps, or set smaller [chunks]."


@dataclass(frozen=True, slots=True, kw_only=True)
class Needs:
    """In bytes. Memory is what comes on top of Python and its libraries."""

    driver: int
    process: int  # of a process that counts: its cut-chunk in the kernel's form
    thread: int
    store: int  # before compression
    work: int  # on the disk while the scan runs

    def worker(self, threads: int) -> int:
        return _PROCESS_BYTES + self.process + threads * self.thread


def plan_within_capacity(
    session: Session, out: Path, site: Site | None = None
) -> tuple[CutPoints, Plan, Needs]:
    """Draw the cut-points and plan their counting, unless memory or disk would not suffice."""
    search = search_of(session.record.scan)
    room = memory_room()
    # Merely drawing the points can be too much, so a first check goes by their expected size.
    thresholds, sums = _expected_threshold_bytes(search), _sums_bytes(session, search.size)
    samples = len(session.record.scan.simulated)
    _require_disk(out, store=thresholds + samples * sums, work=samples * sums)
    if (least := _driver_bytes(thresholds, sums)) > room.free:
        raise _too_little_memory(least, *room, cure="Use fewer points or steps.")
    points = draw_points(session)
    plan = search_plan(session, points)
    needs = _needs(session, points, plan)
    _require_disk(out, store=needs.store, work=needs.work)
    if site := site or site_of(session.execution):
        if (each := needs.worker(site.cores)) > size_in_bytes(site.memory):
            raise InputError(
                f"memory: a job with {site.cores} core(s) needs about {_size(each)}, and the site "
                f"file asks for {site.memory}. Raise `memory`, lower `cores`, or set smaller "
                "[chunks]."
            )
    elif not uses_dask(session.execution) or session.execution.get("cluster"):
        _fit_threads(session, needs, plan.size, *room)
    return points, plan, needs


def _fit_threads(session: Session, needs: Needs, tasks: int, free: int, limit: str) -> None:
    """Unless the user chose their number, run no more threads than memory has room for."""
    chosen = session.execution.get("threads")
    wanted = min(chosen or available_cores(), tasks)
    fixed, each = needs.driver + needs.process, needs.thread
    if uses_dask(session.execution) and not limit.startswith("ulimit"):  # that is per process
        fixed, each = needs.driver, needs.worker(1)
    fitting = (free - fixed) // each
    if fitting >= wanted:
        return
    if fitting < 1:
        raise _too_little_memory(fixed + each, free, limit, cure=_SMALLER)
    if chosen or uses_dask(session.execution):  # workers have started already
        raise _too_little_memory(
            fixed + wanted * each,
            free,
            limit,
            cure=f"Use --threads {fitting}, or smaller [chunks].",
        )
    logging.getLogger("rgsdist").info("Memory has room for only %d thread(s).", fitting)
    session.use_threads(fitting)


def _needs(session: Session, points: CutPoints, plan: Plan) -> Needs:
    scan, search = session.record.scan, search_of(session.record.scan)
    samples = len(scan.simulated)
    chunks = len(plan.groups) // samples
    thresholds = sum(clause.thresholds.nbytes for clause in points.clauses)
    steps = sum(len(clause.thresholds) for clause in points.clauses)
    sums = _sums_bytes(session, len(points))
    events = max(task.events for group in plan.groups for task in group.tasks)
    variables = len(search.variables)
    thread = 2 * sums // chunks + min(events, 200_000) * (24 * variables + 100) + 2**23
    process = 0
    if scan.precision or not search.grid:  # a grid is filled batch by batch
        thread += events * (4 * variables + 18) + 24 * steps // chunks
        process = (2 * thresholds + 48 * steps) // chunks
    return Needs(
        driver=_driver_bytes(thresholds, sums),
        process=process,
        thread=thread,
        store=thresholds + samples * sums,
        work=samples * sums,
    )


def _driver_bytes(thresholds: int, sums: int) -> int:
    return thresholds + max(thresholds, 4 * sums)


def _sums_bytes(session: Session, points: int) -> int:
    """Of one sample."""
    precision = session.record.scan.precision
    rows = 1 + len(cell_coder(session).cells) * len(precision.terms) if precision else 1
    return points * rows * len(PARTS) * 3 * 8


def _expected_threshold_bytes(search: Search) -> int:
    values = float(len(search.grid))
    for item in search.cuts:
        cuts = item.cuts if isinstance(item, Staircase) else (item,)
        steps = _undominated(item.staircase, cuts) if isinstance(item, Staircase) else 1
        values += steps * sum(len(cut.comparisons) for cut in cuts)
    return round(8 * values * search.size)


def _undominated(steps: int, cuts: tuple[Cut, ...]) -> float:
    """How many random steps lie inside no other, on average, if the variables are independent."""
    expected = np.ones(steps)
    for _ in cuts[1:]:
        expected = np.cumsum(expected / np.arange(1, steps + 1))
    return float(expected[-1])


def _require_disk(out: Path, *, store: int, work: int) -> None:
    if store > limits.STORE_BYTES:
        raise InputError(
            f"search: its store would hold {_size(store)}, past the limit of "
            f"{_size(limits.STORE_BYTES)}. Use fewer points, or scan fewer samples at a time."
        )
    folder = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    held = sum(path.stat().st_size for path in out.glob("work/count/*.npz"))
    # The finished work stays until the store is whole, and that seldom shrinks below a fifth.
    needed, free = work - held + store // 5, shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{folder}: the scan needs at least {_size(needed)} of disk, and {_size(free)} is "
            "free. Make room, choose another folder with -o, or use fewer points."
        )


def _too_little_memory(needed: int, free: int, limit: str, *, cure: str) -> InputError:
    return InputError(
        f"search: the scan needs about {_size(needed)} of memory, and {limit} leaves "
        f"{_size(max(free, 0))}. {cure}"
    )


def _size(count: int) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{math.ceil(count / 2**20)} MiB"
