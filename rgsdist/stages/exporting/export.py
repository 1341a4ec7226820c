"""`rgsdist export`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rgsdist.model.errors import InputError, suggestion
from rgsdist.model.scan import Scan
from rgsdist.model.selection import numpy_text
from rgsdist.stages.answer import (
    check_origin,
    point_outcome,
    refined_regions,
    refuse_options,
    saved_refinement,
    skipped_notes,
)
from rgsdist.stages.best import best
from rgsdist.stages.binning.binned import Binning, load_binning
from rgsdist.stages.exporting import export_combine, export_pyhf, fit_model
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.ranking import Ranking
from rgsdist.stages.result import open as open_result
from rgsdist.stages.result import read_record
from rgsdist.store.atomic import replacing
from rgsdist.store.folder import PathLike, RunFolder
from rgsdist.store.original_layout import Tally, threshold_columns, write_original

FORMATS = ("pyhf", "combine", "csv", "rgs", "root-cut", "numpy-cut")


@dataclass(frozen=True, slots=True)
class Exported:
    files: tuple[Path, ...]
    contents: str  # in a few words
    text: str | None = None  # the selections, a line each, in the two formats that are just that
    z: float | None = None  # of a fit's model, as its stage quoted it
    model_z: float | None = None  # the discovery significance that fitting the file should give
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        keys = {name: getattr(self, name) for name in self.__slots__}
        return keys | {"files": [*map(str, self.files)]}


@dataclass(frozen=True, slots=True)
class _Regions:
    """One region, or several that share no event."""

    outcomes: list[Outcome]
    scan: Scan  # with the objective that judged them
    z: float | None
    contents: str


def export(
    out: PathLike,
    file: PathLike | None = None,
    *,
    format: str,
    of: Literal["best", "refine", "regions", "bin"] | None = None,
    rank: int | None = None,
    point: int | None = None,
    by_process: bool = False,
    **options: Any,
) -> Exported:
    """Write a result for another program. Reads no event file.

    Yields are those behind the quoted Z: from held-out events, scaled to the full luminosity.

    Parameters
    ----------
    out : a run folder, or a `Result`
    file : what to write. The two formats of selections need none: see `Exported.text`.
    format : "pyhf", "combine", "csv", "rgs", "root-cut" or "numpy-cut"
    of : "best" for a counted cut-point, "refine" for that stage's region, "regions" for its
        disjoint ones, or "bin". By default "best", or "bin" in a folder that has only that.
    rank : another of `best`'s regions than the first, counted from 1
    point : a cut-point by its number. Without this or `rank`, a CSV has every cut-point.
    by_process : keep the backgrounds apart in a pyhf workspace, as a datacard always does
    **options : those of `best`; with "refine" and "regions" only `signal`
    """
    folder, path = RunFolder(out), None if file is None else Path(file)
    _check(format, of, rank, point, by_process)
    if point is not None and options.get("where"):
        raise InputError("where: it limits a choice, and `point` leaves none. Leave one out.")
    if of is None and not folder.counts.exists() and folder.result("bin"):
        of = "bin"
    if of not in (None, "best") and (rank is not None or point is not None):
        raise InputError(f"rank and point choose among the counted cut-points, not within {of!r}.")
    if format.endswith("-cut"):
        return _write_selections(_choose(folder, of, rank, point, options), folder, format, path)
    if path is None:
        raise InputError(f"the format {format!r} needs a file to write. Name one with -o.")
    _protect(folder, path)
    if format == "rgs":
        return _write_original(folder, path, options)
    if format == "csv":
        whole = of in (None, "best") and rank is None and point is None
        if whole:
            return _write_scan(Ranking(open_result(out), **options), path)
        return _write_table(_choose(folder, of, rank, point, options), path)
    if format == "combine":
        _protect(folder, export_combine.shapes_path(path))
    notes = skipped_notes(record) if (record := read_record(folder)) else []
    if of is None and rank is None and point is None and folder.result("refine"):
        notes.append("This is the best counted cut-point. For the refined cuts, add --of refine.")
    return _write_fit(_choose(folder, of, rank, point, options), format, path, by_process, notes)


def _check(format: str, of: str | None, rank: int | None, point: int | None, apart: bool) -> None:
    if format not in FORMATS:
        raise InputError(f"format: {format!r} is unknown. {suggestion(format, FORMATS)}")
    check_origin(of, "best", "refine", "regions", "bin")
    if rank is not None and point is not None:
        raise InputError("give only one of rank and point.")
    if rank is not None and rank < 1:
        raise InputError(f"rank: it must be at least 1, not {rank}.")
    if apart and format not in ("pyhf", "combine"):
        raise InputError(f"by_process: it applies to a fit's model, not to {format!r}.")
    if format == "rgs" and (of not in (None, "best") or rank is not None or point is not None):
        raise InputError("the format 'rgs' holds every cut-point. Leave out of, rank and point.")


def _protect(folder: RunFolder, path: Path) -> None:
    """Refuse to write over the events, or over what the run folder rests on."""
    record, target = read_record(folder), path.resolve()
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Name a file with -o.")
    inputs = [f.location.path for group in record.catalog.values() for f in group] if record else []
    own = (folder.counts, folder.work, folder.record, folder.state, folder.path / "results")
    if any(target.is_relative_to(place.resolve()) for place in own) or (
        target.exists() and any(target == Path(name).resolve() for name in inputs)
    ):
        raise InputError(
            f"{path}: the run rests on this file, so it is kept. Name another with -o."
        )


def _choose(
    folder: RunFolder, of: str | None, rank: int | None, point: int | None, options: dict[str, Any]
) -> _Regions | Binning:
    if of == "bin":
        refuse_options("bin", options)
        if (binning := load_binning(folder)) is None:
            raise InputError(f"{folder.path}: holds no binning. Run `rgsdist bin` with -o first.")
        return binning
    result = open_result(folder.path)
    if of in ("refine", "regions"):
        refinement, place = saved_refinement(folder, options)
        scan = result.scan.changed(objective=result.scan.objective.changed(**refinement.objective))
        outcome = refined_regions(refinement)[place]
        if of == "refine":
            return _Regions([outcome], scan, outcome.z, f"the refined region for {outcome.signal}")
        if not refinement.disjoint:
            raise InputError(f"{folder.path}: holds no disjoint regions. Run `refine --regions 3`.")
        disjoint = refinement.disjoint[place]
        contents = f"{len(disjoint.regions)} disjoint region(s) for {outcome.signal}"
        return _Regions(list(disjoint.regions), scan, disjoint.z, contents)
    ranking = Ranking(result, **options)
    if point is not None:
        outcome = point_outcome(ranking, point)
    else:
        ranked = best(result, top=(rank := rank or 1), **options)
        if len(ranked) < rank:
            raise InputError(f"rank: only {len(ranked)} distinct regions qualify, not {rank}.")
        outcome = ranked[rank - 1]
    contents = f"cut-point {outcome.point} for {outcome.signal}"
    return _Regions([outcome], ranking.scan, outcome.z, contents)


def _contents(chosen: _Regions | Binning) -> str:
    if isinstance(chosen, _Regions):
        return chosen.contents
    return f"{len(chosen.bins)} bin(s) of {chosen.score}"


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def _write_fit(
    chosen: _Regions | Binning, format: str, path: Path, by_process: bool, notes: list[str]
) -> Exported:
    if isinstance(chosen, _Regions):
        model, changes = fit_model.of_regions(chosen.outcomes, chosen.scan)
        notes += dict.fromkeys(warning for one in chosen.outcomes for warning in one.warnings)
        is_asimov = chosen.outcomes[0].metric.startswith("asimov") or len(chosen.outcomes) > 1
        z = chosen.z if is_asimov else None
    else:
        model, changes = fit_model.of_binning(chosen)
        notes += chosen.warnings
        z = chosen.z
    files = [path]
    if format == "pyhf":
        workspace, model_z = export_pyhf.workspace(model, by_process=by_process)
        _write_text(path, json.dumps(workspace, indent=2) + "\n")
    else:
        files.append(export_combine.shapes_path(path))
        export_combine.write_shapes(model, files[1])
        _write_text(path, export_combine.datacard(model, files[1]))
        model_z = export_combine.expected_z(model)
    return Exported(tuple(files), _contents(chosen), z=z, model_z=model_z, notes=(*notes, *changes))


def _write_table(chosen: _Regions | Binning, path: Path) -> Exported:
    from rgsdist.stages.exporting import export_csv

    if isinstance(chosen, _Regions):
        export_csv.write_csv(export_csv.region_columns(chosen.outcomes), path)
    else:
        export_csv.write_csv(export_csv.bin_columns(chosen), path)
    return Exported((path,), _contents(chosen))


def _write_scan(ranking: Ranking, path: Path) -> Exported:
    from rgsdist.stages.exporting import export_csv

    scores = max(ranking.scores(), key=lambda scores: scores.values.max())
    export_csv.write_csv(export_csv.scan_columns(ranking, scores), path)
    contents = f"{len(scores.values):,} cut-points for {scores.assessor.signal}, the best first"
    return Exported((path,), contents)


def _write_original(folder: RunFolder, path: Path, options: dict[str, Any]) -> Exported:
    """The whole of each sample, training and held-out events together, as the original counts."""
    if options:
        raise InputError(
            f"{next(iter(options))}: the format 'rgs' holds plain counts. Leave it out."
        )
    result = open_result(folder.path)
    tallies = [
        Tally(f"_{name}", result.counts.read("sumw", row).sum(axis=0), sumw, sumw2**0.5)
        for row, (name, (sumw, sumw2, _)) in enumerate(
            zip(result.samples, result.counts.totals.sum(axis=1), strict=True)
        )
    ]
    write_original(path, threshold_columns(result.points), tallies)
    return Exported((path,), f"{len(result):,} cut-points")


def _write_selections(
    chosen: _Regions | Binning, folder: RunFolder, format: str, path: Path | None
) -> Exported:
    if isinstance(chosen, Binning):
        raise InputError(f"the format {format!r} is for regions. For bin edges, choose 'csv'.")
    lines = [outcome.selection for outcome in chosen.outcomes]
    if format == "numpy-cut":
        types = open_result(folder.path).record.types()
        lines = [numpy_text(outcome.region, chosen.scan, types) for outcome in chosen.outcomes]
    text = "".join(f"{line}\n" for line in lines)
    if path:
        _protect(folder, path)
        _write_text(path, text)
    return Exported((path,) if path else (), chosen.contents, text=text)
