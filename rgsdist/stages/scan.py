"""`rgsdist run`."""

import logging
from typing import Unpack

from rgsdist.model.scan_file import ScanLike, load_scan
from rgsdist.scheduler.execution import Execution
from rgsdist.stages.capacity import plan_within_capacity
from rgsdist.stages.counts import search_of
from rgsdist.stages.precision import cell_coder
from rgsdist.stages.result import Result
from rgsdist.stages.salvage import count_what_is_missing
from rgsdist.stages.session import Session, open_session
from rgsdist.stages.verify import damage
from rgsdist.store.atomic import flush_folder
from rgsdist.store.counts import write_counts
from rgsdist.store.folder import PathLike, RunFolder
from rgsdist.tasks.seeds import seed_sources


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
    with open_session(
        loaded, out, execution, restart=restart, meanwhile=_count_sound_samples
    ) as session:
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


def _count_sound_samples(session: Session) -> None:
    """Keep their counts for a rerun, unless the cut-points or cells need a sample that is not."""
    scan, catalog = session.record.scan, session.record.catalog
    search = search_of(scan)
    needed = [] if search.grid else seed_sources(scan, search)
    if session.folder and not scan.precision and all(catalog[name] for name in needed):
        logging.getLogger("rgsdist").warning(
            "the run will fail on files of %s. The other samples are counted first.",
            ", ".join(repr(name) for name, files in catalog.items() if not files),
        )
        session.run(plan_within_capacity(session, session.folder.path)[1], keep=True)
