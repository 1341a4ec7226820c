"""`rgsdist verify`."""

from dataclasses import dataclass

from rgsdist.events import files
from rgsdist.model.errors import ReadError
from rgsdist.stages.result import Result
from rgsdist.store.counts import SUMS, Counts, DamagedStore
from rgsdist.store.folder import PathLike, RunFolder


@dataclass(frozen=True, slots=True)
class Verdict:
    ok: bool
    problems: tuple[str, ...]
    notes: tuple[str, ...]  # inputs that are out of reach, which does the counts no harm


def verify(out: PathLike) -> Verdict:
    """Check every chunk of a finished store against its checksum, and that no input has changed."""
    result = Result(out)
    problems, notes = damage(result.folder), []
    catalog = {} if problems else result.record.catalog
    for file in (file for group in catalog.values() for file in group):
        try:
            if files.has_changed(file):
                problems.append(f"{file.location.path}: has changed since it was counted.")
        except ReadError as error:
            notes.append(str(error))
    return Verdict(not problems, tuple(problems), tuple(notes))


def damage(folder: RunFolder) -> list[str]:
    """What is wrong with `counts.zarr`."""
    try:
        counts = Counts(folder.counts)
    except DamagedStore as error:
        return [str(error)]
    problems = []
    for name in counts.names:
        try:
            # Sample by sample, to bound the memory.
            for index in range(counts.shape(name)[0]) if name in SUMS else [slice(None)]:
                counts.read(name, index)
        except DamagedStore as error:
            problems.append(str(error))
    return problems
