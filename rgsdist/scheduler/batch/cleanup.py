"""Leave no job and no key behind, even if the driver is killed."""

import logging
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rgsdist.model.errors import RunError
from rgsdist.scheduler.batch.htcondor import HTCondor
from rgsdist.scheduler.batch.local import Processes
from rgsdist.scheduler.batch.slurm import Slurm
from rgsdist.scheduler.batch.system import BatchQueue, Phase, Queue
from rgsdist.store.atomic import read_json, write_json, writing
from rgsdist.store.folder import RunFolder

BATCH_SYSTEMS: dict[str, type[BatchQueue]] = {"slurm": Slurm, "htcondor": HTCondor}
_SYSTEMS: dict[str, type[Queue]] = {**BATCH_SYSTEMS, "local": Processes}
_EMPTYING_SECONDS = 60


def record_queue(path: Path, queue: Queue) -> None:
    """Write down how to find jobs. That comes before the first is submitted."""
    system = next(name for name, kind in _SYSTEMS.items() if isinstance(queue, kind))
    keys = {"system": system, "name": queue.name, "folder": str(queue.folder)}
    write_json(path, keys | {"home": str(path.resolve())})


def recorded_queue(path: Path) -> Queue | None:
    keys = read_json(path)
    # A copy of a run folder has no claim on the jobs of the original.
    if not keys or keys["home"] != str(path.resolve()):
        return None
    if not re.fullmatch(r"rgsdist-[\w-]+", keys["name"]):
        return None
    return _SYSTEMS[keys["system"]](keys["name"], Path(keys["folder"]))


def empty(queue: Queue) -> int:
    """Cancel all jobs, and wait until they are gone. Gives their number."""
    deadline, jobs = time.monotonic() + _EMPTYING_SECONDS, set[str]()
    with suppress(RunError):
        jobs |= set(queue.alive())
    queue.cancel()
    delay = 0.1
    while alive := queue.alive():
        if time.monotonic() > deadline:
            raise RunError(f"jobs {', '.join(alive)} are cancelled, but have not yet ended.")
        if not alive.keys() <= jobs:  # one was being submitted
            jobs |= set(alive)
            queue.cancel()
        time.sleep(delay := min(1.5 * delay, 2))
    return len(jobs)


def _remove_folder(queue: Queue, out: RunFolder | None) -> None:
    if out:
        with suppress(OSError):
            for log in queue.folder.glob("job-*.log"):
                if log.stat().st_size:
                    shutil.copyfile(log, out.logs / log.name.replace("job", "worker"))
    if queue.folder.name == queue.name:
        shutil.rmtree(queue.folder, ignore_errors=True)


@contextmanager
def private_folder(queue: Queue, out: RunFolder | None) -> Iterator[None]:
    """The folder for a queue's keys and logs. The logs end up in `out`."""
    if out:
        record_queue(out.jobs, queue)
    try:
        with writing(queue.folder):
            queue.folder.mkdir(mode=0o700, parents=True)
        yield
    finally:
        _remove_folder(queue, out)


def cancel_jobs(queue: Queue, out: RunFolder | None) -> int:
    """Empty a queue of workers. Should that fail, its record stays for the next driver."""
    try:
        cancelled = empty(queue)
    except RunError as error:
        logging.getLogger("rgsdist").warning(
            "jobs named %s may be left. They end as soon as they start. %s", queue.name, error
        )
        return 0
    if out:
        out.jobs.unlink(missing_ok=True)
    return cancelled


def cancel_leftovers(out: RunFolder) -> int:
    """Cancel the workers of a driver that was killed, and remove their keys."""
    if (queue := recorded_queue(out.jobs)) is None:
        return 0
    cancelled = cancel_jobs(queue, out)
    _remove_folder(queue, out)
    return cancelled


def refuse_submitted_driver(out: RunFolder) -> None:
    """A driver that waits in the queue holds no lease yet. One that cannot start is removed."""
    queue = recorded_queue(out.submitted)
    if not isinstance(queue, BatchQueue) or not shutil.which(queue.submit_command):
        return  # on a machine without the batch system, the lease must do
    for job, state in queue.alive().items():
        if state.phase in (Phase.QUEUED, Phase.RUNNING):
            raise RunError(
                f"{out.path}: another driver is submitted here (job {job}). Follow it with "
                "`rgsdist status`, or stop it with `rgsdist cancel`."
            )
    empty(queue)
    out.submitted.unlink(missing_ok=True)
