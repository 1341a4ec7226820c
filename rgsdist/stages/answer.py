"""Which regions of a run folder are its answer: those of `refine`, or those of `best`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.record import Record
from rgsdist.model.scan import Scan
from rgsdist.stages.best import best
from rgsdist.stages.binning.binned import ProcessYields
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.ranking import Ranking, lumi_factors
from rgsdist.stages.refining.refinement import Refinement, training_figure
from rgsdist.stages.result import open as open_result
from rgsdist.stats.judge import rivals, targets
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


def point_outcome(ranking: Ranking, point: int) -> Outcome:
    """A cut-point, judged for the signal that it suits best in training."""
    ranking.result.region(point)  # refuses a point that is not there
    each = ranking.outcomes([(assessor, point) for assessor in ranking.assessors()])
    return max(each, key=training_figure)


def named_region(
    record: Record,
    folder: RunFolder | None,
    selection: str | Outcome | None,
    of: str | None,
    point: int | None,
    options: dict[str, Any],
) -> tuple[str, str | Outcome, dict[str, Any]]:
    """Where a region comes from, that region, and the options that it is judged by.

    If none is named, it is the first of `refine` if that has run, and else that of `best`.
    """
    if sum(choice is not None for choice in (selection, of, point)) > 1:
        raise InputError("give only one of selection, of and point.")
    check_origin(of, "best", "refine")
    if selection is not None:
        return "typed" if isinstance(selection, str) else "given", selection, options
    if folder is None or not folder.counts.exists():
        raise InputError(
            'selection: give the cuts, as in --selection "MR > 800 && nb >= 1". A found region '
            "needs the run folder of a finished `rgsdist run`."
        )
    if point is not None:
        outcome = point_outcome(Ranking(open_result(folder.path), **options), point)
        return f"point {point}", outcome, options
    if of != "best" and (refined := Refinement.load(folder)):
        wanted = {key: options[key] for key in ("signal", "sum_signals") if key in options}
        names = targets(record.scan.changed(objective=record.scan.objective.changed(**wanted)))
        for outcome in refined_regions(refined):
            if not wanted or outcome.signal in names:
                scale = {} if "lumi" in options else {"lumi_scale": refined.lumi_scale}
                return "refine", outcome, refined.objective | scale | options
    if of == "refine":
        raise InputError(f"{folder.path}: holds no refined region for this signal. Run `refine`.")
    return "best", best(folder.path, top=1, **options)[0], options


def rescaling(scan: Scan, options: dict[str, Any]) -> tuple[np.ndarray, list[str]]:
    """Take the luminosity out of `options`: the factors on sums, and a note if they are not 1."""
    factors = lumi_factors(scan, options.pop("lumi", None), options.pop("lumi_scale", 1))
    note = f"All numbers are for {factors[0]:.4g} times the luminosity of the input."
    return factors, [note] if factors[0] != 1 else []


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
