"""`rgsdist iterate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from rgsdist.model.cut_list import CutList
from rgsdist.model.cuts import Cut
from rgsdist.model.region import Bound, Region
from rgsdist.model.scan import TRAIN, Scan
from rgsdist.model.scan_file import ScanLike
from rgsdist.model.selection import selection_text
from rgsdist.model.settings import Expression, Settings
from rgsdist.stages.counts import count_regions
from rgsdist.stages.outcome import Assessor
from rgsdist.stages.session import Session, open_session
from rgsdist.stages.studies.tallies import Quoted, Saved, numbers, tallies
from rgsdist.stages.subject import Subject, cuts_of, one_target, split_options, types_of
from rgsdist.stages.table import training_table
from rgsdist.stats import windows
from rgsdist.stats.judge import Judge
from rgsdist.stats.significance import asimov
from rgsdist.stats.table import TrainingTable
from rgsdist.stats.windows import Round, Rules, Window
from rgsdist.store.folder import PathLike

STAGE = "iterate"
TARGET_REACHED = "the target is reached"
_SYSTEMATIC = 0.1
_CORRELATION_EVENTS = 100_000


@dataclass(frozen=True, kw_only=True)
class Step(Saved):
    """A row of a cut flow, recounted exactly. `s`, `b` and `sigma` are from the quoted part."""

    iteration: int  # 0 before any cut
    rank: int | None
    variable: str | None
    low: float | None  # kept: low <= variable < high
    high: float | None
    cut: str
    accepted: bool
    s: float
    b: float
    sigma: float | None  # the figure that was optimised
    sigma_error: float | None
    train_sigma: float | None
    gain: float | None  # in `train_sigma`, over the last accepted row
    z: float | None  # Asimov, with `systematic` on b and nothing else


@dataclass(frozen=True, kw_only=True)
class Shape(Saved):
    """The training yields of one variable at the start of an iteration."""

    iteration: int
    variable: str
    signal: list[float]
    background: list[float]


@dataclass(frozen=True, kw_only=True)
class Iteration(Quoted):
    """The accepted cuts, judged by the scan's objective, and how the algorithm came to them."""

    optimised: str  # the metric of `sigma`
    systematic: float
    stopped: str  # why
    steps: list[Step]  # rejected tries included
    one_shot: list[Step]
    one_shot_result: Quoted
    manual: list[Step]
    areas: list[dict[str, float]]  # for each iteration, the Area Parameters by rank
    edges: dict[str, list[float]]
    correlations: dict[str, list[list[float | None]]]  # percent, in the order of `edges`
    shapes: list[Shape]

    def area_table(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the Area Parameters, with their ranks in brackets."""
        cells = [
            {name: f"{area:.2f} ({rank})" for rank, (name, area) in enumerate(areas.items(), 1)}
            for areas in self.areas
        ]
        header = ["variable", *(str(number + 1) for number in range(len(cells)))]
        return header, [[name, *(own.get(name, "") for own in cells)] for name in cells[0]]


class _Choices(Settings):
    bins: int = Field(ge=2, le=1000)
    delta: float = Field(ge=0)
    retry_delta: float | None = Field(ge=0)
    target: float | None
    max_loss: float = Field(gt=0, le=1)
    min_signal: float = Field(ge=0)
    one_shot: int = Field(ge=0)
    manual: Expression | None


def iterate(
    source: ScanLike,
    out: PathLike | None = None,
    *,
    variables: Sequence[Any] = (),
    bins: int = 100,
    delta: float = 0.1,
    retry_delta: float | None = None,
    target: float | None = 5.0,
    max_loss: float = 0.2,
    min_signal: float = 10.0,
    one_shot: int = 12,
    manual: str | None = None,
    **options: Any,
) -> Iteration:
    """Add one window at a time, on the variable that then separates best.

    Choices are made on the training part, by s / sqrt(s + b) unless `metric` is given.

    Parameters
    ----------
    source : a scan file, a `Scan` or a run folder
    out : a run folder, to keep the training events and the result in
    variables : expressions, or cuts as in `[search]`, whose own are the default
    bins : of each variable's histogram
    delta : the gain that a cut must exceed
    retry_delta : a smaller one, to go on with once every variable is rejected
    target : stop on reaching it; None for never
    max_loss : a cut must lose less than this share of the signal
    min_signal : and keep at least this yield
    one_shot : how many variables the baseline cuts on, which ranks and scans only once
    manual : cuts of your own, for a cut flow beside the others
    **options : any key of `[objective]`, and `threads`, `cluster`, `scheduler`, `client` and
        `progress`
    """
    limits: dict[str, Any] = {"delta": delta, "retry_delta": retry_delta, "target": target}
    limits |= {"max_loss": max_loss, "min_signal": min_signal}
    chosen = _Choices(bins=bins, one_shot=one_shot, manual=manual, **limits)
    rules = Rules(**chosen.model_dump(include=set(limits)))
    objective, execution = split_options(options)
    subject = Subject.of(source, out)
    scan, signal = one_target(subject.scan, objective, counting=True)
    metric = objective.get("metric", "s_over_sqrt_s_plus_b")
    optimising = scan.changed(objective=scan.objective.changed(metric=metric))
    systematic = float(objective.get("uncertainty", scan.objective.uncertainty or _SYSTEMATIC))
    cuts = cuts_of(scan, variables)
    sides = {
        name: "".join(c[0] for cut in own for c in cut.comparisons) for name, own in cuts.items()
    }
    sides = {name: "<>" if "=" in found else found for name, found in sides.items()}
    with open_session(subject.scan, subject.out, execution) as session:
        table = training_table(session, list(cuts))
        judge = table.judge(optimising, signal[1])
        table = table.take(table.of_samples([*judge.target, *judge.rival_samples]))
        classes = [np.flatnonzero(table.of_samples(m)) for m in (judge.target, judge.rival_samples)]
        yields = table.yields
        edges = {
            name: windows.equal_edges(
                [(table.columns[name][rows], yields[rows]) for rows in classes], *_range(own), bins
            )
            for name, own in cuts.items()
        }
        codes = {name: table.codes(name, edges[name][1:-1]) for name in cuts}
        events = _Survivors(replace(table, columns=codes), judge, edges)
        rounds = list(windows.iterations(events, sides, rules))
        static = [
            (name, windows.vertical_line_test(events, name, sides[name], rules)[0])
            for name in list(rounds[0].areas)[:one_shot]
        ]
        flows = _iterated(rounds, edges), _static(static, edges), _manual(chosen.manual)
        recount = _Recount(session, scan, optimising, signal, flows, systematic)
        steps, one_shot_steps, manual_steps = map(recount.steps, flows)
        kept = {step.variable for step in steps if step.accepted}
        result = Iteration(
            **vars(recount.quoted(flows[0])),
            optimised=optimising.objective.metric_name,
            systematic=systematic,
            stopped=_why_stopped(rounds, len(cuts)),
            steps=steps,
            one_shot=one_shot_steps,
            one_shot_result=recount.quoted(flows[1]),
            manual=manual_steps,
            areas=[this.areas for this in rounds],
            edges={name: values.tolist() for name, values in edges.items()},
            correlations={
                role: _correlations(table, rows, yields)
                for role, rows in zip(("signal", "background"), classes, strict=True)
            },
            shapes=[
                Shape(iteration=number, variable=name, signal=s.tolist(), background=b.tolist())
                for number, this in enumerate(rounds, start=1)
                for name, (s, b) in this.shapes.items()
                if number == 1 or name in kept
            ],
        )
        if session.folder:
            session.folder.save_result(STAGE, result.to_json())
    return result


def _range(cuts: Sequence[Cut]) -> tuple[float | None, float | None]:
    return (
        max((cut.min for cut in cuts if cut.min is not None), default=None),
        min((cut.max for cut in cuts if cut.max is not None), default=None),
    )


def _correlations(table: TrainingTable, rows: np.ndarray, yields: np.ndarray) -> list[list[Any]]:
    rows = rows[:: len(rows) // _CORRELATION_EVENTS + 1]
    columns = np.array([values[rows] for values in table.columns.values()], float)
    return list(map(numbers, windows.correlations(columns, yields[rows])))


def _why_stopped(rounds: Sequence[Round], variables: int) -> str:
    last = rounds[-1].attempts
    if last and not last[-1].accepted:
        return "every variable that is left was rejected"
    if sum(attempt.accepted for this in rounds for attempt in this.attempts) == variables:
        return "no variable is left"
    return TARGET_REACHED


@dataclass(frozen=True)
class _Survivors:
    """`windows.Events` on a training table whose columns are bin numbers, with 0 for missing."""

    table: TrainingTable
    training: Judge
    edges: dict[str, np.ndarray]

    @cached_property
    def _classes(self) -> tuple[np.ndarray, np.ndarray]:
        return ~self.table.of_samples(self.training.target), self.table.yields

    def shapes(self, variable: str) -> np.ndarray:
        is_background, yields = self._classes
        cells = 2 * self.table.columns[variable] + is_background
        return np.bincount(cells, yields, 2 * len(self.edges[variable])).reshape(-1, 2).T

    def judge(self, variable: str, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        table, judge = self.table, self.training
        below = table.histogram(table.columns[variable], len(self.edges[variable])).cumsum(axis=1)

        def sums(samples: Sequence[str]) -> np.ndarray:
            own = below[table.indices(samples)]
            return own[:, stops - 1] - own[:, starts - 1]

        return judge.score(judge.signal(sums), judge.background(sums))

    def figure(self) -> float:
        judge, sums = self.training, self.table.by_name(self.table.totals)
        return float(judge.figure(judge.signal(sums), judge.background(sums)))

    def inside(self, variable: str, window: Window) -> "_Survivors":
        columns = dict(self.table.columns)
        codes = columns.pop(variable)
        kept = (codes > (window.start or 0)) & (codes <= (window.stop or len(self.edges[variable])))
        return replace(self, table=replace(self.table, columns=columns).take(np.flatnonzero(kept)))


class _Row(NamedTuple):
    """A `Step` before it is counted. `bounds` has those of the accepted rows before it too."""

    bounds: tuple[Bound, ...] = ()
    iteration: int = 0
    rank: int | None = None
    variable: str | None = None
    low: float | None = None
    high: float | None = None
    cut: str = "preselection"
    accepted: bool = True


def _add_window(
    rows: list[_Row], variable: str, window: Window, edges: np.ndarray, **more: Any
) -> None:
    low, high = (None if side is None else float(edges[side]) for side in window)
    own = [
        Bound(variable, c, value) for c, value in ((">=", low), ("<", high)) if value is not None
    ]
    cut = " && ".join(f"{name} {comparison} {value:.12g}" for name, comparison, value in own)
    bounds = (*_last_accepted(rows).bounds, *own)
    rows.append(
        _Row(
            bounds, variable=variable, low=low, high=high, cut=cut or f"none on {variable}", **more
        )
    )


def _last_accepted(rows: Sequence[_Row]) -> _Row:
    return next(row for row in reversed(rows) if row.accepted)


def _iterated(rounds: Sequence[Round], edges: dict[str, np.ndarray]) -> list[_Row]:
    rows = [_Row()]
    for number, this in enumerate(rounds, start=1):
        for rank, name, window, _, accepted in this.attempts:
            _add_window(
                rows, name, window, edges[name], iteration=number, rank=rank, accepted=accepted
            )
    return rows


def _static(chosen: Sequence[tuple[str, Window]], edges: dict[str, np.ndarray]) -> list[_Row]:
    rows = [_Row()]
    for rank, (name, window) in enumerate(chosen, start=1):
        _add_window(rows, name, window, edges[name], iteration=rank, rank=rank)
    return rows


def _manual(selection: str | None) -> list[_Row]:
    if selection is None:
        return []
    rows = [_Row()]
    for number, cut in enumerate(CutList.parse(selection).texts, start=1):
        rows.append(_Row((*rows[-1].bounds, Bound(f"({cut}) && 1", ">", 0)), number, cut=cut))
    return rows


class _Recount:
    """All rows of some cut flows, counted in one pass."""

    def __init__(
        self,
        session: Session,
        scan: Scan,
        optimising: Scan,
        signal: tuple[str, list[str]],
        flows: Sequence[Sequence[_Row]],
        systematic: float,
    ) -> None:
        self._record, self._signal = session.record, signal[0]
        self._systematic = systematic
        self._boxes = list(dict.fromkeys(row.bounds for flow in flows for row in flow))
        counts = count_regions(session, STAGE, [Region.box(*bounds) for bounds in self._boxes])
        self._sums, totals, shares = map(np.array, zip(*counts, strict=True))
        self._quoting, self._optimising = (
            Assessor(each, signal, scan.simulated, totals, shares) for each in (scan, optimising)
        )

    def quoted(self, flow: Sequence[_Row]) -> Quoted:
        bounds = _last_accepted(flow).bounds
        region, sums = Region.box(*bounds), self._sums[:, :, self._boxes.index(bounds)]
        text = selection_text(region, self._record.scan, types_of(region, self._record))
        return Quoted.of(self._quoting.outcome(region, text, sums))

    def steps(self, flow: Sequence[_Row]) -> list[Step]:
        assessor = self._optimising
        sums = self._sums[:, :, [self._boxes.index(row.bounds) for row in flow]]
        quoted, trained = (
            tallies(judge, self._signal, [row.cut for row in flow], assessor.part_of(sums, part))
            for judge, part in (
                (assessor.quoting, assessor.quoted_part),
                (assessor.training, TRAIN),
            )
        )
        steps, before = [], None
        for row, own, train in zip(flow, quoted, trained, strict=True):
            steps.append(
                Step(
                    **{key: value for key, value in row._asdict().items() if key != "bounds"},
                    s=own.s,
                    b=own.b,
                    sigma=own.z,
                    sigma_error=own.z_error,
                    train_sigma=train.z,
                    gain=None if before is None or train.z is None else train.z - before,
                    z=numbers([asimov(own.s, own.b, (self._systematic * own.b) ** 2)])[0],
                )
            )
            before = train.z if row.accepted else before
        return steps
