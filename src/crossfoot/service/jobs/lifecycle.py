"""A job's life cycle: the steps that its flow run takes, and the monitor that finishes them.

Each step is saved before anyone is told of it, and can be repeated. So once a job's process is
gone, the monitor can do whatever that left undone. It then sends the digest, and gives the flow run
its verdict. It also says when a scheduled job has not run.
"""

import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from msgspec.structs import replace
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Cancelled, Completed, Failed, Suspended
from prefect.utilities.urls import url_for

from crossfoot.alerts import job_messages
from crossfoot.alerts.job_messages import NOT_RUN, ModelResult
from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.reading import files
from crossfoot.recording import record_lost
from crossfoot.redaction import redact
from crossfoot.releases.status import Status
from crossfoot.rendering.markdown import escaped
from crossfoot.reports.context import JobRun, Stop
from crossfoot.schemas.discovery import find_journals
from crossfoot.service.connection import pages_url
from crossfoot.service.locks import lock
from crossfoot.service.prefect_internals import next_due
from crossfoot.service.queueing import VERDICT_NAMES, has_verdict, is_abandoned, submit
from crossfoot.settings import Job, Settings
from crossfoot.storage.jobs import JobProgress, JobRecords, Turn
from crossfoot.storage.names import journal_version, safe_name
from crossfoot.storage.store import Store

NOTHING_LEFT = "found nothing left to do in its folder. To run it afresh, leave `resume` off"
WHOLE_JOB_STOPS: dict[Stop, str] = {  # each completes "The command was stopped, since …"
    "cancel": "a person cancelled the job",
    "shutdown": "`crossfoot serve` or its worker was stopped",
    "crash": "the job's process died",
}
_WORST_FIRST = ("blocked", "missing", "review", "ready")
GRACE = timedelta(minutes=15)  # how late a job may start
# A runner sets a state of its own some seconds after it has stopped a flow run's process. The
# record stays open for this long, so that the job's own state comes last.
RUNNER_SECONDS = 8


def stopped(turn: Turn, stop: Stop) -> JobRun:
    """Describes how a turn ends when its whole job is stopped."""
    verb = "stopped" if turn.has_started else "not started"
    ending = f"was {verb}, since {WHOLE_JOB_STOPS[stop]}"
    return replace(turn.run, ending=ending, succeeded=False, stop=stop)


def journals_in(folder: str) -> dict[str, files.Version]:
    """Lists the runs in a folder. What cannot be read is left to the sweep, which reports it."""
    found = {}
    with suppress(CrossfootError):  # nothing is there yet
        for journal in find_journals(folder, report=lambda _problem: None):
            with suppress(CrossfootError):
                found[journal] = journal_version(journal)
    return found


class LifeCycle:
    """The steps that a job's flow run and the monitor both take."""

    def __init__(self, settings: Settings, store: Store, client: SyncPrefectClient) -> None:
        self._settings, self._store, self._client = settings, store, client
        self.records = JobRecords(store.files)
        self.notifier = Notifier(settings, store.files)

    def end_turn(self, progress: JobProgress, turn: Turn, run: JobRun, journals: list[str]) -> None:
        """Saves how a turn ended and the runs that it left. Some stops end the whole job."""
        turn.run, turn.ended = run, datetime.now(UTC)
        turn.journals = [redact(each) for each in journals]
        if run.stop in WHOLE_JOB_STOPS:
            progress.state = "cancelled" if run.stop == "cancel" else "interrupted"
        if run.ending != NOTHING_LEFT:  # else those runs are an earlier turn's
            self.records.save_journals(turn)
        self.records.save(progress)

    def hand_over(self, progress: JobProgress, turn: Turn, journals: list[str]) -> None:
        """Tells the board and the people of a turn that has ended, and queues its checks."""
        run = turn.as_input
        if turn.has_started and (run.stop or not journals):
            reason = f"The command of job {run.job} {run.ending}."
            for journal in journals:
                record_lost(self._store, reason, journal=journal, job=run)
            if not journals:
                record_lost(self._store, reason, job=run)
        # The check of a run says how its command ended, but without `serve` there is no check.
        if not journals or run.stop in ("shutdown", "crash"):
            waiting = [each.sut for each in progress.turns if each.is_waiting]
            not_reached = waiting if run.stop in WHOLE_JOB_STOPS else []
            self.notifier.job_problem(run, job_messages.turn_failed(run, not_reached))
        if run.ending != NOTHING_LEFT:
            turn.checks = [check for each in journals if (check := self._queue(turn, each))]
        turn.is_handed_over = True
        self.records.save(progress)

    def _queue(self, turn: Turn, journal: str) -> UUID | None:
        queue = partial(submit, self._client, journal, self._settings)
        with suppress(CrossfootError):  # the sweep reports a run that cannot be read
            check = queue()
            began_early = check.start_time and turn.ended and check.start_time < turn.ended
            if began_early and not turn.run.succeeded:  # that check knew no exit code
                check = queue("+exit")
            return check.id
        return None


def flow_run_state(progress: JobProgress, results: list[ModelResult] | None = None) -> State[Any]:
    """Gives the state of a job's flow run. `results` are known once its checks have ended."""
    turns, states = progress.turns, {each.state for each in results or []}
    sentences = [why_ended(progress)] if progress.state != "finished" else []
    if results:
        sentences += [f"{job_messages.totals(results)}."]
        sentences += [
            f"{each.sut or 'The run'}: {each.state}. {each.reason}"
            for each in results
            if each.state not in ("ready", NOT_RUN)
        ]
    sentences += [
        _account(turn)
        for turn in turns
        if not (results and turn.run.succeeded and turn.checks)  # else its verdict says enough
    ]
    message = redact(" ".join(sentences))
    error = CrossfootError(message)  # what a caller gets in place of a result
    failed = partial(Failed, message=message, data=error)

    if progress.state == "paused":
        return Suspended(message=message)
    if progress.state == "cancelled":
        return Cancelled(message=message, data=error)
    if progress.state == "interrupted":
        return failed(name="CutShort")
    if any(turn.run.stop == "preflight" for turn in turns):
        return failed(name="PreflightFailed")
    if not all(turn.journals for turn in turns):
        return failed(name="NoJournal")
    if states & {"blocked", "missing"}:
        return failed(name=VERDICT_NAMES["error"])
    if not all(turn.run.succeeded for turn in turns):
        return failed(name="CommandFailed")
    if results is None:
        return Completed(name="CheckQueued", message=message)
    name = VERDICT_NAMES["warning" if "review" in states else "pass"]
    return Completed(name=name, message=message)


def why_ended(progress: JobProgress) -> str:
    """Says why a job did not finish, or nothing if it did."""
    return {
        "paused": "A person paused the job. Resume goes on with the next model.",
        "cancelled": "A person cancelled the job.",
        "interrupted": "The job was cut short. Retry runs what is left.",
    }.get(progress.state, "")


def _account(turn: Turn) -> str:
    run = turn.run
    start = f"For {run.sut}, the" if run.sut else "The"
    no_run = ", and left no run" if turn.has_started and not turn.journals else ""
    output = f"Its output is in {run.log}." if run.log else None
    return " ".join(filter(None, [f"{start} command {run.ending}{no_run}.", run.cause, output]))


def _result(status: Status, turn: Turn) -> ModelResult:
    """Picks the worst of the board's rows for what a turn wrote, or else for its model."""
    run = turn.run
    standings = list(filter(None, map(status.of_journal, turn.journals)))
    rows = [row for each in standings for row in each.rows] or status.of_job(run.job, run.sut)
    worst = min(rows, key=lambda row: _WORST_FIRST.index(row.state), default=None)
    if not turn.has_started:
        earlier = f" On the board, its earlier run is: {worst.state}." if worst else ""
        return ModelResult(turn.sut, NOT_RUN, f"The command {run.ending}.{earlier}")
    if worst:
        return ModelResult(turn.sut, worst.state, worst.reason)
    reason = standings[0].reason if standings else f"The command {run.ending}."
    return ModelResult(turn.sut, "missing", reason)


class JobMonitor(LifeCycle):
    """Takes the steps that are left once a job's process is gone."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float],
    ) -> None:
        super().__init__(settings, store, client)
        self._clock = clock
        self._missed: dict[str, datetime] = {}

    def once(self) -> None:
        for name, job in self._settings.jobs.items():
            if job.cron:
                self._require_start(name, job)
        for progress in self.records.open():
            with self._unless_alive(progress) as is_gone:
                if is_gone and progress in self.records.open():  # it has not changed meanwhile
                    self._follow(progress)

    def _require_start(self, name: str, job: Job) -> None:
        """Alerts if a job is overdue. The store tells, so a stopped `serve` is covered too."""
        now, last = datetime.fromtimestamp(self._clock(), UTC), self.records.last_start(name)
        if last is None or last[0] != job.schedule:
            self.records.note_start(name, job.schedule, now)
            return
        due = next_due(job.cron, job.timezone, last[1])
        if due and now - due >= GRACE and self._missed.get(name) != due:
            self.notifier.problem(f"schedule {name}", job_messages.missed(name, due))
            self._missed[name] = due

    @contextmanager
    def _unless_alive(self, progress: JobProgress) -> Iterator[bool]:
        """Says whether a job's process is gone: by its lock here, or else by its silence."""
        if progress.host == socket.gethostname() and progress.lock and Path(progress.lock).exists():
            with lock(Path(progress.lock)) as is_free:
                yield is_free
        else:
            is_silent = self.records.age(progress) >= self._settings.sweep.zombie_seconds
            yield progress.state != "running" or is_silent

    def _follow(self, progress: JobProgress) -> None:
        flow_run = next(iter(self._flow_runs([progress.flow_run])), None)
        if progress.state == "running":
            self._end(progress, "crash")
        elif progress.state == "paused" and (stop := _end_of_pause(flow_run)):
            self._end(progress, stop)
        for turn in progress.turns:
            if not (turn.is_waiting or turn.is_handed_over):
                self.hand_over(progress, turn, turn.journals)
        if progress.state == "paused":
            return
        if progress.state != "finished" and self.records.age(progress) < RUNNER_SECONDS:
            self._show(flow_run, progress, flow_run_state(progress))
            return
        checks = self._flow_runs([check for turn in progress.turns for check in turn.checks])
        if all(has_verdict(each) or is_abandoned(each) for each in checks):
            self._conclude(flow_run, progress)
        else:
            self._show(flow_run, progress, flow_run_state(progress))

    def _end(self, progress: JobProgress, stop: Stop) -> None:
        """Ends a job that has no process."""
        if not (turn := progress.current):
            progress.state = "finished"
            self.records.save(progress)
            return
        written = journals_in(turn.run.run_directory or "") if turn.is_running else {}
        began = turn.run.started.timestamp()
        journals = [each for each, version in written.items() if version.modified >= began]
        self.end_turn(progress, turn, stopped(turn, stop), journals)
        log.warning(why_ended(progress), job=progress.job)

    def _conclude(self, flow_run: FlowRun | None, progress: JobProgress) -> None:
        status = Status(self._store, self._settings)
        results = [_result(status, turn) for turn in progress.turns]
        if len(results) > 1:
            links = {"Board": pages_url(self._client, self._store.files), "Flow run": progress.link}
            digest = job_messages.digest(progress.job, why_ended(progress), results, links)
            key = f"digest-{safe_name(progress.job)}-{progress.started.timestamp()}"
            self.notifier.tell_once(key, digest)
        self._show(flow_run, progress, flow_run_state(progress, results))
        self.records.close(progress)
        if flow_run:
            self._link_to_checks(progress, results)

    def _show(self, flow_run: FlowRun | None, progress: JobProgress, state: State[Any]) -> None:
        """Gives a flow run this state, unless a person has started it again."""
        if not flow_run or flow_run.run_count != progress.number:
            return
        shown = self._client.read_flow_run(flow_run.id).state
        assert shown
        is_restarted = shown.is_scheduled() or shown.is_pending()
        if not is_restarted and (shown.name, shown.message) != (state.name, state.message):
            self._client.set_flow_run_state(flow_run.id, state, force=True)

    def _link_to_checks(self, progress: JobProgress, results: Sequence[ModelResult]) -> None:
        """Adds a link to each check, named for its model's state, to the flow run's artifacts."""
        for turn, result in zip(progress.turns, results, strict=True):
            text = escaped(f"{turn.sut or 'The run'}: {result.state}. {result.reason}")
            for link in filter(None, (url_for("flow-run", obj_id=each) for each in turn.checks)):
                artifact = ArtifactCreate(
                    type="markdown",
                    data=f"[{text}]({link})",
                    description=text,
                    flow_run_id=progress.flow_run,
                )
                self._client.create_artifact(artifact)

    def _flow_runs(self, ids: Sequence[UUID]) -> list[FlowRun]:
        """Reads those of the flow runs that have not been deleted."""
        criteria = FlowRunFilter.model_validate({"id": {"any_": ids}})
        return self._client.read_flow_runs(flow_run_filter=criteria) if ids else []


def _end_of_pause(flow_run: FlowRun | None) -> Stop | None:
    """Says why a paused job will not go on: it was cancelled or deleted, or its process died."""
    state = flow_run.state if flow_run else None
    if state is None or state.is_cancelling() or state.is_cancelled():
        return "cancel"
    return "crash" if state.is_final() else None
