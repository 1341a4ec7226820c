"""The likelihood that `export` writes, whatever the format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rgsdist.model.errors import InputError
from rgsdist.model.scan import Scan
from rgsdist.stages.answer import process_yields
from rgsdist.stages.binning.binned import Binning, ProcessYields
from rgsdist.stages.outcome import Outcome
from rgsdist.stats.combined import Constraint, combined_z

# A fit divides by each yield, so none may be zero. This share of b changes no result.
_FLOOR = 1e-9


@dataclass(frozen=True, slots=True)
class Process:
    name: str  # as the user wrote it
    key: str  # fit for a file: letters, digits and underscores
    values: np.ndarray  # in each bin, and positive
    mc_variances: np.ndarray
    uncertainty: float


@dataclass(frozen=True, slots=True)
class FitModel:
    """Bins that share no event, each with a positive background."""

    bins: Sequence[str]  # what each one selects
    signal: Process
    backgrounds: Sequence[Process]
    mc_stat: bool
    uncertainty: float  # relative, on the total background
    constraint: Constraint  # behind the quoted Z
    variance: float | None = None  # of a single region's b, inside its Z: every source in one

    @property
    def background(self) -> np.ndarray:
        return np.sum([process.values for process in self.backgrounds], axis=0)

    @property
    def mc_variance(self) -> np.ndarray:
        return self.mc_stat * np.sum([process.mc_variances for process in self.backgrounds], axis=0)

    @property
    def asimov_data(self) -> np.ndarray:
        return self.signal.values + self.background

    def z(self, constraint: Constraint) -> float:
        """The expected significance, with each stated uncertainty as one log-normal factor."""
        return combined_z(
            self.signal.values,
            [process.values for process in self.backgrounds],
            self.mc_variance,
            uncertainty=self.uncertainty,
            process_uncertainties=[process.uncertainty for process in self.backgrounds],
            constraint=constraint,
        )

    def with_uncertainties(self, change: np.ufunc) -> "FitModel":
        backgrounds = [replace(p, uncertainty=change(p.uncertainty)) for p in self.backgrounds]
        return replace(self, backgrounds=backgrounds, uncertainty=change(self.uncertainty))


def of_regions(regions: Sequence[Outcome], scan: Scan) -> tuple[FitModel, list[str]]:
    """The model of disjoint regions, and what was changed to make it fit.

    `scan` has the objective that they were judged by.
    """
    objective = scan.objective
    model, notes = _model(
        [region.selection for region in regions],
        process_yields(regions, scan),
        mc_stat=objective.mc_stat,
        uncertainty=objective.uncertainty,
        constraint="gaussian" if objective.metric == "asimov_gaussian" else "poisson",
    )
    return replace(model, variance=regions[0].variance if len(regions) == 1 else None), notes


def of_binning(binning: Binning) -> tuple[FitModel, list[str]]:
    names = [f"{one.low!r} <= {binning.score} < {one.high!r}" for one in binning.bins]
    if binning.slice_by:
        edges = binning.slice_edges
        names = [
            f"{edges[one.slice]!r} <= {binning.slice_by} < {edges[one.slice + 1]!r}, {name}"
            for one, name in zip(binning.bins, names, strict=True)
        ]
    return _model(
        names,
        binning.yields,
        mc_stat=any(one.variance for one in binning.bins),
        uncertainty=binning.uncertainty * binning.uncertainty_stated,
        constraint=binning.constraint,
    )


def _model(
    bins: Sequence[str],
    yields: dict[str, ProcessYields],
    *,
    mc_stat: bool,
    uncertainty: float,
    constraint: Constraint,
) -> tuple[FitModel, list[str]]:
    signals = {name: own for name, own in yields.items() if own.role == "signal"}
    backgrounds = {name: own for name, own in yields.items() if own.role != "signal"}
    signed = np.sum([own.values for own in backgrounds.values()], axis=0)
    signal = np.sum([own.values for own in signals.values()], axis=0)
    # A token background in its place would let the fit find a huge, false significance.
    kept = signed > 0
    if not (kept & (signal > 0)).any():
        raise InputError(
            f"there is nothing to fit: the quoted events give s = {signal.sum():.3g} and b = "
            f"{signed.sum():.3g}, and both must be positive. Take another region with --rank, "
            "raise --min-effective, or add simulated events."
        )
    notes = [
        f"Left out {name}, whose background is {b:.3g}, not positive."
        for name, b in zip(bins, signed, strict=True)
        if b <= 0
    ]
    notes += [
        f"A negative yield of {name} is written as zero."
        for name, own in yields.items()
        if (np.array(own.values)[kept] < 0).any()
    ]
    names = [" + ".join(signals), *backgrounds]
    groups = [list(signals.values()), *([own] for own in backgrounds.values())]
    processes = [
        Process(
            name,
            key,
            np.maximum(np.sum([own.values for own in group], axis=0), _FLOOR * signed)[kept],
            np.sum([own.mc_variances for own in group], axis=0)[kept],
            group[0].uncertainty,
        )
        for name, key, group in zip(names, _keys(names), groups, strict=True)
    ]
    bins = [name for name, keep in zip(bins, kept, strict=True) if keep]
    return FitModel(bins, processes[0], processes[1:], mc_stat, uncertainty, constraint), notes


def _keys(names: Iterable[str]) -> list[str]:
    """Distinct names that a datacard, a ROOT file and a fit's parameters can all bear."""
    keys = ["data_obs", "total", "total_background"]  # reserved
    for name in names:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60]
        key = stem = stem if stem[:1].isalpha() else f"process_{stem}".rstrip("_")
        copy = 1
        while key in keys:
            key = f"{stem}_{(copy := copy + 1)}"
        keys.append(key)
    return keys[3:]
