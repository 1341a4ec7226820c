"""The one interface to a table of events."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from rgsdist.events.root import open_tree
from rgsdist.model.errors import ReadError, RgsdistError
from rgsdist.model.inputs import Location


class Source(Protocol):
    """An open table."""

    @property
    def entries(self) -> int: ...

    def names(self) -> Collection[str]:
        """Every branch or column."""

    def boundaries(self, names: Collection[str]) -> list[int]:
        """Entries, from 0 to the end, at which reading `names` can start without waste."""

    def read(self, name: str, start: int, stop: int) -> Any:
        """The values of a branch in its stored type. An empty range reads nothing."""


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """Turn whatever a library raises for a damaged or unreachable file into `ReadError`."""
    try:
        yield
    except (RgsdistError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise ReadError(
            f"{location.path}: cannot be read ({reason}). Check that it is whole and reachable.",
            location.path,
        ) from error


@contextmanager
def open_source(location: Location) -> Iterator[Source]:
    with reading(location), open_tree(location) as source:
        yield source
