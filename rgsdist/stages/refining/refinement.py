"""What `refine` finds, as it is saved in the run folder for `report` and `export`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rgsdist.stages.notebook import Outcomes
from rgsdist.stages.outcome import Outcome
from rgsdist.store.folder import RunFolder

STAGE = "refine"


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """The refined cuts for one signal. All were fixed before any held-out event was counted."""

    best: Outcome  # with round thresholds
    unrounded: Outcome  # the same bounds before rounding
    simplest: Outcome  # the fewest bounds within `Refinement.within` of `best`, in training
    front: tuple[Outcome, ...]  # by rising number of bounds, up to `best`
    scan: Outcome | None  # the best counted cut-point
    steps: dict[str, float]  # by variable: every threshold of `best` is a multiple of it

    @property
    def compared(self) -> list[tuple[str, Outcome]]:
        """Every region, with a word for it."""
        named = [("refined", self.best)]
        named += [("simplest", self.simplest)] if self.simplest not in self.front else []
        named += [("simpler", one) for one in self.front[-2::-1]]
        named += [("unrounded", self.unrounded)] if self.unrounded != self.best else []
        return named + ([("the scan's", self.scan)] if self.scan else [])

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Answer":
        single = ("best", "unrounded", "simplest", "scan")
        rebuilt: dict[str, Any] = {k: keys[k] and Outcome.from_json(keys[k]) for k in single}
        rebuilt["front"] = tuple(map(Outcome.from_json, keys["front"]))
        return cls(**keys | rebuilt)


@dataclass(frozen=True, slots=True, kw_only=True)
class Disjoint:
    """Regions for one signal that share no event, and their significance in one fit."""

    regions: tuple[Outcome, ...]
    z: float | None  # from the quoted part, with each stated uncertainty shared by all regions
    z_error: float | None
    train_z: float | None
    single_z: float | None = None  # of `Answer.best` alone, in the same fit

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Disjoint":
        rebuilt: dict[str, Any] = {"regions": tuple(map(Outcome.from_json, keys["regions"]))}
        return cls(**keys | rebuilt)


@dataclass(frozen=True, slots=True, kw_only=True)
class Covered:
    """One signal in the region, of the few that cover all signals, that suits it best."""

    region: int  # counted from 0
    outcome: Outcome
    own: Outcome  # in its own best region
    loss: float | None  # 1 - outcome.z / own.z
    train_loss: float | None

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Covered":
        rebuilt: dict[str, Any] = {key: Outcome.from_json(keys[key]) for key in ("outcome", "own")}
        return cls(**keys | rebuilt)


@dataclass(frozen=True, slots=True, kw_only=True)
class Refinement:
    """Everything that one call of `refine` found.

    It is also a list of outcomes, ordered by `train_z`, whose first is the answer: each signal's
    best region and its front; or with `regions` the disjoint regions; or with `cover` each signal
    in its covering region.
    """

    answers: tuple[Answer, ...]  # one for each signal, ordered by `best.train_z`
    disjoint: tuple[Disjoint, ...]  # with `regions`: one for each signal, in the same order
    cover: tuple[Covered, ...]  # with `cover`: likewise
    within: float
    objective: dict[str, Any]  # the keys of `[objective]` that were in force
    lumi_scale: float

    def listed(self) -> list[tuple[Outcome, dict[str, Any]]]:
        """The outcomes of the list, each with what `--json` adds to it."""
        found: list[tuple[Outcome, dict[str, Any]]] = []
        for group in self.disjoint:
            joint = {f"combined_{key}": getattr(group, key) for key in ("z", "z_error", "train_z")}
            found += [(one, {"number": i + 1} | joint) for i, one in enumerate(group.regions)]
        for signal in self.cover:
            losses = {"own_z": signal.own.z, "loss": signal.loss, "train_loss": signal.train_loss}
            found.append((signal.outcome, {"number": signal.region + 1} | losses))
        for answer in () if found else self.answers:
            for one in reversed(answer.front):
                more: dict[str, Any] = {"simplest": one == answer.simplest}
                if one == answer.best:
                    more |= {"steps": answer.steps, "unrounded": answer.unrounded.to_json()}
                    more["simplest_selection"] = answer.simplest.selection
                found.append((one, more | {"bounds": len(one.region.bounds)}))
        return sorted(found, key=lambda item: -training_figure(item[0]))

    def _repr_html_(self) -> str:
        return Outcomes(self)._repr_html_()

    def __len__(self) -> int:
        return len(self.listed())

    def __iter__(self) -> Iterator[Outcome]:
        return (outcome for outcome, _ in self.listed())

    def __getitem__(self, index: int) -> Outcome:
        return list(self)[index]

    def to_json(self) -> dict[str, Any]:
        return dict(_plain(self))

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Refinement":
        kinds: dict[str, Any] = {"answers": Answer, "disjoint": Disjoint, "cover": Covered}
        rebuilt: dict[str, Any] = {k: tuple(map(kinds[k].from_json, keys[k])) for k in kinds}
        return cls(**keys | rebuilt)

    @classmethod
    def load(cls, folder: RunFolder) -> "Refinement | None":
        """What `refine` last saved in a run folder; None if it has not run."""
        keys = folder.result(STAGE)
        return None if keys is None else cls.from_json(keys)

    def save(self, folder: RunFolder) -> None:
        folder.save_result(STAGE, self.to_json())


def training_figure(outcome: Outcome) -> float:
    return -math.inf if outcome.train_z is None else outcome.train_z


def loss(figure: float | None, against: float | None) -> float | None:
    """The share by which a figure of merit falls short of another."""
    return None if figure is None or not against else (against - figure) / abs(against)


def _plain(value: Any) -> Any:
    if isinstance(value, Outcome):
        return value.to_json()
    if isinstance(value, Refinement | Answer | Disjoint | Covered):
        return {name: _plain(getattr(value, name)) for name in value.__slots__}
    return list(map(_plain, value)) if isinstance(value, tuple) else value
