"""Which regions of a run folder are its answer: those of `refine`, or those of `best`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.scan import Scan
from rgsdist.stages.binned import ProcessYields
from rgsdist.stages.catalog import Record
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.refinement import Refinement
from rgsdist.stats.judge import rivals
from rgsdist.store.folder import RunFolder


def check_origin(of: str | None, *choices: str) -> None:
    if of is not None and of not in choices:
        raise InputError(f"of: {of!r} is unknown. {suggestion(of, choices)}")


def refuse_options(stage: str, options: Mapping[str, Any]) -> None:
    """A saved result was chosen under its own objective, and cannot be ranked again."""
    if options:
        raise InputError(
            f"{next(iter(options))}: the result of `{stage}` is taken as it was saved. Give this "
            f"option to `rgsdist {stage}` instead."
        )


def saved_refinement(folder: RunFolder, options: Mapping[str, Any]) -> tuple[Refinement, int]:
    """What `refine` saved, and the place in it of the signal that `options` name, or else 0."""
    if (refinement := Refinement.load(folder)) is None:
        raise InputError(f"{folder.path}: `refine` has not run here. Run it first.")
    refuse_options("refine", {key: value for key, value in options.items() if key != "signal"})
    names, wanted = [answer.best.signal for answer in refinement.answers], options.get("signal")
    if not wanted:
        return refinement, 0
    name = wanted if isinstance(wanted, str) else " + ".join(wanted)
    if name not in names:
        raise InputError(f"signal: `refine` has no region for {name!r}. {suggestion(name, names)}")
    return refinement, names.index(name)


def refined_regions(refinement: Refinement) -> list[Outcome]:
    """One for each signal: its best, or that of the few that were asked to cover them all."""
    covering = {one.outcome.signal: one.outcome for one in refinement.cover}
    return [covering.get(answer.best.signal, answer.best) for answer in refinement.answers]


def process_yields(regions: Sequence[Outcome], scan: Scan) -> dict[str, ProcessYields]:
    """The signal, and then each process that counts against it, in some regions for one signal."""
    signal = regions[0].signal
    target = scan.members(signal) or [m for n in signal.split(" + ") for m in scan.members(n)]

    def summed(role: str, members: Sequence[str]) -> ProcessYields:
        parts = [[region.yields[name] for name in members] for region in regions]
        weights = np.array([[max(own.value, 0) for own in part] for part in parts]).sum(axis=0)
        stated = [scan.samples[name].uncertainty for name in members]
        return ProcessYields(
            role=role,
            values=[sum(own.value for own in part) for part in parts],
            mc_variances=[sum(own.mc_variance for own in part) for part in parts],
            errors=[math.hypot(*(own.error for own in part)) for part in parts],
            entries=[sum(own.entries for own in part) for part in parts],
            uncertainty=float(np.average(stated, weights=weights if weights.any() else None)),
        )

    others = {
        # With one sample of a process as the target, the rest of it may bear the same name.
        name if name != signal else f"other {name}": summed("background", members)
        for name, members in rivals(scan, target).items()
    }
    return {signal: summed("signal", target), **others}


def skipped_notes(record: Record) -> list[str]:
    """A sentence for each sample that left out unreadable files."""
    notes = []
    for name, skipped in record.skipped.items():
        effect = "its yields are too low"
        if record.scan.samples[name].xsec:
            effect = "the others were scaled up to its cross-section"
        total = len(record.catalog[name])
        notes.append(f"{len(skipped)} of {total} files of {name} could not be read: {effect}.")
    return notes
