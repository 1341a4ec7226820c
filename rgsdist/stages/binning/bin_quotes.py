"""Everything that is quoted about a binning, once its edges are fixed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from rgsdist.model.scan import TRAIN
from rgsdist.stages.binning.bin_methods import Choice
from rgsdist.stages.binning.binned import Attempt, Bin, ProcessYields
from rgsdist.stages.binning.filled import Filled
from rgsdist.stages.studies.tallies import numbers, processes
from rgsdist.stats.combined import Constraint, combined_z
from rgsdist.stats.judge import Sums
from rgsdist.stats.yields import Background, Yield

_EXAMPLE_UNCERTAINTY = 0.1
_METRICS = {"gaussian": "asimov_gaussian", "poisson": "asimov"}
_SHAKY_EVENTS = 3
_STEP = 1e-3  # of an error, for derivatives


class Quoter:
    """For histograms of the score, or of (score, slice)."""

    def __init__(self, filled: Filled, constraint: Constraint) -> None:
        scan = filled.scan
        # The judges give each bin's own Z, so they must not know of what the bins share.
        objective = scan.objective.changed(metric=_METRICS[constraint], uncertainty=0)
        self._filled = filled = replace(filled, scan=scan.changed(objective=objective))
        self._constraint = constraint
        self._judges = {part: filled.judge(part) for part in {TRAIN, filled.quoted_part}}
        self._quoting = self._judges[filled.quoted_part]
        stated = [scan.samples[m].uncertainty for ms in self._quoting.rivals.values() for m in ms]
        self.uncertainty_stated = any([scan.objective.uncertainty, *stated])
        self.uncertainty = (
            scan.objective.uncertainty if self.uncertainty_stated else _EXAMPLE_UNCERTAINTY
        )

    def _sums(self, choice: Choice, part: int) -> Sums:
        def binned(fine: np.ndarray) -> np.ndarray:
            fine = fine.reshape(len(fine), -1, 3)
            slices = zip(pairwise(choice.slices), choice.binnings, strict=True)
            return np.concatenate(
                [np.add.reduceat(fine[:, a:b].sum(axis=1), own[:-1]) for (a, b), own in slices]
            )

        return lambda samples: np.array([binned(self._filled.sums[name][part]) for name in samples])

    def _totals(self, choice: Choice, part: int) -> tuple[Yield, Background]:
        judge, sums = self._judges[part], self._sums(choice, part)
        signal, background = judge.signal(sums), judge.background(sums)
        return (
            replace(signal, value=np.maximum(signal.value, 0)),
            replace(background, systematic2=np.zeros(choice.bins)),
        )

    def z(self, choice: Choice, part: int | None = None) -> float | None:
        """With MC statistics alone, on the quoted part unless another is named."""
        part = self._filled.quoted_part if part is None else part
        each = self._judges[part].quotable(*self._totals(choice, part))
        return None if np.isnan(each).all() else float(np.sqrt(np.nansum(each**2)))

    def attempt(self, choice: Choice) -> Attempt:
        totals, z = self._totals(choice, self._filled.quoted_part), self.z(choice)
        spread = self._quoting.quotable(*totals) * self._quoting.error(*totals)
        return Attempt(
            method=choice.method,
            detail=choice.detail,
            bins=choice.bins,
            edges=self.edges(choice.binnings[-1]),
            train_z=self.z(choice, TRAIN),
            z=z,
            z_error=float(np.sqrt(np.nansum(spread**2)) / z) if z else None,
            z_shared=self.joint_z(choice, example=True),
        )

    def _joint(
        self, choice: Choice, part: int | None, example: bool = False
    ) -> Callable[..., float]:
        """The Z of one fit to all bins, given changes to each bin's s, b and variance."""
        part = self._filled.quoted_part if part is None else part
        signal, background = self._totals(choice, part)
        rivals = [own for own in self.yields(choice, part).values() if own.role == "background"]
        values = np.array([own.values for own in rivals]) * (background.signed > 0)
        variance = self._judges[part].variance(background)
        return lambda s_shift=0, b_factor=1, v_factor=1: combined_z(
            signal.value + s_shift,
            values * b_factor,
            variance * v_factor,
            uncertainty=self.uncertainty * (example or self.uncertainty_stated),
            process_uncertainties=[own.uncertainty for own in rivals],
            constraint=self._constraint,
        )

    def joint_z(
        self,
        choice: Choice,
        part: int | None = None,
        *,
        mc_stat: bool = True,
        example: bool = False,
    ) -> float | None:
        """With the stated uncertainties; if there are none, with the `example` one or without."""
        return numbers([self._joint(choice, part, example)(v_factor=mc_stat)])[0]

    def joint_error(self, choice: Choice) -> float | None:
        """That of `joint_z`, to first order in each bin's signal and background."""
        if not (self.uncertainty_stated and (z := self.joint_z(choice))):
            return self.attempt(choice).z_error
        signal, background = self._totals(choice, self._filled.quoted_part)
        joint, steps = self._joint(choice, None), _STEP * np.eye(choice.bins)
        relative = np.sqrt(background.error2) / np.where(background.value > 0, background.value, 1)
        moved = [joint(s_shift=shift) for shift in steps * np.sqrt(signal.error2)]
        moved += [joint(b_factor=factor, v_factor=factor) for factor in 1 + steps * relative]
        return float(np.linalg.norm(np.subtract(moved, z)) / _STEP)

    def edges(self, binning: Sequence[int] | np.ndarray, axis: int = 0) -> list[float]:
        fine = self._filled.printed_edges(axis)
        return [fine[index] for index in binning]

    def yields(self, choice: Choice, part: int | None = None) -> dict[str, ProcessYields]:
        part = self._filled.quoted_part if part is None else part
        judge, sums = self._judges[part], self._sums(choice, part)
        found = {}
        for name, members in processes(judge, self._filled.target[0]).items():
            own = judge.yield_of(members, sums)
            stated = [self._filled.scan.samples[member].uncertainty for member in members]
            mean = own.systematic.sum() / max(np.maximum(own.value, 0).sum(), 1e-300)
            found[name] = ProcessYields(
                role="background" if name in judge.rivals else "signal",
                values=own.value.tolist(),
                mc_variances=own.mc_variance.tolist(),
                errors=np.sqrt(own.error2).tolist(),
                entries=np.round(own.entries).astype(int).tolist(),
                uncertainty=float(np.clip(mean, min(stated), max(stated))),
            )
        return found

    def bins(self, choice: Choice) -> list[Bin]:
        judge, part = self._quoting, self._filled.quoted_part
        signal, background = self._totals(choice, part)
        columns: dict[str, Any] = {
            "s": judge.signal(self._sums(choice, part)).value.tolist(),
            "b": background.signed.tolist(),
            "b_floored": background.value.tolist(),
            "variance": judge.variance(background).tolist(),
            "z": numbers(judge.quotable(signal, background)),
            "train_effective": numbers(_effective(self._totals(choice, TRAIN)[1])),
        }
        places = [
            (low, high, number)
            for number, binning in enumerate(choice.binnings)
            for low, high in pairwise(self.edges(binning))
        ]
        return [
            Bin(*place, **{key: values[n] for key, values in columns.items()})
            for n, place in enumerate(places)
        ]

    def warnings(self, choice: Choice) -> list[str]:
        def where(flags: np.ndarray) -> str:
            places = np.flatnonzero(flags) + 1
            return f"bin{'s' * (len(places) > 1)} {', '.join(map(str, places))}"

        background, warnings = self._totals(choice, self._filled.quoted_part)[1], []
        if (empty := background.signed <= 0).any():
            warnings.append(f"b is not positive in {where(empty)}, which Z leaves out.")
        for name, own in self.yields(choice).items():
            if (negative := np.array(own.values) < 0).any():
                warnings.append(f"{name} has a negative yield in {where(negative)}, counted as 0.")
        if (shaky := ~empty & (_effective(background) < _SHAKY_EVENTS)).any():
            warnings.append(f"b rests on under {_SHAKY_EVENTS} effective events in {where(shaky)}.")
        if not self._filled.scan.holds_out:
            warnings.append(
                "No event is held out: the same events chose and judge these edges, so Z is "
                "likely to be too high."
            )
        return warnings


@np.errstate(all="ignore")
def _effective(background: Background) -> np.ndarray:
    return np.asarray(background.sumw**2 / background.sumw2)
