"""What every stage that reads events starts from: a checked scan, its files, and the driver."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from rgsdist.model.errors import InputError, RgsdistError, RunError
from rgsdist.model.inputs import Catalog, Location
from rgsdist.model.record import Record
from rgsdist.model.scan import PARTS, Scan
from rgsdist.scheduler.driver import TasksFailed, drive
from rgsdist.scheduler.execution import Execution, check_execution, open_workers
from rgsdist.scheduler.fold import Fold
from rgsdist.scheduler.on_worker import BEGAN
from rgsdist.scheduler.progress import Progress
from rgsdist.scheduler.workers import Workers
from rgsdist.stages import catalog
from rgsdist.stages.result import read_record
from rgsdist.store.atomic import read_json, write_json
from rgsdist.store.folder import PathLike, RunFolder
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.survey import surveyed_files

Meanwhile = Callable[["Session"], None] | None


class Stopped(RunError):
    """The run was told to stop. That is no failure."""


class Session:
    """Runs passes over the events of `record`. Workers start with the first pass."""

    record: Record

    def __init__(self, folder: RunFolder | None, execution: Execution, stack: ExitStack) -> None:
        self.folder, self.execution = folder, execution
        self._stack = stack
        self._workers: Workers | None = None
        self.has_run = False
        earlier = (read_json(folder.state) if folder else None) or {}
        # How far the scan itself has come must outlast the passes of other stages.
        self._state = {key: earlier[key] for key in ("count", "unreadable") if key in earlier}
        self._state["driver"] = folder and folder.driver()
        self._saved_at = time.monotonic()

    def run(self, plan: Plan, *, keep: bool = False) -> Iterator[Arrays]:
        """Run a pass, or resume it, and give the result of each of its groups in turn.

        With `keep` the results stay in the run folder, and the same plan later reads no event.
        A pass discards what an earlier one of the same name has kept.
        """
        fold = Fold(plan, self.folder.ledger(plan.name) if self.folder else None)
        if fold.done < plan.size:
            self.has_run = True
            if self._workers is None:
                self._workers = self._stack.enter_context(open_workers(self.execution, self.folder))
            drive(fold, self._workers, partial(self._on_progress, fold))
        if keep:
            fold.commit()
        return fold.results()

    def survey(
        self, scan: Scan, locations: dict[str, list[Location]], known: Catalog, meanwhile: Meanwhile
    ) -> Catalog:
        """If files cannot be read, `meanwhile` first works on the samples that have none such."""
        plans = []

        def run(plan: Plan) -> Iterator[Arrays]:
            plans.append(plan)
            return self.run(plan)

        try:
            return catalog.survey(scan, locations, known, run)
        except TasksFailed as error:
            if not (meanwhile and self.folder):
                raise
            plan, state = plans[0], dict(self._state)
            fold = Fold(plan, self.folder.ledger(plan.name))
            sound = {
                group.sample: surveyed_files(fold.read(plan.whole(index)))
                for index, group in enumerate(plan.groups)
                if fold.covers(plan.whole(index))
            }
            try:
                found = catalog.survey(scan, {n: locations[n] for n in sound}, sound, self.run)
                self.record = Record(scan, {name: found.get(name, []) for name in locations})
                meanwhile(self)
            except TasksFailed as more:
                raise TasksFailed(
                    error.failures + more.failures, error.paths + more.paths
                ) from None
            finally:
                self._state = state  # it is the survey that is unfinished
            raise

    def use_threads(self, threads: int) -> None:
        """Run later passes on this many threads."""
        self.execution, self._workers = self.execution | Execution(threads=threads), None

    @property
    def unreadable(self) -> list[str]:
        """The files that made the last run fail."""
        return list(self._state.get("unreadable", []))

    def restart(self) -> None:
        if self.folder:
            self.folder.clear()
        self._state.pop("count", None)

    def shares(self, sample: str, assigned: np.ndarray) -> np.ndarray:
        """The share of a sample in each part, given the sum of its batches' `assigned`."""
        scan = self.record.scan
        if scan.split is None or not assigned.any():
            held_out = scan.holdout if scan.split is None else 0.5
            return np.array([1 - held_out, held_out])
        if not assigned.all() and sample in scan.simulated:
            raise InputError(
                f"split: {scan.split!r} leaves sample {sample!r} no {PARTS[assigned.argmin()]} "
                "event. It must be true for some events of each sample and false for others."
            )
        return np.asarray(assigned / assigned.sum())

    def normalised(self, sample: str, sums: np.ndarray) -> np.ndarray:
        """Sums with a last axis of (sumw, sumw2, entries), scaled to the luminosity."""
        factor = self.record.normalisation(sample)
        return sums if factor == 1 else sums * np.array([factor, factor**2, 1.0])

    def _on_progress(self, fold: Fold, progress: Progress) -> None:
        if self._workers and (board := self._workers.board):
            from rgsdist.stages.farm.provisional import leaders

            board.update(progress, fold, lambda: leaders(self, fold))
        changed = progress.name != self._state.get("name") or progress.done == progress.total
        self._state |= asdict(progress)
        if progress.name == "count":
            self._state["count"] = progress.total
        if changed or time.monotonic() - self._saved_at > 0.5:
            self.save_state()
            if self.folder and progress.done < progress.total:
                self._check_lease(self.folder)
        if listener := self.execution.get("progress"):
            listener(progress)

    def _check_lease(self, folder: RunFolder) -> None:
        if folder.stop.exists():
            raise Stopped("cancelled. Finished work is kept: run again to resume.")
        if (driver := folder.driver()) not in (None, self._state["driver"]):
            raise Stopped(
                f"{folder.path}: another driver ({driver}) took over while this one hung."
            )

    def save_state(self, **keys: Any) -> None:
        """Leave word for `status`. Nothing depends on it, so a full disk is no error here."""
        self._saved_at = time.monotonic()
        if self.folder:
            state = self._state | keys
            with suppress(RgsdistError):
                write_json(self.folder.state, state, durable=False)


@contextmanager
def open_session(
    scan: Scan,
    out: PathLike | None,
    execution: Execution,
    *,
    restart: bool = False,
    meanwhile: Meanwhile = None,
) -> Iterator[Session]:
    """Check a loaded scan against its files and against `out`, and hold that folder's lease."""
    check_execution(execution)
    locations = catalog.locate_files(scan)
    folder = None if out is None else RunFolder(out)
    with ExitStack() as stack:
        earlier, surveyed = None, Catalog()
        if folder:
            stack.enter_context(folder.driving())
            if folder.submitted.exists() and BEGAN not in os.environ:  # unless this is that job
                from rgsdist.scheduler.batch.cleanup import refuse_submitted_driver

                refuse_submitted_driver(folder)
            if folder.jobs.exists():
                from rgsdist.scheduler.batch.cleanup import cancel_leftovers

                cancel_leftovers(folder)
            if folder.has_work() and not restart and (earlier := read_record(folder)):
                catalog.refuse_changes(folder.path, catalog.scan_changes(earlier.scan, scan))
                surveyed = earlier.catalog
            elif not restart:
                surveyed = _surveyed_for(scan, folder)
        session = Session(folder, execution, stack)
        try:
            # Work on part of the samples must not displace that of an earlier run.
            is_new = not (restart or earlier or (folder and folder.record.exists()))
            found = session.survey(scan, locations, surveyed, meanwhile if is_new else None)
            session.record = Record(scan, found)
            if folder and earlier:
                changes = catalog.file_changes(earlier.catalog, found, excused=session.unreadable)
                catalog.refuse_changes(folder.path, changes)
            if restart:  # only now that the new scan has proved sound
                session.restart()
            if folder and earlier and earlier.scan.judging_keys() != scan.judging_keys():
                folder.supersede_results()
            if folder and session.record != earlier:
                write_json(folder.record, session.record.to_json())
            yield session
        except TasksFailed as error:
            session.save_state(error=str(error), unreadable=error.paths)
            raise
        except (Stopped, KeyboardInterrupt, SystemExit):
            session.save_state()
            raise
        except Exception as error:
            if session.has_run:
                session.save_state(error=str(error) or type(error).__name__)
            raise
        else:
            session.save_state(ended=True)


def _surveyed_for(scan: Scan, folder: RunFolder) -> Catalog:
    """What a run of the same scan found, though it ended before it had counted anything."""
    keys = folder.read_record()
    same = keys and keys["scan"] == scan.model_dump(mode="json")
    return Record.from_json(keys).catalog if keys and same else {}
