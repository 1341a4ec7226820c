"""`rgsdist run`."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

from rgsdist.model.errors import InputError
from rgsdist.model.scan_file import ScanLike, load_scan
from rgsdist.scheduler.execution import Execution
from rgsdist.stages.capacity import plan_within_capacity
from rgsdist.stages.counts import search_of
from rgsdist.stages.precision import cell_coder
from rgsdist.stages.result import Result
from rgsdist.stages.salvage import count_what_is_missing
from rgsdist.stages.session import open_session
from rgsdist.stages.verify import damage
from rgsdist.store.atomic import flush_folder, read_json
from rgsdist.store.counts import write_counts
from rgsdist.store.folder import PathLike, RunFolder


def scan(
    scan: ScanLike, out: PathLike, *, restart: bool = False, **execution: Unpack[Execution]
) -> Result:
    """Count every cut-point of a scan, or resume doing so. A finished run returns at once.

    Parameters
    ----------
    scan : a scan file, or a `Scan`
    out : the run folder. If it holds counts of another scan, or of other files, that is refused.
    restart : discard what `out` holds instead
    **execution : `threads`, `cluster`, `scheduler`, `client` and `progress`
    """
    loaded, folder = load_scan(scan), RunFolder(out)
    search_of(loaded)
    if folder.path.is_file():
        raise InputError(f"{out}: it is a file. Name a folder with -o.")
    if own := next(_users_files(folder, restart), None):
        raise InputError(f"{own}: a run would replace it. Move it, or name a new folder with -o.")
    with open_session(loaded, out, execution, restart=restart) as session:
        if folder.counts.exists() and damage(folder):
            logging.getLogger("rgsdist").warning(
                "%s is damaged: recounting what is lost.", folder.counts
            )
            folder.set_counts_aside()
        if not folder.counts.exists():
            points, plan, _ = plan_within_capacity(session, folder.path)
            counts = count_what_is_missing(session, folder, points, plan)
            record = session.record.to_json() | {"tasks": plan.size}
            terms = loaded.precision.terms if loaded.precision else []
            if terms:
                record["cell_edges"] = cell_coder(session).cells.edges
            write_counts(folder.counts, record, points, loaded.simulated, counts, terms)
            if any(folder.work.glob("count/*")):  # the run was long enough to save its work
                flush_folder(folder.counts)
        folder.discard(
            folder.damaged, *(folder.work / name for name in ("survey", "seeds", "count"))
        )
    return Result(out)


def _users_files(folder: RunFolder, restart: bool) -> Iterator[Path]:
    """What a run would replace or remove by its name, though no run wrote it."""
    results = folder.path / "results"
    marks = {folder.record: "inputs", folder.state: "driver", folder.order: "scan"}
    begun = any(map(os.path.exists, (folder.counts, folder.path / "driver.lock"))) or any(
        isinstance(keys := read_json(path), dict) and mark in keys for path, mark in marks.items()
    )
    if not begun:
        taken = (*marks, folder.work, results, folder.jobs, folder.stop)
        yield from (path for path in taken if path.is_file() or any(path.glob("*")))
    elif restart:
        yield from (p for p in results.glob("[!.]*") if p.suffix != ".json" and p.stem != "trees")
