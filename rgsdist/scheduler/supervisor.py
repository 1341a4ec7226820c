"""Keep as many jobs alive as the work needs, and say what is wrong with those that fail."""

import itertools
import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from distributed import Client

from rgsdist.model.errors import RunError
from rgsdist.scheduler.batch.system import JobState, Phase, Queue, never_starts
from rgsdist.scheduler.board import Board
from rgsdist.scheduler.dask_workers import DaskWorkers, Member
from rgsdist.scheduler.progress import Jobs

_POLL_SECONDS = (1.0, 15.0)  # just after a change, and when all is calm
_SUBMISSIONS_AT_ONCE = 20
_SURPLUS_SECONDS = 20.0  # idle jobs are kept this long, for the next pass
_OVERDUE_SECONDS = 40.0
# Rounds of failed jobs, with no worker connected, that end a run: before any has worked, and after.
_STRIKES = (3, 12)
_LAST_MOMENT = 0.97  # of the walltime


@dataclass(frozen=True, kw_only=True)
class Request:
    """The jobs to keep alive."""

    jobs: int
    cores: int
    walltime: float
    connect_seconds: float
    submit: Callable[[str], str]  # starts a job with a worker of this name, and gives its id
    eager: bool = False  # all jobs from the start, rather than as the work needs them
    advice: str = ""  # for jobs that die before they connect


@dataclass(eq=False)
class _Job:
    id: str
    state: JobState = field(default_factory=lambda: JobState(Phase.QUEUED))
    since: float = field(default_factory=time.monotonic)  # in this phase, or last seen connected
    worker: str | None = None  # the latest that it connected as
    # The share of its time for which it takes new work. Jobs should not all retire together.
    working_life: float = field(default_factory=lambda: random.uniform(0.75, 0.85))
    retiring: bool = False
    flagged: bool = False


class Supervisor(DaskWorkers):
    """Workers in jobs of our own. A thread tends them, since batch commands can be slow."""

    board: Board

    def __init__(self, client: Client, queue: Queue, request: Request, board: Board) -> None:
        super().__init__(client)
        self.board, self._queue, self._request = board, queue, request
        longest = min(self.span_seconds[1], request.walltime / 20)
        self.span_seconds = (min(self.span_seconds[0], longest), longest)
        self._jobs: dict[str, _Job] = {}  # by the worker's name
        self._names = (f"{queue.name}-{number}" for number in itertools.count(1))
        self._wanted = request.jobs if request.eager else 0
        self._deaths: dict[str, str] = {}
        self._problems: deque[str] = deque(maxlen=5)
        self._strikes, self._has_worked, self._has_submitted = 0, False, False
        self._resume_at = self._needed_at = self._changed_at = self._polled_at = time.monotonic()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._supervise, name="supervisor", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()  # a submission under way must end before all jobs are cancelled
        super().close()

    def offer(self, tasks: int) -> Mapping[str, int]:
        request = self._request
        if not request.eager:
            self._wanted = min(request.jobs, -(-tasks // request.cores))
        working = {job.worker for job in list(self._jobs.values()) if not job.retiring}
        return {worker: n for worker, n in super().offer(tasks).items() if worker in working}

    def blame(self, worker: str) -> str | None:
        return self._deaths.get(worker)

    def advice_on(self, problem: str) -> str:
        return self._request.advice if "connected" in problem else ""

    def jobs(self) -> Jobs:
        jobs, members = list(self._jobs.values()), self.members
        unconnected = [job.state for job in jobs if job.worker not in members]
        queued = [state for state in unconnected if state.phase is Phase.QUEUED]
        connected = len(jobs) - len(unconnected)
        return Jobs(
            queued=len(queued),
            running=connected + sum(state.phase is Phase.RUNNING for state in unconnected),
            connected=connected,
            waiting_for=", ".join(sorted({state.reason for state in queued} - {""})),
            problems=tuple(self._problems.copy()),
            dashboard=self.board.address,
            tunnel=self.board.tunnel,
        )

    def _supervise(self) -> None:
        try:
            while not self._closing.wait(0.1):
                self._follow_workers()
                calm = (time.monotonic() - self._changed_at) / 4
                interval = min(max(_POLL_SECONDS[0], calm), _POLL_SECONDS[1])
                if self._jobs and time.monotonic() - self._polled_at > interval:
                    self._poll()
                self._grow()
                self._shrink()
        except Exception as error:
            self._failure = error

    def _follow_workers(self) -> None:
        now, members = time.monotonic(), self.members
        for worker, member in members.items():
            if (job := self._jobs.get(member.name)) is None or member.born is None:
                continue
            end = member.born + self._request.walltime * _LAST_MOMENT
            if end <= member.greeted:
                self._note(problem := f"job {job.id} spent all its walltime on starting.")
                self._dismiss([member.name])
                self._strike(problem)
                continue
            if job.worker != worker:  # also when a preempted job has started again
                job.worker, job.retiring = worker, False
                job.state = JobState(Phase.RUNNING)
                self._strikes, self._has_worked, self._resume_at = 0, True, now
            job.since = now
            self._mind_walltime(job, member, end)
        if any(job.worker not in members and now - job.since < 1 for job in self._jobs.values()):
            self._changed_at = now

    def _mind_walltime(self, job: _Job, member: Member, end: float) -> None:
        now = time.monotonic()
        if now - member.greeted < job.working_life * (end - member.greeted):
            return
        if member.pending and now > end and job.worker:
            self._deaths[job.worker] = f"job {job.id} reached its walltime."
            self._note(f"job {job.id} reached its walltime in the middle of a task.")
            self._dismiss([member.name])
        elif job.retiring and not member.pending:
            self._dismiss([member.name])
        job.retiring = True

    def _poll(self) -> None:
        try:
            states = self._queue.states([job.id for job in self._jobs.values()])
        except RunError as error:
            self._note(str(error))
            self._changed_at = time.monotonic() - 4 * _POLL_SECONDS[1]
            if not self.members:
                self._strike(str(error))
            return
        finally:
            self._polled_at = time.monotonic()
        self._follow_workers()
        failures, finished = [], []
        for name, job in self._jobs.items():
            state = states[job.id]
            if state.phase is not job.state.phase:
                job.since = self._changed_at = time.monotonic()
                job.flagged = False
            job.state = state
            if problem := self._examine(job):
                self._note(problem)
                finished.append(name)
                if job.worker is None and state.phase is not Phase.WITHDRAWN:
                    failures.append(problem)
        self._dismiss(finished)
        if failures:
            self._strike(failures[-1])

    def _examine(self, job: _Job) -> str | None:
        """Why a job is of no more use, if so."""
        phase, reason, waited = job.state.phase, job.state.reason, time.monotonic() - job.since
        if phase is Phase.IMPOSSIBLE:
            raise RunError(never_starts(job.id, reason))
        if phase is Phase.UNLISTED:
            return f"job {job.id} is not in the queue under the name {self._queue.name}."
        if phase is Phase.WITHDRAWN:
            return f"job {job.id} was taken away ({reason})."
        if phase in (Phase.HELD, Phase.STOPPED, Phase.DIED):
            problem = f"job {job.id} was held: {reason}"
            if phase is Phase.DIED:
                when = "" if job.worker else " before it connected"
                problem = f"job {job.id} ended{when} ({reason}).{self._queue.log_end(job.id)}"
            if job.worker and phase is not Phase.HELD:
                self._deaths[job.worker] = problem
            return problem
        if job.worker in self.members or waited < _OVERDUE_SECONDS:
            return None
        if phase is Phase.QUEUED:
            if not (job.flagged or self._has_worked) and job is next(iter(self._jobs.values())):
                job.flagged = True
                if why := self._queue.why_queued(job.id):
                    self._note(f"job {job.id} is waiting: {why}.")
            return None
        silent = f"job {job.id} runs, but is not connected to {self._client.scheduler.address}."
        if waited > self._request.connect_seconds:
            return silent + self._queue.log_end(job.id)
        if not job.flagged and phase is Phase.RUNNING:
            job.flagged = True
            self._note(silent + self._queue.log_end(job.id))
        return None

    def _grow(self) -> None:
        if time.monotonic() < self._resume_at:
            return
        for _ in range(min(self._wanted - len(self._jobs), _SUBMISSIONS_AT_ONCE)):
            if self._closing.is_set():
                return
            name = next(self._names)
            try:
                self._jobs[name] = _Job(self._request.submit(name))
            except RunError as error:
                if not self._has_submitted:
                    raise
                self._note(str(error))
                # With jobs in the queue, this is likely to be the site's limit on their number.
                self._strike(str(error), may_end=not self._jobs)
                return
            self._has_submitted, self._changed_at = True, time.monotonic()

    def _shrink(self) -> None:
        surplus = len(self._jobs) - max(self._wanted, 1)
        if surplus <= 0:
            self._needed_at = time.monotonic()
        elif time.monotonic() - self._needed_at > _SURPLUS_SECONDS:
            members = self.members
            busy = {member.name for member in members.values() if member.pending}
            # Jobs that have not connected go first, and of those the youngest.
            idle = [name for name in reversed(self._jobs) if name not in busy]
            idle.sort(key=lambda name: self._jobs[name].worker in members)
            self._dismiss(idle[:surplus])

    def _dismiss(self, names: list[str]) -> None:
        jobs = [self._jobs.pop(name) for name in names]
        if queued := [job.id for job in jobs if job.state.phase.in_queue]:
            try:
                self._queue.cancel(queued)
            except RunError as error:
                self._note(str(error))

    def _strike(self, problem: str, *, may_end: bool = True) -> None:
        self._strikes += 1
        working = any(job.worker in self.members for job in self._jobs.values())
        if may_end and not working and self._strikes >= _STRIKES[self._has_worked]:
            advice = self.advice_on(problem)
            raise RunError(
                f"jobs keep failing, and no worker is connected. The last: {problem}{advice}"
            )
        self._resume_at = time.monotonic() + min(2 ** (self._strikes - 1), 60)

    def _note(self, problem: str) -> None:
        if problem not in self._problems:
            self._problems.append(problem)
            logging.getLogger("rgsdist").warning("%s", problem)
