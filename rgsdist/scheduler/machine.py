"""How much memory this process may still take."""

import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Room(NamedTuple):
    free: int  # bytes
    limit: str  # what sets it, in words


def memory_room() -> Room:
    """What other programs hold just now does not count: it may be free in a minute."""
    used = psutil.Process().memory_info()
    rooms = [Room(psutil.virtual_memory().total - used.rss, "the machine's memory")]
    groups = cgroup_limits(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    rooms += [Room(cap - used.rss, "the limit of this job or container") for cap in groups]
    for kind, taken, limit in (
        (resource.RLIMIT_AS, used.vms, "ulimit -v"),
        (resource.RLIMIT_DATA, getattr(used, "data", used.rss), "ulimit -d"),
    ):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            rooms.append(Room(cap - taken, limit))
    return min(rooms)


def cgroup_limits(membership: Path, root: Path) -> Iterator[int]:
    """The memory limits of our control group and of those above it, in version 1 or 2."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        group = Path(name.lstrip("/"))
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # absent, or "max"
                yield int((root / controllers / folder / file).read_text())
