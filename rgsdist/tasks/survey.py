"""The first pass: open every file, check the scan against it, and note its layout."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from rgsdist.events import files
from rgsdist.events.evaluate import Entries
from rgsdist.events.source import open_source
from rgsdist.model.inputs import InputFile, Location
from rgsdist.model.scan import Scan
from rgsdist.model.syntax import unparse
from rgsdist.tasks.plan import Arrays, Group, Plan, Task, digest, join
from rgsdist.tasks.recipe import Recipe, blaming

_BOUNDARY_SPACING = 20_000  # finer boundaries would only swell the catalog


def survey_plan(scan: Scan, stamps: Mapping[str, Mapping[Location, str]]) -> Plan:
    """One group for each sample in `stamps`, which has the files to open."""
    variables = scan.search.variables if scan.search else ()
    groups = []
    for sample, stamped in stamps.items():
        shared = (Recipe.of(scan, sample, variables), variables)
        tasks = [Task(item, digest(item)) for item in stamped.items()]
        groups.append(Group(sample, shared, digest(repr(shared)), tasks))
    return Plan("survey", survey_file, join, groups)


def surveyed_files(result: Arrays) -> list[InputFile]:
    lines = result["lines"].tobytes().splitlines()
    return [InputFile.from_json(json.loads(line)) for line in lines]


def survey_file(shared: tuple[Recipe, Sequence[str]], stamped: tuple[Location, str]) -> Arrays:
    (recipe, variables), (location, stamp) = shared, stamped
    with blaming(location.path), open_source(location) as source:
        # Evaluating no entries finds every unknown name, and tells each type.
        nothing, types = Entries(source, 0, 0), {}
        for key, node in recipe.expressions():
            with blaming(f"{key} {unparse(node)[:80]!r}"):
                types[node] = nothing.column(node).dtype.name
        boundaries = _thinned(source.boundaries(recipe.branches()))
    by_name = {name: types[node] for name, node in zip(variables, recipe.columns, strict=True)}
    file = InputFile(location, stamp, files.fingerprint(location), boundaries, by_name)
    return {"lines": np.frombuffer(json.dumps(file.to_json()).encode() + b"\n", np.uint8)}


def _thinned(boundaries: Sequence[int]) -> tuple[int, ...]:
    kept = [0]
    for boundary in boundaries[1:]:
        if boundary - kept[-1] >= _BOUNDARY_SPACING or boundary == boundaries[-1]:
            kept.append(int(boundary))
    return tuple(kept)
