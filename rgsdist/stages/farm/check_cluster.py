"""`rgsdist check-cluster`."""

import socket
import time
from dataclasses import dataclass

import numpy as np

from rgsdist.model.errors import RunError
from rgsdist.model.site import Site, load_site
from rgsdist.scheduler.clusters import site_workers
from rgsdist.scheduler.driver import drive
from rgsdist.scheduler.fold import Fold
from rgsdist.scheduler.progress import Listener, Progress
from rgsdist.store.folder import PathLike
from rgsdist.tasks.plan import Arrays, Group, Plan, Task, add


@dataclass(frozen=True, slots=True)
class SiteCheck:
    ok: bool
    seconds: float
    host: str | None = None  # where the job ran
    problem: str | None = None


def check_cluster(
    site: PathLike | Site, *, timeout: float = 600, progress: Listener | None = None
) -> SiteCheck:
    """Send one job with one tiny task, and wait up to `timeout` seconds for the answer."""
    loaded, began = load_site(site), time.monotonic()
    fold = Fold(Plan("check", _host_name, add, [Group("site", None, "none", [Task(0, "")])]), None)

    def watch(now: Progress) -> None:
        if progress:
            progress(now)
        if now.done or not now.jobs:
            return
        if now.jobs.problems:
            raise RunError(now.jobs.problems[-1] + workers.advice_on(now.jobs.problems[-1]))
        if time.monotonic() - began > timeout:
            raise RunError(
                f"no answer in {timeout:g} s. Jobs: {now.jobs}. If the queue is long, raise "
                "--timeout."
            )

    try:
        with site_workers(loaded, None) as workers:
            drive(fold, workers, watch)
            seconds = time.monotonic() - began
    except RunError as error:
        return SiteCheck(ok=False, seconds=time.monotonic() - began, problem=str(error))
    return SiteCheck(ok=True, seconds=seconds, host=str(next(fold.results())["host"]))


def _host_name(*_: object) -> Arrays:
    return {"host": np.array(socket.gethostname())}
