"""`rgsdist collapse`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from rgsdist.model import limits
from rgsdist.model.errors import InputError
from rgsdist.model.scan_file import ScanLike
from rgsdist.stages.binning.collapse_methods import Request, check_hidden, collapse_histograms
from rgsdist.stages.binning.collapsed import Collapse
from rgsdist.stages.binning.histogram_input import (
    histograms_of_events,
    histograms_of_user,
    needs_events,
)
from rgsdist.stages.binning.histograms import Histograms
from rgsdist.stats.spacing import Axis
from rgsdist.store.folder import PathLike
from rgsdist.tasks.recipe import blaming

# A variable; a variable and its number of bins or its edges; or text such as "m @ 30:60:120".
AxisLike = str | tuple[str, int | Sequence[float] | np.ndarray]

_BINS = re.compile(r"(.*)@([^@`()\[\]]*)", re.S)
_KEPT_BINS, _HIDDEN_BINS, _HIDDEN_CELLS = 30, 12, 200  # by default


def collapse(
    source: ScanLike | Histograms,
    keep: AxisLike | None = None,
    hide: AxisLike | Sequence[AxisLike] | None = None,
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
    hide : a hidden variable or a list of them, likewise. `Histograms` hide all other axes.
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
        Also `signal`, `sum_signals`, `uncertainty`, `mc_stat`, `min_effective`, `lumi`,
        `lumi_scale`, `restart`, and `threads`, `cluster`, `scheduler`, `client` and `progress`.
    """
    request = Request(**{key: options.pop(key) for key in Request.model_fields if key in options})
    if isinstance(source, Histograms):
        needs_events({"hide": hide or None}, ["hide"])
        source = replace(source, data=None) if request.blind else source
        axis = None if keep is None else str(keep)
        opened = histograms_of_user(source, out, options, [axis], fold=False)
    else:
        layout = [_axes(keep, hide)]
        opened = histograms_of_events(
            source, out, layout, options, data=not request.blind, needs_signal=False
        )
    with opened as given:
        result = collapse_histograms(given, request)
        if given.folder:
            result.save(given.folder)
    return result


def _axes(keep: AxisLike | None, hide: Any) -> list[Axis]:
    if not keep or not hide:
        raise InputError("name a variable to keep and some to hide, as in --keep mass --hide pt.")
    if isinstance(hide, str) or not isinstance(hide[-1], str | tuple):
        hide = [hide]
    each = int(np.clip(_HIDDEN_CELLS ** (1 / len(hide)), 2, _HIDDEN_BINS))
    with blaming("keep"):
        kept = _axis(keep, "even", _KEPT_BINS)
    with blaming("hide"):
        hidden = [_axis(own, "tails", each) for own in hide]
    check_hidden([axis.bins or len(axis.edges) + 1 for axis in hidden])
    return [kept, *hidden]


def _axis(given: AxisLike, spacing: Literal["even", "tails"], default: int) -> Axis:
    try:
        variable, bins = _split(given, default) if isinstance(given, str) else given
        if isinstance(bins, int | np.integer):
            return Axis(variable, spacing, _size(int(bins)))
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
