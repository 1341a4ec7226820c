"""A scan together with its surveyed files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rgsdist.model.inputs import Catalog, InputFile
from rgsdist.model.sample import SumOfWeights
from rgsdist.model.scan import Scan


@dataclass(frozen=True)
class Record:
    """What the work in a run folder belongs to."""

    scan: Scan
    catalog: Catalog

    def to_json(self) -> dict[str, Any]:
        inputs = {name: [file.to_json() for file in group] for name, group in self.catalog.items()}
        return {"scan": self.scan.model_dump(mode="json"), "inputs": inputs}

    @classmethod
    def from_json(cls, keys: Mapping[str, Any]) -> "Record":
        inputs = {name: list(map(InputFile.from_json, g)) for name, g in keys["inputs"].items()}
        return cls(Scan(**keys["scan"]), inputs)

    def types(self) -> dict[str, str]:
        """For each search variable, a NumPy type that holds its values in every file."""
        found: dict[str, set[str]] = {}
        for file in (file for group in self.catalog.values() for file in group):
            for variable, dtype in file.types.items():
                found.setdefault(variable, set()).add(dtype)
        return {variable: np.result_type(*dtypes).name for variable, dtypes in found.items()}

    @property
    def skipped(self) -> dict[str, dict[str, str]]:
        """For each sample that left out unreadable files: their paths, each with the reason."""
        return {
            name: skipped
            for name, group in self.catalog.items()
            if (skipped := {file.location.path: file.skipped for file in group if file.skipped})
        }

    def sumw(self, sample: str) -> float | None:
        """The sum of weights that a sample's cross-section stands for."""
        stated = self.scan.samples[sample].sumw
        if isinstance(stated, SumOfWeights):
            return math.fsum(file.sumw for file in self.catalog[sample])
        return stated

    def normalisation(self, sample: str) -> float:
        """The factor that takes a sample's weights to the luminosity."""
        own = self.scan.samples[sample]
        lumi, sumw = own.lumi or self.scan.lumi, self.sumw(sample)
        return own.scale * (lumi * own.xsec / sumw if own.xsec and lumi and sumw else 1.0)
