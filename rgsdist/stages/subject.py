"""What a study of one signal starts from: a scan or a run folder, and the options for it."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from rgsdist.model import limits
from rgsdist.model.cuts import Cut
from rgsdist.model.errors import InputError
from rgsdist.model.objective import Objective
from rgsdist.model.record import Record
from rgsdist.model.region import Region
from rgsdist.model.scan import Scan
from rgsdist.model.scan_file import ScanLike, load_scan
from rgsdist.scheduler.execution import Execution
from rgsdist.stages.result import read_record
from rgsdist.stats.judge import rivals, targets
from rgsdist.store.folder import PathLike, RunFolder


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], Execution]:
    """The keys of `[objective]`, and those that say where events are read."""
    execution = {key: value for key, value in options.items() if key in Execution.__annotations__}
    return {k: v for k, v in options.items() if k not in execution}, cast(Execution, execution)


@dataclass(frozen=True, slots=True)
class Subject:
    scan: Scan
    out: PathLike | None

    @classmethod
    def of(cls, source: ScanLike, out: PathLike | None) -> "Subject":
        """`source` is a scan, or a run folder, which then stands for its scan and for `out`."""
        if isinstance(source, Scan) or not Path(source).is_dir():
            return cls(load_scan(source), out)
        if out is not None and Path(out).resolve() != Path(source).resolve():
            raise InputError(f"{os.fspath(source)} is itself a run folder. Leave out -o.")
        if (record := read_record(RunFolder(source))) is None:
            raise InputError(
                f"{os.fspath(source)}: holds no run. Name a scan file, or the folder that "
                "`rgsdist run -o` was given."
            )
        return cls(record.scan, source)


def one_target(
    scan: Scan, objective: Mapping[str, Any], signal: str | None = None, *, counting: bool = False
) -> tuple[Scan, tuple[str, list[str]]]:
    """The scan under a changed objective, and the name and samples of the one signal to study.

    That is `signal`, which an earlier result was chosen for, unless the objective names another.
    With `counting`, the default metric takes the place of one of `[precision]`.
    """
    if counting and scan.objective.in_cells:
        objective = {"metric": Objective().metric, **objective}
    if signal and not objective.get("signal"):
        names = [signal] if scan.members(signal) else signal.split(" + ")
        objective = {**objective, "signal": names, "sum_signals": True}
    scan = scan.changed(objective=scan.objective.changed(**objective))
    if counting and (scan.objective.in_cells or objective.get("parameters")):
        raise InputError("metric: this study counts events, so [precision] does not apply to it.")
    every = targets(scan)
    name = signal if signal in every else next(iter(every))
    if len(every) > 1 and name != signal:
        logging.getLogger("rgsdist").warning(
            "taking %s, the first of %d signals. Choose with --signal or --sum-signals.",
            name,
            len(every),
        )
    if not rivals(scan, every[name]):
        raise InputError("signal: no sample is left to count as background. Name fewer.")
    return scan, (name, every[name])


def cuts_of(scan: Scan, given: Sequence[Any]) -> dict[str, list[Cut]]:
    """The cuts on each variable: the search's, or those given. A bare expression means `auto`."""
    cuts = scan.search.all_cuts if scan.search and not given else []
    for item in [given] if isinstance(given, str) else given:
        if isinstance(item, str):
            item = {"cut": item if re.search(r"([<>=|]|\sauto)\s*$", item) else f"{item} auto"}
        cuts.append(item if isinstance(item, Cut) else Cut(**item))
    if not 0 < len(cuts) <= limits.VARIABLES:
        raise InputError(
            f"variables: name from 1 to {limits.VARIABLES}, with --variable or in [search]."
        )
    found: dict[str, list[Cut]] = {}
    for cut in cuts:
        found.setdefault(cut.variable, []).append(cut)
    return found


def types_of(region: Region, record: Record) -> dict[str, str]:
    """The NumPy type of each variable. Doubles hold any that the search does not have."""
    return {bound.variable: "float64" for bound in region.bounds} | record.types()
