"""What every stage that reads events starts from: a checked scan, its files, and the driver."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from rgsdist.model.errors import InputError, RgsdistError
from rgsdist.model.scan import PARTS, Scan
from rgsdist.scheduler.driver import UnreadableFiles, drive
from rgsdist.scheduler.execution import Execution, check_execution, open_workers
from rgsdist.scheduler.fold import Fold
from rgsdist.scheduler.progress import Progress
from rgsdist.scheduler.workers import Workers
from rgsdist.stages import catalog
from rgsdist.stages.catalog import Record
from rgsdist.store.atomic import read_json, write_json
from rgsdist.store.folder import PathLike, RunFolder
from rgsdist.tasks.plan import Arrays, Plan


class Session:
    """Runs passes over the events of `record`. Workers start with the first pass."""

    record: Record

    def __init__(self, folder: RunFolder | None, execution: Execution, stack: ExitStack) -> None:
        self.folder = folder
        self._execution, self._stack = execution, stack
        self._workers: Workers | None = None
        self._state: dict[str, Any] = {}
        self._saved_at = time.monotonic()

    def run(self, plan: Plan, *, keep: bool = False) -> Iterator[Arrays]:
        """Run a pass, or resume it, and give the result of each of its groups in turn.

        With `keep` the results stay in the run folder, and the same plan later reads no event.
        A pass discards what an earlier one of the same name has kept.
        """
        fold = Fold(plan, self.folder.ledger(plan.name) if self.folder else None)
        if fold.done < plan.size:
            if self._workers is None:
                self._workers = self._stack.enter_context(open_workers(self._execution))
            drive(fold, self._workers, self._on_progress)
        if keep:
            fold.commit()
        return fold.results()

    @property
    def has_run(self) -> bool:
        return self._workers is not None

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
        return sums * np.array([factor, factor**2, 1.0])

    def _on_progress(self, progress: Progress) -> None:
        if listener := self._execution.get("progress"):
            listener(progress)
        changed = progress.name != self._state.get("name")
        self._state = asdict(progress)
        if changed or time.monotonic() - self._saved_at > 0.5:
            self.save_state()

    def save_state(self, **keys: Any) -> None:
        """Leave word for `status`. Nothing depends on it, so a full disk is no error here."""
        self._saved_at = time.monotonic()
        if self.folder:
            with suppress(RgsdistError):
                write_json(self.folder.state, self._state | keys, durable=False)


@contextmanager
def open_session(
    scan: Scan, out: PathLike | None, execution: Execution, *, restart: bool = False
) -> Iterator[Session]:
    """Check a loaded scan against its files and against `out`, and hold that folder's lease."""
    check_execution(execution)
    locations = catalog.locate_files(scan)
    folder = None if out is None else RunFolder(out)
    with ExitStack() as stack:
        earlier, unreadable = None, []
        if folder:
            stack.enter_context(folder.driving())
            unreadable = (read_json(folder.state) or {}).get("unreadable", [])
            if folder.has_work() and not restart and (earlier := read_record(folder)):
                catalog.refuse_changes(folder.path, catalog.scan_changes(earlier.scan, scan))
        session = Session(folder, execution, stack)
        try:
            found = catalog.survey(scan, locations, earlier.catalog if earlier else {}, session.run)
            session.record = Record(scan, found)
            if folder and earlier:
                changes = catalog.file_changes(earlier.catalog, found, excused=unreadable)
                catalog.refuse_changes(folder.path, changes)
            if folder and restart:  # only now that the new scan has proved sound
                folder.clear()
            if folder and session.record != earlier:
                write_json(folder.record, session.record.to_json())
            yield session
        except RgsdistError as error:
            failed = error.paths if isinstance(error, UnreadableFiles) else unreadable
            if session.has_run:
                session.save_state(error=str(error), unreadable=failed)
            raise
        except BaseException:
            session.save_state(unreadable=unreadable)
            raise


def read_record(folder: RunFolder) -> Record | None:
    """The scan that last ran in a folder. The store has a copy, should `run.json` be lost."""
    keys = read_json(folder.record)
    if keys is None and folder.counts.exists():
        from rgsdist.store.counts import Counts

        keys = Counts(folder.counts).attributes
    return None if keys is None else Record.from_json(keys)
