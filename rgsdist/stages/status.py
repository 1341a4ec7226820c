"""`rgsdist status`."""

from dataclasses import dataclass

from rgsdist.store.atomic import read_json
from rgsdist.store.folder import PathLike, RunFolder


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    state: str  # running, interrupted, failed or finished
    done: int  # tasks of the pass `name`
    total: int
    name: str
    rate: float | None = None  # events a second
    seconds_left: float | None = None
    failures: tuple[str, ...] = ()
    error: str | None = None


def status(out: PathLike) -> Status:
    """How far the run in a folder has come. It works from any shell, during the run too."""
    folder = RunFolder(out)
    running = folder.driver() is not None
    if not running:
        folder.require_run()
    if folder.counts.exists() and not running:
        tasks = (read_json(folder.counts / "zarr.json") or {}).get("attributes", {}).get("tasks", 0)
        return Status(state="finished", done=tasks, total=tasks, name="count")
    saved = read_json(folder.state) or {}
    return Status(
        state="running" if running else "failed" if "error" in saved else "interrupted",
        done=saved.get("done", 0),
        total=saved.get("total", 0),
        name=saved.get("name", "survey"),
        rate=saved.get("rate") if running else None,
        seconds_left=saved.get("seconds_left") if running else None,
        failures=tuple(saved.get("failures", ())),
        error=None if running else saved.get("error"),
    )
