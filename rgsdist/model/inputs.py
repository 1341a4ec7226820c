"""What is known of the input files before their events are read."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Location:
    """Where a table of events is."""

    path: str
    tree: str | None = None

    @property
    def base_name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True, slots=True)
class InputFile:
    """One surveyed file."""

    location: Location
    stamp: str  # cheap to get, and changes whenever the file is written
    fingerprint: str  # of the contents, so a copied or touched file is still the same
    boundaries: tuple[int, ...]  # entries at which a read may start, from 0 to the end
    types: dict[str, str]  # the NumPy type of each search variable

    @property
    def entries(self) -> int:
        return self.boundaries[-1]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "InputFile":
        rebuilt: dict[str, Any] = {
            "location": Location(**keys["location"]),
            "boundaries": (*keys["boundaries"],),
        }
        return cls(**keys | rebuilt)


@dataclass(frozen=True, slots=True)
class Segment:
    """Entries `start` up to, but excluding, `stop` of one file."""

    file: InputFile
    start: int
    stop: int


# The files of each sample, in an order that depends on neither their folder nor the scan file.
Catalog = dict[str, list[InputFile]]
