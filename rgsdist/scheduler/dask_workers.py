"""Run tasks on a dask client."""

import queue
import uuid
from typing import Any

from distributed import Client, Future, LocalCluster

from rgsdist.scheduler.workers import Outcome
from rgsdist.tasks.plan import Plan, Span, run_tasks


def local_cluster(workers: int) -> LocalCluster:
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


class _Opaque:
    """Keeps dask from searching a value for keys and tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run(shared: _Opaque, job: _Opaque) -> _Opaque:
    function, combine, arguments = job.value
    return _Opaque(run_tasks(function, combine, shared.value, arguments))


class DaskWorkers:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._shared: dict[str, Future] = {}
        self._started: dict[Future, Span] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()

    @property
    def slots(self) -> int:
        return sum(self._client.nthreads().values())

    def start(self, plan: Plan, span: Span) -> None:
        group = plan.groups[span.group]
        if group.shared_key not in self._shared:
            self._shared[group.shared_key] = self._client.scatter(_Opaque(group.shared), hash=False)
        job = _Opaque((plan.function, plan.combine, [task.argument for task in plan.tasks(span)]))
        key = f"{plan.name}-{uuid.uuid4().hex}"
        future = self._client.submit(_run, self._shared[group.shared_key], job, key=key)
        self._started[future] = span
        future.add_done_callback(self._ended.put)

    def collect(self, timeout: float) -> Outcome | None:
        try:
            future = self._ended.get(timeout=timeout)
        except queue.Empty:
            return None
        span = self._started.pop(future)
        try:
            return span, future.result().value
        except Exception as error:
            return span, error

    def abandon(self) -> None:
        self._client.cancel(list(self._started))
        self._shared, self._started, self._ended = {}, {}, queue.SimpleQueue()
