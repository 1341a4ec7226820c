"""`rgsdist review`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rgsdist.model.cut_list import CutList, plain_text
from rgsdist.model.points import threshold_array
from rgsdist.model.region import Region
from rgsdist.model.scan import TRAIN, Scan
from rgsdist.model.scan_file import ScanLike
from rgsdist.model.variation import Variation
from rgsdist.stages.answer import named_region, rescaling
from rgsdist.stages.outcome import Assessor, Outcome
from rgsdist.stages.precision import cell_coder
from rgsdist.stages.session import Session, open_session
from rgsdist.stages.studies.tallies import Quoted, Saved, Tally, numbers, processes, tallies
from rgsdist.stages.subject import Subject, one_target, split_options, types_of
from rgsdist.stats.axes import round_edges
from rgsdist.stats.judge import rival_samples
from rgsdist.store.folder import PathLike, RunFolder
from rgsdist.tasks.recipe import blaming
from rgsdist.tasks.reviewing import Questions, glimpse_plan, review_plan

STAGE = "review"


@dataclass(frozen=True, kw_only=True)
class VariableReview(Saved):
    """One variable, with all cuts on it taken away and the others left as they are."""

    variable: str
    worth: float | None  # the share of the figure of merit that is lost without it
    without: Tally
    cuts: list[tuple[str, float]]  # (comparison, threshold)
    edges: list[float]
    # By process, one for each bin. The end bins hold what lies beyond them.
    yields: dict[str, list[float]]
    errors: dict[str, list[float]]


@dataclass(frozen=True, kw_only=True)
class ThresholdScan(Saved):
    """The figure of merit as one threshold moves. It is None where training fails a guard."""

    variable: str
    comparison: str
    value: float
    best: float | None  # the threshold that the training part prefers
    best_train_z: float | None
    thresholds: list[float]
    train_z: list[float | None]
    z: list[float | None]
    z_error: list[float | None]


@dataclass(frozen=True, kw_only=True)
class Review(Quoted):
    """All numbers but `train_z` come from held-out events, if `held_out`, or else from all."""

    origin: str  # "best", "refine", "point N", "typed", or "given" for an `Outcome`
    cut_flow: list[Tally]  # the preselection, and then each cut in turn
    n_minus_one: list[Tally]  # without each cut
    variables: list[VariableReview]  # the most valuable first
    thresholds: list[ThresholdScan]
    variations: list[Tally]

    @classmethod
    def load(cls, folder: RunFolder) -> "dict[str, Review]":
        """The latest reviews in a run folder: of a `found` region, and of a `typed` selection."""
        return {kind: cls.from_json(keys) for kind, keys in (folder.result(STAGE) or {}).items()}


def review(
    source: ScanLike,
    selection: str | Outcome | None = None,
    *,
    out: PathLike | None = None,
    of: Literal["best", "refine"] | None = None,
    point: int | None = None,
    variations: Mapping[str, str | Mapping[str, Any] | Variation] | None = None,
    all_events: bool = False,
    **options: Any,
) -> Review:
    """The cut flow, N-1 yields and distributions, and what each threshold and variable is worth.

    Data samples are never read. With a run folder, the result is saved there for `report`, and
    the same review later reads no event.

    Parameters
    ----------
    source : a run folder, a scan file or a `Scan`
    selection : any cuts in ROOT's syntax, on top of the preselection, or an `Outcome`. By default
        the first region of `refine` if that has run, and else that of `best`.
    out : the run folder to use with a scan
    of : which of those two to take
    point : a cut-point of the store, instead
    variations : factors on the weight by name, besides the scan's `[variations]`
    all_events : count the training events too. Z is then too high if they chose the cuts.
    **options : any key of `[objective]`, `lumi` or `lumi_scale`, and `threads`, `cluster`,
        `scheduler`, `client` and `progress`
    """
    objective, execution = split_options(options)
    subject = Subject.of(source, out)
    more = {k: {"factor": v} if isinstance(v, str) else v for k, v in (variations or {}).items()}
    with open_session(subject.scan, subject.out, execution) as session:
        origin, selection, objective = named_region(
            session.record, session.folder, selection, of, point, objective
        )
        factors, notes = rescaling(subject.scan, objective)
        signal = selection.signal if isinstance(selection, Outcome) else None
        scan, target = one_target(subject.scan, objective, signal)
        scan = scan.changed(variations=scan.variations | more)
        kind = "point" if point is not None else "typed" if origin == "typed" else "found"
        if isinstance(selection, Outcome):
            text = plain_text(selection.region, types_of(selection.region, session.record))
            selection = selection.selection
        else:
            text = selection
        with blaming("selection"):
            cuts = CutList.parse(text)
            if scan.precision and scan.objective.in_cells:
                scan.precision.check_cuts(cuts.columns, scan.expand)
        reviewer = _Reviewer(session, f"review_{kind}", scan, target, cuts, factors, all_events)
        result = reviewer.review(selection, origin)
        result.warnings.extend(notes)
        if folder := session.folder:
            folder.save_result(STAGE, (folder.result(STAGE) or {}) | {kind: result.to_json()})
    return result


class _Reviewer:
    def __init__(
        self,
        session: Session,
        name: str,
        scan: Scan,
        target: tuple[str, list[str]],
        cuts: CutList,
        factors: np.ndarray,
        all_events: bool,
    ) -> None:
        self._signal, self._cuts = target[0], cuts
        samples = [*target[1], *rival_samples(scan, target[1])]
        self._questions = _questions(session, name, scan, samples, cuts)
        plan = review_plan(name, scan, session.record.catalog, samples, self._questions)
        results = dict(zip(samples, session.run(plan, keep=True), strict=True))
        shares = np.array([session.shares(s, r.pop("assigned")) for s, r in results.items()])
        for result in results.values():
            kept = _renormalised(scan, result.pop("weight_totals"))
            result["varied"] = np.einsum("pv...k,vk->pv...k", result["varied"], kept)
        # Each is (samples, parts, ..., 3).
        self._sums = {
            key: np.array([session.normalised(s, result[key]) for s, result in results.items()])
            * factors
            for key in results[samples[0]]
        }
        if all_events:
            scan, shares = scan.changed(holdout=0, split=None), np.ones((len(samples), 1))
            self._sums = {key: sums.sum(axis=1, keepdims=True) for key, sums in self._sums.items()}
        self._assessor = Assessor(scan, target, samples, self._sums["flow"][:, :, 0], shares)

    def _quoted(self, key: str) -> Any:
        return self._assessor.part_of(self._sums[key], self._assessor.quoted_part)

    def _tallies(self, key: str, names: Sequence[str]) -> list[Tally]:
        return tallies(self._assessor.quoting, self._signal, names, self._quoted(key))

    def review(self, selection: str, origin: str) -> Review:
        cuts, passing = self._cuts, self._sums["flow"][:, :, -1]
        outcome = self._assessor.outcome(Region(), selection, passing)
        judge, training = self._assessor.training, self._assessor.part_of(passing, TRAIN)
        guards = judge.guards(judge.signal(training), judge.background(training))
        failed = [f"The selection has {why}." for why, clear in guards.items() if not clear]
        variables = [
            self._variable(place, without, outcome.z)
            for place, without in enumerate(self._tallies("without_variable", cuts.variables))
        ]
        quoted = Quoted.of(outcome)
        quoted.warnings.extend(failed)
        return Review(
            **vars(quoted),
            origin=origin,
            cut_flow=self._tallies("flow", ["preselection", *cuts.texts]),
            n_minus_one=self._tallies("without_cut", cuts.texts),
            variables=sorted(variables, key=lambda variable: -(variable.worth or 0)),
            thresholds=[self._scan_of(place) for place in range(len(cuts.movable))],
            variations=self._tallies("varied", self._questions.variations),
        )

    def _variable(self, place: int, without: Tally, z: float | None) -> VariableReview:
        judge, sums = self._assessor.quoting, self._quoted(f"histogram_{place}")
        own = {name: judge.yield_of(m, sums) for name, m in processes(judge, self._signal).items()}
        conditions = [c for c in self._cuts.conditions if c.variable == without.name]
        return VariableReview(
            variable=without.name,
            worth=1 - without.z / z if without.z is not None and z and z > 0 else None,
            without=without,
            cuts=list(dict.fromkeys(c[1:] for c in conditions if c.comparison[0] in "<>=")),
            edges=self._questions.bin_edges[place].tolist(),
            yields={name: _folded(y.value).tolist() for name, y in own.items()},
            errors={name: np.sqrt(_folded(y.error2)).tolist() for name, y in own.items()},
        )

    def _scan_of(self, place: int) -> ThresholdScan:
        assessor, key = self._assessor, f"moved_{place}"
        variable, comparison, value = self._cuts.conditions[self._cuts.movable[place]]
        thresholds = self._questions.thresholds[place].astype(float)
        judge, sums = assessor.training, assessor.part_of(self._sums[key], TRAIN)
        train = judge.score(judge.signal(sums), judge.background(sums))
        judge, sums = assessor.quoting, self._quoted(key)
        signal, background = judge.signal(sums), judge.background(sums)
        z = np.where(np.isfinite(train), judge.quotable(signal, background), np.nan)
        best = None
        if np.isfinite(top := train.max()):
            tied = thresholds[train >= top - 1e-9 * abs(top)]
            best = float(tied[np.abs(tied - value).argmin()])
        return ThresholdScan(
            variable=variable,
            comparison=comparison,
            value=value,
            best=best,
            best_train_z=numbers([top])[0],
            thresholds=thresholds.tolist(),
            train_z=numbers(train),
            z=numbers(z),
            z_error=numbers(judge.error(signal, background) + 0 * z),
        )


def _questions(
    session: Session, name: str, scan: Scan, samples: Sequence[str], cuts: CutList
) -> Questions:
    axes = {}
    if cuts.variables:
        plan = glimpse_plan(f"{name}_axes", scan, session.record.catalog, samples, cuts.variables)
        seen = [result["values"] for result in session.run(plan, keep=True)]
        for place, variable in enumerate(cuts.variables):
            marks = [c.value for c in cuts.conditions if c.variable == variable]
            axes[variable] = round_edges([values[:, place] for values in seen], marks)
    thresholds = [
        np.unique(threshold_array([*axes[bound.variable][1], bound.value]))
        for bound in (cuts.conditions[index] for index in cuts.movable)
    ]
    coder = cell_coder(session) if scan.objective.in_cells else None
    return Questions(
        cuts, [bins for bins, _ in axes.values()], thresholds, list(scan.variations), coder
    )


def _renormalised(scan: Scan, totals: np.ndarray) -> np.ndarray:
    """(variations, 3): factors on the sums that undo a change in the total, where that is asked."""
    asked = np.array([variation.normalise for variation in scan.variations.values()], bool)
    factors = np.divide(totals[0], totals[1:], np.ones(len(asked)), where=asked & (totals[1:] != 0))
    return factors[:, None] ** np.array([1, 2, 0])


def _folded(bins: np.ndarray) -> np.ndarray:
    """With the underflow in the first bin and the overflow in the last."""
    inner = bins[1:-1].copy()
    inner[0] += bins[0]
    inner[-1] += bins[-1]
    return inner
