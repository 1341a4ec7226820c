"""`rgsdist bin`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.scan import TRAIN
from rgsdist.model.scan_file import ScanLike
from rgsdist.model.settings import Expression, Settings
from rgsdist.stages.best import NothingQualifies
from rgsdist.stages.binning.bin_curves import score_curves
from rgsdist.stages.binning.bin_methods import Choice, Methods, SlicedMethods
from rgsdist.stages.binning.bin_quotes import Quoter
from rgsdist.stages.binning.binned import Binning
from rgsdist.stages.binning.filled import Filled
from rgsdist.stages.binning.histogram_input import (
    Input,
    histograms_of_events,
    histograms_of_user,
    needs_events,
)
from rgsdist.stages.binning.histograms import Histograms
from rgsdist.stats import scores
from rgsdist.stats.combined import Constraint
from rgsdist.stats.round_numbers import round_grid
from rgsdist.stats.spacing import Axis
from rgsdist.stats.spectrum import Spectrum
from rgsdist.store.folder import PathLike

_FINE, _FINE_SLICED, _FINE_SLICES = 2000, 500, 100  # bins, roughly
_OVERTRAINED = 1e-4  # a Kolmogorov-Smirnov probability


class _Request(Settings):
    score: str | None = None
    bins: int | None = Field(default=None, ge=1, le=limits.BINS)
    method: Literal["optimum", "equal", "random", "sigmoid", "transfo_d", "given"] = "optimum"
    edges: tuple[float, ...] | None = Field(default=None, min_length=2, max_length=limits.BINS + 1)
    range: tuple[float, float] | None = None
    stretch: Literal["linear", "logit"] = "linear"
    reshape_to: Expression | None = None
    slice_by: str | None = None
    slices: int = Field(default=4, ge=1, le=limits.BINS)
    constraint: Constraint = "gaussian"
    round_edges: bool = True
    trials: int = Field(default=10_000, ge=1, le=limits.TRIALS)
    seed: int = Field(default=1, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("edges", "range"):
            if (np.diff(getattr(self, key) or []) <= 0).any():
                raise ValueError(f"{key}: the numbers must ascend. Put them in order.")
        if self.method == "given" and self.edges is None:
            raise ValueError("method: 'given' needs `edges`, as in --edges 0,0.5,0.9,1.")
        for_one = {"method", "edges", "stretch", "reshape_to"}
        changed = for_one & set(self.model_dump(exclude_defaults=True))
        if self.slice_by and changed:
            raise ValueError(f"{min(changed)}: it is for one variable. Leave it or slice_by out.")
        if {"stretch", "reshape_to"} <= changed:
            raise ValueError("give only one of stretch and reshape_to.")
        return self

    def layout(self) -> list[list[Axis]]:
        if not self.score:
            raise InputError('score: name the variable to bin, as in --score "bdt".')
        exact = () if self.reshape_to else self.edges or ()
        score = Axis(self.score, "fine", _FINE_SLICED if self.slice_by else _FINE, edges=exact)
        score = replace(score, span=self.range or score.span)
        if self.slice_by:
            return [[score, Axis(self.slice_by, "fine", _FINE_SLICES)]]
        return [[score], [Axis(self.reshape_to, "fine", _FINE)]] if self.reshape_to else [[score]]


def bin(
    source: ScanLike | Histograms,
    score: str | None = None,
    *,
    out: PathLike | None = None,
    **options: Any,
) -> Binning:
    """The binning of a score with the highest expected significance, beside the usual rules.

    Edges come from the training events and Z from the held-out ones. Each bin keeps to the
    objective's limits. With a run folder, the histograms and the result are kept there.

    Parameters
    ----------
    source : a scan file, a `Scan`, a run folder, or `Histograms`
    score : an expression; for `Histograms`, an axis, by default the first
    out : the run folder
    **options :
        bins : the most bins. By default the fewest that come within 0.5% of the best Z.
        method : whose edges to give: optimum, equal, random, sigmoid, transfo_d or given
        edges : your own, as the method `given`
        range : (low, high); events outside are left out
        stretch : `linear` or `logit`: the scale on which the rules place their edges
        reshape_to : a reference score, whose scale the rules and `edges` use instead
        slice_by, slices : a second variable, and the most slices of it, each with its own edges
        constraint : on a bin's MC statistics, `gaussian` or `poisson`
        round_edges : False keeps the exact optimum, however many digits its edges have
        trials, seed : of the random search
        selection, of, point : bin inside typed cuts or an `Outcome`, the first region of `best`
            or `refine`, or a cut-point
        Also any key of `[objective]`, `lumi`, `lumi_scale`, `restart`, and `threads`, `cluster`,
        `scheduler`, `client` and `progress`.
    """
    own = {key: options.pop(key) for key in _Request.model_fields if key in options}
    request = _Request(score=score, **own)
    if isinstance(source, Histograms):
        needs_events(own, ["range", "reshape_to"])
        opened = histograms_of_user(source, out, options, [score, request.slice_by], fold=True)
    else:
        opened = histograms_of_events(source, out, request.layout(), options)
    with opened as given:
        result = _binning(given, request)
        if given.folder:
            result.save(given.folder)
    return result


def _spectrum(filled: Filled, constraint: Constraint) -> Spectrum:
    """The training part, with the score on the last axis."""
    judge, sums = filled.judge(TRAIN), filled.part(TRAIN)
    signal, background, objective = judge.signal(sums), judge.background(sums), judge.objective
    yields = {name: judge.yield_of(members, sums).value.T for name, members in judge.rivals.items()}
    spectrum = Spectrum.of(
        signal.value.T,
        list(yields.values()),
        background.mc_variance.T * objective.mc_stat,
        counted=(background.sumw.T, background.sumw2.T),
        min_yield=objective.min_yield,
        min_background=objective.min_background,
        min_effective=objective.min_effective,
        constraint=constraint,
    )
    whole = spectrum.table.reshape(len(spectrum.table), -1).sum(axis=1)
    if whole[0] > 0 and spectrum.allows(whole):
        return spectrum
    if negative := [name for name, values in yields.items() if values.sum() < 0]:
        raise NothingQualifies(
            f"no binning qualifies: {negative[0]} has a negative yield in the training events. "
            "Group it with a larger background (`process`), or loosen the selection."
        )
    s, b, _, sumw, sumw2 = whole[:5]
    raise NothingQualifies(
        f"no binning qualifies: all training events together have s = {s:.4g} and b = {b:.4g}, "
        f"from {sumw**2 / sumw2 if sumw2 else 0:.4g} effective background events. One bin needs "
        f"some signal, min_yield = {objective.min_yield:g}, min_background = "
        f"{objective.min_background:g} and min_effective = {objective.min_effective:g}. Check the "
        "score and the selection, or lower those limits."
    )


def _score_map(histograms: Sequence[Filled], request: _Request) -> scores.ScoreMap:
    """From the score to the scale that the rules and the user's edges use."""
    shapes = [(own.edges[0], own.judge(TRAIN).signal(own.part(TRAIN)).value) for own in histograms]
    if request.reshape_to:
        if shapes[1][1].sum() <= 0:
            raise InputError(f"reshape_to: no signal event has a value of {request.reshape_to}.")
        return scores.reshaping(*shapes[0], *shapes[1])
    if request.stretch == "logit":
        return scores.logit_stretching(*shapes[0])
    return scores.stretching(*shapes[0][0][[0, -1]])


def _one_variable(
    filled: Filled, spectrum: Spectrum, request: _Request, score_map: scores.ScoreMap
) -> tuple[list[Choice], list[Choice], dict[str, Any]]:
    """Each method's choice, the optimum for each number of bins, and the curves."""
    edges = filled.edges[0]
    unit = scores.stretching(*score_map.mapped[[0, -1]])(score_map.mapped)
    bins = request.bins or (len(request.edges) - 1 if request.edges else None)
    methods = Methods(spectrum, edges, replace(score_map, mapped=unit), bins)
    rules = [
        methods.transfo_d(),
        methods.sigmoid(),
        methods.random(request.trials, request.seed),
        methods.equal(),
    ]
    choices = [methods.best(rules, request.round_edges and filled.from_events), *rules]
    if request.edges:
        own = np.array(request.edges)
        choices.append(methods.given(score_map.inverse(own) if request.reshape_to else own))
    shown = np.unique(methods.snapped(round_grid(edges[0], edges[-1], 50)))
    curves = methods.curves | {"score": score_curves(filled, shown), "k": methods.calibration()}
    if len(score_map.score) > 2:
        marks = np.r_[
            edges[shown],
            score_map.inverse(np.linspace(score_map.mapped[0], score_map.mapped[-1], 100)),
        ]
        curves["map"] = {
            "score": sorted(marks.tolist()),
            "mapped": score_map(np.sort(marks)).tolist(),
        }
    return choices, methods.by_bins(), curves


def _check_shape(filled: Filled, request: _Request) -> None:
    if len(filled.edges) > 2:
        raise InputError(
            f"the histograms have {len(filled.edges)} axes. `bin` takes the score, and with "
            "slice_by one more. Project the others out."
        )
    if len(filled.edges) == 2 and not filled.from_events:
        request.changed(slice_by=filled.variables[1])  # refuses what is for one variable
    if len(filled.edges) == 1 and "slices" in request.model_fields_set:
        raise InputError("slices: it needs a second variable. Name one with --slice-by.")
    if not filled.target[1]:
        raise InputError("signal: name its histogram, as in --signal higgs.")
    if len(filled.edges[0]) > limits.FINE_BINS + 1:
        raise InputError(
            f"{len(filled.edges[0]) - 1:,} fine bins are past the limit of {limits.FINE_BINS:,}. "
            "Rebin the histograms."
        )


def _binning(given: Input, request: _Request) -> Binning:
    filled, score_map = given.histograms[0], None
    _check_shape(filled, request)
    quoter, sliced = Quoter(filled, request.constraint), len(filled.edges) == 2
    curves: dict[str, Any] = {}
    spectrum = _spectrum(filled, request.constraint)
    if sliced:
        methods = SlicedMethods(spectrum, filled.edges[::-1], request.bins, request.slices)
        choices = [methods.best(request.round_edges and filled.from_events), methods.unsliced()]
        by_bins = methods.by_bins()
    else:
        score_map = _score_map(given.histograms, request)
        choices, by_bins, curves = _one_variable(filled, spectrum, request, score_map)
    attempts = [quoter.attempt(choice) for choice in choices]
    place = [choice.method for choice in choices].index(request.method)
    choice, attempt = choices[place], attempts[place]
    return Binning(
        score=filled.variables[0],
        within=given.within,
        signal=filled.target[0],
        method=request.method,
        edges=attempt.edges,
        slice_by=filled.variables[1] if sliced else None,
        slice_edges=quoter.edges(choice.slices, axis=1) if sliced else [],
        z=quoter.joint_z(choice),
        z_error=quoter.joint_error(choice),
        reason="the held-out background is positive in no bin" if attempt.z is None else None,
        z_stat=attempt.z,
        z_no_mc_stat=quoter.joint_z(choice, mc_stat=False),
        z_shared=attempt.z_shared,
        uncertainty=quoter.uncertainty,
        uncertainty_stated=quoter.uncertainty_stated,
        train_z=quoter.joint_z(choice, TRAIN),
        one_bin_z=quoter.joint_z(by_bins[0]),
        constraint=request.constraint,
        held_out=filled.scan.holds_out,
        bins=quoter.bins(choice),
        yields=quoter.yields(choice),
        z_by_bins=[
            {"bins": own.bins, "train_z": quoter.z(own, TRAIN), "z": quoter.z(own)}
            for own in by_bins
        ],
        comparison=attempts,
        warnings=[*_warnings(filled, request, choice, curves), *quoter.warnings(choice)],
        curves=curves,
        from_events=filled.from_events,
        reshape_to=request.reshape_to,
        mapped_edges=score_map(attempt.edges).tolist() if score_map else None,
    )


def _warnings(
    filled: Filled, request: _Request, choice: Choice, curves: dict[str, Any]
) -> list[str]:
    warnings = list(filled.warnings)
    if request.bins and choice.bins < request.bins and choice.method != "given":
        warnings.append(
            f"There are {choice.bins} bins, not {request.bins}: within the limits on each bin, "
            "more do no better."
        )
    if choice.method == "given" and choice.detail:
        warnings.append(f"In training, {choice.detail}.")
    if not (metric := filled.scan.objective.metric_name).startswith("asimov"):
        warnings.append(f"Z is the discovery significance: the metric {metric!r} is not used.")
    for role, p in curves.get("score", {}).get("ks_p", {}).items():
        if p < _OVERTRAINED:
            warnings.append(
                f"The {role}'s score differs between training and held-out events (Kolmogorov-"
                f"Smirnov p = {p:.1g}). Z is sound only if the classifier saw no held-out event."
            )
    return warnings
