"""A copy of a folder, taken just before a change to it, is what a crash there would leave."""

import contextlib
import os
import shutil
import sys
import threading

import pytest

import rgsdist
from rgsdist.scheduler import driver
from rgsdist.scheduler.fold import Fold
from rgsdist.scheduler.workers import Threads
from rgsdist.store.ledger import Ledger
from rgsdist.tasks.plan import Span
from tests.batch.scans import bits, write_scan
from tests.scheduler.plans import expected, run, scripted_plan, value

_watchers = []
sys.addaudithook(lambda *event: _watchers and _watchers[0](*event))  # cannot be removed


@contextlib.contextmanager
def crashes_of(folder):
    copies, lock, copying = [], threading.Lock(), threading.local()

    def copy(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") or (
            event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        )
        if changes and f"{folder}/" in str(arguments[0]) and not vars(copying):
            copying.now = True
            with lock, contextlib.suppress(shutil.Error, FileNotFoundError):  # Zarr has threads
                target = folder.with_name(f"crash-{len(os.listdir(folder.parent))}")  # noqa: PTH208
                shutil.copytree(folder, target, ignore=shutil.ignore_patterns("driver.lock"))
                copies.append(target)
            del copying.now

    _watchers.append(copy)
    try:
        yield copies
    finally:
        _watchers.clear()


def test_a_crash_at_any_step_of_a_commit_loses_and_doubles_nothing(tmp_path):
    plan, work = scripted_plan(11), tmp_path / "work"
    work.mkdir()
    fold, crashes = Fold(plan, Ledger(work)), []
    for numbers in [0, 5], [1, 7], [10, 2, 6], [3], [4, 9], [8]:
        safe = fold.done
        for number in numbers:
            fold.add(Span(0, number, number + 1), value(number))
        with crashes_of(work) as copies:
            fold.commit()
        crashes += [(copy, safe) for copy in copies]

    assert len(crashes) > 30
    with contextlib.closing(Threads(1)) as threads:
        for copy, safe in crashes:
            assert safe <= Fold(plan, Ledger(copy)).done == Ledger(copy).tasks()
            assert run(plan, threads, Ledger(copy)) == expected(11)


@pytest.mark.system
def test_a_crash_at_any_step_of_a_scan_resumes_to_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "_COMMIT_SECONDS", 0)
    scan, out = write_scan(tmp_path, tasks=6), tmp_path / "runs" / "out"
    with crashes_of(out) as crashes:
        rgsdist.scan(scan, out, threads=1)
    monkeypatch.undo()

    # Steps that differ only within the unfinished store, which is written anew, are alike.
    def outside_draft(copy):
        names = (str(path.relative_to(copy)) for path in copy.rglob("*"))
        return frozenset(name for name in names if ".partial/" not in name)

    distinct = {outside_draft(copy): copy for copy in crashes}
    assert len(distinct) > 30
    for copy in distinct.values():
        rgsdist.scan(scan, copy, threads=1)
        assert bits(copy) == bits(out), copy
