"""What the driver tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    """The state of one pass."""

    name: str
    done: int  # tasks
    total: int
    events_done: int
    events_total: int
    rate: float  # events a second since this driver began the pass
    seconds_left: float | None
    failures: tuple[str, ...] = ()


Listener = Callable[[Progress], None]
