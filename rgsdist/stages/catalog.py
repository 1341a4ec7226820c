"""Find and survey a scan's files, and refuse to mix a run with a changed scan or input."""

import itertools
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from rgsdist.events import files
from rgsdist.events.memory import MemoryTable
from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.inputs import MEMORY, Catalog, InputFile, Location, is_url
from rgsdist.model.record import Record
from rgsdist.model.sample import Sample
from rgsdist.model.scan import Scan
from rgsdist.tasks.plan import Arrays, Plan
from rgsdist.tasks.recipe import blaming
from rgsdist.tasks.seeds import seed_sources
from rgsdist.tasks.survey import survey_plan, surveyed_files

_warn = logging.getLogger("rgsdist").warning
_WRITTEN = "it was written or touched, and is too large to compare in full"


def locate_files(scan: Scan) -> dict[str, list[Location]]:
    found = {}
    for name, sample in scan.samples.items():
        if sample.events is not None:
            with blaming(f"samples.{name}.events"):
                found[name] = [Location(MEMORY + name, events=MemoryTable.of(sample.events.data))]
            continue
        tree = sample.tree or scan.tree
        with blaming(f"samples.{name}.files"):
            found[name] = files.locate(sample.files, tree, may_be_lost=sample.skip_unreadable)
        with blaming(f"samples.{name}.friends"):
            found[name] = files.befriend(found[name], sample.friends)
    for name in seed_sources(scan, scan.search) if scan.search else ():
        if name not in found:
            if not files.matches(name):
                hint = suggestion(Location(name).base_name, scan.simulated)
                raise InputError(f"search.points_from: {name} is no sample and no file. {hint}")
            with blaming("search.points_from"):
                found[name] = files.locate([name], scan.tree)
    return found


def survey(
    scan: Scan,
    locations: Mapping[str, list[Location]],
    known: Catalog,
    run: Callable[[Plan], Iterator[Arrays]],
) -> Catalog:
    """The catalog of a scan. Files of `known` that have not been written since are not opened."""
    earlier = {(name, file.location): file for name, group in known.items() for file in group}
    # New remote files are left to the workers, who ask in parallel and try again.
    stamps = files.stamps(
        at
        for name, group in locations.items()
        for at in group
        if (name, at) in earlier or not is_url(at.path)
    )
    found = {
        (name, at): file
        for (name, at), file in earlier.items()
        if file.stamp and stamps.get(at) == file.stamp and _suffices(file, scan.samples.get(name))
    }
    unknown = {
        name: new
        for name, group in locations.items()
        if (new := {at: stamps.get(at, "") for at in group if (name, at) not in found})
    }
    if unknown:
        for name, result in zip(unknown, run(survey_plan(scan, unknown)), strict=True):
            found |= {(name, file.location): file for file in surveyed_files(result)}
    catalog = {
        name: sorted((replace(found[name, at], location=at) for at in group), key=_identity)
        for name, group in locations.items()
    }
    for name in catalog:
        with blaming(f"samples.{name}"):
            _check_sample(Record(scan, catalog), name)
            _check_copies(catalog[name])
    _check_sharing(scan, catalog)
    return catalog


def _suffices(file: InputFile, sample: Sample | None) -> bool:
    """Whether an earlier survey still holds, should `skip_unreadable` have been changed."""
    return file.read_through if sample and sample.skip_unreadable else not file.skipped


def _check_sample(record: Record, name: str) -> None:
    """Refuse a sample that has no usable file or `sumw`, and tell of files that add no events."""
    group = record.catalog[name]
    if all(file.skipped or file.note for file in group):
        first = group[0]
        raise InputError(first.skipped or f"{first.location.path}: {first.note}")
    if name in record.scan.samples and (sumw := record.sumw(name)) is not None and not sumw > 0:
        raise InputError(f"sumw: the files add up to {sumw}. Name the right branch or bin.")
    for what, lines in (
        ("skipped as unreadable", [file.skipped for file in group if file.skipped]),
        ("without a tree of events", [file.location.path for file in group if file.note]),
    ):
        if lines:
            _warn(
                "sample %r: %d of %d files %s:%s", name, len(lines), len(group), what, _list(lines)
            )


def _check_copies(group: list[InputFile]) -> None:
    """Refuse a copy or hard link of a file. A numbered series of them is a test of load."""
    originals: dict[str, Location] = {}
    repeats = []
    for file in group:
        at = file.location
        if file.entries and (first := originals.setdefault(files.contents(file), at)) != at:
            repeats.append(f"{at.path} is a copy of {first.path}")
            names = {first.base_name, at.base_name}
            if len(names) == 1 or len({re.sub(r"\d+", "0", name) for name in names}) > 1:
                raise InputError(f"{repeats[-1]}, so it would count twice. Remove one.")
    if repeats:
        _warn("the same events count more than once, so errors are too small:%s", _list(repeats))


def _check_sharing(scan: Scan, catalog: Catalog) -> None:
    """Refuse a background that takes in events of another sample, as a wide glob does."""
    events = {
        name: {
            (files.contents(f), f.location.tree, own.selection, own.weight, own.lumi): f
            for f in catalog.get(name, ())
            if f.entries
        }
        for name, own in scan.samples.items()
    }
    for pair in itertools.combinations(events, 2):
        ours, theirs = (events[name] for name in pair)
        roles = {scan.samples[name].role for name in pair}
        if "background" in roles and "data" not in roles and (both := ours.keys() & theirs.keys()):
            path = min(theirs[key].location.path for key in both)
            fault = f"samples {pair[0]!r} and {pair[1]!r} both count the events of {path}."
            cure = "Narrow `files`, or tell them apart with `selection`."
            if ours.keys() != theirs.keys():
                raise InputError(f"{fault} {cure}")
            _warn("%s Unless that is meant as a null test: %s", fault, cure)


def _list(lines: list[str]) -> str:
    more = f"\n  and {len(lines) - 10} more" if len(lines) > 10 else ""
    return "".join(f"\n  {line}" for line in lines[:10]) + more


def _identity(file: InputFile) -> tuple[str, str]:
    return file.location.base_name, file.fingerprint


def scan_changes(old: Scan, new: Scan) -> list[str]:
    """The differences that would change the sums."""
    return list(_differences("", old.counting_keys(), new.counting_keys()))


def _differences(key: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            yield from _differences(f"{key}.{name}".lstrip("."), old.get(name), new.get(name))
        if key == "search.grid" and old == new and list(old) != list(new):
            yield f"{key}: its axes are in another order"
    elif old != new:
        yield f"{key}: was {_brief(old)}, is now {_brief(new)}"


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"[:300]
    if isinstance(value, dict):
        return " ".join(_brief(item) for item in value.values() if item is not None)
    return "absent" if value is None else repr(value)


def file_changes(old: Catalog, new: Catalog, *, excused: list[str]) -> list[str]:
    """Files that were added, removed or rewritten. Moving or touching a file changes nothing.

    Files in `excused` could not be read, so they may be replaced.
    """
    changes = []
    for sample in {**old, **new}:
        before, after = ({_identity(f): f for f in c.get(sample, [])} for c in (old, new))
        gone = {before[key].location.path for key in before.keys() - after.keys()}
        come = {after[key].location.path for key in after.keys() - before.keys()}
        alike = {*map(files.contents, before.values())}
        touched = {file.location.path for file in after.values() if files.contents(file) in alike}
        changes += [
            f"{path}: {_WRITTEN if path in touched else 'its contents changed'}"
            for path in sorted((gone & come) - {*excused})
        ]
        changes += [f"{path}: no longer in sample {sample!r}" for path in sorted(gone - come)]
        changes += [f"{path}: new in sample {sample!r}" for path in sorted(come - gone)]
        if not gone and not come and len(old[sample]) != len(new[sample]):
            changes.append(f"sample {sample!r}: copies of a file were added or removed")
    return changes


def refuse_changes(folder: object, changes: list[str]) -> None:
    if changes:
        raise InputError(
            f"{folder} holds counts of another scan:{_list(changes)}\n"
            "Undo that, choose another folder with -o, or discard them with `run --restart`."
        )
