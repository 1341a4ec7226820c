"""What `bin` finds, prints and saves."""

from dataclasses import asdict, dataclass
from typing import Any

from rgsdist.stages.notebook import binning_html
from rgsdist.stats.combined import Constraint
from rgsdist.store.folder import PathLike, RunFolder


@dataclass(frozen=True, slots=True)
class ProcessYields:
    """One process in each bin, at the full luminosity, estimated from the quoted part."""

    role: str  # "signal" for what is sought, "background" for the rest
    values: list[float]  # signed; behind Z, a negative one counts as zero
    mc_variances: list[float]  # those of the whole sample
    errors: list[float]  # of this estimate
    entries: list[int]
    uncertainty: float  # relative, shared by the bins


@dataclass(frozen=True, slots=True)
class Bin:
    """`low <= score < high`. The last bin of a slice includes `high`."""

    low: float
    high: float
    slice: int  # 0 if there is one variable
    s: float
    b: float  # signed
    b_floored: float  # behind Z: each process counts as at least zero
    variance: float  # of b, inside Z: MC statistics, or 0 with `mc_stat = false`
    z: float | None  # None if b is not positive: the bin then adds nothing to Z
    train_effective: float | None  # background events in training; None for exact yields


@dataclass(frozen=True, slots=True)
class Attempt:
    """One row of the comparison of methods."""

    method: str
    detail: str
    bins: int
    edges: list[float]
    train_z: float | None
    z: float | None
    z_error: float | None
    z_shared: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Binning:
    """Edges from the training part; Z and yields from the held-out part, if there is one.

    `z` is `combined_z` of the bins that have a `z`, with `constraint` on each bin's `variance` and
    with the stated uncertainties. `comparison` and `z_by_bins` are from statistics alone.
    """

    score: str
    within: str | None
    signal: str
    method: str
    edges: list[float]  # with `slice_by`, those of the last slice
    slice_by: str | None
    slice_edges: list[float]  # empty without `slice_by`
    z: float | None
    z_error: float | None
    reason: str | None  # why `z` is None
    z_stat: float | None  # from statistics alone, which is what the edges maximise
    z_no_mc_stat: float | None
    z_shared: float | None  # `z`, or if no uncertainty is stated, Z with the example one
    uncertainty: float  # relative, on the total background, behind `z_shared`
    uncertainty_stated: bool  # False if the scan states none, and `uncertainty` is an example
    train_z: float | None
    one_bin_z: float | None
    constraint: Constraint
    held_out: bool
    bins: list[Bin]  # slice by slice
    yields: dict[str, ProcessYields]
    z_by_bins: list[dict[str, Any]]  # `bins`, `train_z` and `z` of the optimum
    comparison: list[Attempt]
    warnings: list[str]
    curves: dict[str, Any]  # what the plots draw; not printed
    from_events: bool = True  # and not from the user's histograms
    reshape_to: str | None = None
    mapped_edges: list[float] | None = None  # `edges` in the stretched or reshaped score

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    @property
    def basis(self) -> str:
        """What `z` allows for."""
        if self.uncertainty_stated:
            return "with the stated uncertainties, shared by all bins"
        return "from statistics alone"

    def _repr_html_(self) -> str:
        return binning_html(self)

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "curves"}

    def save(self, folder: RunFolder) -> None:
        folder.save_result("bin", self.to_json() | {"curves": self.curves})


def load_binning(out: RunFolder | PathLike) -> Binning | None:
    """The last result of `bin` in a run folder; None if it has not run there."""
    keys = (out if isinstance(out, RunFolder) else RunFolder(out)).result("bin")
    if keys is None:
        return None
    rebuilt: dict[str, Any] = {
        "bins": [Bin(**values) for values in keys["bins"]],
        "yields": {name: ProcessYields(**values) for name, values in keys["yields"].items()},
        "comparison": [Attempt(**values) for values in keys["comparison"]],
    }
    return Binning(**keys | rebuilt)
