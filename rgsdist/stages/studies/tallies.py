"""Yields by process and the figure of merit for a list of regions: the rows of a cut flow."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np

from rgsdist.stages.notebook import quoted_html
from rgsdist.stages.outcome import Outcome
from rgsdist.stats.judge import SYMBOLS, Judge, Sums


class Saved:
    """A dataclass of plain values that a stage returns, prints as JSON and saves."""

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def to_json(self: Any) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> Self:
        import pydantic

        return pydantic.TypeAdapter(cls).validate_python(keys)


@dataclass(frozen=True, slots=True)
class ProcessYield:
    """Signed, at the full luminosity."""

    value: float
    error: float
    entries: int

    def change_from(self, nominal: "ProcessYield") -> float | None:
        return self.value / nominal.value - 1 if nominal.value else None


@dataclass(frozen=True, kw_only=True)
class Tally(Saved):
    """What passes one selection."""

    name: str
    s: float
    b: float  # signed
    z: float | None  # None where b is not positive
    z_error: float | None
    yields: dict[str, ProcessYield]  # the signal, then each background process


@dataclass(frozen=True, kw_only=True)
class Quoted(Saved):
    """What is quoted about a selection. The keys mean what they do in an `Outcome`."""

    selection: str
    signal: str
    metric: str
    held_out: bool
    z: float | None
    z_error: float | None
    reason: str | None
    s: float
    b: float
    train_z: float | None
    warnings: list[str]

    def _repr_html_(self) -> str:
        return quoted_html(self, self.symbol, self.selection)

    @property
    def symbol(self) -> str:
        return SYMBOLS.get(self.metric, "Z")

    @property
    def events(self) -> str:
        """Which events the numbers come from."""
        return "held-out events" if self.held_out else "all events"

    @staticmethod
    def of(outcome: Outcome) -> "Quoted":
        keys = {field.name: outcome[field.name] for field in fields(Quoted)}
        keys["warnings"] = list(outcome.warnings)
        return Quoted(**keys)


def numbers(values: Any) -> list[float | None]:
    """An array as JSON can hold it."""
    return [float(value) if np.isfinite(value) else None for value in values]


def processes(judge: Judge, signal: str) -> dict[str, list[str]]:
    """The samples of the signal, and then of each process that counts against it."""
    return {signal: judge.target, **judge.rivals}


def tallies(judge: Judge, signal: str, names: Sequence[str], sums: Sums) -> list[Tally]:
    """`sums` gives (samples, len(names), 3)."""
    s, b = judge.signal(sums), judge.background(sums)
    figures = judge.quotable(s, b)
    z, errors = numbers(figures), numbers(judge.error(s, b) + 0 * figures)
    yields = {name: judge.yield_of(m, sums) for name, m in processes(judge, signal).items()}
    return [
        Tally(
            name=name,
            s=float(s.value[row]),
            b=float(b.signed[row]),
            z=z[row],
            z_error=errors[row],
            yields={
                process: ProcessYield(
                    float(own.value[row]), float(np.sqrt(own.error2[row])), int(own.entries[row])
                )
                for process, own in yields.items()
            },
        )
        for row, name in enumerate(names)
    ]
