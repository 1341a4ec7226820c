"""What `refine` finds, as it is saved in the run folder for `report` and `export`."""

from dataclasses import dataclass
from typing import Any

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
    """Everything that one call of `refine` found."""

    answers: tuple[Answer, ...]  # one for each signal, ordered by `best.train_z`
    disjoint: tuple[Disjoint, ...]  # with `regions`: one for each signal, in the same order
    cover: tuple[Covered, ...]  # with `cover`: likewise
    within: float
    objective: dict[str, Any]  # the keys of `[objective]` that were in force
    lumi_scale: float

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


def _plain(value: Any) -> Any:
    if isinstance(value, Outcome):
        return value.to_json()
    if isinstance(value, Refinement | Answer | Disjoint | Covered):
        return {name: _plain(getattr(value, name)) for name in value.__slots__}
    return list(map(_plain, value)) if isinstance(value, tuple) else value
