"""The one loop that runs every pass."""

import time
from collections import deque

from rgsdist.model.errors import ReadError, RunError
from rgsdist.scheduler.fold import Fold
from rgsdist.scheduler.progress import Listener, Progress
from rgsdist.scheduler.workers import Workers
from rgsdist.tasks.plan import Span, halves

_COMMIT_SECONDS = 1.0
_COMMIT_BYTES = 2**28
_TICK_SECONDS = 0.2


class UnreadableFiles(RunError):
    """All other tasks of a pass are done."""

    def __init__(self, errors: list[ReadError]) -> None:
        self.paths = sorted({error.path for error in errors})
        reasons = list(dict.fromkeys(map(str, errors)))
        super().__init__("\n".join([*reasons, "The rest is done and kept: run again to finish."]))


def drive(fold: Fold, workers: Workers, listener: Listener) -> None:
    """Run the tasks that `fold` lacks. However this ends, finished work is kept."""
    try:
        _Driver(fold, workers, listener).run()
    except BaseException:
        workers.abandon()
        fold.commit()
        raise


class _Driver:
    def __init__(self, fold: Fold, workers: Workers, listener: Listener) -> None:
        self._fold, self._workers, self._listener = fold, workers, listener
        self._waiting = deque(fold.missing())
        self._running: set[Span] = set()
        self._failures: list[ReadError] = []
        self._events = sum(task.events for group in fold.plan.groups for task in group.tasks)
        self._began, self._resumed_at = time.monotonic(), (fold.done, fold.events_done)

    def run(self) -> None:
        committed = reported = self._began
        self._report()
        while self._waiting or self._running:
            self._start_tasks()
            self._take_result()
            now = time.monotonic()
            if now - committed > _COMMIT_SECONDS or self._fold.uncommitted_bytes > _COMMIT_BYTES:
                self._fold.commit()
                committed = now
            if now - reported > _TICK_SECONDS and (self._waiting or self._running):
                self._report()
                reported = now
        self._report()
        if self._failures:
            raise UnreadableFiles(self._failures)

    def _start_tasks(self) -> None:
        window = 2 * max(1, self._workers.slots)
        while self._waiting and len(self._running) < window:
            span = self._waiting.popleft()
            if span.size > 1:
                self._waiting.extendleft(reversed(halves(span)))
            else:
                self._workers.start(self._fold.plan, span)
                self._running.add(span)

    def _take_result(self) -> None:
        if (outcome := self._workers.collect(_TICK_SECONDS)) is None:
            return
        span, result = outcome
        self._running.remove(span)
        if isinstance(result, ReadError):
            self._failures.append(result)
        elif isinstance(result, BaseException):
            raise result
        else:
            self._fold.add(span, result)

    def _report(self) -> None:
        fold, elapsed = self._fold, max(time.monotonic() - self._began, 1e-9)
        tasks, events = fold.done - self._resumed_at[0], fold.events_done - self._resumed_at[1]
        left = None
        if events:
            left = elapsed * (self._events - fold.events_done) / events
        elif tasks:
            left = elapsed * (fold.plan.size - fold.done) / tasks
        self._listener(
            Progress(
                name=fold.plan.name,
                done=fold.done,
                total=fold.plan.size,
                events_done=fold.events_done,
                events_total=self._events,
                rate=events / elapsed,
                seconds_left=left,
                failures=tuple(dict.fromkeys(map(str, self._failures))),
            )
        )
