"""What runs on a dask worker. Workers that rgsdist starts also preload this module."""

import os
import pickle
import socket
import sys
import threading
import time
from importlib import import_module, metadata
from typing import Any

from rgsdist.model.version import __version__
from rgsdist.scheduler.workers import run_timed

BEGAN = "RGSDIST_JOB_BEGAN"  # job scripts set it first, so that slow set-up counts as walltime
_PACKAGES = ("awkward", "dask", "distributed", "numba", "numpy", "uproot")
_greeted = threading.Event()


class Opaque:
    """Keeps dask from searching a value for keys and tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def versions() -> dict[str, str]:
    """What must be the same everywhere for results to have the same bits."""
    python = "{}.{}".format(*sys.version_info)
    return {"Python": python, "rgsdist": __version__} | {p: metadata.version(p) for p in _PACKAGES}


def greet() -> tuple[dict[str, str], float]:
    """This worker's versions, and the age of its job in seconds."""
    _greeted.set()
    import_module("rgsdist.tasks.counting")  # or the first task would seem slow
    return versions(), time.time() - float(os.environ.get(BEGAN) or time.time())


def unpack(pickled: bytes) -> Opaque:
    return Opaque(pickle.loads(pickled))


def run_span(shared: Opaque, pickled: bytes) -> Opaque:
    function, combine, arguments = pickle.loads(pickled)
    return Opaque(run_timed(function, combine, shared.value, arguments))


def dask_teardown(worker: Any) -> None:
    """Free the batch slot at once. Dask would wait for tasks whose results nobody will fetch."""
    if not _greeted.is_set():  # dask gives up in silence
        sys.stderr.write(
            f"{socket.gethostname()} could not reach the driver at {worker.scheduler.address}.\n"
        )
    timer = threading.Timer(1.0, os._exit, [1])
    timer.daemon = True
    timer.start()
