"""Where tasks run."""

import os
import queue
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from rgsdist.tasks.plan import Arrays, Plan, Span, run_tasks

Outcome = tuple[Span, Arrays | BaseException]


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks can run at once just now."""

    def start(self, plan: Plan, span: Span) -> None: ...

    def collect(self, timeout: float) -> Outcome | None:
        """What one started span gave, or None if none ends in time."""

    def abandon(self) -> None:
        """Forget all started spans."""


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Threads:
    """Threads of this process. Decompression and the kernels release the interpreter lock."""

    def __init__(self, threads: int) -> None:
        self.slots = threads
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix="rgsdist")
        self._started: dict[Future[Arrays], Span] = {}
        self._ended: queue.SimpleQueue[Future[Arrays]] = queue.SimpleQueue()

    def start(self, plan: Plan, span: Span) -> None:
        arguments = [task.argument for task in plan.tasks(span)]
        shared = plan.groups[span.group].shared
        future = self._pool.submit(run_tasks, plan.function, plan.combine, shared, arguments)
        self._started[future] = span
        future.add_done_callback(self._ended.put)

    def collect(self, timeout: float) -> Outcome | None:
        try:
            future = self._ended.get(timeout=timeout)
        except queue.Empty:
            return None
        return self._started.pop(future), future.exception() or future.result()

    def abandon(self) -> None:
        for future in self._started:
            future.cancel()
        self._started, self._ended = {}, queue.SimpleQueue()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
