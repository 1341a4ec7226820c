"""What `collapse` finds, prints and saves."""

from dataclasses import dataclass

from rgsdist.stages.studies.tallies import Saved
from rgsdist.store.folder import RunFolder

STAGE = "collapse"
GAUSSIAN_EVENTS = 25  # effective ones, below which a weighted sum is not Gaussian


@dataclass(frozen=True, kw_only=True)
class PoissonCollapse(Saved):
    """One value for each bin of the kept axis."""

    calibrated: bool  # False: `log_p` is the chi-square tail, which is wrong at low counts
    data: list[float]  # D', the plain projection
    background: list[float]  # B', against which `data` has the significance of all its cells
    projected_background: list[float]
    cells: list[int]
    statistic: list[float]  # T
    log_p: list[float]
    z: list[float]  # signed
    projected_z: list[float]
    global_p: float  # the chance of some bin with as small a p as the smallest


@dataclass(frozen=True, kw_only=True)
class Weighting(Saved):
    """Weighted sums for each bin of the kept axis. Expected ones are from the quoted part."""

    r: float | None  # None for weights of s / b
    weights: list[float]  # by hidden cell, the last axis running fastest
    data: list[float]  # sum of W
    variance: list[float]  # sum of W^2
    effective: list[float]
    signal: list[float]
    background: list[float]
    z: float  # of the fit to `data`
    expected_z: float
    projected_z: float  # without weights
    projected_expected_z: float


@dataclass(frozen=True, kw_only=True)
class Collapse(Saved):
    """Both reductions of one set of histograms. `weighting` needs a signal."""

    keep: str
    hidden: list[str]
    within: str | None
    signal: str | None
    edges: list[float]
    hidden_edges: list[list[float]]
    observed: bool  # False: the "data" are one pseudo-experiment of signal and background
    held_out: bool  # whether other events chose the weights than give the expected yields
    poisson: PoissonCollapse
    weighting: Weighting | None
    warnings: list[str]
    # By role, and then for each hidden axis: (kept, hidden) yields. Not printed.
    densities: dict[str, list[list[list[float]]]]

    def to_json(self) -> dict:
        return {key: value for key, value in super().to_json().items() if key != "densities"}

    def save(self, folder: RunFolder) -> None:
        folder.save_result(STAGE, self.to_json() | {"densities": self.densities})

    @classmethod
    def load(cls, folder: RunFolder) -> "Collapse | None":
        keys = folder.result(STAGE)
        return None if keys is None else cls.from_json(keys)
