"""Runs a job's command for each of its models in turn, and obeys Pause, Cancel and signals.

The flow run reads its own state every few seconds, so the buttons work whichever runner started it,
and even if that runner is gone. Once it has been paused, its process ends after the current model.
Resume and Retry always start a new process, which takes up the record in the store.
"""

import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
from msgspec.structs import replace
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import Abort, ObjectNotFound, Pause
from prefect.states import Cancelled, Completed, Suspended
from prefect.utilities.urls import url_for

from crossfoot import pipeline
from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.job_messages import has_bad_replies, is_closed_to_resume
from crossfoot.alerts.message import shell
from crossfoot.engine.harness import Inputs
from crossfoot.errors import CrossfootError, UsageError
from crossfoot.logs import log
from crossfoot.reading import files
from crossfoot.redaction import redact
from crossfoot.releases.status import Status
from crossfoot.reports.context import JobRun, Stop
from crossfoot.service.connection import presentable
from crossfoot.service.jobs.commands import Command, cause_in
from crossfoot.service.jobs.lifecycle import (
    NOTHING_LEFT,
    WHOLE_JOB_STOPS,
    LifeCycle,
    flow_run_state,
    journals_in,
    stopped,
    why_ended,
)
from crossfoot.service.locks import lock
from crossfoot.service.watched_folder import make_folder
from crossfoot.settings import Settings
from crossfoot.storage.files import StoreError
from crossfoot.storage.jobs import STILL_RUNNING, WAITING, JobProgress, Turn
from crossfoot.storage.names import absolute, place_of, plain_name
from crossfoot.storage.store import Store

POLL_SECONDS = 2
_HEARTBEAT_SECONDS = 15  # how often the record is saved, for a monitor on another machine
_PREFLIGHTS = ".preflight"  # the sweep and `check` pass over a hidden folder


class Controls:
    """What has been asked of a flow run, by a button in the Prefect UI or by a signal."""

    def __init__(self, client: SyncPrefectClient, flow_run: FlowRun) -> None:
        self._client, self._id, self._number = client, flow_run.id, flow_run.run_count
        self._is_signalled = False
        self.stop: Stop | None = None
        self.was_paused = False
        self.is_resumed = False  # since that pause, so another process will take over

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Turns SIGTERM and SIGINT into a request. An exception could come between two steps."""

        def note(*_: object) -> None:
            self._is_signalled = True

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in signal.SIGTERM, signal.SIGINT:
                    stack.callback(signal.signal, number, signal.signal(number, note))
            yield

    def poll(self) -> Stop | None:
        """Reads the flow run's state, and returns why the job must stop now, if it must."""
        is_signalled = self._is_signalled  # first, since Cancel sets the state and then signals
        try:
            self._read()
        except ObjectNotFound:  # a person has deleted it
            self.stop = self.stop or "cancel"
        except httpx.HTTPError:
            pass  # the job goes on without the server
        if is_signalled:
            self.stop = self.stop or "shutdown"
        return self.stop

    def show(self, state: State[Any]) -> None:
        """Sets the flow run's state. If that fails, the monitor sets it later."""
        with suppress(ObjectNotFound, httpx.HTTPError):
            self._client.set_flow_run_state(self._id, state, force=True)

    def _read(self) -> None:
        flow_run = self._client.read_flow_run(self._id)
        state = flow_run.state
        assert state
        if state.is_cancelling() or state.is_cancelled():
            self.stop = self.stop or "cancel"
        elif flow_run.run_count != self._number or not state.is_running():
            self.was_paused = True
            self.is_resumed = not (state.is_paused() or state.is_final())
            # The UI's Pause comes with a time-out, after which Prefect would fail the flow run.
            if state.is_paused() and state.state_details.pause_timeout:
                message = "A person paused the job. It stops when the current model has ended."
                log.info(message)
                self.show(Suspended(message=message))


class JobRunner:
    """One start of a job's flow run."""

    def __init__(
        self, name: str, settings: Settings, client: SyncPrefectClient, flow_run: FlowRun
    ) -> None:
        if name not in settings.jobs:
            raise UsageError(f"The settings have no job {name!r}.")
        self._name, self._job, self._settings = name, settings.jobs[name], settings
        self._flow_run, self._controls = flow_run, Controls(client, flow_run)
        self._store = Store(settings.reports)
        self._life_cycle = LifeCycle(settings, self._store, client)
        self._records = self._life_cycle.records
        self._link = url_for(flow_run)
        self._logs = Path(self._job.working_directory, ".crossfoot", "logs").absolute()
        self._lock = self._logs / f"{flow_run.id}.flow-run"  # its holder may change the record

    def run(self, suts: Sequence[str], resume: bool) -> State[Any]:
        """Runs what is left of the job, and returns the flow run's state. A pause raises."""
        with self._controls.catching_signals(), ExitStack() as locks:
            # After Resume, the flow run's last process may still be finishing a model.
            if not self._wait_until(
                lambda: not self._runs_elsewhere() and _take(self._lock, locks)
            ):
                return _not_begun()
            earlier = self._records.of_flow_run(self._flow_run.id)
            if earlier and earlier.number > self._flow_run.run_count:
                raise Abort("A later start of this flow run has taken over.")
            # Two runs of a job could share a folder. A Prefect concurrency limit would do, but it
            # ends the flow run, and so the benchmark, when a restart of the server loses its lease.
            job_lock = self._logs / f"{self._name}.lock"
            if not earlier and not _take(job_lock, locks):
                return Completed(name="Skipped", message="The job is still running.")
            if earlier and not self._wait_until(lambda: _take(job_lock, locks)):
                return _not_begun()
            progress = self._begin(earlier, suts, resume)
            self._take_turns(progress)
            return self._leave(progress)

    def _wait_until(self, condition: Callable[[], bool]) -> bool:
        """Returns False if the flow run is stopped first."""
        while not condition():
            if self._controls.poll():
                return False
            time.sleep(POLL_SECONDS)
        return True

    def _runs_elsewhere(self) -> bool:
        """Says whether another machine is running this flow run. No lock reaches that far."""
        earlier = self._records.of_flow_run(self._flow_run.id)
        return bool(
            earlier
            and earlier.state == "running"
            and earlier.host not in (None, socket.gethostname())
            and self._records.age(earlier) < self._settings.sweep.zombie_seconds
            and self._records.is_open(self._flow_run.id)
        )

    def _begin(self, earlier: JobProgress | None, suts: Sequence[str], resume: bool) -> JobProgress:
        now, flow_run = datetime.now(UTC), self._flow_run
        turns = self._plan(earlier, suts, resume, now)
        is_new_work = any(turn.is_waiting for turn in turns)
        progress = JobProgress(
            job=self._name,
            flow_run=flow_run.id,
            number=flow_run.run_count,
            started=earlier.started if earlier and not is_new_work else now,
            suts=[turn.sut for turn in turns],
            turns=turns,
            link=self._link,
            host=socket.gethostname(),
            lock=str(self._lock),
        )
        self._records.save(progress)
        if earlier and earlier.number < progress.number:
            self._records.close(earlier)
        self._prune_logs()
        due = flow_run.expected_start_time or now  # this machine's clock can be behind
        start = datetime.fromtimestamp(max(due.timestamp(), now.timestamp()), UTC)
        self._records.note_start(self._name, self._job.schedule, start)
        self._life_cycle.notifier.works_again(
            f"schedule {self._name}", f"job {self._name} runs again"
        )
        return progress

    def _plan(
        self, earlier: JobProgress | None, suts: Sequence[str], resume: bool, now: datetime
    ) -> list[Turn]:
        """Makes a turn for each model. Those that are to be run are waiting."""
        known = self._job.suts or [""]
        latest, status = self._records.latest(self._name), Status(self._store, self._settings)
        done = {sut: turn for sut, turn in latest.items() if not _has_failed(status, turn)}
        if earlier and earlier.state == "paused":  # Resume; another run may have done some since
            turns = (turn for turn in earlier.turns if turn.sut in known)
            return [done.get(turn.sut, turn) if turn.is_waiting else turn for turn in turns]

        def waiting(sut: str, in_last_folder: bool) -> Turn:
            last = latest.get(sut)
            folder = last.run.run_directory if last and in_last_folder else None
            run = JobRun(
                job=self._name,
                sut=sut or None,
                started=now,
                ending=WAITING,
                run_directory=folder,
                link=self._link,
            )
            return Turn(run=run, has_started=False, subjects=_subjects(status, last))

        if earlier:  # Retry
            return [
                done.get(sut) or waiting(sut, _can_be_resumed(status, latest.get(sut)))
                for sut in earlier.suts
                if sut in known
            ]
        chosen = list(dict.fromkeys(sut.strip() for sut in suts if sut.strip()))
        if unknown := [sut for sut in chosen if sut not in self._job.suts]:
            names = ", ".join(self._job.suts) or "none"
            raise UsageError(f"Job {self._name} has no model {unknown[0]!r}. It has: {names}.")
        if not resume:
            return [waiting(sut, False) for sut in chosen or known]
        if chosen:
            left = [sut for sut in chosen if not _is_ready(status, latest.get(sut))]
        else:
            left = [sut for sut in known if sut in latest and sut not in done]
        if not left:
            raise UsageError(f"Job {self._name} has no failed attempt to resume.")
        if ready := [sut for sut in chosen if sut not in left]:
            log.info("These models are ready, and are not run again.", suts=ready)
        return [waiting(sut, True) for sut in left]

    def _take_turns(self, progress: JobProgress) -> None:
        while progress.state == "running" and (turn := progress.current):
            journals: list[str] = []
            if stop := self._controls.poll():
                run = stopped(turn, stop)
            elif self._controls.was_paused:
                return
            elif self._job.preflight and (refusal := self._preflight(progress, turn)):
                run = refusal
            else:
                run, journals = self._attempt(progress, turn)
            self._life_cycle.end_turn(progress, turn, run, journals)
            log.info(f"The command {run.ending}.", sut=run.sut, runs=len(journals))
            self._hand_over(progress, turn, journals)

    def _preflight(self, progress: JobProgress, turn: Turn) -> JobRun | None:
        """Runs and checks the preflight, and stores nothing. If it fails, gives the turn's end."""
        now = datetime.now(UTC)
        folder = make_folder(self._new_folder(turn.sut, now, _PREFLIGHTS))
        output = self._output(turn.sut, now, "preflight")
        log.info("Starting the preflight.", sut=turn.run.sut, folder=folder, log=str(output))
        arguments = self._job.arguments(turn.sut, folder, preflight=True)
        run = self._execute(progress, turn, arguments, output)
        if run.stop in WHOLE_JOB_STOPS:
            return run
        journals = list(journals_in(folder))
        cause: str | None
        if error := self._first_error(journals):
            why, cause = "had errors", f"{error} See: {shell('crossfoot', 'check', redact(folder))}"
        elif not journals:
            why, cause = f"{run.ending}, and left no run", _cause(output)
        elif not run.succeeded:
            why, cause = run.ending, _cause(output)
        elif stop := self._controls.poll():  # it was asked for during the check
            return stopped(turn, stop)
        else:
            return None
        ending = f"was not started, since its preflight {why}"
        return replace(turn.run, ending=ending, stop="preflight", cause=cause, log=str(output))

    def _first_error(self, journals: Sequence[str]) -> str | None:
        """Describes the first error in a preflight's runs."""
        for journal in journals:
            report = pipeline.check(journal, Inputs(self._settings)).report
            if first := next((each for each in report.findings if each.severity == "error"), None):
                return f"{first.problem} {first.message} ({first.check})"
            if report.verdict == "error":
                return "Its run could not be checked."
        return None

    def _attempt(self, progress: JobProgress, turn: Turn) -> tuple[JobRun, list[str]]:
        """Runs the real command, and returns how it ended and the runs that it left."""
        now, is_resumed = datetime.now(UTC), bool(turn.run.run_directory)
        folder, output = make_folder(self._folder(turn, now)), self._output(turn.sut, now)
        turn.has_started = True
        turn.run = replace(
            turn.run,
            started=now,
            ending=STILL_RUNNING,
            succeeded=True,  # for a check that comes before the exit code
            stops_early=self._job.stop_early,
            log=str(output),
            run_directory=redact(folder),
        )
        self._records.save(progress)

        before = journals_in(folder)
        log.info("Starting the command.", sut=turn.run.sut, folder=folder, log=str(output))
        run = self._execute(progress, turn, self._job.arguments(turn.sut, folder), output)
        new = [each for each, version in journals_in(folder).items() if before.get(each) != version]
        if new or run.stop in WHOLE_JOB_STOPS:
            return run, new
        if is_resumed and before and run.succeeded:
            last = max(before, key=lambda journal: before[journal].modified)
            return replace(run, ending=NOTHING_LEFT), [last]
        return replace(run, cause=_cause(output)), []

    def _execute(
        self, progress: JobProgress, turn: Turn, arguments: list[str], output: Path
    ) -> JobRun:
        """Runs a command until it exits or must be stopped, and returns how it ended."""
        limit = self._job.timeout_seconds or math.inf
        began = saved = time.monotonic()
        with Command(arguments, self._job.working_directory, output) as command:
            while not (ending := command.wait(min(POLL_SECONDS, limit))):
                stop = self._reason_to_stop(turn, is_late=time.monotonic() - began >= limit)
                if stop and not command.has_ended:
                    log.info("Stopping the command.", reason=stop.stop)
                    return stop
                if time.monotonic() - saved >= _HEARTBEAT_SECONDS:
                    saved = time.monotonic()
                    with suppress(StoreError):  # a benchmark outlasts an outage of the store
                        self._records.save(progress)
        return replace(turn.run, ending=ending.words, succeeded=ending.succeeded)

    def _reason_to_stop(self, turn: Turn, is_late: bool) -> JobRun | None:
        """Describes how a turn ends if its command must be stopped now."""
        if stop := self._controls.poll():
            return stopped(turn, stop)
        failed = replace(turn.run, succeeded=False)
        if is_late:
            ending = f"was stopped after {self._job.timeout_seconds:g} seconds"
            return replace(failed, ending=ending, stop="timeout")
        with suppress(StoreError):
            if turn.run.stops_early and (errors := self._records.early_errors(turn.run)):
                ending = f"was stopped at an early error ({', '.join(errors)})"
                return replace(failed, ending=ending, stop="early", early_errors=errors)
        return None

    def _hand_over(self, progress: JobProgress, turn: Turn, journals: list[str]) -> None:
        try:
            self._life_cycle.hand_over(progress, turn, journals)
        except Exception as error:  # the other models still run, and the monitor does this later
            log.error("The runs were not queued.", reason=str(presentable(error)))
        for check in turn.checks:
            log.info(f"Its check: {url_for('flow-run', obj_id=check)}")
        with suppress(DeliveryError):  # the alert stays pending
            self._life_cycle.notifier.deliver()

    def _leave(self, progress: JobProgress) -> State[Any]:
        controls = self._controls
        controls.poll()
        if progress.state == "running":
            progress.state = "paused" if progress.current or controls.is_resumed else "finished"
            self._records.save(progress)
        state = flow_run_state(progress)
        log.info(why_ended(progress) or "The job has finished.")
        # Prefect refuses a flow's own state once a button has changed it.
        if controls.stop or (controls.was_paused and not controls.is_resumed):
            controls.show(state.model_copy(deep=True))  # a state that was sent cannot be returned
        if progress.state == "paused":
            raise Pause(state=state)
        return state

    def _folder(self, turn: Turn, now: datetime) -> str:
        """Returns the folder that a turn resumes in, or else a new one."""
        if not self._job.takes("run_directory"):
            return absolute(self._job.run_directory)
        folder = self._new_folder(turn.sut, now)
        if turn.run.run_directory:  # it is redacted, so only its last part is used
            return files.join(os.path.dirname(folder), os.path.basename(turn.run.run_directory))
        return folder

    def _new_folder(self, sut: str, now: datetime, within: str = "") -> str:
        parts = [absolute(self._job.run_directory), within, plain_name(sut), _stamp(now)]
        return "/".join(filter(None, parts))

    def _output(self, sut: str, now: datetime, kind: str = "") -> Path:
        name = "-".join(filter(None, [self._name, plain_name(sut), kind, _stamp(now)]))
        return self._logs / f"{name}.log"

    def _prune_logs(self) -> None:
        in_use = {each.lock for each in self._records.open()}
        for file in [*self._logs.glob("*.log"), *self._logs.glob("*.flow-run")]:
            with suppress(OSError):  # another job may be pruning too
                is_old = time.time() - file.stat().st_mtime > self._settings.keep_days * 86400
                if is_old and str(file) not in in_use:
                    file.unlink()


def _take(file: Path, locks: ExitStack) -> bool:
    """Adds a lock to `locks` if it is free, and says whether it was."""
    with ExitStack() as trying:
        if is_won := trying.enter_context(lock(file)):
            locks.push(trying.pop_all())
    return is_won


def _not_begun() -> State[Any]:
    message = "It was stopped while it waited for the job's earlier process."
    return Cancelled(message=message, data=CrossfootError(message))


def _has_failed(status: Status, turn: Turn) -> bool:
    """Says whether a model must be run again: it left no run, or an unfinished or blocked one."""
    standings = list(filter(None, map(status.of_journal, turn.journals)))
    if not standings:
        return not turn.journals or bool(turn.run.stop)
    failures = ("blocked", "review") if turn.run.stop else ("blocked",)
    return any(each.state in failures for each in standings)


def _is_ready(status: Status, turn: Turn | None) -> bool:
    standings = list(map(status.of_journal, turn.journals)) if turn else []
    return bool(standings) and all(each and each.state == "ready" for each in standings)


def _can_be_resumed(status: Status, turn: Turn | None) -> bool:
    """Says whether running again in a turn's folder can mend it."""
    if turn is None or turn.run.ending == NOTHING_LEFT:
        return False
    found = list(turn.run.early_errors)
    for journal in turn.journals:
        if standing := status.of_journal(journal):
            check = status.checks_by[place_of(journal)][-1]
            if standing.state == "blocked" and is_closed_to_resume(check.harness, check.finished):
                return False
            found += [finding.check for finding in standing.findings]
    return not has_bad_replies(found)


def _subjects(status: Status, turn: Turn | None) -> list[tuple[str, str]]:
    """Lists the models and benchmarks that a turn was about, or else the turns before it."""
    if turn is None:
        return []
    standings = filter(None, map(status.of_journal, turn.journals))
    named = [(row.sut, row.benchmark) for each in standings for row in each.rows]
    return list(dict.fromkeys(named)) or turn.subjects


def _cause(output: Path) -> str | None:
    cause = cause_in(output)
    return f"The last failure in its output: {cause}." if cause else None


def _stamp(now: datetime) -> str:
    return f"{now:%Y%m%d-%H%M%S-%f}"
