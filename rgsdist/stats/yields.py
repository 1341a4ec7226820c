"""From the sums of one part to the yields that an analysis of the whole sample will have."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rgsdist.model.scan import Scan


class _ByRegion:
    __slots__ = ()

    def __getitem__(self: Any, index: Any) -> Any:
        """The same for some of the regions."""
        values = (getattr(self, name) for name in self.__slots__)
        return type(self)(*(None if own is None else own[index] for own in values))


@dataclass(frozen=True, slots=True)
class Yield(_ByRegion):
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
        sumw, sumw2, entries = sums[..., 0], sums[..., 1], sums[..., 2]

        def total(values: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
            if len(values) == 1:  # the usual case needs no pass to add up
                return values[0] if factors is None else values[0] * factors[0]
            return (
                values.sum(axis=0) if factors is None else np.einsum("i,i...->...", factors, values)
            )

        systematic = np.broadcast_to(0.0, sumw.shape[1:])
        if stated.any():
            systematic = total(np.maximum(sumw, 0), inverse * stated)
        return cls(
            value=total(sumw, inverse),
            mc_variance=total(sumw2, inverse),
            error2=total(sumw2, inverse**2),
            systematic=systematic,
            sumw=total(sumw),
            sumw2=total(sumw2),
            entries=total(entries),
        )


@dataclass(frozen=True, slots=True)
class Background(_ByRegion):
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
            cls.of(process.cells[..., 0]) if process.cells else None,
        )

    def __add__(self, other: "Background") -> "Background":
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__slots__)
        summed: list[Any] = [None if own is None else own + more for own, more in pairs]
        return Background(*summed)

    def __iadd__(self, other: "Background") -> "Background":
        """In place, for a result of `+`: that of `of` shares its arrays."""
        summed = (operator.iadd(getattr(self, n), getattr(other, n)) for n in self.__slots__[:-1])
        cells = self.cells + other.cells if self.cells and other.cells else None
        return replace(Background(*summed), cells=cells)
