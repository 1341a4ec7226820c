"""What the driver tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Jobs:
    """The jobs of a cluster that rgsdist started. Connected ones also count as running."""

    queued: int
    running: int
    connected: int
    waiting_for: str  # the batch system's reasons for keeping jobs in the queue
    problems: tuple[str, ...]  # the latest
    dashboard: str
    tunnel: str  # the command that brings the dashboard to another machine

    def __str__(self) -> str:
        why = f" ({self.waiting_for})" if self.waiting_for else ""
        return f"{self.queued} queued{why}, {self.running} running, {self.connected} connected"


@dataclass(frozen=True, slots=True)
class Progress:
    """The state of one pass."""

    name: str
    done: int  # tasks
    total: int
    events_done: int
    events_total: int
    rate: float  # events a second, of late
    seconds_left: float | None
    failures: tuple[str, ...] = ()
    slots: int = 1  # tasks that can run at once; none while waiting for workers
    jobs: Jobs | None = None


Listener = Callable[[Progress], None]
