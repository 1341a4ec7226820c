"""Choose the workers for a command."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypedDict

from rgsdist.model.errors import InputError
from rgsdist.scheduler.progress import Listener
from rgsdist.scheduler.workers import Threads, Workers, available_cores
from rgsdist.store.folder import PathLike


class Execution(TypedDict, total=False):
    """Keywords of every function that reads events. Results never depend on them.

    threads : threads of this process, or workers of a local cluster; all cores by default
    cluster : "local", or the path of a site file
    scheduler : the address of a running dask scheduler
    client : a dask `Client`
    progress : a function that is called with each `Progress`
    """

    threads: int | None
    cluster: PathLike | None
    scheduler: str | None
    client: Any
    progress: Listener | None


def check_execution(execution: Execution) -> None:
    if unknown := set(execution) - set(Execution.__annotations__):
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if sum(execution.get(key) is not None for key in ("cluster", "scheduler", "client")) > 1:
        raise InputError("give only one of cluster, scheduler and client.")
    if (threads := execution.get("threads")) is not None and threads < 1:
        raise InputError(f"threads: it must be at least 1, not {threads}.")


@contextmanager
def open_workers(execution: Execution) -> Iterator[Workers]:
    threads = execution.get("threads") or available_cores()
    cluster, client = execution.get("cluster"), execution.get("client")
    scheduler: Any = execution.get("scheduler")
    with ExitStack() as stack:
        if cluster is None and scheduler is None and client is None:
            pool = Threads(threads)
            stack.callback(pool.close)
            yield pool
            return
        from distributed import Client

        from rgsdist.scheduler.dask_workers import DaskWorkers, local_cluster

        if cluster is not None:
            scheduler = stack.enter_context(local_cluster(threads))
        yield DaskWorkers(client or stack.enter_context(Client(scheduler, set_as_default=False)))
