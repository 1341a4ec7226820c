"""`counts.zarr`: written once, beside its final place, and moved there by one rename."""

import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rgsdist.model.errors import InputError
from rgsdist.model.points import Clause, CutPoints
from rgsdist.model.scan import PARTS
from rgsdist.model.version import __version__
from rgsdist.store.atomic import writing

FORMAT = 1
SUMS = ("sumw", "sumw2", "entries")
_CHUNK_VALUES = 2**20
# A missing chunk reads as the fill value. No real sum equals it, so a loss cannot pass as zeros.
_FILL: dict[str, Any] = {"f": -np.finfo(float).max, "i": -(2**62), "T": ""}


class SampleCounts(NamedTuple):
    """One sample. The last axis is (sumw, sumw2, entries), normalised to the luminosity."""

    sums: np.ndarray  # (parts, points, 3)
    totals: np.ndarray  # (parts, 3), before any cut
    shares: np.ndarray  # (parts,)


def write_counts(
    path: Path,
    record: dict[str, Any],
    points: CutPoints,
    samples: Sequence[str],
    counts: Iterable[SampleCounts],
    terms: Sequence[str] = (),
) -> None:
    """`counts` is read one sample at a time, so memory does not grow with their number.

    With the `terms` of a `[precision]` table, they are sums in cells: see `stats.precision`.
    """
    import zarr  # slow to load, and stages on a bare scan file never need it

    draft = path.with_name(f".{path.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    layout = [{"bounds": clause.bounds, "box": clause.is_box} for clause in points.clauses]
    attributes = {"format": FORMAT, "rgsdist": __version__, "clauses": layout, **record}
    with writing(path), warnings.catch_warnings():
        # Consolidated metadata is what lets xarray open the store in silence.
        warnings.filterwarnings("ignore", "Consolidated metadata")
        try:
            group = zarr.create_group(draft, attributes=attributes)
            if terms:
                counts = _write_cells(group, len(samples), terms, counts)
            _write_sums(group, samples, len(points), counts)
            for index, clause in enumerate(points.clauses):
                _write_clause(group, index, clause)
            zarr.consolidate_metadata(draft)
            draft.rename(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _create(group: Any, name: str, dims: Sequence[str], shape: tuple, dtype: Any) -> Any:
    from zarr.codecs import BloscCodec, Crc32cCodec

    chunks: tuple[int, ...]
    if "sample" in dims and "point" in dims:
        points = _CHUNK_VALUES // (shape[1] * int(np.prod(shape[3:])))
        chunks = (1, shape[1], min(shape[2], max(1, points)), *shape[3:])
    else:
        rows = _CHUNK_VALUES // max(1, int(np.prod(shape[1:])))
        chunks = tuple(max(1, size) for size in (min(shape[0], rows), *shape[1:]))
    return group.create_array(
        name,
        shape=shape,
        dtype=dtype,
        chunks=chunks,
        dimension_names=dims,
        fill_value=_FILL["T" if dtype is str else np.dtype(dtype).kind],
        compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
    )


def _put(group: Any, name: str, dims: Sequence[str], values: np.ndarray) -> None:
    dtype = str if values.dtype.kind == "U" else values.dtype
    _create(group, name, dims, values.shape, dtype)[...] = values


def _write_sums(
    group: Any, samples: Sequence[str], points: int, counts: Iterable[SampleCounts]
) -> None:
    shape, dtypes = (len(samples), len(PARTS), points), (np.float64, np.float64, np.int64)
    arrays = [
        _create(group, name, ("sample", "part", "point"), shape, dtype)
        for name, dtype in zip(SUMS, dtypes, strict=True)
    ]
    totals: list[np.ndarray] = []
    shares = []
    for sample in counts:
        for column, array in enumerate(arrays):
            array[len(totals)] = sample.sums[..., column].astype(array.dtype)
        totals.append(sample.totals)
        shares.append(sample.shares)
        del sample  # before the next one is made
    for column, (name, dtype) in enumerate(zip(SUMS, dtypes, strict=True)):
        _put(
            group, f"total_{name}", ("sample", "part"), np.array(totals)[..., column].astype(dtype)
        )
    _put(group, "share", ("sample", "part"), np.array(shares))
    _put(group, "sample", ["sample"], np.array(samples))
    _put(group, "part", ["part"], np.array(PARTS))


def _write_cells(
    group: Any, samples: int, terms: Sequence[str], counts: Iterable[SampleCounts]
) -> Iterator[SampleCounts]:
    """Write the cells of each sample, and pass on the sums of its whole regions."""
    _put(group, "term", ["term"], np.array(terms))
    for index, (sums, totals, shares) in enumerate(counts):
        for prefix, dims, values in ("cell", ["point"], sums), ("total_cell", [], totals):
            by_cell = values[..., 1:, :].reshape(*values.shape[:-2], -1, len(terms), 3)
            for column, name in enumerate(f"{prefix}_{name}" for name in SUMS[:2]):
                if index == 0:
                    shape = (samples, *by_cell.shape[:-1])
                    _create(group, name, ["sample", "part", *dims, "cell", "term"], shape, float)
                group[name][index] = by_cell[..., column]
        yield SampleCounts(sums[..., 0, :], totals[..., 0, :], shares)


def _write_clause(group: Any, index: int, clause: Clause) -> None:
    dims = ("point" if clause.is_box else f"step_{index}", f"bound_{index}")
    doubles = clause.thresholds.astype(float, copy=False)
    _put(group, f"thresholds_{index}", dims, doubles)
    if clause.thresholds.itemsize > 8:  # integers past 2^53
        _put(group, f"remainders_{index}", dims, (clause.thresholds - doubles).astype(float))
    if not clause.is_box:
        _put(group, f"steps_{index}", ["point"], np.diff(clause.offsets))


class Counts:
    """A finished store. Every read is checked."""

    def __init__(self, path: Path) -> None:
        import zarr

        self._path = path
        try:
            self._group: Any = zarr.open_group(path, mode="r")
            self.attributes: dict[str, Any] = self._group.attrs.asdict()
            written: Any = self.attributes["format"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise self._damaged("zarr.json") from error
        if written > FORMAT:
            raise InputError(f"{path}: has format {written}, of a newer rgsdist. Upgrade rgsdist.")

    @property
    def names(self) -> list[str]:
        return sorted(self._group.array_keys())

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._group[name].shape)

    def read(self, name: str, index: Any = ...) -> np.ndarray:
        try:
            array = self._group[name]
            values = np.asarray(array.oindex[index])
        except (OSError, ValueError, RuntimeError, KeyError) as error:
            raise self._damaged(name) from error
        if (values == array.fill_value).any():
            raise self._damaged(name)
        return values

    def sums(self, *index: Any) -> np.ndarray:
        """The three sums on a last axis, at an orthogonal index over (sample, part, point)."""
        # Each sum stays contiguous, which halves the time of all arithmetic on it.
        return np.moveaxis(np.array([self.read(name, index or ...) for name in SUMS], float), 0, -1)

    def sums_in_cells(self, *index: Any, prefix: str = "") -> np.ndarray:
        """`sums`, or with the prefix `total_` `totals`, in cells. Cells keep no entries."""
        whole = self.totals if prefix else self.sums(*index)
        cells, terms = self.shape("cell_sumw")[-2:]
        sums = np.zeros((*whole.shape[:-1], 1 + cells * terms, 3))
        sums[..., 0, :] = whole
        for column, name in enumerate(SUMS[:2]):
            values = self.read(f"{prefix}cell_{name}", index or ...)
            sums[..., 1:, column] = values.reshape(*whole.shape[:-1], cells * terms)
        return sums

    def of_sample(self, row: int) -> SampleCounts:
        """What was written for one sample."""
        if "cell_sumw" in self._group:
            sums, totals = self.sums_in_cells(row), self.sums_in_cells(prefix="total_")
        else:
            sums, totals = self.sums(row), self.totals
        return SampleCounts(sums, totals[row], self.read("share", row))

    @cached_property
    def totals(self) -> np.ndarray:
        """(samples, parts, 3) before any cut."""
        return np.stack([self.read(f"total_{name}") for name in SUMS], axis=-1)

    @cached_property
    def points(self) -> CutPoints:
        clauses = []
        for index, layout in enumerate(self.attributes["clauses"]):
            thresholds = self.read(f"thresholds_{index}")
            if f"remainders_{index}" in self._group:
                thresholds = thresholds.astype(np.longdouble) + self.read(f"remainders_{index}")
            steps = np.ones(len(thresholds), int) if layout["box"] else self.read(f"steps_{index}")
            bounds = tuple((variable, comparison) for variable, comparison in layout["bounds"])
            clauses.append(Clause(bounds, thresholds, np.append(0, np.cumsum(steps))))
        return CutPoints(tuple(clauses))

    def _damaged(self, name: str) -> "DamagedStore":
        return DamagedStore(
            f"{self._path}: {name!r} is damaged or missing. "
            "Run the same `rgsdist run` command again to recount it."
        )


class DamagedStore(InputError):
    """Part of `counts.zarr` fails its checksum or is gone."""
