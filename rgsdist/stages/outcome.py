"""A chosen region with everything that is quoted about it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rgsdist.model.region import Region
from rgsdist.model.scan import TEST, TRAIN, Scan
from rgsdist.stages.notebook import outcome_html
from rgsdist.stats.judge import Judge, Sums
from rgsdist.stats.precision import Fit
from rgsdist.stats.yields import Background, Yield

_SHAKY_EVENTS = 5
_THIN_CELLS = 0.1


@dataclass(frozen=True, slots=True)
class SampleYield:
    """A signed yield at the full luminosity, estimated from the quoted part."""

    role: str
    process: str
    value: float
    error: float
    mc_variance: float  # that of the whole sample
    entries: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """`z`, `s` and `b` come from held-out events, or from all events if none is held out."""

    selection: str
    z: float | None
    z_error: float | None
    reason: str | None  # why `z` is None
    s: float
    b: float  # signed
    b_floored: float  # behind `z`: each process counts as at least zero
    variance: float  # of b, inside `z`
    train_z: float | None
    uncut_z: float | None
    metric: str
    signal: str
    held_out: bool
    yields: dict[str, SampleYield]
    warnings: tuple[str, ...]
    point: int | None  # in the store, if it is one of the scan's
    region: Region
    errors: dict[str, float] = field(default_factory=dict)  # predicted, under `[precision]`

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def _repr_html_(self) -> str:
        return outcome_html(self)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"region": self.region.clauses}

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Outcome":
        rebuilt: dict[str, Any] = {
            "yields": {name: SampleYield(**values) for name, values in keys["yields"].items()},
            "warnings": tuple(keys["warnings"]),
            "region": Region.from_lists(keys["region"]),
        }
        return cls(**keys | rebuilt)


def _finite(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None


class Assessor:
    """Turns the sums of regions into outcomes, for one target.

    `totals` is (samples, parts, 3) before any cut and `shares` is (samples, parts).
    """

    def __init__(
        self,
        scan: Scan,
        target: tuple[str, Sequence[str]],
        samples: Sequence[str],
        totals: np.ndarray,
        shares: np.ndarray,
    ) -> None:
        self._scan, self.signal, self._totals = scan, target[0], totals
        self._rows = {name: row for row, name in enumerate(samples)}
        self.quoted_part = TEST if scan.holds_out else TRAIN
        self.training, self.quoting = (
            Judge(
                scan,
                target[1],
                dict(zip(samples, shares[:, part], strict=True)),
                self.part_of(totals, part),
            )
            for part in (TRAIN, self.quoted_part)
        )

    def part_of(self, sums: np.ndarray, part: int) -> Sums:
        """`sums` is (samples, parts, ..., 3)."""
        return lambda samples: sums[[self._rows[name] for name in samples], part]

    def outcome(
        self, region: Region, selection: str, sums: np.ndarray, point: int | None = None
    ) -> Outcome:
        """`sums` is (samples, parts, 3)."""
        return self.outcomes([(region, selection, point)], sums[:, :, None])[0]

    def outcomes(
        self, regions: Sequence[tuple[Region, str, int | None]], sums: np.ndarray
    ) -> list[Outcome]:
        """For each (region, selection, point). `sums` is (samples, parts, regions, 3)."""
        judge, quoted = self.quoting, self.part_of(sums, self.quoted_part)
        signal, background = judge.signal(quoted), judge.background(quoted)
        figures, errors = judge.quotable(signal, background), judge.error(signal, background)
        train_z = self._figure(self.training, self.part_of(sums, TRAIN))
        variances, fit = judge.variance(background), judge.fit(signal, background)
        yields = {
            name: judge.yield_of([name], quoted) for name in (*judge.target, *judge.rival_samples)
        }
        warnings = self._warnings(yields, background, fit)
        parameters = self._scan.precision.all_scores if self._scan.precision else {}
        predicted = dict(zip(parameters, fit.errors().T, strict=True)) if fit else {}
        outcomes = []
        for row, (region, selection, point) in enumerate(regions):
            z, s, b = _finite(figures[row]), float(signal.value[row]), float(background.signed[row])
            outcomes.append(
                Outcome(
                    selection=selection,
                    z=z,
                    z_error=None if z is None else _finite(errors[row]),
                    reason=self._reason(s, b) if z is None else None,
                    s=s,
                    b=b,
                    b_floored=float(background.value[row]),
                    variance=float(variances[row]),
                    train_z=_finite(train_z[row]),
                    uncut_z=self._uncut_z,
                    metric=judge.objective.metric_name,
                    signal=self.signal,
                    held_out=self._scan.holds_out,
                    yields={name: self._yield(name, own, row) for name, own in yields.items()},
                    warnings=tuple(warnings[row]),
                    point=point,
                    region=region,
                    errors={n: float(e[row]) for n, e in predicted.items() if e[row] > 0},
                )
            )
        return outcomes

    @staticmethod
    def _figure(judge: Judge, sums: Sums) -> np.ndarray:
        return judge.quotable(judge.signal(sums), judge.background(sums))

    @cached_property
    def _uncut_z(self) -> float | None:
        return _finite(self._figure(self.quoting, self.part_of(self._totals, self.quoted_part)))

    def _reason(self, s: float, b: float) -> str:
        if b > 0:
            return f"the metric has no value for s = {s:.3g}"
        events = "held-out events" if self._scan.holds_out else "events"
        return f"the background in the {events} is {b:.3g}, not positive"

    def _yield(self, name: str, own: Yield, row: int) -> SampleYield:
        sample = self._scan.samples[name]
        return SampleYield(
            role=sample.role,
            process=sample.process or name,
            value=float(own.value[row]),
            error=math.sqrt(own.error2[row]),
            mc_variance=float(own.mc_variance[row]),
            entries=int(own.entries[row]),
        )

    def _warnings(
        self, yields: dict[str, Yield], background: Background, fit: Fit | None
    ) -> list[list[str]]:
        """For each region."""
        judge, uncut = self.quoting, self.part_of(self._totals, self.quoted_part)
        warnings: list[list[str]] = [[] for _ in background.value]
        for process, members in judge.rivals.items():
            value = np.sum([yields[name].value for name in members], axis=0)
            for row in np.flatnonzero(value < 0):
                warnings[row].append(
                    f"{process} has a negative yield, {value[row]:.3g}, counted as 0."
                )
            for row in np.flatnonzero(sum(yields[name].entries for name in members) == 0):
                befores = (judge.yield_of([name], uncut) for name in members)
                one = max(math.sqrt(y.error2 / max(y.entries, 1)) for y in befores)
                if one > 0.1 * background.value[row]:
                    warnings[row].append(
                        f"No event of {process} passes, but one would weigh {one:.3g}, against "
                        f"b = {background.value[row]:.3g}. More simulation may show it."
                    )
        thinness = fit.thinness() if fit else np.zeros(len(warnings))
        for own, sumw, sumw2, lost in zip(
            warnings, background.sumw, background.sumw2, thinness, strict=True
        ):
            effective = sumw**2 / sumw2 if sumw2 > 0 else 0
            if 0 < effective < _SHAKY_EVENTS and judge.objective.metric != "purity":
                own.append(f"b rests on only {effective:.1f} effective events.")
            if lost > _THIN_CELLS:
                own.append(
                    f"Cells hold so few simulated events that their purity is taken {lost:.0%} "
                    "lower than counted. Use fewer cells, or more simulation."
                )
            if not self._scan.holds_out:
                own.append("No event is held out: the same events chose and judge these cuts.")
        return warnings
