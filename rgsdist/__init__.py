"""Random Grid Search for the cuts that separate signal from background."""

from importlib import import_module
from typing import Any

from rgsdist.model.version import __version__

# Names load on first use, so that importing the package (and `--help`) costs nothing.
_HOMES = {
    "Histograms": "stages.binning.histograms",
    "InputError": "model.errors",
    "Objective": "model.objective",
    "Result": "stages.result",
    "RgsdistError": "model.errors",
    "RunError": "model.errors",
    "Sample": "model.sample",
    "Scan": "model.scan",
    "Site": "model.site",
    "Search": "model.search",
    "RGS": "stages.drop_in.original",
    "OuterHull": "stages.drop_in.original_helpers",
    "signalSignificance": "stages.drop_in.original_helpers",
    "best": "stages.best",
    "bin": "stages.binning.bin",
    "cancel": "stages.farm.cancel",
    "check_cluster": "stages.farm.check_cluster",
    "collapse": "stages.binning.collapse",
    "demo": "stages.demo",
    "evaluate": "stages.evaluate",
    "export": "stages.exporting.export",
    "init": "stages.starting.init",
    "inspect": "stages.starting.inspect",
    "iterate": "stages.studies.iterate",
    "refine": "stages.refining.refine",
    "report": "reporting.report",
    "review": "stages.studies.review",
    "submit": "stages.farm.submit",
    "trees": "stages.studies.trees",
    "load_scan": "model.scan_file",
    "open": "stages.result",
    "plan": "stages.plan",
    "scan": "stages.scan",
    "status": "stages.status",
    "verify": "stages.verify",
}

__all__ = ["__version__", "plots", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("rgsdist.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'rgsdist' has no attribute {name!r}")
    return getattr(import_module(f"rgsdist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
