"""Apply an objective to sums: the figure of merit, its error, and which regions may win."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np

from rgsdist.model.errors import InputError
from rgsdist.model.objective import Objective
from rgsdist.model.scan import Scan
from rgsdist.stats import significance as z
from rgsdist.stats.precision import Fit
from rgsdist.stats.yields import Background, Yield

# (s, b, variance of b, signal before any cut, objective) -> higher is better
_METRICS: dict[str, Any] = {
    "asimov": lambda s, b, v, *_: z.asimov(s, b, v),
    "asimov_gaussian": lambda s, b, v, *_: z.asimov_gaussian(s, b, v),
    "s_over_sqrt_b": lambda s, b, *_: z.s_over_sqrt(s, b),
    "s_over_sqrt_b_plus_v": lambda s, b, v, *_: z.s_over_sqrt(s, b, v),
    "s_over_sqrt_s_plus_b": lambda s, b, *_: z.s_over_sqrt(s, b, s),
    "z_bi": lambda s, b, v, *_: z.z_bi(s, b, v),
    "punzi": lambda s, b, _, total, o: z.punzi(s / total, b, o.sigmas),
    "punzi_full": lambda s, b, _, total, o: z.punzi_full(s / total, b, o.sigmas, o.power_sigmas),
    "ams": lambda s, b, *_: z.ams(s, b),
    "exclusion": lambda s, b, v, *_: z.exclusion(s, b, v),
    "cls": lambda s, b, v, *_: 1 - z.expected_cls(s, b, v),
    "limit": lambda s, b, v, *_: s / z.signal_limit(b, v),
    "purity": lambda s, b, *_: s / (s + b),
}
# What to call the figure of merit in print, where it is not a significance.
SYMBOLS = {
    "punzi": "Punzi",
    "punzi_full": "Punzi",
    "cls": "1 - CLs",
    "limit": "1 / limit on mu",
    "purity": "purity",
    "precision": "Q",
    "determinant": "det(H)^(1/n)",
    "tagged_yield": "tagged yield",
    "custom": "metric",
}

# The sums of some samples, in the order named, as an array (samples, ..., 3) of one part.
Sums = Callable[[Sequence[str]], np.ndarray]


def targets(scan: Scan) -> dict[str, list[str]]:
    """What is optimised for, each on its own, and the samples that make it up."""
    names = scan.objective.signal or scan.processes("signal")
    if not names:
        raise InputError('samples: none has role = "signal". Add one.')
    each = {name: scan.members(name) for name in names}
    if scan.objective.sum_signals:
        return {" + ".join(each): list(dict.fromkeys(m for ms in each.values() for m in ms))}
    return each


def rivals(scan: Scan, target: Sequence[str]) -> dict[str, list[str]]:
    """The processes that count against `target`: backgrounds, and in a control region signals."""
    control = all(scan.samples[name].role == "background" for name in target)
    processes = scan.processes("background", "signal") if control else scan.processes("background")
    left = {name: [m for m in members if m not in target] for name, members in processes.items()}
    return {name: members for name, members in left.items() if members}


def rival_samples(scan: Scan, target: Sequence[str]) -> list[str]:
    return [name for members in rivals(scan, target).values() for name in members]


class Judge:
    """Judges regions for one target from one part's sums, of any shape.

    `shares` has that part's share of each sample, and `totals` gives its sums before any cut.
    The metrics of `[precision]` need all sums in cells: see `stats.precision`.
    """

    def __init__(
        self, scan: Scan, target: Sequence[str], shares: dict[str, float], totals: Sums
    ) -> None:
        self.objective: Objective = scan.objective
        self.target, self.rivals = list(target), rivals(scan, target)
        self.rival_samples = rival_samples(scan, target)
        self._scan, self._shares = scan, shares
        self._in_cells = self.objective.in_cells and totals(self.target).ndim > 2
        if self.objective.in_cells and not set(target) <= set(scan.with_role("signal")):
            raise InputError("signal: only signal samples have scores. Name one of those.")
        self._uncut_signal = self.signal(totals).value

    def yield_of(self, samples: Sequence[str], sums: Sums) -> Yield:
        shares = np.array([self._shares[name] for name in samples])
        own, precision = sums(samples), self._scan.precision
        if not (self._in_cells and precision and own.ndim > 2):
            return Yield.of(self._scan, samples, own, shares)
        by_cell = own[..., 1:, :].reshape(
            *own.shape[:-2], (own.shape[-2] - 1) // len(precision.terms), len(precision.terms), 3
        )
        whole, cells = (Yield.of(self._scan, samples, x, shares) for x in (own[..., 0, :], by_cell))
        return replace(whole, cells=cells)

    def fit(self, signal: Yield, background: Background) -> Fit | None:
        """The measurement that a metric of `[precision]` judges; None under any other."""
        if not (self._scan.precision and self.objective.in_cells and signal.cells):
            return None
        return Fit(self._scan.precision, self.objective, signal, background)

    def signal(self, sums: Sums) -> Yield:
        return self.yield_of(self.target, sums)

    def background(self, sums: Sums) -> Background:
        processes = (Background.of(self.yield_of(m, sums)) for m in self.rivals.values())
        first_two = reduce(operator.add, islice(processes, 2))
        return reduce(operator.iadd, processes, first_two)

    def variance(self, background: Background, factor: np.ndarray | float = 1.0) -> np.ndarray:
        """The variance of b inside the metric, if `factor` times as many events had passed."""
        stated = background.systematic2 + (self.objective.uncertainty * background.value) ** 2
        return stated * factor**2 + self.objective.mc_stat * background.mc_variance * factor

    @np.errstate(all="ignore")
    def metric(self, s: np.ndarray, b: np.ndarray, v: np.ndarray) -> np.ndarray:
        metric = self.objective.metric
        if callable(metric):
            return np.asarray(metric(s, b, v), float)
        if self.objective.in_cells:
            raise InputError(
                f"metric: {metric!r} does not apply here. Choose another, as in --metric asimov."
            )
        return _METRICS[metric](s, b, v, self._uncut_signal, self.objective)

    def figure(self, signal: Yield, background: Background) -> np.ndarray:
        """The figure of merit, without the guards."""
        if fit := self.fit(signal, background):
            return fit.figure()
        return self.metric(signal.value, background.value, self.variance(background))

    def quotable(self, signal: Yield, background: Background) -> np.ndarray:
        """`figure`, and NaN where flooring alone has made the background positive."""
        defined = (background.signed > 0) | (self.objective.metric == "purity")
        return np.where(defined, self.figure(signal, background), np.nan)

    @np.errstate(all="ignore")
    def error(self, signal: Yield, background: Background) -> np.ndarray:
        """The statistical error of `figure`, from the finite number of events in this part."""
        if fit := self.fit(signal, background):
            return fit.error()
        s, b, step = signal.value, background.value, 1e-4
        v, centre = self.variance(background), self.figure(signal, background)
        by_signal = self.metric(s + step * np.sqrt(signal.error2), b, v)
        factor = 1 + step * np.where(b > 0, np.sqrt(background.error2) / b, 0)
        by_background = self.metric(s, b * factor, self.variance(background, factor))
        return np.hypot(by_signal - centre, by_background - centre) / step

    def guards(self, signal: Yield, background: Background) -> dict[str, np.ndarray]:
        """For each reason to reject a region, whether it is clear of it."""
        objective = self.objective
        sumw, sumw2, yields = background.sumw, background.sumw2, background.signed
        if objective.metric == "purity":  # here the target is itself the bulk of the events
            sumw, sumw2, yields = sumw + signal.sumw, sumw2 + signal.sumw2, yields + signal.value
        return {
            f"no signal, or less than min_yield = {objective.min_yield:g}": (signal.value > 0)
            & (signal.value >= objective.min_yield),
            f"no background, or less than min_background = {objective.min_background:g}": (
                (yields > 0) & (yields >= objective.min_background)
            ),
            f"fewer effective background events than min_effective = {objective.min_effective:g}": (
                # Rounding must not reject exactly `min_effective` events of equal weight.
                sumw * sumw >= objective.min_effective * (1 - 1e-12) * sumw2
            ),
        }

    def score(self, signal: Yield, background: Background) -> np.ndarray:
        """The figure of merit, and minus infinity for regions that may not win."""
        figure = self.figure(signal, background)
        allowed = reduce(operator.and_, self.guards(signal, background).values())
        return np.where(allowed & np.isfinite(figure), figure, -np.inf)
