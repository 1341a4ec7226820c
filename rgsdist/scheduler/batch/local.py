"""Processes of this machine, supervised like the jobs of a batch system."""

import os
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from rgsdist.scheduler.batch.system import JobState, Phase, Queue


class Processes(Queue):
    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(name, folder)
        self._processes: dict[str, subprocess.Popen] = {}

    def submit(self, arguments: Sequence[str], environment: Mapping[str, str]) -> str:
        """Start Python, with the modules of this process in reach."""
        job = str(len(self._processes) + 1)
        modules = os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path)
        with self.log(job).open("wb") as log:
            self._processes[job] = subprocess.Popen(
                [sys.executable, "-P", *arguments],
                env={**os.environ, **environment, "PYTHONPATH": modules},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the driver, which then ends its workers
            )
        return job

    def states(self, known: Collection[str] = ()) -> dict[str, JobState]:
        states = {}
        for job, process in self._processes.items():
            if (code := process.poll()) is None:
                states[job] = JobState(Phase.RUNNING)
            else:
                states[job] = JobState(
                    Phase.DIED, f"signal {-code}" if code < 0 else f"exit {code}"
                )
        return states

    def cancel(self, jobs: Collection[str] | None = None) -> None:
        for job in self._processes if jobs is None else jobs:
            self._processes[job].kill()
            self._processes[job].wait()
