"""A chosen region with everything that is quoted about it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from rgsdist.model.region import Region
from rgsdist.model.scan import TEST, TRAIN, Scan
from rgsdist.stages.notebook import outcome_html
from rgsdist.stats.judge import Judge, Sums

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
        judge, quoted = self.quoting, self.part_of(sums, self.quoted_part)
        signal, background = judge.signal(quoted), judge.background(quoted)
        z, reason = self._figure(judge, quoted), None
        if z is None:
            events = "held-out events" if self._scan.holds_out else "events"
            reason = f"the background in the {events} is {background.signed:.3g}, not positive"
            if background.signed > 0:
                reason = f"the metric has no value for s = {signal.value:.3g}"
        fit = judge.fit(signal, background)
        return Outcome(
            selection=selection,
            z=z,
            z_error=None if z is None else _finite(judge.error(signal, background)),
            reason=reason,
            s=float(signal.value),
            b=float(background.signed),
            b_floored=float(background.value),
            variance=float(judge.variance(background)),
            train_z=self._figure(self.training, self.part_of(sums, TRAIN)),
            uncut_z=self._figure(judge, self.part_of(self._totals, self.quoted_part)),
            metric=judge.objective.metric_name,
            signal=self.signal,
            held_out=self._scan.holds_out,
            yields=self._yields(quoted),
            warnings=tuple(self._warnings(quoted)),
            point=point,
            region=region,
            errors=fit.errors() if fit and z is not None else {},
        )

    @staticmethod
    def _figure(judge: Judge, sums: Sums) -> float | None:
        return _finite(judge.quotable(judge.signal(sums), judge.background(sums)))

    def _yields(self, quoted: Sums) -> dict[str, SampleYield]:
        judge, yields = self.quoting, {}
        for name in [*judge.target, *judge.rival_samples]:
            sample, own = self._scan.samples[name], judge.yield_of([name], quoted)
            yields[name] = SampleYield(
                role=sample.role,
                process=sample.process or name,
                value=float(own.value),
                error=math.sqrt(own.error2),
                mc_variance=float(own.mc_variance),
                entries=int(own.entries),
            )
        return yields

    def _warnings(self, quoted: Sums) -> list[str]:
        judge, uncut = self.quoting, self.part_of(self._totals, self.quoted_part)
        background, warnings = judge.background(quoted), []
        for process, members in judge.rivals.items():
            own = judge.yield_of(members, quoted)
            if own.value < 0:
                warnings.append(f"{process} has a negative yield, {own.value:.3g}, counted as 0.")
            if own.entries == 0:
                befores = (judge.yield_of([name], uncut) for name in members)
                one = max(math.sqrt(y.error2 / max(y.entries, 1)) for y in befores)
                if one > 0.1 * background.value:
                    warnings.append(
                        f"No event of {process} passes, but one would weigh {one:.3g}, against "
                        f"b = {background.value:.3g}. More simulation may show it."
                    )
        effective = background.sumw**2 / background.sumw2 if background.sumw2 > 0 else 0
        if 0 < effective < _SHAKY_EVENTS and judge.objective.metric != "purity":
            warnings.append(f"b rests on only {effective:.1f} effective events.")
        fit = judge.fit(judge.signal(quoted), background)
        if fit and (lost := fit.thinness()) > _THIN_CELLS:
            warnings.append(
                f"Cells hold so few simulated events that their purity is taken {lost:.0%} lower "
                "than counted. Use fewer cells, or more simulation."
            )
        if not self._scan.holds_out:
            warnings.append("No event is held out: the same events chose and judge these cuts.")
        return warnings
