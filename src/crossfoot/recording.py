"""What a check reads from the store and leaves in it, and the alerts that follow.

The flow calls `inputs_for`, `store_report` and `queue_alerts`, around the steps of `pipeline`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from os.path import basename
from typing import Any

from msgspec.structs import replace

from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.incidents import NOTHING_NEW
from crossfoot.alerts.notifier import Notified, Notifier
from crossfoot.engine.harness import Inputs
from crossfoot.engine.run import Run
from crossfoot.history.past import IncompleteRun, Past, StoredAttempt
from crossfoot.policy import Thresholds
from crossfoot.reading import files
from crossfoot.redaction import redact
from crossfoot.releases.accept import Acceptance, decide
from crossfoot.releases.attempts import start_of, stored_attempt
from crossfoot.releases.checks import extensions_digest, put_in_force, settings_in_force
from crossfoot.releases.status import Status
from crossfoot.rendering.attachments import attachments
from crossfoot.reports.board import Running
from crossfoot.reports.context import JobRun, Links
from crossfoot.reports.model import Attempt, RunReport
from crossfoot.reports.wording import first_problem
from crossfoot.schemas.discovery import READERS, recognise
from crossfoot.schemas.reader import Scan
from crossfoot.settings import Settings, with_policy_overrides
from crossfoot.storage.files import StoreError
from crossfoot.storage.names import Entry, absolute, place_of, safe_name, sortable, time_in_name
from crossfoot.storage.store import LostAttempt, Store
from crossfoot.storage.summaries import Circumstances, JobStart

_NO_LINKS = Links()


class StoredHistory:
    """Answers the history checks' questions about a run of one harness, from the store."""

    def __init__(self, status: Status, harness: str) -> None:
        self._status, self._harness = status, harness

    def baseline(self, attempt: Attempt, started: datetime) -> StoredAttempt | None:
        judged = self._status.baseline(self._harness, attempt, started)
        return stored_attempt(self._status.store, judged.check, judged.brief) if judged else None

    def first_with_replies(self, digest: str, started: datetime) -> StoredAttempt | None:
        first = self._status.judge.first_replies.get(digest)
        if first and first.run.rank <= sortable(started):
            return stored_attempt(self._status.store, first.check, first.brief)
        return None

    def before(self, started: datetime, benchmarks: Sequence[str]) -> Past:
        peers = self._status.judge.peers
        return peers.past(peers.sound_before(started, benchmarks))

    def incomplete(
        self, started: datetime, benchmarks: Sequence[str], sut: str, limits: Thresholds
    ) -> list[IncompleteRun]:
        peers, found = self._status.judge.peers, []
        for check in peers.before(started, benchmarks, limits.history_runs):
            if (started - start_of(check)).total_seconds() > limits.resume_seconds:
                break
            if sut not in check.suts:
                continue
            if not (snapshot := peers.snapshot(check)):
                break
            sampled = any(attempt.sampled for attempt in check.attempts)
            is_whole = check.finished and not (sampled or snapshot.suts[sut].failed)
            if check.verdict == "pass" and is_whole:
                break
            errors, warnings = (
                {each.check for each in check.findings if each.severity == severity}
                for severity in ("error", "warning")
            )
            found.append(IncompleteRun(snapshot, check.finished, errors, warnings, sampled))
        return found


def inputs_for(
    store: Store,
    settings: Settings,
    scan: Scan,
    *,
    record: str | None = None,
    overrides: Mapping[str, Any] = {},
    job: JobRun | None = None,
    running: bool = False,
) -> Inputs:
    """Gathers what a run's check depends on. `overrides` of the policy make it a trial."""
    history, record_seen = None, False
    with suppress(StoreError):  # the run is still checked, and storing its report then fails aloud
        status = Status(store, settings)
        history = StoredHistory(status, scan.harness)
        record_seen = bool(scan.files) and status.record_agreed(scan.journal, scan.files[0].sha256)
    in_force = with_policy_overrides(settings, dict(overrides))
    return Inputs(
        in_force, record, record_seen, history, job, running=running, trial=bool(overrides)
    )


def store_report(
    store: Store,
    run: Run,
    report: RunReport,
    *,
    flow_run_url: str | None = None,
    overrides: Mapping[str, Any] = {},
) -> Entry:
    """Adds a report to the store, with its attachments and copies of its result files."""
    journal, job = run.scan.journal, run.inputs.job
    report = replace(
        report, journal=redact(absolute(journal)), decisions=store.decisions.of(report)
    )
    circumstances = Circumstances(
        extensions=extensions_digest(run.inputs.settings),
        job=_start_of(job) if job else None,
        modified=None if report.started else _last_written(journal),
        harnesses=() if report.attempts else _harnesses(journal),
    )
    return store.reports.add(
        report,
        attachments(run, report),
        flow_run_url=flow_run_url,
        policy_overrides=dict(overrides),
        copies=run.copies,
        circumstances=circumstances,
        untold=not report.trial,
    )


def queue_alerts(
    store: Store,
    settings: Settings,
    entry: Entry,
    links: Links,
    *,
    job: JobRun | None = None,
    again: bool = False,
    summed_up: bool = False,
) -> Notified:
    """Queues the alerts that a stored check calls for. Only then is its run dealt with."""
    notifier = Notifier(settings, store.files)
    notified = notifier.run_stored(store, entry, links, job=job, again=again, summed_up=summed_up)
    store.running.remove_at(entry.place)
    store.reports.mark_told(entry)
    return notified


def check_failed(
    store: Store,
    settings: Settings,
    journal: str,
    reason: str,
    *,
    link: str | None = None,
    report: RunReport | None = None,
    job: JobRun | None = None,
    summed_up: bool = False,
) -> str:
    """Records that a run could not be checked, and queues the alert. Neither needs the store."""
    record_lost(store, f"Its check failed: {reason}", journal=journal, job=job, report=report)
    return Notifier(settings, store.files).check_failed(
        journal, reason, link=link, report=report, job=job, summed_up=summed_up
    )


def record_lost(
    store: Store,
    reason: str,
    *,
    journal: str | None = None,
    job: JobRun | None = None,
    report: RunReport | None = None,
) -> None:
    """Records an attempt that has no usable report, so that no earlier one passes for the latest.

    It needs the run's `journal`, or the `job` that left none. It never raises.
    """
    number, sha256 = 0, None
    with suppress(StoreError):
        number = store.reports.next_number()
    with suppress(Exception):  # each back end raises classes of its own
        sha256 = files.sha256(journal) if journal else None
    subjects = job.subjects if job else []
    suts = [sut for sut, _ in subjects] or ([job.sut] if job and job.sut else [])
    started = (report and report.started) or (job and job.started)
    now = sortable(datetime.now(UTC))
    folder = f"{job.run_directory}/" if job and job.run_directory else None
    lost = LostAttempt(
        reason=redact(reason),
        started=min(sortable(started), now) if started else _last_written(journal or "") or now,
        place=place_of(journal)
        if journal
        else safe_name(f"job {job and job.job} {job and job.sut}"),
        number=number,
        after=now,
        harnesses=(report.harness,) if report and report.suts else _harnesses(journal or ""),
        journal=redact(absolute(journal)) if journal else folder,
        sha256=sha256,
        suts=tuple((report and report.suts) or dict.fromkeys(suts)),
        benchmarks=tuple((report and report.benchmarks) or dict.fromkeys(it for _, it in subjects)),
        job=_start_of(job) if job else None,
    )
    store.lost.add(lost)


def note_running(
    store: Store,
    settings: Settings,
    report: RunReport,
    *,
    job: JobRun | None = None,
    stop: str = "",
    links: Links = _NO_LINKS,
) -> str:
    """Shows a run on the board as under way, and queues one EARLY alert if it is going wrong.

    `stop` is a sentence on how to stop the run. No state changes.
    """
    report = replace(report, journal=redact(absolute(report.journal)))
    has_findings = any(each.severity != "note" for each in report.findings)
    running = Running(
        journal=report.journal,
        suts=report.suts,
        benchmarks=report.benchmarks,
        started=report.started,
        progress=report.progress,
        problem=first_problem(report) if has_findings else None,
        noted=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    with suppress(StoreError):  # the alert matters more
        if has_findings and Status(store, settings).has_ended(running):
            return NOTHING_NEW
        store.running.add(running)
    if not has_findings:
        return NOTHING_NEW
    return Notifier(settings, store.files).run_going_wrong(report, stop, links, job)


def settle(store: Store, settings: Settings) -> str:
    """Queues RECOVERED for the subjects that these settings, which are in force, make ready."""
    put_in_force(store, settings, is_firm=True)
    return Notifier(settings, store.files).state_changed(store)


def accept(
    settings: Settings, target: str, by: str, reason: str, checks: Sequence[str] = ()
) -> Acceptance:
    """Records a decision as `decide` does, and tells those who were told of the problem."""
    store = Store(settings.reports)
    acceptance = decide(Status(store, settings), target, by, reason, checks)
    notifier = Notifier(settings_in_force(store, settings), store.files)
    notifier.state_changed(store, acceptance.journal)
    try:
        notifier.deliver(acceptance.journal)
    except DeliveryError as error:  # the decision stands all the same
        return acceptance._replace(undelivered=str(error))
    return acceptance


def _start_of(job: JobRun) -> JobStart:
    return JobStart(job.job, job.sut, sortable(job.started))


def _last_written(journal: str) -> str | None:
    """Gives the latest time at which a run can have started, by its file's date and name.

    The name counts too, since unpacking a file can give it a date that is far too early.
    """
    times = [named.time.replace(tzinfo=UTC)] if (named := time_in_name(journal)) else []
    with suppress(Exception):  # each back end raises classes of its own
        if modified := files.version(journal).modified:
            return sortable(
                min(max([datetime.fromtimestamp(modified, UTC), *times]), datetime.now(UTC))
            )
    return None


def _harnesses(journal: str) -> tuple[str, ...]:
    """Names the harness that wrote a file, or else all whose files can have its name."""
    with suppress(Exception):  # each back end raises classes of its own
        if found := recognise(journal):
            return (found[0].name,)
    name = basename(redact(journal))
    return tuple(it.name for it in READERS.values() if it.file_names.fullmatch(name))
