"""`rgsdist report`."""

import html
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from rgsdist.model.errors import RgsdistError
from rgsdist.model.record import Record
from rgsdist.reporting import (
    input_plots,
    plane_plots,
    provenance,
    review_plots,
    scan_plots,
    summary,
)
from rgsdist.reporting.page import write_page
from rgsdist.reporting.sections import Caution, Item, Section
from rgsdist.reporting.stage_list import STAGES, stage_sections
from rgsdist.scheduler.execution import Execution, check_execution
from rgsdist.stages.answer import (
    check_origin,
    refined_regions,
    refuse_options,
    saved_refinement,
    skipped_notes,
)
from rgsdist.stages.binning.binned import load_binning
from rgsdist.stages.distributions import distributions, kept_distributions
from rgsdist.stages.landscape import Landscape
from rgsdist.stages.outcome import Outcome
from rgsdist.stages.ranking import Ranking
from rgsdist.stages.refining.refinement import Refinement
from rgsdist.stages.result import Result, read_record
from rgsdist.stages.result import open as open_result
from rgsdist.stages.studies.iterate import Iteration
from rgsdist.stages.studies.review import Review, review
from rgsdist.stages.subject import split_options
from rgsdist.store.atomic import read_json, write_json
from rgsdist.store.folder import PathLike, RunFolder

_RUNNERS_UP = 4
Found = TypeVar("Found")


@dataclass(frozen=True, slots=True)
class Report:
    path: Path  # the page
    figures: tuple[Path, ...]  # a PDF and a PNG of each
    lacks: tuple[str, ...]  # what could not be made, and why

    def __fspath__(self) -> str:
        return str(self.path)

    def to_json(self) -> dict[str, Any]:
        return {"path": str(self.path), "figures": [*map(str, self.figures)], "lacks": self.lacks}

    def _repr_html_(self) -> str:
        page = html.escape(self.path.read_text("utf-8"))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 800px; border: 0"></iframe>'


def report(out: PathLike, *, of: Literal["best", "refine"] | None = None, **options: Any) -> Report:
    """Write `out/report.html`, and each figure as a PDF and a PNG in `out/figures`.

    Distributions and the cut flow are read from the events once, and kept. If the events are out
    of reach, the page says what it lacks.

    Parameters
    ----------
    out : a run folder, or a `Result`
    of : whose region is the answer. By default that of `refine`, if it has run and no option
        changes the ranking, and else that of `best`.
    **options : those of `best`, and `threads`, `cluster`, `scheduler`, `client` and `progress`
    """
    ranking, execution = split_options(options)
    check_execution(execution)
    check_origin(of, "best", "refine")
    folder = RunFolder(out)
    record = read_record(folder)
    has_results = any(folder.result(stage) for stage in STAGES)
    content: _Content
    if folder.counts.exists() or not has_results or of:
        content = _ScanContent(open_result(out), of, ranking, execution)
    else:
        refuse_options(next(stage for stage in STAGES if folder.result(stage)), ranking)
        content = _Content(folder, record)
    sections = content.sections()
    for lack in content.lacks:
        logging.getLogger("rgsdist").warning("%s", lack)
    path = folder.path / "report.html"
    subtitle = f"{folder.path.absolute().name} · {datetime.now(UTC):%d %B %Y, %H:%M} UTC"
    figures = write_page(path, content.title(), subtitle, sections)
    _remove_stale(figures, path.parent / "figures")
    return Report(path, tuple(figures), tuple(content.lacks))


def _remove_stale(figures: list[Path], home: Path) -> None:
    """Remove figures of an earlier report that this one has not replaced, and no other file."""
    listing, names = home / ".written.json", [figure.name for figure in figures]
    for name in {*(read_json(listing) or ())} - {*names}:
        (home / Path(name).name).unlink(missing_ok=True)
    write_json(listing, names, durable=False)


class _Content:
    """The sections of a folder without counts, where only later stages have run."""

    def __init__(self, folder: RunFolder, record: Record | None) -> None:
        self._folder, self._record = folder, record
        self.lacks: list[str] = []

    def title(self) -> str:
        if self._record is None:
            return "rgsdist report"
        scan = self._record.scan
        signals = scan.objective.signal or list(scan.processes("signal"))
        return f"Search for {signals[0] if len(signals) == 1 else f'{len(signals)} signals'}"

    def sections(self) -> list[Section]:
        opening = self._skipped()
        if binning := load_binning(self._folder):
            opening = summary.binning_items(binning) + opening
        elif iterated := self._folder.result("iterate"):
            opening = (
                summary.selection_items(Iteration.from_json(iterated), "from iterate") + opening
            )
        found = [Section("The answer", opening)] if opening else []
        found += [section for stage in STAGES for section in stage_sections(self._folder, stage)]
        if self._record:
            found.append(provenance.section(self._record, self._record.scan.objective, None))
        return found

    def _skipped(self) -> list[Item]:
        return [*map(Caution, skipped_notes(self._record))] if self._record else []


class _ScanContent(_Content):
    """The sections of a finished scan."""

    def __init__(
        self, result: Result, of: str | None, options: dict[str, Any], execution: Execution
    ) -> None:
        super().__init__(result.folder, result.record)
        self._result, self._execution = result, execution
        self._ranked_anew = bool(options.keys() - {"signal"})
        if of is None and not self._ranked_anew and Refinement.load(result.folder):
            of = "refine"
        self._refined: list[Outcome] = []
        self._covers: dict[str, int] = {}  # by signal, the number of its region
        if of == "refine":
            refinement, place = saved_refinement(result.folder, options)
            self._refined = refined_regions(refinement)
            self._covers = {one.outcome.signal: one.region + 1 for one in refinement.cover}
            self._refined.insert(0, self._refined.pop(place))
            options = refinement.objective | {"lumi_scale": refinement.lumi_scale}
        self._options, self._ranking = options, Ranking(result, **options)
        self._landscape, self._leaders = self._rank()
        self._answer = next(iter(self._refined or self._leaders), None)

    def _rank(self) -> tuple[Landscape, list[Outcome]]:
        """The scan for the answer's signal, and its best points or those of each signal."""
        shown, highest, chosen = None, -math.inf, []
        for scores in self._ranking.scores():
            chosen += [(scores.assessor, point) for point in scores.leaders(1)]
            merit = scores.values.max()
            if self._refined:
                merit = scores.assessor.signal == self._refined[0].signal
            if shown is None or merit > highest:
                shown, highest = scores, merit
        assert shown is not None
        if len(self._ranking.assessors()) == 1:
            chosen = [(shown.assessor, point) for point in shown.leaders(1 + _RUNNERS_UP)]
        leaders = self._ranking.outcomes(chosen) if chosen else []
        leaders.sort(key=lambda outcome: -(outcome.train_z or -math.inf))
        return Landscape(self._ranking, shown), leaders

    def title(self) -> str:
        return f"Cuts for {self._landscape.scores.assessor.signal}"

    def sections(self) -> list[Section]:
        landscape, result = self._landscape, self._result
        pairs = self._pairs()
        region = self._answer.region if self._answer else None
        inputs = self._attempt(
            "the distributions",
            lambda: distributions(result, pairs, region=region, **self._execution),
        ) or kept_distributions(result)
        reviewed = self._attempt("the cut flow and the N-1 plots", self._review)
        signal = landscape.scores.assessor.training.target
        figures: list[Item] = []
        if inputs and region:
            figures += input_plots.outline_figures(inputs, pairs, region, signal)
        found = [Section("The answer", self._opening(figures))]
        found += self._as_saved(stage_sections(self._folder, "refine"))
        found += scan_plots.sections(landscape, self._refined[0] if self._refined else None)
        others = [one for kind, one in Review.load(self._folder).items() if kind != "found"]
        found += [review_plots.section(reviewed, result.scan)] if reviewed else []
        found += self._as_saved([review_plots.section(one, result.scan) for one in others])
        if inputs:
            order = [axis.variable for axis in landscape.profiles]
            found += input_plots.sections(inputs, order, signal)
        for stage in (stage for stage in STAGES if stage not in ("refine", "review")):
            found += self._as_saved(stage_sections(self._folder, stage))
        counted_by = result.counts.attributes["rgsdist"]
        return [*found, provenance.section(result.record, self._ranking.scan.objective, counted_by)]

    def _as_saved(self, sections: list[Section]) -> list[Section]:
        if not self._ranked_anew:
            return sections
        note = Caution("This section is as it was saved: the report's options do not change it.")
        return [replace(section, items=[note, *section.items]) for section in sections]

    def _opening(self, figures: list[Item]) -> list[Item]:
        cautions = [*self._skipped(), *map(Caution, self.lacks)]
        if self._answer is None:
            return [Caution(f"No region qualifies. {self._landscape.scores.why_none()}"), *cautions]
        origin = "from refine"
        if not self._refined:
            origin = f"the best of {len(self._result):,} cut-points"
        if where := self._options.get("where"):
            origin += f", with {where if isinstance(where, str) else ' and '.join(where)}"
        if (scale := self._ranking.factors[0]) != 1:
            origin += f", at {scale:.4g} times the scan's luminosity"
        headline, *items = summary.region_items(self._answer, origin, self._result.scan)
        items = [headline, *cautions, *items, *figures]
        if len(self._ranking.assessors()) > 1:
            each, scan = self._refined or self._leaders, self._result.scan
            numbers = [self._covers[outcome.signal] for outcome in each if self._covers]
            items += plane_plots.figures(each, scan, numbers)
            items.append(summary.ranked_table("Each signal", each))
        elif not self._refined and self._leaders[1:]:
            caption = "Runners-up, in the order of training"
            items.append(summary.ranked_table(caption, self._leaders[1:]))
        return items

    def _pairs(self) -> list[tuple[str, str]]:
        """Pairs of variables that the answer cuts on, to draw its outline over."""
        if self._answer is None:
            return []
        cut = {bound.variable for bound in self._answer.region.bounds}
        pairs = [(x.variable, y.variable) for x, y in self._landscape.pairs(66)]
        pairs = [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1] and cut & {*pair}]
        return sorted(pairs, key=lambda pair: -len(cut & {*pair}))[:2]

    def _review(self) -> Review | None:
        if (answer := self._answer) is None:
            return None
        saved = Review.load(self._folder).get("found")
        if not (saved and _is_of(saved, answer)):
            options = {key: value for key, value in self._options.items() if key != "where"}
            options.pop("signal", None)  # the answer names its own
            saved = review(self._result, answer, **options, **self._execution)
        return replace(saved, origin="refine" if self._refined else "best")

    def _attempt(self, what: str, make: Callable[[], Found]) -> Found | None:
        try:
            return make()
        except RgsdistError as error:
            self.lacks.append(f"The report lacks {what}, which need the events. {error}")
            return None


def _is_of(saved: Review, answer: Outcome) -> bool:
    """Whether a review is of this region, under this objective."""
    same = all(getattr(saved, key) == answer[key] for key in ("selection", "signal", "metric"))
    return same and all(
        math.isclose(getattr(saved, key) or 0, answer[key] or 0, rel_tol=1e-9) for key in "zsb"
    )
