"""Find input files, and tell whether they have changed."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

import xxhash

from rgsdist.events.source import reading
from rgsdist.model.errors import InputError
from rgsdist.model.inputs import InputFile, Location

_ENDS = 2**21


def locate(patterns: Iterable[str], tree: str | None) -> list[Location]:
    """The files that paths and globs name, ordered by base name."""
    found: dict[str, Location] = {}
    for pattern in patterns:
        paths = [pattern] if Path(pattern).is_file() else glob.glob(pattern, recursive=True)  # noqa: PTH207
        if not paths:
            raise InputError(f"no file matches {pattern}. Paths are relative to the scan file.")
        for path in paths:
            if (real := os.path.realpath(path)) in found:
                raise InputError(f"{path} is listed twice, so it would count twice. Remove one.")
            found[real] = Location(os.path.abspath(path), tree)  # noqa: PTH100 (keeps links)
    return sorted(found.values(), key=lambda location: (location.base_name, location.path))


def stamp(location: Location) -> str:
    """Size and time of the last write, without opening the file."""
    with reading(location):
        status = Path(location.path).stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def fingerprint(location: Location) -> str:
    """Size and a hash of both ends, where ROOT keeps a file's unique id and its index."""
    with reading(location), Path(location.path).open("rb") as file:
        digest = xxhash.xxh3_128(file.read(_ENDS))
        size = file.seek(0, os.SEEK_END)
        file.seek(max(_ENDS, size - _ENDS))
        digest.update(file.read())
    return f"{size}:{digest.hexdigest()}"


def has_changed(file: InputFile) -> bool:
    location = file.location
    return stamp(location) != file.stamp and fingerprint(location) != file.fingerprint
