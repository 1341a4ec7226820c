"""`rgsdist status`."""

from dataclasses import dataclass, replace
from typing import Any

from rgsdist.model.errors import RunError
from rgsdist.scheduler.progress import Jobs
from rgsdist.store.atomic import read_json
from rgsdist.store.folder import PathLike, RunFolder


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    state: str  # running, interrupted, failed or finished
    done: int  # tasks of the pass `name`
    total: int
    name: str
    counted: bool = False  # the scan's counts are complete, whatever a later stage is doing
    driver: str | None = None  # the process at work, or the job that is yet to become one
    rate: float | None = None  # events a second
    seconds_left: float | None = None
    jobs: Jobs | None = None
    failures: tuple[str, ...] = ()
    error: str | None = None


def status(out: PathLike) -> Status:
    """How far the run in a folder has come. It works from any shell, during the run too."""
    folder = RunFolder(out)
    if (driver := folder.driver()) is None:
        folder.require_run()
        waiting, ending = _submitted_driver(folder)
        # Asking the queue takes time, in which the job may have begun.
        driver = folder.driver() or waiting
    saved = read_json(folder.state) or {}
    at_rest = _at_rest(folder, saved)
    if driver is None:
        if ending and at_rest.state == "interrupted":
            return replace(at_rest, state="interrupted" if saved else "failed", error=ending)
        return at_rest
    if saved.get("driver") != driver or "name" not in saved:  # it has yet to begin a pass
        return replace(at_rest, state="running", driver=driver, failures=(), error=None)
    jobs = saved["jobs"]
    return Status(
        state="running",
        counted=at_rest.counted,
        driver=driver,
        jobs=jobs and Jobs(**jobs | {"problems": tuple(jobs["problems"])}),
        failures=tuple(saved["failures"]),
        **{key: saved[key] for key in ("name", "done", "total", "rate", "seconds_left")},
    )


def _at_rest(folder: RunFolder, saved: dict[str, Any]) -> Status:
    """What the folder holds. Only tasks that are on the disk count as done."""
    error = saved.get("error")
    if folder.counts.exists():
        tasks = (read_json(folder.counts / "zarr.json") or {}).get("attributes", {}).get("tasks", 0)
        later = (f"A later stage failed: {error}",) if error else ()
        return Status(
            state="finished", done=tasks, total=tasks, name="count", counted=True, failures=later
        )
    name, total = saved.get("name", "survey"), saved.get("total", 0)
    if "count" in saved:
        name, total = "count", saved["count"]
    elif saved.get("ended"):  # a stage that needs no counts
        return Status(state="finished", done=total, total=total, name=name)
    return Status(
        state="failed" if error else "interrupted",
        done=min(folder.ledger(name).tasks(), total),
        total=total,
        name=name,
        failures=tuple(saved.get("failures", ())),
        error=error,
    )


def _submitted_driver(folder: RunFolder) -> tuple[str | None, str | None]:
    """The driver's job if it is in the queue, and otherwise why it no longer is."""
    if not folder.submitted.exists():
        return None, None
    from rgsdist.scheduler.batch.cleanup import recorded_queue
    from rgsdist.scheduler.batch.system import Phase

    if (queue := recorded_queue(folder.submitted)) is None:
        return None, None
    try:
        jobs = queue.alive()
    except RunError as error:
        raise RunError(f"{folder.path}: cannot ask about the driver's job. {error}") from None
    for job, state in jobs.items():
        if state.phase in (Phase.HELD, Phase.STOPPED, Phase.IMPOSSIBLE):
            return None, f"the driver's job {job} cannot start: {state.reason}"
        return f"job {job}, {state.phase.name.lower()}" + (
            f" ({state.reason})" * (state.phase is Phase.QUEUED and bool(state.reason))
        ), None
    if not folder.submitted.exists():  # it has just ended the run
        return None, None
    logs = sorted(queue.folder.glob("job-*.log"), key=lambda log: log.stat().st_mtime)
    end = queue.log_end(logs[-1].stem.removeprefix("job-")) if logs else ""
    return None, f"the driver's job ended early.{end}"
