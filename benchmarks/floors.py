"""The least that each job could cost, with the usual libraries and without rgsdist.

Each imports only what it uses, so that it can also stand for a whole script:
python floors.py NAME FOLDER [BRANCH ...]
"""

import sys
from pathlib import Path


def read(folder, *branches):
    """Read branches of every event file, all of them by default."""
    import uproot

    for path in sorted(Path(folder).glob("*.root")):
        with uproot.open(path, array_cache=None) as file:
            tree = file["events"]
            for name in branches or tree.keys():
                tree[name].array(library="np")


def read_signal(folder):
    """Open every file, and read the signal, from which cut-points are drawn."""
    import uproot

    for path in Path(folder).glob("*.root"):
        with uproot.open(path, array_cache=None) as file:
            file["events"].arrays(entry_stop=None if "signal" in path.name else 0, library="np")


def read_store(folder):
    import zarr

    for _, array in zarr.open_group(Path(folder) / "out/counts.zarr", mode="r").arrays():
        array[...]


def read_state(folder):
    import json

    for name in "state.json", "counts.zarr/zarr.json":
        json.loads((Path(folder) / "out" / name).read_bytes())


def draw(folder):
    """Read the events, and save as many one-line plots as the report has figures."""
    import io

    from matplotlib.figure import Figure

    read(folder)
    for _ in Path(folder).glob("out/figures/*.pdf"):
        figure = Figure()
        figure.add_subplot().plot([0, 1])
        for kind in "pdf", "png":
            figure.savefig(io.BytesIO(), format=kind)


def numpy_only(folder):
    import numpy  # noqa: F401


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
