"""Both reductions of filled histograms."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.scan import TRAIN
from rgsdist.model.settings import Settings
from rgsdist.stages.binning.collapsed import GAUSSIAN_EVENTS, Collapse, PoissonCollapse, Weighting
from rgsdist.stages.binning.filled import Filled
from rgsdist.stages.binning.histogram_input import Input
from rgsdist.stats import collapse as poisson
from rgsdist.stats import weighting
from rgsdist.stats.significance import asimov


class Request(Settings):
    """The options of `collapse` that need no event to be read again."""

    p_value: Literal["calibrated", "chi2"] = "calibrated"
    min_cell: float = Field(default=0.0, ge=0)
    weights: Literal["capped", "s_over_b"] = "capped"
    r: float | None = Field(default=None, gt=0)
    blind: bool = False
    seed: int = Field(default=1, ge=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.r is not None and self.weights != "capped":
            raise ValueError("r: only the weights 'capped' have one. Leave it out.")
        return self

    @property
    def calibrated(self) -> bool:
        return self.p_value == "calibrated"


def check_hidden(shape: Sequence[int]) -> None:
    if not shape:
        raise InputError("the histograms have one axis, so there is nothing to collapse.")
    if (cells := np.prod(shape, dtype=float)) > limits.HIDDEN_CELLS:
        raise InputError(
            f"{cells:,.0f} hidden cells for each kept bin are past the limit of "
            f"{limits.HIDDEN_CELLS:,}. Use fewer bins or fewer hidden variables."
        )


def _expected(filled: Filled, part: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Signal, signed background and its MC variance, as (kept bins, hidden cells)."""
    judge, sums = filled.judge(part), filled.part(part)
    signal, background = judge.signal(sums), judge.background(sums)
    variance = background.error2 * filled.scan.objective.mc_stat
    s, b, v = (x.reshape(len(x), -1) for x in (signal.value, background.signed, variance))
    return s, b, v


def _pseudo_experiment(s: np.ndarray, b: np.ndarray, v: np.ndarray, seed: int) -> np.ndarray:
    """The true background differs from the simulated one by its MC error."""
    random, truth = np.random.default_rng(seed), np.maximum(b, 0)
    rough = (b > 0) & (v > 0)
    truth[rough] = random.gamma(b[rough] ** 2 / v[rough], v[rough] / b[rough])
    return random.poisson(np.minimum(truth + np.maximum(s, 0), 1e18)).astype(float)


def collapse_histograms(given: Input, request: Request) -> Collapse:
    filled = given.histograms[0]
    shape = tuple(len(edges) - 1 for edges in filled.edges)
    check_hidden(shape[1:])
    whole, warnings = filled.pooled(), list(filled.warnings)
    s, b, v = _expected(whole, TRAIN)
    if b.sum() <= 0:
        raise InputError("no background lies on these axes. Check their ranges and the selection.")
    if observed := [name for name in filled.scan.with_role("data") if name in filled.sums]:
        data = whole.part(TRAIN)(observed)[..., 0].sum(axis=0).reshape(b.shape)
        if (data < 0).any():
            raise InputError("data: a cell has a negative count. Give the events without weights.")
        if not np.allclose(data, np.round(data), rtol=0, atol=1e-6):
            warnings.append("The data are not whole counts, but the p-values are those of counts.")
    else:
        data = _pseudo_experiment(s, b, v, request.seed)
        warnings.append("No data were read: this is one pseudo-experiment of signal + background.")
    fitted = _fitted_background(whole, data, warnings) if request.calibrated else b
    collapsed = _poisson(filled, request, np.array([data, fitted, v]), bool(observed), warnings)
    weighted = _weighting(filled, request, data, warnings) if s.sum() > 0 else None
    edges = [filled.printed_edges(axis) for axis in range(len(shape))]
    hidden = range(1, len(shape))
    return Collapse(
        keep=filled.variables[0],
        hidden=filled.variables[1:],
        within=given.within,
        signal=filled.target[0] or None,
        edges=edges[0],
        hidden_edges=edges[1:],
        observed=bool(observed),
        held_out=filled.scan.holds_out,
        poisson=collapsed,
        weighting=weighted,
        warnings=warnings,
        densities={
            role: [cells.reshape(shape).sum(tuple({*hidden} - {n})).tolist() for n in hidden]
            for role, cells in {"background": b, "signal": s, "data": data}.items()
        },
    )


def _fitted_background(whole: Filled, data: np.ndarray, warnings: list[str]) -> np.ndarray:
    """The background, moved within the stated uncertainties, which would otherwise look new."""
    judge, (_, b, v) = whole.judge(TRAIN), _expected(whole, TRAIN)
    own = [judge.yield_of(m, whole.part(TRAIN)).systematic for m in judge.rivals.values()]
    shifts = np.array([x.ravel() for x in (judge.objective.uncertainty * b, *own) if x.any()])
    if not len(shifts):
        return b
    change = poisson.fitted_shift(data.ravel(), b.ravel(), v.ravel(), shifts)
    warnings.append(
        "For the Poisson collapse, the background was first fitted to all cells within its stated "
        f"uncertainties. It changed by {change.sum() / b.sum():+.1%}."
    )
    return b + change.reshape(b.shape)


def _cell_order(filled: Filled) -> np.ndarray:
    return poisson.snake_order(tuple(len(edges) - 1 for edges in filled.edges[1:]))


def _poisson(
    filled: Filled, request: Request, cells: np.ndarray, observed: bool, warnings: list[str]
) -> PoissonCollapse:
    """`cells` is (data, background, variance) by kept bin and hidden cell."""
    calibrated = request.calibrated
    least_effective = filled.scan.objective.min_effective * calibrated
    rows, thinnest, before = [], np.inf, 0
    for place, own in enumerate(cells[:, :, _cell_order(filled)].transpose(1, 0, 2)):
        before += int(np.count_nonzero(own[1]))
        if request.min_cell or (calibrated and cells[2].any()):
            starts = poisson.merged_cells(own[1], own[2], request.min_cell, least_effective)
            own = np.add.reduceat(own, starts, axis=1)
        data, b, v = own[0], own[1], own[2] * calibrated
        if observed and data[b <= 0].any():
            low, high = filled.edges[0][place : place + 2]
            raise InputError(
                f"for {filled.variables[0]} from {low:g} to {high:g}, there are data where no "
                "background is expected. Use wider bins or a smaller range, or merge hidden "
                "cells with --min-cell."
            )
        each, count = poisson.deviances(data, b, v), np.count_nonzero(b > 0)
        if calibrated:
            log_p = poisson.calibrated_log_p(data, b, v)
        else:
            log_p = float(poisson.chi2_log_p(each.sum(), count))
        rows.append((count, each.sum(), np.sign(data - b) @ each, log_p))
        thinnest = min(thinnest, b[b > 0].min(initial=np.inf))
    counts, statistic, signed, log_ps = np.array(rows).T
    if counts.sum() < before:
        warnings.append(
            f"The Poisson collapse merged {before:,} cells into {counts.sum():,.0f}, to give each "
            "enough background."
        )
    if not calibrated and (thinnest < 20 or cells[2].any()):
        warnings.append("The chi-square p-value is wrong at low counts, and takes b as exact.")
    data, b, v = cells.sum(axis=2)
    chi2, tested = poisson.one_degree_chi2(log_ps), max(np.count_nonzero(counts), 1)
    smallest = min(np.exp(log_ps.min()), 1 - 1e-16)
    return PoissonCollapse(
        calibrated=calibrated,
        data=data.tolist(),
        background=poisson.equivalent_background(data, chi2, signed > 0).tolist(),
        projected_background=b.tolist(),
        cells=counts.astype(int).tolist(),
        statistic=statistic.tolist(),
        log_p=log_ps.tolist(),
        z=(np.where(signed > 0, 1, -1) * np.sqrt(chi2) + 0.0).tolist(),
        projected_z=np.nan_to_num(asimov(data - b, b, v * calibrated)).tolist(),
        global_p=float(-np.expm1(tested * np.log1p(-smallest))),
    )


def _weights(filled: Filled, training: np.ndarray, r: float | None) -> np.ndarray:
    """Cells with too few simulated events share a weight, so that no hole in them wins."""
    order = _cell_order(filled)
    (s, b, v), starts = training[:, order], np.arange(len(order))
    if v.any():
        starts = poisson.merged_cells(b, v, 0, filled.scan.objective.min_effective)
    shared = weighting.cell_weights(np.add.reduceat(s, starts), np.add.reduceat(b, starts), r)
    return np.repeat(shared, np.diff(starts, append=len(order)))[np.argsort(order)]


def _weighting(
    filled: Filled, request: Request, data: np.ndarray, warnings: list[str]
) -> Weighting | None:
    training = np.array(_expected(filled, TRAIN))
    s, b, v = _expected(filled, filled.quoted_part)
    r = None
    if request.weights == "capped" and training[0].sum() > 0:
        r = request.r or weighting.width_ratio(filled.edges[0], training[0].sum(axis=1))
    weights = _weights(filled, training.sum(axis=1), r)
    if (b @ weights**2).sum() <= 0:
        warnings.append("There are too few simulated events for signal weighting.")
        return None

    def fitted(counts: np.ndarray, w: np.ndarray) -> float:
        return weighting.weighted_z(counts, np.array([s, b, v]), w, calibrated=request.calibrated)

    effective = weighting.effective_counts(data @ weights, data @ weights**2)
    if few := np.count_nonzero((effective < GAUSSIAN_EVENTS) & (b @ weights > 0)):
        warnings.append(
            f"{few} weighted bin(s) have under {GAUSSIAN_EVENTS} effective events, so their "
            f"errors are not Gaussian{'' if request.calibrated else ' and Z is too high'}. Use "
            "wider bins or a larger r."
        )
    if not filled.scan.holds_out and v.any():
        warnings.append(
            "No event is held out: the same events chose the weights and give the expected yields."
        )
    plain = np.ones_like(weights)
    return Weighting(
        r=r,
        weights=weights.tolist(),
        data=(data @ weights).tolist(),
        variance=(data @ weights**2).tolist(),
        effective=effective.tolist(),
        signal=(s @ weights).tolist(),
        background=(b @ weights).tolist(),
        z=fitted(data, weights),
        expected_z=fitted(s + b, weights),
        projected_z=fitted(data, plain),
        projected_expected_z=fitted(s + b, plain),
    )
