"""Load a scan, and make it independent of the folder that it was written in."""

import logging
import os
from pathlib import Path

from rgsdist.model.cuts import read_cut_file
from rgsdist.model.scan import Scan

ScanLike = Scan | str | os.PathLike[str]


def is_url(path: str) -> bool:
    return "://" in path


def load_scan(scan: ScanLike) -> Scan:
    """Read and check a scan file. Paths become absolute, and a cut file becomes its cuts.

    Paths are relative to the scan file, or for a `Scan` built in Python to the current folder.
    """
    folder = Path.cwd()
    if not isinstance(scan, Scan):
        folder = Path(scan).absolute().parent
        scan = Scan.from_toml(Path(scan))

    def anchored(path: str) -> str:
        return path if is_url(path) else str(folder / Path(path).expanduser())

    samples = {
        name: sample.changed(files=[anchored(path) for path in sample.files])
        for name, sample in scan.samples.items()
    }
    search = scan.search
    if search and search.cuts_file:
        cuts, uncut = read_cut_file(Path(anchored(search.cuts_file)))
        if uncut:
            logging.getLogger("rgsdist").warning(
                "%s: no direction, and so no cut, for %s", search.cuts_file, ", ".join(uncut)
            )
        search = search.changed(cuts=cuts, cuts_file=None)
    if search:
        sources = [name if scan.members(name) else anchored(name) for name in search.points_from]
        search = search.changed(points_from=sources)
    return scan.changed(samples=samples, search=search)
