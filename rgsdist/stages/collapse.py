"""`rgsdist collapse`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.scan import TRAIN
from rgsdist.model.scan_file import ScanLike
from rgsdist.model.settings import Settings
from rgsdist.stages.collapsed import GAUSSIAN_EVENTS, Collapse, PoissonCollapse, Weighting
from rgsdist.stages.filled import Filled
from rgsdist.stages.histogram_input import (
    Input,
    histograms_of_events,
    histograms_of_user,
    needs_events,
)
from rgsdist.stages.histograms import Histograms
from rgsdist.stats import collapse as poisson
from rgsdist.stats import weighting
from rgsdist.stats.significance import asimov
from rgsdist.stats.spacing import Axis
from rgsdist.store.folder import PathLike
from rgsdist.tasks.recipe import blaming

# A variable; a variable and its number of bins or its edges; or text such as "m @ 30:60:120".
AxisLike = str | tuple[str, int | Sequence[float] | np.ndarray]

_BINS = re.compile(r"(.*)@([^@`()\[\]]*)", re.S)
_KEPT_BINS, _HIDDEN_BINS, _HIDDEN_CELLS = 30, 12, 200  # by default


class _Request(Settings):
    p_value: Literal["calibrated", "chi2"] = "calibrated"
    min_cell: float = Field(default=0.0, ge=0)
    weights: Literal["capped", "s_over_b"] = "capped"
    r: float | None = Field(default=None, gt=0)
    blind: bool = False
    seed: int = Field(default=1, ge=0)

    @property
    def calibrated(self) -> bool:
        return self.p_value == "calibrated"


def collapse(
    source: ScanLike | Histograms,
    keep: AxisLike | None = None,
    hide: str | Sequence[AxisLike] | None = None,
    *,
    out: PathLike | None = None,
    **options: Any,
) -> Collapse:
    """Reduce a histogram to one axis without losing what the hidden axes know.

    Gives the model-independent Poisson collapse and, if there is a signal, signal weighting.
    Without data, both are shown on one pseudo-experiment of signal and background.

    Parameters
    ----------
    source : a scan file, a `Scan`, a run folder, or `Histograms`
    keep : the kept variable: `"m"`, `("m", 30)`, `("m", edges)`, or as text `"m @ 30"`,
        `"m @ 30:60:120"` or `"m @ 60,80,120"`. For `Histograms`, an axis, by default the first.
    hide : a list of the hidden variables, likewise. For `Histograms`, all other axes are hidden.
    out : the run folder, which keeps the histograms and the result
    **options :
        p_value : `calibrated`, or `chi2` for the published form, which is wrong at low counts
        min_cell : merge hidden cells until each expects this much background
        weights : `capped` for s / (s + r b), or `s_over_b`
        r : by default the signal's width on the kept axis over that axis's range
        blind : read no data
        seed : of the pseudo-experiment
        selection, of, point : work inside typed cuts or an `Outcome`, the first region of `best`
            or `refine`, or a cut-point
        Also `signal`, `sum_signals`, `mc_stat`, `min_effective`, `lumi`, `lumi_scale`, `restart`,
        and `threads`, `cluster`, `scheduler`, `client` and `progress`.
    """
    request = _Request(**{key: options.pop(key) for key in _Request.model_fields if key in options})
    if isinstance(source, Histograms):
        needs_events({"hide": hide or None}, ["hide"])
        source = replace(source, data=None) if request.blind else source
        axis = None if keep is None else str(keep)
        opened = histograms_of_user(source, out, options, axis, fold=False)
    else:
        layout = [_axes(keep, [hide] if isinstance(hide, str) else hide)]
        opened = histograms_of_events(
            source, out, layout, options, data=not request.blind, needs_signal=False
        )
    with opened as given:
        result = _collapse(given, request)
        if given.folder:
            result.save(given.folder)
    return result


def _axes(keep: AxisLike | None, hide: Sequence[AxisLike] | None) -> list[Axis]:
    if not keep or not hide:
        raise InputError("name a variable to keep and some to hide, as in --keep mass --hide pt.")
    each = int(np.clip(_HIDDEN_CELLS ** (1 / len(hide)), 2, _HIDDEN_BINS))
    with blaming("keep"):
        kept = _axis(keep, "even", _KEPT_BINS)
    with blaming("hide"):
        hidden = [_axis(own, "tails", each) for own in hide]
    _check_hidden([axis.bins or len(axis.edges) + 1 for axis in hidden])
    return [kept, *hidden]


def _axis(given: AxisLike, spacing: Literal["even", "tails"], default: int) -> Axis:
    try:
        variable, bins = _split(given, default) if isinstance(given, str) else given
        if isinstance(bins, int):
            return Axis(variable, spacing, _size(bins))
        edges = np.asarray(bins, float)
        _size(len(edges) - 1)
        if not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
            raise ValueError
    except (ValueError, TypeError):
        raise InputError(
            f"{given!r:.80} is not a variable with 1 to {limits.HIDDEN_CELLS:,} bins. Write "
            '"m", "m @ 30" for about 30 bins, "m @ 30:60:120" for 30 bins from 60 to 120, or '
            'ascending edges as in "m @ 60,80,120".'
        ) from None
    return Axis.with_edges(variable, edges.tolist())


def _size(bins: int) -> int:
    if not 1 <= bins <= limits.HIDDEN_CELLS:
        raise ValueError
    return bins


def _split(text: str, default: int) -> tuple[str, Any]:
    if (match := _BINS.fullmatch(text)) is None:
        return text.strip(), default
    variable, bins = match[1].strip(), match[2]
    if "," in bins:
        return variable, [float(edge) for edge in bins.split(",")]
    if ":" not in bins:
        return variable, int(bins)
    count, low, high = bins.split(":")
    return variable, np.linspace(float(low), float(high), _size(int(count)) + 1)


def _check_hidden(shape: Sequence[int]) -> None:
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


def _collapse(given: Input, request: _Request) -> Collapse:
    filled = given.histograms[0]
    shape = tuple(len(edges) - 1 for edges in filled.edges)
    _check_hidden(shape[1:])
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
        data = np.random.default_rng(request.seed).poisson(np.maximum(s + b, 0) * (b > 0)) * 1.0
        warnings.append("No data were read: this is one pseudo-experiment of signal + background.")
    collapsed = _poisson(filled, request, np.array([data, b, v]), warnings)
    weighted = _weighting(filled, request, data, warnings) if s.sum() > 0 else None
    edges = [
        [ends[0], *own[1:-1].tolist(), ends[1]]
        for own, ends in zip(filled.edges, filled.ends, strict=True)
    ]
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


def _poisson(
    filled: Filled, request: _Request, cells: np.ndarray, warnings: list[str]
) -> PoissonCollapse:
    """`cells` is (data, background, variance) by kept bin and hidden cell."""
    calibrated = request.calibrated
    least_effective = filled.scan.objective.min_effective * calibrated
    order = poisson.snake_order(tuple(len(edges) - 1 for edges in filled.edges[1:]))
    rows, thinnest, before = [], np.inf, 0
    for place, own in enumerate(cells[:, :, order].transpose(1, 0, 2)):
        before += int(np.count_nonzero(own[1]))
        if request.min_cell or (calibrated and cells[2].any()):
            starts = poisson.merged_cells(own[1], own[2], request.min_cell, least_effective)
            own = np.add.reduceat(own, starts, axis=1)
        data, b, v = own[0], own[1], own[2] * calibrated
        if data[b <= 0].any():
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
        warnings.append("The chi-square p-value is wrong at low counts and ignores MC statistics.")
    if filled.scan.objective.uncertainty or any(
        s.uncertainty for s in filled.scan.samples.values()
    ):
        warnings.append("The Poisson collapse ignores the scan's stated uncertainties.")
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


def _weighting(
    filled: Filled, request: _Request, data: np.ndarray, warnings: list[str]
) -> Weighting | None:
    train_s, train_b, _ = _expected(filled, TRAIN)
    s, b, v = _expected(filled, filled.quoted_part)
    r = None
    if request.weights == "capped" and train_s.sum() > 0:
        r = request.r or weighting.width_ratio(filled.edges[0], train_s.sum(axis=1))
    weights = weighting.cell_weights(train_s.sum(axis=0), train_b.sum(axis=0), r)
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
