"""`rgsdist inspect`."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from rgsdist.events import files
from rgsdist.events.blocks import concatenate
from rgsdist.events.jagged import Jagged
from rgsdist.events.layouts import NotNumbers, Values
from rgsdist.events.remote import open_storage
from rgsdist.events.root import RootFile
from rgsdist.events.source import Source, format_of, tables_in
from rgsdist.model.errors import InputError
from rgsdist.model.inputs import Location
from rgsdist.stats.sentinels import likely_sentinels
from rgsdist.store.folder import PathLike
from rgsdist.tasks.recipe import blaming

_ENTRIES = 20_000
_WINDOWS = 4
_FEW_VALUES = 8
_SUMW_TREES = ("Runs", "sumWeights")


@dataclass(frozen=True, slots=True, kw_only=True)
class Column:
    """What the inspected entries of a branch hold."""

    name: str
    type: str  # such as float32, float32[] for a list in each event, int32[3], text or unusable
    low: float | None = None  # without the likely sentinels
    high: float | None = None
    values: list[str | float] = field(default_factory=list)  # all of them, if they are few
    missing: float = 0.0  # the share that is NaN or infinite
    sentinels: list[float] = field(default_factory=list)
    sentinel_share: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Table:
    name: str | None  # None in a format without trees
    entries: int
    inspected: int  # how many of them the columns describe
    columns: list[Column]


@dataclass(frozen=True, slots=True, kw_only=True)
class Contents:
    path: str
    format: str
    bytes: int
    trees: list[Table]
    objects: dict[str, str]  # the class of everything else in a ROOT file


def inspect(file: PathLike, tree: str | None = None, *, match: Sequence[str] = ()) -> Contents:
    """List a file's trees and branches, with their types, ranges and likely sentinels.

    Parameters
    ----------
    file : a path or URL, in any format that a scan reads
    tree : only this one
    match : only branches that match one of these patterns, such as ``"Jet_*"``
    """
    path = min(named_files(file))
    with blaming(path), open_storage(path) as storage:
        kind, tables, objects = format_of(storage), [], {}
        root = RootFile(storage) if kind == "ROOT" else None
        trees: list[str | None] = [tree if root else None]
        if root and not tree:  # a framework's own records can take seconds to parse
            trees = [name for name in root.trees if name in (*root.event_trees, *_SUMW_TREES)]
        for name in trees:
            with tables_in(Location(path, name), storage, None, root=root) as source:
                names = column_names(source, match)
                ranges = windows(source.entries, _ENTRIES)
                found = glimpse(source, names, ranges)
                tables.append(
                    Table(
                        name=name,
                        entries=source.entries,
                        inspected=sum(stop - start for start, stop in ranges),
                        columns=[_described(name, found.get(name)) for name in names],
                    )
                )
        if root and not tree:
            others = root.classes.keys() - {*trees, *root.folders}
            objects = {name: kind for name, kind in root.classes.items() if name in others}
        return Contents(path=path, format=kind, bytes=storage.size, trees=tables, objects=objects)


def named_files(file: PathLike) -> list[str]:
    """What a path, glob or URL on the command line stands for."""
    path = os.path.expanduser(file).removeprefix("file://")  # noqa: PTH111 (keeps URLs)
    if not (found := files.matches(path)):
        raise InputError(f"{path}: there is no such file. Check the path.")
    return found


def column_names(source: Source, patterns: Sequence[str] = ()) -> list[str]:
    names = dict.fromkeys(source.names().values())
    return [name for name in names if not patterns or any(fnmatchcase(name, p) for p in patterns)]


def windows(entries: int, most: int) -> list[tuple[int, int]]:
    """Ranges from the start to the end of a table, which may be sorted by label."""
    if entries <= most:
        return [(0, entries)]
    size = most // _WINDOWS
    starts = [(entries - size) * window // (_WINDOWS - 1) for window in range(_WINDOWS)]
    return [(start, start + size) for start in starts]


def glimpse(
    source: Source, names: Collection[str], ranges: Sequence[tuple[int, int]]
) -> dict[str, Values]:
    """These entries of each branch that holds numbers or text."""
    parts: dict[str, list[Values]] = {name: [] for name in names}
    for start, stop in ranges:
        for name in list(parts):
            try:
                parts[name].append(_copy(source.read(name, start, stop)))
            except NotNumbers:
                del parts[name]
    return {name: concatenate(own) for name, own in parts.items()}


def _copy(values: Values) -> Values:
    """A view would keep its whole block in memory."""
    if isinstance(values, Jagged):
        return Jagged(values.offsets, _copy(values.values))
    return values.copy()


def _described(name: str, values: Values | None) -> Column:
    if values is None:
        return Column(name=name, type="unusable")
    shape = ""
    while isinstance(values, Jagged):
        values, shape = values.values, shape + "[]"
    shape += "".join(f"[{size}]" for size in values.shape[1:])
    if values.dtype.kind == "U":
        labels = np.unique(values).tolist()
        return Column(name=name, type="text" + shape, values=labels * (len(labels) <= _FEW_VALUES))
    sentinels, finite = likely_sentinels(values.ravel()), np.isfinite(values)
    real = np.unique(values[finite & ~np.isin(values, np.array([*sentinels], values.dtype))])
    numbers = real[:_FEW_VALUES].tolist()
    return Column(
        name=name,
        type=values.dtype.name + shape,
        low=real[0].item() if len(real) else None,
        high=real[-1].item() if len(real) else None,
        values=numbers * (len(real) <= _FEW_VALUES),
        missing=float(1 - finite.mean()) if values.size else 0.0,
        sentinels=list(sentinels),
        sentinel_share=sum(sentinels.values()),
    )
