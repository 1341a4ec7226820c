"""A finished scan."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rgsdist.model.digits import number
from rgsdist.model.errors import InputError
from rgsdist.model.points import CutPoints
from rgsdist.model.record import Record
from rgsdist.model.region import Region
from rgsdist.model.scan import Scan
from rgsdist.model.selection import selection_text
from rgsdist.stages.notebook import table_html
from rgsdist.store.counts import Counts
from rgsdist.store.folder import PathLike, RunFolder

if TYPE_CHECKING:
    from rgsdist.stages.outcome import Outcome


class Result:
    """The counts in a run folder. Nothing here reads an event file."""

    def __init__(self, out: PathLike) -> None:
        self.folder = RunFolder(out)
        self.folder.require_run()
        if not self.folder.counts.exists():
            raise InputError(
                f"{out}: holds no finished scan. `rgsdist run SCAN -o {out}` starts or finishes "
                "one, and `rgsdist status` says how far it is."
            )

    def __fspath__(self) -> str:
        return str(self.folder.path)

    def __repr__(self) -> str:
        return f"Result({self.__fspath__()!r})"

    def _repr_html_(self) -> str:
        rows = [
            (name, self.scan.samples[name].role, f"{entries:,.0f}", number(sumw))
            for name, (sumw, _, entries) in zip(
                self.samples, self.counts.totals.sum(1), strict=True
            )
        ]
        caption = f"{len(self):,} cut-points on {', '.join(self.points.variables)}, in {self!r}"
        return table_html(["sample", "role", "entries", "yield before any cut"], rows, caption)

    def __len__(self) -> int:
        return self.counts.shape("sumw")[-1]

    @cached_property
    def counts(self) -> Counts:
        return Counts(self.folder.counts)

    @cached_property
    def record(self) -> Record:
        """The scan with its latest objective, and its files."""
        return Record.from_json(self.folder.read_record() or self.counts.attributes)

    @property
    def scan(self) -> Scan:
        return self.record.scan

    @property
    def points(self) -> CutPoints:
        return self.counts.points

    @cached_property
    def samples(self) -> list[str]:
        """The order of the samples in the store."""
        return list(self.counts.read("sample"))

    def rows(self, samples: Sequence[str]) -> list[int]:
        return [self.samples.index(name) for name in samples]

    @cached_property
    def shares(self) -> np.ndarray:
        """(samples, parts)"""
        return self.counts.read("share")

    def region(self, point: int) -> Region:
        if not 0 <= point < len(self.points):
            raise InputError(f"there is no point {point}: choose from 0 to {len(self.points) - 1}.")
        return self.points.region(point)

    def selection(self, point: int) -> str:
        """The cuts of a point in ROOT's syntax, without the preselection."""
        return self.text(self.region(point))

    def text(self, region: Region) -> str:
        """The selection of any region over the search's variables."""
        return selection_text(region, self.scan, self._types)

    @cached_property
    def _types(self) -> dict[str, str]:
        return self.record.types()

    def best(self, **options: Any) -> "list[Outcome]":
        """See `rgsdist.best`."""
        from rgsdist.stages.best import best

        return best(self, **options)


def open(out: PathLike) -> Result:
    """Open the folder of a finished scan."""
    return out if isinstance(out, Result) else Result(out)


def read_record(folder: RunFolder) -> Record | None:
    """The scan that last ran in a folder. The store has a copy, should `run.json` be lost."""
    keys = folder.read_record()
    if keys is None and folder.counts.exists():
        keys = Counts(folder.counts).attributes
    return None if keys is None else Record.from_json(keys)
