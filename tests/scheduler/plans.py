"""Plans of stand-in tasks, whose sum depends on the order in which it is taken."""

import functools
import os
import time
from pathlib import Path

import numpy as np

from rgsdist.model.errors import ReadError
from rgsdist.scheduler.driver import drive
from rgsdist.scheduler.fold import Fold
from rgsdist.tasks.plan import Group, Plan, Task, add


def value(number):
    return {"sum": np.array([(-1.7) ** (number % 61) / 3]), "tasks": np.array([1])}


def expected(tasks):
    """The fold's tree, written another way: add neighbours, level by level."""
    level = [value(number) for number in range(tasks)]
    while len(level) > 1:
        level = [functools.reduce(add, level[i : i + 2]) for i in range(0, len(level), 2)]
    return plain(level[0])


def plain(result):
    return {name: array.tolist() for name, array in result.items()}


def scripted(script, number):
    """`script` is (a folder for a tally of calls, {task: what its successive calls do})."""
    folder, troubles = script
    if folder is None:
        return value(number)
    with Path(folder, str(number)).open("a") as tally:
        calls = tally.tell()
        tally.write("x")
    deeds = troubles.get(number, ())
    deed = deeds[calls] if calls < len(deeds) else None
    if deed == "misread":
        raise ReadError(f"file{number}: cannot be read", f"file{number}")
    if deed == "die":
        time.sleep(0.2)  # lets its neighbours start
        os._exit(3)
    while deed == "hang" and not Path(folder, "release").exists():
        time.sleep(0.05)
    return value(number)


def calls(folder, number):
    return len(path.read_text()) if (path := Path(folder, str(number))).exists() else 0


def scripted_plan(tasks, folder=None, troubles=None):
    script = (folder and str(folder), troubles or {})
    listed = [Task(number, str(number), 10) for number in range(tasks)]
    return Plan("count", scripted, add, [Group("toy", script, "toy", listed)])


def run(plan, workers, ledger=None, listener=lambda progress: None):
    fold = Fold(plan, ledger)
    drive(fold, workers, listener)
    return plain(next(fold.results()))


class Counted:
    """A shared value that notes each time that it is pickled."""

    def __init__(self, tally):
        self.tally = tally

    def __getstate__(self):
        with self.tally.open("a") as file:
            file.write("x")
        return vars(self)


def ignoring_shared(_, number):
    time.sleep(0.002)
    return value(number)
