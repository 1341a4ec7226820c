"""The later stages that add to a report."""

from importlib import import_module

from rgsdist.reporting.sections import Section
from rgsdist.store.folder import RunFolder

# For each, `reporting/<stage>_plots.py` has `sections(folder: RunFolder) -> list[Section]`, which
# is called if the stage has saved a result. `session.read_record(folder).scan` has the labels.
STAGES = ("refine", "review", "iterate", "trees", "bin", "collapse")


def stage_sections(folder: RunFolder, stage: str) -> list[Section]:
    if folder.result(stage) is None:
        return []
    return list(import_module(f"rgsdist.reporting.{stage}_plots").sections(folder))
