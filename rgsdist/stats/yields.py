"""From the sums of one part to the yields that an analysis of the whole sample will have."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rgsdist.model.scan import Scan


@dataclass(frozen=True, slots=True)
class Yield:
    """Some samples in any number of regions. For a part with share f of a sample: see below."""

    value: np.ndarray  # sumw / f, signed
    mc_variance: np.ndarray  # sumw2 / f: that of the whole sample
    error2: np.ndarray  # sumw2 / f^2: that of this estimate
    systematic: np.ndarray  # the samples' stated uncertainties, added linearly
    sumw: np.ndarray  # as counted
    sumw2: np.ndarray
    entries: np.ndarray
    cells: "Yield | None" = None  # (..., cells, terms), under a metric of `[precision]`

    @classmethod
    def of(
        cls, scan: Scan, samples: Sequence[str], sums: np.ndarray, shares: np.ndarray
    ) -> "Yield":
        """`sums` is (samples, ..., 3) and `shares` is (samples,), both for `samples`."""
        inverse = np.divide(1, shares, out=np.zeros(len(samples)), where=shares > 0)
        stated = np.array([scan.samples[name].uncertainty for name in samples])
        sumw, sumw2, entries = np.moveaxis(sums, -1, 0)

        def total(values: np.ndarray, factors: np.ndarray) -> np.ndarray:
            return np.einsum("i,i...->...", factors, values)

        return cls(
            value=total(sumw, inverse),
            mc_variance=total(sumw2, inverse),
            error2=total(sumw2, inverse**2),
            systematic=total(np.maximum(sumw, 0), inverse * stated),
            sumw=sumw.sum(axis=0),
            sumw2=sumw2.sum(axis=0),
            entries=entries.sum(axis=0),
        )

    def term(self, index: int) -> "Yield":
        return Yield(*(getattr(self, name)[..., index] for name in self.__slots__[:-1]))


@dataclass(frozen=True, slots=True)
class Background:
    """The sum of some processes, each floored at zero so that it cannot cancel another."""

    value: np.ndarray
    signed: np.ndarray
    mc_variance: np.ndarray
    error2: np.ndarray
    systematic2: np.ndarray  # the processes' stated uncertainties, in quadrature
    sumw: np.ndarray
    sumw2: np.ndarray
    cells: "Background | None" = None  # (..., cells)

    @classmethod
    def of(cls, process: Yield) -> "Background":
        return cls(
            np.maximum(process.value, 0),
            process.value,
            process.mc_variance,
            process.error2,
            process.systematic**2,
            process.sumw,
            process.sumw2,
            cls.of(process.cells.term(0)) if process.cells else None,
        )

    def __add__(self, other: "Background") -> "Background":
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__slots__)
        summed: list[Any] = [None if own is None else own + more for own, more in pairs]
        return Background(*summed)
